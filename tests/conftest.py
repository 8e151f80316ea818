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
