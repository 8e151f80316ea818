"""Programs print on the RTL what they print when they are compiled for the host."""

import pytest
from on_host import FIXTURES, on_host

from dojix.sim.d1.build import build
from dojix.sim.d1.scalar import run
from dojix.sim.programs.compiler import Options
from dojix.tb.benchmarks.scalar import CONFIG, PROGRAMS, profile

LIBRARY_TESTS = [FIXTURES / name for name in ("formats.c", "library.c")]


def on_rtl(source, level, threads):
    outcome = run(build([source], options=Options(level), threads=threads), threads=threads)
    assert outcome.status == 0, outcome.failure
    assert outcome.retired + sum(outcome.lost.values()) == CONFIG.issue_width * outcome.cycles
    return outcome.output


def name_of(value):
    return getattr(value, "name", None)


def assert_same(output, expected, threads):
    """Threads print their lines in any order."""
    assert expected
    order = list if threads == 1 else sorted
    assert order(output.splitlines(keepends=True)) == order(expected.splitlines(keepends=True))


@pytest.mark.parametrize("source", PROGRAMS, ids=name_of)
@pytest.mark.parametrize(
    ("level", "threads"),
    [
        ("0", 1),
        ("2", 4),
        *(pytest.param(*way, marks=pytest.mark.soak) for way in [("0", 4), ("2", 1), ("s", 3)]),
    ],
)
def test_the_benchmark_programs(source, level, threads):
    assert_same(on_rtl(source, level, threads), on_host(source, threads), threads)


def test_the_queue_on_four_threads_unoptimised():
    source = next(source for source in PROGRAMS if source.stem == "queue")
    assert on_rtl(source, "0", 4) == on_host(source, 4)


@pytest.mark.parametrize("source", LIBRARY_TESTS, ids=name_of)
def test_the_c_library(source):
    assert_same(on_rtl(source, "2", 4), on_host(source, 4), 4)


@pytest.mark.parametrize("level", ["0", "2"])
def test_cxx(level):
    first, second, *middle, third, last = on_rtl(FIXTURES / "classes.cpp", level, 2).decode().splitlines()
    assert [first, second, third, last] == ["made global", "made local", "unmade local", "unmade global"]
    expected = []
    for thread in range(2):
        items = range(9 + thread**2, 15 + thread**2)
        sums = [sum(item for item in items if item % 3 == key) for key in range(3)]
        text = "a key too long to be kept inline"
        expected += [f"{thread}: {text}, {key}: {sums[key]} {2 * items[2]} 12" for key in range(3)]
    assert sorted(middle) == expected


@pytest.mark.parametrize(("instruction", "limit"), [("add a1, a2, a3", 2), ("sd a1, -8(sp)", 1)])
def test_the_bound_is_that_of_the_busiest_unit(tmp_path, instruction, limit):
    source = tmp_path / "one_kind.S"
    source.write_text(
        f".globl _start\n_start: li sp, 64\n.rept 1000\n{instruction}\n.endr\ncsrwi D1_CSR_EXIT, 0\n"
    )
    outcome, bound = profile(source, 1)
    assert outcome.ipc < bound == pytest.approx(limit, rel=0.01)
