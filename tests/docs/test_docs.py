"""The docs cover each block, their links lead somewhere, and their examples run."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from dojix.sim.catalogue import BLOCKS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("block", BLOCKS)
def test_each_block_has_a_page_that_gives_its_parameters(block):
    assert f"docs/blocks/{block}.md" in (ROOT / "README.md").read_text()
    page = (ROOT / f"docs/blocks/{block}.md").read_text()
    for parameter in fields(BLOCKS[block].config):
        assert f"`{parameter.name}`" in page


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"


@pytest.fixture
def in_copy(tmp_path, monkeypatch):
    """A working folder that has the examples, for pages that write files."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def examples():
    """Those that start with their imports. The ones that build a full-size model are left to the soak."""
    for page in PAGES:
        for number, code in enumerate(
            re.findall(r"```python\n((?:from|import) .*?)```", page.read_text(), re.S)
        ):
            builds = re.search(r"dojix\.sim\.(engine|traffic|torus|d1)", code)
            yield pytest.param(code, id=f"{page.stem}-{number}", marks=pytest.mark.soak if builds else ())


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
@pytest.mark.parametrize("code", list(examples()))
def test_an_example_runs(code, in_copy):
    exec(code, {})


@pytest.mark.parametrize("steps", [2, pytest.param(3, marks=pytest.mark.soak)])
def test_the_tutorial_prints_what_it_says(steps, in_copy, capsys):
    """Its last step builds a core that can be traced."""
    page, names = (ROOT / "docs/tutorial/metalium.md").read_text(), {}
    for code, printed in re.findall(r"```python\n(.*?)```\n\n```\n(.*?)```", page, re.S)[:steps]:
        exec(code, names)
        assert capsys.readouterr().out == printed
    names["device"].close()
    for kernel in re.findall(r"```cpp\n(.*?)```", page, re.S):
        assert any(kernel in path.read_text() for path in (ROOT / "examples/metal/exp").glob("*.cpp"))
