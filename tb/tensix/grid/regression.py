"""The `tensix_grid` testbench. In every case the bench checks each core's events, AXI, and then DRAM."""

from dataclasses import asdict

from ....hw.common.sram.protocol import WORD_BYTES, Fault
from ....hw.config import TensixGridConfig
from ....hw.tensix import noc_ports
from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.host import CORE_BYTES
from ....hw.tensix.isa import DATA_MOVERS, Control, Processor
from ....hw.tensix.noc_ports import noc_address
from ..core.code import DATA, RESULT, SCRATCH, aim, control, noc, note
from ..core.programs import Pipeline
from ..core.regression import SMALLEST, plain_operands
from .bench import Bench, GridRig, grid_case

REGRESSION = (
    TensixGridConfig(**asdict(SMALLEST), columns=1, rows=2, dram_banks=1, address_bits=16, bursts=2),
)
"""The least that has two cores, a bank and a vacant place."""

BRISC, NCRISC = DATA_MOVERS
NocOp = noc_ports.Op
BLOCK = 256


async def start_pipelines(
    bench: Bench, tiles: int, operands: bytes | None = None
) -> list[tuple[Pipeline, int, int]]:
    """Gives each of up to four cores its own tiles in DRAM. Returns each pipeline, its bank and address."""
    jobs, size = [], Pipeline(tiles=tiles).data_size
    for number in range(min(len(bench.cores), 4)):
        bank, address = number % len(bench.rams), number * size
        pipeline = Pipeline(tiles=tiles, remote=noc_address(*bench.plan.banks[bank], address))
        bench.put_in_bank(bank, address, operands or pipeline.operands(bench.rig.rng))
        jobs.append((pipeline, bank, address))
    await bench.run({number: job[0].setup() for number, job in enumerate(jobs)})
    await bench.start({number: job[0].kernels() for number, job in enumerate(jobs)})
    return jobs


async def finish_pipelines(bench: Bench, jobs: list[tuple[Pipeline, int, int]]) -> None:
    await bench.settle()
    for pipeline, bank, address in jobs:
        pipeline.check(bench.rams[bank].read(address, pipeline.data_size))


async def run_pipelines(bench: Bench, tiles: int) -> None:
    await finish_pipelines(bench, await start_pipelines(bench, tiles))


@grid_case(cycles=4_500)
async def showcase(rig: GridRig) -> None:
    """The host loads the cores, and each multiplies tiles from DRAM and writes the products back.

    The first time each has one pair of plain tiles, and the second time two pairs of random ones.
    """
    bench = Bench(rig)
    jobs = await start_pipelines(bench, 1, plain_operands())
    with rig.in_view():
        await finish_pipelines(bench, jobs)
    await run_pipelines(bench, 2)


@grid_case(cycles=1_000)
async def the_host_reaches_each_core_and_is_refused_beyond(rig: GridRig) -> None:
    bench, size = Bench(rig), rig.config.l1_size
    words = [(core, address) for core in range(len(bench.cores)) for address in (0, 8, size - 16, size - 8)]
    for requests, responses in ((0, 0), (0, 0.8), (0.5, 0.2)):
        bench.host.pace(requests=requests, responses=responses)
        for core, address in rig.rng.permutation(words).tolist():
            bench.put(core, address, rig.rng.bytes(WORD_BYTES))
        for beyond in (len(bench.cores) * CORE_BYTES, 1 << 31):
            bench.host.write(beyond, bytes(WORD_BYTES), Fault.OUT_OF_RANGE)
        for core, address in rig.rng.permutation(words).tolist():
            bench.check(core, address, WORD_BYTES)
        bench.put(len(bench.cores) - 1, SCRATCH, rig.rng.bytes(BLOCK))
        bench.check(len(bench.cores) - 1, SCRATCH, BLOCK)
        await rig.drain()
    await bench.settle()


@grid_case(cycles=1_500)
async def a_block_goes_round_the_cores_on_each_noc(rig: GridRig) -> None:
    """Each notes its place, sleeps on its semaphore, and passes the block on."""
    bench = Bench(rig)
    count = len(bench.cores)
    for on, mover in enumerate(DATA_MOVERS):
        programs = {}
        for number in range(count):
            bench.put(number, SCRATCH, int(number == 0).to_bytes(WORD_BYTES, "little"))
            following, address = bench.places[(number + 1) % count], DATA + BLOCK * number
            programs[number] = {
                mover: control(Control.PLACE)
                + note(RESULT)
                + noc(NocOp.SEMAPHORE_WAIT, SCRATCH, 1)
                + aim(noc_address(*following, address + BLOCK))
                + noc(NocOp.WRITE, address, BLOCK, on=on)
                + aim(noc_address(*following, SCRATCH))
                + noc(NocOp.INCREMENT, 0, 1, on=on)
            }
        bench.put(0, DATA, block := rig.rng.bytes(BLOCK))
        await bench.run(programs)
        bench.host.check(DATA + BLOCK * count, block)


@grid_case(cycles=1_000)
async def a_multicast_reaches_every_core_and_passes_over_the_rest(rig: GridRig) -> None:
    bench = Bench(rig)
    corners, count = [(0, 0), (bench.plan.columns - 1, bench.plan.rows - 1)], len(bench.cores)
    for on, sender in enumerate((0, count - 1)):
        start, end = corners[on], corners[1 - on]
        bench.put(sender, SCRATCH, block := rig.rng.bytes(BLOCK))
        send = noc(NocOp.WRITE, SCRATCH, BLOCK, on=on, multicast=True, loopback=True)
        source = control(Control.DESTS, count) + aim(noc_address(*end, DATA, start=start)) + send
        await bench.run({sender: {BRISC: source + noc(NocOp.WRITE_BARRIER, on=on)}})
        for number in range(count):
            bench.host.check(number * CORE_BYTES + DATA, block)


@grid_case(cycles=1_000)
async def a_fault_halts_its_own_core_alone(rig: GridRig) -> None:
    """The last core reads from a vacant place, or if there is none, from outside the torus."""
    bench = Bench(rig)
    plan, last = bench.plan, len(bench.cores) - 1
    places = [(x, y) for x in range(plan.columns + 1) for y in range(plan.rows)]
    nowhere = next(place for place in places if place not in (*bench.places, *plan.banks))
    sleep = noc(NocOp.SEMAPHORE_WAIT, SCRATCH, 1)
    for tolerated in ([], [Cause.NO_SUCH_NODE]):
        await bench.reset()
        bench.tolerate(tolerated)
        bench.put(last, SCRATCH, bytes(WORD_BYTES))
        await bench.run({last: {NCRISC: aim(noc_address(*nowhere, 0)) + noc(NocOp.READ, DATA, 4) + sleep}})
        assert bench.cores[last].read("fault_cause") == Cause.NO_SUCH_NODE.value * (not tolerated)
        assert not tolerated or bench.cores[last].read("noc_wait_1_blocked")
        await bench.run({number: {Processor.MATH: note(number)} for number in range(last)})


@grid_case(cycles=1_000)
async def the_first_place_past_each_edge_is_no_node(rig: GridRig) -> None:
    bench = Bench(rig)
    for outside in ((bench.plan.columns, 0), (0, bench.plan.rows)):
        await bench.reset()
        await bench.run({0: {NCRISC: aim(noc_address(*outside, 0)) + noc(NocOp.READ, DATA, 4)}})
        assert bench.cores[0].read("fault_cause") == Cause.NO_SUCH_NODE.value


@grid_case(cycles=4_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: GridRig) -> None:
    bench = Bench(rig)
    for channel in ("r", "w"):
        await start_pipelines(bench, 1)
        await rig.until(lambda channel=channel: rig.read(f"bank_0_{channel}valid"))
        bench.check(0, 0, 16)
        await rig.step(3)
        await bench.reset()
        await rig.step()
        assert rig.read("idle")
        await bench.settle()
    await run_pipelines(bench, 1)
