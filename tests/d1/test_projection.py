"""`dojix project`, and its model against the RTL."""

import json

import networkx as nx
import pytest

from dojix.sim.d1.projection.calibration import CALIBRATION, CHECKS, calibrate
from dojix.sim.d1.projection.step import Workload, levels
from dojix.sim.d1.projection.timing import Patch, flight, longest_climb
from dojix.sim.golden.all_reduce import tree


def is_small(case):
    return case.patch.columns * case.patch.rows <= 25


@pytest.mark.parametrize("small", [True, pytest.param(False, marks=pytest.mark.soak)])
def test_it_is_within_a_tenth_on_meshes_that_it_was_not_fitted_to(small):
    assert not {case.patch[:2] for case in CHECKS} & {case.patch[:2] for case in CALIBRATION}
    times = calibrate()
    errors = {case: times.error(case) for case in CHECKS if is_small(case) == small}
    assert max(map(abs, errors.values())) <= 0.1, errors


def test_the_longest_climb_is_the_trees():
    places, graph = Patch(25, 23).places, nx.DiGraph()
    for parent, children in tree(len(places)).items():
        graph.add_weighted_edges_from((parent, n, flight(places[parent], places[n]).sum()) for n in children)
    assert longest_climb(places) == nx.dag_longest_path_length(graph)


def test_it_says_what_is_simulated_and_what_is_projected(dojix, tmp_path):
    report = json.loads(dojix("project", "--parameters", "1e9", "--format", "cfloat8_143", "--json").out)
    projected = report["projected"].values()
    assert [level["nodes"] for level in projected] == [1, 354, 8850, 106_200, 1_062_000]
    assert [level["memory_used"] <= 1 for level in projected] == [False, False, False, True, True]
    assert all(0 < level["efficiency"] < 1 for level in projected)
    assert len(report["simulated"]) == len(CALIBRATION)
    assert (tmp_path / "build/project/efficiency.png").stat().st_size > 10_000


def test_a_larger_batch_hides_the_all_reduce():
    small, large = (
        levels(calibrate(), Workload(10**8, 2048, n, "bfloat16"))["cabinet"] for n in (10**4, 10**8)
    )
    assert small.efficiency < 0.5 < large.efficiency


@pytest.mark.parametrize(
    "arguments",
    [("--parameters", "10"), ("--width", "0"), ("--batch", "1.5"), ("--batch", "inf"), ("--format", "int8")],
)
def test_a_wrong_call_is_refused_by_name(dojix, arguments):
    result = dojix("project", *arguments)
    assert result.status == 2
    assert arguments[0].removeprefix("--") in result.err
