"""The docs build into a site, name only what exists, and have examples that run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, fields
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

from dojix.scripts.verbs import parse
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.tb.harness import runner

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
TUTORIALS = [page for page in PAGES if page.startswith("docs/tutorial/")]

SOURCE_FOLDERS = ("hw", "sim", "sw", "tb", "tests", "scripts", "examples", "docs")
FENCED = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Listing:
    """A fenced block of a page."""

    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def compiled(self):
        """Padded, so that a traceback gives the page's own line numbers."""
        return compile("\n" * self.line + self.text, ROOT / self.page, "exec")


def listings(pages, *languages):
    """The fenced blocks of those pages, in order: all of them, or those in `languages`."""
    found = []
    for page in pages:
        for block in FENCED.finditer(PAGES[page]):
            line = PAGES[page].count("\n", 0, block.start()) + 1
            text = re.sub(f"(?m)^{block['indent']}", "", block["text"])
            found.append(Listing(page, line, block["language"], text))
    return [listing for listing in found if not languages or listing.language in languages]


# The site


def build_site(root, folder):
    """As `make docs` does, but below `folder`."""
    command = [sys.executable, root / "docs/build_site.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_site_builds_with_its_diagrams_and_no_web_fonts(tmp_path):
    (site := tmp_path / "build/site").mkdir(parents=True)
    (site / "mine.txt").write_text("mine")
    result = build_site(ROOT, tmp_path)
    assert result.returncode == 0, result.stderr
    assert (site / "mine.txt").read_text() == "mine"
    html = "".join(page.read_text(encoding="utf-8") for page in tmp_path.rglob("*.html"))
    assert html.count('<pre class="mermaid">') == len(listings(PAGES, "mermaid"))
    assert not re.search(r"<link[^>]* href=\"(https?:)?//", html)
    assert (site / "repository/examples/tile.py.html").exists()


def test_a_broken_link_or_an_unlisted_page_fails_the_site(tmp_path):
    (tmp_path / "docs").mkdir()
    for script in ROOT.glob("docs/*.py"):
        shutil.copy(script, tmp_path / "docs")
    settings, _ = (ROOT / "mkdocs.yml").read_text(encoding="utf-8").split("\nnav:")
    (tmp_path / "mkdocs.yml").write_text(f"{settings}\nnav: [index.md]\n", encoding="utf-8")
    (tmp_path / "README.md").write_text("# Read me\n[a](docs/lost.md)")
    (tmp_path / "docs/unlisted.md").write_text("# Unlisted")
    (tmp_path / "docs/index.md").write_text(
        "[a](no-page.md) [b](#no-heading) [c](../no-file.c) [d](../README.md#no-section)"
    )
    result = build_site(tmp_path, tmp_path)
    assert result.returncode != 0
    assert result.stderr.count("WARNING - ") == 6, result.stderr
    for mistake in ("no-page.md", "#no-heading", "no-file.c", "#no-section", "lost.md", "unlisted.md"):
        assert mistake in result.stderr


def test_links_lead_somewhere_on_a_git_host_too():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert ((ROOT / page).parent / target).exists(), f"{page} links to {target}"


def test_the_index_lists_every_page_but_those_of_the_blocks():
    for page in PAGES:
        if page.startswith("docs/") and not page.startswith(("docs/index.md", "docs/blocks/")):
            assert f"({page.removeprefix('docs/')})" in PAGES["docs/index.md"]


# What the pages name


@pytest.mark.parametrize("block", BLOCKS)
def test_each_block_has_a_page_that_gives_its_parameters(block):
    for parameter in fields(BLOCKS[block].config):
        assert f"`{parameter.name}`" in PAGES[f"docs/blocks/{block}.md"]


def test_every_path_that_a_page_names_exists():
    """In backticks or in a shell example. The changelog is left out, as it describes earlier versions."""
    path = re.compile(rf"(?<![\w./-])(?:{'|'.join(SOURCE_FOLDERS)})/[\w./*<>-]*")
    missing = []
    for page in PAGES.keys() - {"CHANGELOG.md"}:
        code = re.findall(r"`([^`]+)`", FENCED.sub("", PAGES[page]))
        code += [listing.text for listing in listings([page], "sh")]
        for name in path.findall("\n".join(code)):
            pattern = re.sub(r"<\w+>", "*", name)  # A placeholder, as in docs/blocks/<block>.md.
            if not any(ROOT.glob(pattern)):
                missing.append(f"{page} names {name}")
    assert not missing, "\n".join(sorted(missing))


def dojix_commands():
    """The arguments of each `dojix` command line in a shell example."""
    for listing in listings(PAGES, "sh"):
        for line in listing.text.replace("\\\n", " ").splitlines():
            if command := re.match(r"(?:\S*/)?dojix ([^|>;&]*)", line):
                arguments = shlex.split(command[1], comments=True)
                yield pytest.param(arguments, id=f"{listing.page}: {shlex.join(arguments)}")


@pytest.mark.parametrize("words", list(dojix_commands()))
def test_a_command_line_parses_and_names_real_blocks_and_parameters(words):
    arguments = parse(words)
    if words[0] == "list" and arguments.block:
        select([arguments.block])
    elif words[0] in ("verilog", "sim", "waves", "synth"):
        blocks = select(arguments.blocks)
        if arguments.config is None:  # A page may name a file that the reader is to write.
            resolve(blocks, arguments.preset, None, arguments.set)


# The examples


@pytest.fixture
def in_copy(tmp_path, monkeypatch):
    """A working folder that has the examples, for pages that write files. It has no display for GTKWave."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


def test_no_python_block_is_overlooked():
    python = listings(PAGES, "python")
    fences = re.findall(r"(?i)(?:```|~~~) *py", "".join(PAGES.values()))
    assert len(python) == len(fences)


EXAMPLES = [listing for listing in listings(PAGES, "python") if listing.page not in TUTORIALS]


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_an_example_runs(example, in_copy):
    """To keep this quick, an example should use a configuration that another test builds too."""
    exec(example.compiled(), {})


def test_the_example_of_a_testbench_passes(tmp_path, monkeypatch):
    (example,) = (each for each in EXAMPLES if "@case(" in each.text)
    (tmp_path / "from_the_docs.py").write_text(example.text, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    (config,) = import_module("from_the_docs").REGRESSION
    outcome = runner.simulate("convert", config, module="from_the_docs", folder=tmp_path)
    assert outcome.passed, outcome.failures


def shows(shown, printed):
    """Whether a page's output is what was printed. In the page, "…" stands for any text."""
    pattern = ".*".join(re.escape(part) for part in shown.strip().split("…"))
    return re.fullmatch(pattern, printed.strip(), re.DOTALL) is not None


@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_prints_what_it_says(page, in_copy, capfd):
    """Its Python and shell steps run in order, and the block after each step is that step's stdout."""
    names = {}
    blocks = listings([page])
    for step, output in pairwise([*blocks, None]):
        if step.language == "python":
            exec(step.compiled(), names)
        elif step.language == "sh":
            subprocess.run(["sh", "-e", "-c", step.text], check=True)
        else:
            continue
        printed = capfd.readouterr().out
        assert output and not output.language, f"{step} is not followed by its output"
        assert shows(output.text, printed), f"{step} printed:\n{printed}"
    if "device" in names:
        names["device"].close()


@pytest.mark.parametrize("listing", listings(TUTORIALS, "c", "cpp"), ids=str)
def test_a_tutorial_quotes_the_examples_as_they_are(listing):
    sources = (ROOT / "examples").rglob(f"*.{listing.language}")
    assert any(listing.text in source.read_text(encoding="utf-8") for source in sources)
