"""Directed tests of each fault that `circular_buffer` detects, which run on `bench.py`.

Each misuse is tried beside the closest legal use, which must not fault. A "tolerated" cause gives a warning
instead of a fault, and its command still takes effect.
"""

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Need, Op
from ....hw.tensix.faults import Cause
from ....sim.golden.tensix.circular_buffer import NUMBERS, Report, Setup, Transfer
from ...kit import case
from .bench import ACT_CYCLES, Bench
from .calls import RING, with_ring
from .traffic import BufferRig

NOTHING = Report()


def checked(config: CircularBufferConfig) -> bool:
    return config.faults


async def passes(bench: Bench, op: Op, pages: int, buffer: int = 0) -> None:
    """Sends a command, and checks that it raises neither a fault nor a warning."""
    assert (await bench.ask(bench.consumer, op, buffer, pages))["cause"] == Cause.NONE.value
    assert await bench.take_reports() == (NOTHING, NOTHING)


async def faults(bench: Bench, op: Op, pages: int, cause: Cause, address: int, buffer: int = 0) -> None:
    """Sends a command, and checks that it is refused with `cause` and changes neither level nor pointer."""
    await bench.rig.step()
    level = bench.rig.read("levels_0")
    for _ in range(2):
        response = await bench.ask(bench.consumer, op, buffer, pages)
        assert (response["cause"], response["refused"], response["address"]) == (cause.value, 1, address)
        assert await bench.take_reports() == (Report(cause, bench.consumer, buffer, address), NOTHING)
    assert bench.rig.read("levels_0") == level


@case(cycles=600, when=checked)
async def a_buffer_must_exist(rig: BufferRig) -> None:
    bench, last = Bench(rig), rig.config.buffers - 1
    for op in Op:
        await faults(bench, op, 1, Cause.NO_SUCH_BUFFER, 0, last)
    await bench.set_up(RING._replace(buffer=last))
    await passes(bench, Op.RESERVE, 1, last)
    if last + 1 < NUMBERS:
        await bench.set_up(RING._replace(buffer=last + 1))
        assert await bench.take_reports() == (Report(Cause.NO_SUCH_BUFFER, 0, last + 1, 1000), NOTHING)
        await faults(bench, Op.RESERVE, 1, Cause.NO_SUCH_BUFFER, 0, last + 1)
    await bench.set_up(RING._replace(buffer=last, pages=0))
    await faults(bench, Op.RESERVE, 1, Cause.NO_SUCH_BUFFER, 0, last)


@case(cycles=400, when=checked)
async def a_pointer_must_stay_in_l1_and_its_block_before_the_end(rig: BufferRig) -> None:
    bench, top = await with_ring(rig), rig.config.l1_size
    await bench.ask(bench.consumer, Op.SET_WRITE_POINTER, 0, address=top)
    assert await bench.take_reports() == (NOTHING, NOTHING)
    await bench.ask(bench.consumer, Op.SET_WRITE_POINTER, 0, address=top + 1)
    assert await bench.take_reports() == (Report(Cause.PAST_END, bench.consumer, 0, top), NOTHING)
    await faults(bench, Op.PUSH, 1, Cause.PAST_END, top)
    await bench.ask(bench.consumer, Op.SET_WRITE_POINTER, 0, address=1401)
    await faults(bench, Op.PUSH, 1, Cause.PAST_END, 1401)


@case(cycles=200, when=checked)
async def a_buffer_must_fit_l1(rig: BufferRig) -> None:
    top = rig.config.l1_size - 500
    bench = await with_ring(rig, base=top)
    await passes(bench, Op.PUSH, 5)
    # The last one's size is 2^32, which a narrow product would take for zero.
    for bad in (RING._replace(base=top + 1), RING._replace(page_size=0), Setup(0, 8, 1 << 17, 1 << 15)):
        await bench.set_up(bad)
        assert await bench.take_reports() == (Report(Cause.BAD_BUFFER, 0, 0, bad.base), NOTHING)
        response = await bench.ask(bench.consumer, Op.WAIT, 0, 5)
        assert (response["address"], response["end"]) == (top, rig.config.l1_size)


@case(cycles=300, when=checked)
async def a_block_must_not_run_past_the_end(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await passes(bench, Op.PUSH, 3)
    await passes(bench, Op.POP, 3)
    await faults(bench, Op.PUSH, 3, Cause.PAST_END, 1300)
    await passes(bench, Op.PUSH, 2)
    await passes(bench, Op.PUSH, 3)
    await faults(bench, Op.POP, 3, Cause.PAST_END, 1300)
    await passes(bench, Op.POP, 2)
    await bench.set_up(Setup(0, 0, 1024, 2, on_tensor=True))
    await faults(bench, Op.POP, 1 << 15, Cause.PAST_END, 0)


@case(cycles=200, when=checked)
async def a_request_must_fit_the_buffer(rig: BufferRig) -> None:
    bench = Bench(rig)
    for op in (Op.RESERVE, Op.WAIT):
        await bench.set_up(RING._replace(filled=op == Op.WAIT))
        await passes(bench, op, 5)
        await faults(bench, op, 6, Cause.NEVER_MET, 1000)


@case(cycles=200, when=checked)
async def a_push_needs_room_but_no_reserve(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await passes(bench, Op.PUSH, 5)
    await faults(bench, Op.PUSH, 1, Cause.PUSH_INTO_FULL, 1000)
    await passes(bench, Op.POP, 2)
    await faults(bench, Op.PUSH, 3, Cause.PUSH_INTO_FULL, 1000)
    await passes(bench, Op.PUSH, 2)


async def pages_in_flight(rig: BufferRig, op: Op, cause: Cause) -> None:
    """Pushes or pops bytes 1100 up to 1300 during NoC transfers that overlap them or just miss them."""
    bench, fills, tags = Bench(rig), op == Op.PUSH, 2 * rig.config.transfers

    async def begin(tag: int, transfer: Transfer) -> None:
        await bench.set_up(RING._replace(filled=not fills))
        await passes(bench, op, 1)
        bench.issue(tag, transfer)

    near = [(1000, 1100, fills), (1300, 1500, fills), (1200, 1200, fills), (1100, 1300, not fills)]
    for miss in near:
        await begin(0, Transfer(*miss))
        await passes(bench, op, 2)
        bench.complete(0)
    hits = [(1000, 1101), (1299, 1500), (1150, 1160), (900, 1600)]
    for tag in range(max(tags, len(hits))):
        await begin(tag % tags, Transfer(*hits[tag % len(hits)], fills))
        await faults(bench, op, 2, cause, 1100)
        bench.complete(tag % tags)
        await passes(bench, op, 2)

    # A tag is used again, for other pages, in the very cycle in which the block is checked.
    await begin(0, Transfer(1100, 1300, fills))
    await rig.step()
    bench.complete(0)
    bench.send(bench.consumer, op, 0, 2)
    await rig.step(ACT_CYCLES)
    bench.issue(0, Transfer(1300, 1400, fills))
    assert (await bench.answer(bench.consumer))["cause"] == Cause.NONE.value


@case(cycles=2_000, when=checked)
async def a_push_must_follow_its_read(rig: BufferRig) -> None:
    await pages_in_flight(rig, Op.PUSH, Cause.PUSH_WHILE_FILLING)


@case(cycles=2_000, when=checked)
async def a_pop_must_follow_its_write(rig: BufferRig) -> None:
    await pages_in_flight(rig, Op.POP, Cause.POP_WHILE_UNSENT)


@case(cycles=800, when=checked)
async def a_transfer_must_stay_in_the_buffer_where_it_starts(rig: BufferRig) -> None:
    bench = Bench(rig)

    async def judge(start: int, end: int, culprit: int | None) -> None:
        bench.issue(1, Transfer(start, end, fills=start % 2 == 0, client=bench.consumer))
        await rig.step()
        bench.complete(1)
        fault = (
            NOTHING
            if culprit is None
            else Report(Cause.TRANSFER_LEAVES_BUFFER, bench.consumer, culprit, start)
        )
        assert await bench.take_reports() == (fault, NOTHING)

    for buffer in reversed(range(rig.config.buffers)):
        await bench.set_up(RING._replace(buffer=buffer))
        await judge(1000, 1501, buffer)
    for start, end, culprit in ((1000, 1500, None), (1499, 1501, 0), (1500, 1600, None), (999, 1600, None)):
        await judge(start, end, culprit)
    if last := rig.config.buffers - 1:
        await bench.set_up(Setup(last, 1200, 100, 6))
        for start, end, culprit in ((1200, 1800, None), (1199, 1800, 0), (1200, 1801, 0), (1500, 1801, last)):
            await judge(start, end, culprit)
        await bench.set_up(Setup(last, 1200, 100, 0))
        await judge(1200, 1800, 0)


@case(cycles=300, when=checked)
async def a_tolerated_fault_warns_and_acts_but_hides_no_other(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await passes(bench, Op.PUSH, 3)
    bench.tolerate(Cause.PAST_END, Cause.NEVER_MET)
    await faults(bench, Op.PUSH, 3, Cause.PUSH_INTO_FULL, 1300)
    await passes(bench, Op.POP, 3)
    response = await bench.ask(bench.consumer, Op.PUSH, 0, 3)
    assert (response["cause"], response["refused"]) == (Cause.PAST_END.value, 0)
    assert await bench.take_reports() == (NOTHING, Report(Cause.PAST_END, bench.consumer, 0, 1300))
    assert (await bench.ask(bench.consumer, Op.WRITE_POINTER, 0))["address"] == 1100
    bench.send(bench.consumer, Op.WAIT, 0, 6)
    await rig.step(10)
    assert bench.waits(bench.consumer) == (Need.DATA, 0, 6, 3)
    assert bench.report("warning").cause == Cause.NEVER_MET
