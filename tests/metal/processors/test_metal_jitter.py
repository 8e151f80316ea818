"""A seed changes a run's timing, and with it the result of a program that has a race, and nothing else."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import matmul
from dojix.sim.metal.machine.jitter import DRAM_DELAY, LINK_DELAY

ROOT = Path(__file__).parents[3]
KERNEL = ROOT / "tests/fixtures/metal/processors/timing.cpp"
NOTHING, READ_L1, READ_DRAM, TAKE_TICKET, SEND, RECEIVE, FAIL, HANG = range(8)
NEAR, FAR = (0, 0), (1, 1)
ROUNDS, BLOCK_WORDS = 8, 256
SEEDS = range(6)

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.metal.DeviceWarning")


@pytest.fixture(scope="module")
def device():
    with metal.Device(grid=(2, 2)) as device:
        yield device


class Bench:
    """Runs scenes of timing.cpp. `NEAR` and `FAR` each have a page of `words`."""

    def __init__(self, device):
        self.device = device
        self.words = device.buffer(4 * 4 * ROUNDS * BLOCK_WORDS, 4 * ROUNDS * BLOCK_WORDS, memory="l1")
        self.page = device.buffer(64)

    def run(self, *kernels, **options):
        """Each kernel is a role, a core and a scene. The blocks of `NEAR` start full of 1, 2 and so on."""
        self.words.clear()
        blocks = np.arange(1, ROUNDS + 1, dtype=np.uint32).repeat(BLOCK_WORDS)
        self.device.write_l1(NEAR, self.words.address + 8, blocks[2:])
        program = metal.Program()
        program.semaphore(self.device.cores)
        for role, core, scene in kernels:
            arguments = [scene, self.words, *self.device.noc_coordinates(FAR), self.page]
            getattr(program, role)(KERNEL, core, runtime_args=arguments)
        return self.device.run(program, **options)

    def word(self, core, index):
        return self.device.read_l1(core, self.words.address + 4 * index, 4, np.uint32).item()


@pytest.fixture(scope="module")
def bench(device):
    return Bench(device)


STREAM = ("writer", NEAR, SEND), ("reader", FAR, RECEIVE)


def added_cycles(bench, *kernels):
    plain = bench.run(*kernels).cycles
    return [bench.run(*kernels, jitter=seed).cycles - plain for seed in SEEDS]


def test_the_first_kernel_starts_in_cycle_0(bench):
    assert set(added_cycles(bench, ("reader", NEAR, NOTHING))) == {0}


@pytest.mark.parametrize("other", [("writer", NEAR), ("reader", FAR)])
def test_processors_and_cores_start_apart(bench, other):
    assert len(set(added_cycles(bench, ("reader", NEAR, NOTHING), (*other, NOTHING)))) == len(SEEDS)


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_the_links_of_each_noc_are_slower(bench, role):
    added = added_cycles(bench, (role, NEAR, READ_L1))
    assert min(added) >= 0 and len(set(added)) > 2


def test_dram_is_slower_by_more_than_its_links(bench):
    floorplan = bench.device._open().floorplan
    by_links = LINK_DELAY * (floorplan.columns + floorplan.rows)
    added = added_cycles(bench, ("reader", NEAR, READ_DRAM))
    assert min(added) >= 0 and by_links < max(added) <= by_links + DRAM_DELAY


def test_a_race_that_no_rule_sees_changes_its_result(bench):
    def winner(**options):
        bench.run(("reader", NEAR, TAKE_TICKET), ("writer", NEAR, TAKE_TICKET), strict=True, **options)
        return bench.word(NEAR, 1)

    assert winner() == 1
    assert {winner(jitter=seed) for seed in SEEDS} == {1, 2}


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_a_flag_stays_behind_its_data(bench, role):
    for seed in SEEDS:
        bench.run((role, NEAR, SEND), ("reader", FAR, RECEIVE), jitter=seed)
        assert bench.word(FAR, 0) == sum(range(1, ROUNDS + 1))


def test_a_seed_gives_the_same_run_on_any_device_after_any_other(bench):
    cycles = [bench.run(*STREAM, jitter=seed).cycles for seed in (1, 2, np.int64(1))]
    assert cycles[0] == cycles[2] != cycles[1]
    with metal.Device(grid=(2, 2), threads=2) as other:
        assert Bench(other).run(*STREAM, jitter=1).cycles == cycles[0]


@pytest.mark.parametrize(
    ("scene", "options", "error"),
    [
        (FAIL, {}, metal.Fault),
        (HANG, {}, metal.Deadlock),
        (NOTHING, {"max_cycles": 3}, metal.CycleLimitError),
    ],
)
def test_a_run_fails_as_without_it_and_leaves_nothing_to_the_next(bench, scene, options, error):
    probe = *STREAM, ("reader", (1, 0), READ_DRAM)
    plain = bench.run(*probe).cycles
    everywhere = [(role, core, scene) for role in ("reader", "writer") for core in (NEAR, FAR)]
    with pytest.raises(error) as caught:
        bench.run(*everywhere, jitter=1, **options)
    assert caught.value.run.cycles <= options.get("max_cycles", 10_000)
    assert bench.run(*probe).cycles == plain
    assert bench.run(*probe, jitter=1).cycles > plain
    assert bench.run(*probe, jitter=None).cycles == plain


@pytest.mark.parametrize("seed", [True, False, -1, 1 << 64, 0.5, "1", [1]])
def test_what_is_no_seed_is_refused(bench, seed):
    with pytest.raises(metal.DeviceError, match="jitter, a seed, must be an integer from 0 to"):
        bench.run(("reader", NEAR, NOTHING), jitter=seed)


def example(name, function=None):
    return runpy.run_path(str(ROOT / f"examples/metal/{name}/{name}.py"))[function or name]


def multicast_product(device, x):
    out = device.empty(x.shape)
    return out, device.run(matmul.multicast(device, x, x, out))


RIGHT_PROGRAMS = {
    "transfer": example("transfer"),
    "softmax": example("softmax"),
    "wide_dst": example("sfpu_chain", "softplus"),
    "multicast": multicast_product,
}


@pytest.mark.parametrize("name", RIGHT_PROGRAMS)
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 30), marks=pytest.mark.soak)])
def test_a_right_program_gives_the_same_bits_in_other_cycles_with_no_warning(
    device, monkeypatch, name, seeds
):
    x = device.tensor(np.random.default_rng(1).normal(size=(64, 64)), "bfloat16")
    expected, plain = RIGHT_PROGRAMS[name](device, x)
    cycles = set()
    for seed in seeds:
        monkeypatch.setattr(device, "run", partial(metal.Device.run, device, jitter=seed))
        out, run = RIGHT_PROGRAMS[name](device, x)
        assert out.read().tobytes() == expected.read().tobytes(), f"with the seed {seed}"
        cycles.add(run.cycles)
    assert len(cycles - {plain.cycles}) > len(seeds) // 2
