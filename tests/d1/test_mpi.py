"""A system that is split over MPI ranks."""

import subprocess
import sys
from pathlib import Path

import pytest

from dojix.sim.tools.toolchain import MPICH

COMMAND = Path(sys.executable).with_name("dojix")
SCRIPT = Path(__file__).parents[1] / "fixtures/ranks.py"


def launch(ranks, *arguments):
    start = [COMMAND, "mpiexec", "-n", str(ranks)] if ranks else []
    return subprocess.run([*start, sys.executable, *arguments], capture_output=True, text=True, timeout=3000)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    result = launch(None, SCRIPT, "alone", folder := tmp_path_factory.mktemp("alone"))
    assert result.returncode == 0, result.stderr
    return (folder / "alone_0.txt").read_text()


@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=pytest.mark.soak)])
def test_every_rank_gets_the_results_cycles_counters_and_faults_of_one_process(alone, ranks, tmp_path):
    result = launch(ranks, SCRIPT, "split", tmp_path)
    assert result.returncode == 0, result.stderr
    assert alone.count("dropped a flit") == 2
    assert [(tmp_path / f"split_{rank}.txt").read_text() == alone for rank in range(ranks)] == [True] * ranks


@pytest.mark.parametrize(
    ("mode", "message"), [("kill", "Killed"), ("raise", "it went wrong here"), ("exit", "rank 1 ended while")]
)
def test_a_rank_that_dies_ends_the_job_with_a_message(mode, message, tmp_path):
    result = launch(2, SCRIPT, mode, tmp_path)
    assert result.returncode != 0
    assert message in result.stdout + result.stderr
    assert not list(tmp_path.iterdir())


def test_more_ranks_than_dies_are_refused():
    result = launch(2, "-c", "from dojix.sim import d1; d1.System(mpi=True)")
    assert "2 ranks need a die each" in result.stderr


@pytest.mark.parametrize("arguments", [("-n", "0", "true"), (), ("no-such-program",)])
def test_a_wrong_call_fetches_nothing(dojix, monkeypatch, arguments):
    monkeypatch.delattr(type(MPICH), "prefix")
    assert dojix("mpiexec", *arguments).status == 2


@pytest.mark.soak
@pytest.mark.parametrize(("options", "nodes"), [((), 8850), (("--dead",), 8496)])
def test_an_all_reduce_over_a_whole_tile(root, options, nodes):
    result = launch(2, root / "examples/tile.py", *options)
    assert result.returncode == 0, result.stderr
    assert f"cycles on {nodes} nodes" in result.stdout
