"""Set-up and builds heal after an interruption, and are shared between concurrent runs."""

import importlib.util
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dojix.sim.engine.cache import cached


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


def test_what_a_killed_run_left_is_made_again():
    script = """
import os, signal
from dojix.sim.engine.cache import cached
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


def test_an_interrupted_install_starts_the_environment_afresh(root, tmp_path, monkeypatch):
    for name in ("bootstrap.py", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes((root / name).read_bytes())
    spec = importlib.util.spec_from_file_location("bootstrap", tmp_path / "bootstrap.py")
    bootstrap = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(bootstrap)
    steps, interrupt = [], [False, True, False]

    def run(command, **_):
        steps.append(command[2])
        (tmp_path / ".venv/bin").mkdir(parents=True, exist_ok=True)
        (tmp_path / ".venv/bin/python").touch()
        if command[2] == "pip" and interrupt.pop(0):
            raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "run", run)
    bootstrap.ensure(dev=False)
    with pytest.raises(KeyboardInterrupt):
        bootstrap.ensure(dev=True)
    for dev in (True, True, False):
        bootstrap.ensure(dev=dev)
    assert steps == ["venv", "pip", "pip", "venv", "pip"]
