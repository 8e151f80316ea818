"""Set-up and builds heal after an interruption, and are shared between concurrent runs."""

import hashlib
import importlib.util
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dojix.sim.tools import cache
from dojix.sim.tools.cache import cached
from dojix.sim.tools.errors import ToolError
from dojix.sim.tools.toolchain import Toolchain


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOJIX_CACHE", str(tmp_path))


def write(text):
    return lambda folder: (folder / "product").write_text(text)


def test_a_product_is_named_by_its_inputs():
    first = cached("kind", "a", "product", write("first"))
    assert cached("kind", "a", "product", write("second")).read_text() == "first"
    assert cached("kind", "b", "product", write("third")).read_text() == "third"
    first.unlink()
    assert cached("kind", "a", "product", write("fourth")).read_text() == "fourth"


DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[:-3],
    "altered": lambda content: content.replace(b"whole", b"WHOLE").replace(b"product", b"PRODUCT"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["product", "below/beside", ".checksums"])
def test_a_damaged_entry_is_made_again(name, damage, capsys):
    made = []

    def make(folder):
        made.append(folder)
        (folder / "below").mkdir()
        for each in ("product", "below/beside"):
            (folder / each).write_text("whole")

    path = cached("kind", "a", "product", make).parent / name
    before = path.read_bytes()
    path.write_bytes(DAMAGE[damage](before))
    for _ in range(2):
        cached("kind", "a", "product", make)
    assert (path.read_bytes(), len(made)) == (before, 2)
    assert capsys.readouterr().err.count("is damaged") == 1


def test_a_cache_in_the_users_folder_leaves_their_files_alone(tmp_path):
    (tmp_path / "kind").mkdir()
    (mine := tmp_path / "kind/notes.txt").write_text("mine")
    cached("kind", "a", "product", write("first")).write_text("")
    assert cached("kind", "a", "product", write("second")).read_text() == "second"
    assert mine.read_text() == "mine"


@pytest.fixture
def fetches(monkeypatch):
    """Installs a script as conda would, and lists each time that it did."""
    script, prefixes = b'#!/bin/sh\necho "$1" | grep whole\n', []
    file = {"_path": "bin/tool", "path_type": "hardlink", "size_in_bytes": len(script)}
    record = {"paths_data": {"paths": [file | {"sha256": hashlib.sha256(script).hexdigest()}]}}

    def fetch(_, prefix):
        prefixes.append(prefix)
        for name, content in {
            "bin/tool": script,
            "conda-meta/tool-1.json": json.dumps(record).encode(),
        }.items():
            (prefix / name).parent.mkdir()
            (prefix / name).write_bytes(content)
        (prefix / "bin/tool").chmod(0o755)

    monkeypatch.delenv("DOJIX_TOOLS", raising=False)
    monkeypatch.setattr(Toolchain, "_fetch", fetch)
    return prefixes


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_tool_is_fetched_again_and_one_that_only_fails_is_not(fetches, tmp_path, damage):
    tool = Toolchain("tool", ("tool=1",))
    path = tool.install(thorough=False)[0] / "bin/tool"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    (download := tmp_path / "conda/packages/tool-1").mkdir(parents=True)
    assert tool.run("tool", "whole") == "whole\n"
    with pytest.raises(ToolError, match="status 1"):
        tool.run("tool", "other")
    assert (len(fetches), download.exists()) == (2, False)


def test_what_a_killed_run_left_is_made_again():
    script = """
import os, signal
from dojix.sim.tools.cache import cached
def make(folder):
    (folder / "product").write_text("half")
    (folder / "litter").touch()
    os.kill(os.getpid(), signal.SIGKILL)
cached("kind", "a", "product", make)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    product = cached("kind", "a", "product", write("whole"))
    assert product.read_text() == "whole"
    assert not product.with_name("litter").exists()


def test_concurrent_runs_make_it_once():
    calls = []

    def slowly(folder):
        calls.append(folder)
        write("half")(folder)
        time.sleep(0.2)
        write("whole")(folder)

    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: cached("kind", "a", "product", slowly).read_text(), range(4)))
    assert (texts, len(calls)) == (["whole"] * 4, 1)


@pytest.fixture
def bootstrap(root, tmp_path, monkeypatch):
    """In a checkout of its own. It lists its `steps`, and pip is interrupted while `interrupt` is set."""
    for name in ("bootstrap.py", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes((root / name).read_bytes())
    spec = importlib.util.spec_from_file_location("bootstrap", tmp_path / "bootstrap.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.steps, module.interrupt = [], False

    def run(command, **_):
        module.steps.append(command[2])
        if command[2] == "venv" and not Path(command[0]).exists():
            raise FileNotFoundError(command[0])
        if "--clear" in command:
            shutil.rmtree(tmp_path / ".venv", ignore_errors=True)
        (tmp_path / ".venv/bin").mkdir(parents=True, exist_ok=True)
        (tmp_path / ".venv/bin/python").touch()
        if command[2] == "pip" and module.interrupt:
            raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "run", run)
    return module


def test_an_interrupted_install_starts_the_environment_afresh(bootstrap):
    bootstrap.ensure(dev=False)
    bootstrap.interrupt = True
    with pytest.raises(KeyboardInterrupt):
        bootstrap.ensure(dev=True)
    bootstrap.interrupt = False
    for dev in (True, True, False):
        bootstrap.ensure(dev=dev)
    assert bootstrap.steps == ["venv", "pip", "pip", "venv", "pip"]
    assert not bootstrap.BACKUP.exists()


def test_an_extra_is_installed_when_it_is_first_needed_and_dev_includes_nn(bootstrap):
    installs = []
    for dev, nn in (
        (False, False),
        (False, True),
        (False, True),
        (True, False),
        (False, True),
        (False, False),
    ):
        bootstrap.ensure(dev=dev, nn=nn)
        installs.append(bootstrap.steps.count("pip"))
    assert installs == [1, 2, 2, 3, 3, 3]
    assert bootstrap.steps.count("venv") == 1


@pytest.mark.parametrize("made_by_us", [False, True])
def test_an_environment_that_the_user_made_or_added_to_is_not_cleared(
    bootstrap, tmp_path, capsys, made_by_us
):
    if made_by_us:
        bootstrap.ensure(dev=False)
    (tmp_path / ".venv/lib").mkdir(parents=True)
    (tmp_path / ".venv/lib/mine.py").write_text("mine")
    bootstrap.ensure(dev=True)
    (tmp_path / "constraints.txt").write_text("newer")
    bootstrap.ensure(dev=True)
    (kept,) = tmp_path.glob(".dojix-backup/*/lib/mine.py")
    assert capsys.readouterr().err.count(str(kept.parents[1])) == 1


def test_an_environment_is_replaced_from_inside_itself(bootstrap, tmp_path, monkeypatch):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (active := tmp_path / ".venv/bin/python3").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(active))
    bootstrap.ensure(dev=False)
    assert bootstrap.steps == ["venv", "pip"]


def test_a_key_follows_sources_at_any_depth_and_fails_on_a_folder_that_has_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    (tmp_path / "hw/a/b").mkdir(parents=True)
    digests = set()
    for name, text in (("top.py", "1"), ("a/b/deep.py", "1"), ("a/b/deep.py", "2"), ("a/kernel.c", "")):
        (tmp_path / "hw" / name).write_text(text)
        digests.add(cache.source_digest("hw"))
    assert len(digests) == 4
    with pytest.raises(FileNotFoundError, match="moved"):
        cache.source_digest("hw", "moved")
