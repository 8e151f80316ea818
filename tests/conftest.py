from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from dojix.scripts.main import main
from dojix.sim import metal
from dojix.sim.d1 import Device


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def device():
    """Opens a device of the default node, whose model is built once for any mesh."""
    with ExitStack() as devices:
        yield lambda mesh=(1, 1): devices.enter_context(Device(mesh))


@pytest.fixture(scope="session")
def metal_device():
    """Opens a new device of the default Tensix core, whose model is built once for any grid."""
    with ExitStack() as devices:
        yield lambda grid=(1, 1), **options: devices.enter_context(metal.Device(grid, **options))


@pytest.fixture
def dojix(tmp_path, monkeypatch, capfd):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return Result(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run


@pytest.fixture
def run(dojix):
    """Runs statements as the body of main, whose first line is line 3 of a.c."""

    def run(body, *options, before=""):
        Path("a.c").write_text(f"#include <d1.h>\n{before} int main(void) {{\n{body}\n}}\n")
        return dojix("run", "a.c", *options)

    return run


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Writes a file whose text starts at line 2."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="k.c"):
        Path(name).write_text(f"#include <d1.h>\n{text}\n")
        return name

    return write
