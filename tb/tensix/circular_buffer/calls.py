"""Directed tests of each `circular_buffer` call: its result, its latency, and the idioms that kernels use.

The expected values are written out here, so these tests check the reference model as well as the RTL. They
run on `bench.py`. A "sleeper" is a client that is blocked in a wait or a reserve.
"""

from ....hw.tensix.circular_buffer.ports import Need, Op
from ....hw.tensix.faults import Cause
from ....sim.golden.tensix.circular_buffer import Report, Setup, Transfer
from ...kit import case
from .bench import Bench
from .traffic import BufferRig, several_clients

RING = Setup(buffer=0, base=1000, page_size=100, pages=5)
"""Bytes 1000 up to 1500, which every L1 has."""


async def with_ring(rig: BufferRig, **changes: int) -> Bench:
    """A bench with buffer 0 set up as `RING`, but for `changes`."""
    bench = Bench(rig)
    await bench.set_up(RING._replace(**changes))
    return bench


@case(cycles=200, when=several_clients)
async def a_sleeper_is_answered_three_cycles_after_it_is_freed(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    for sleeper, op, waker, remedy, need in (
        (bench.consumer, Op.WAIT, bench.producer, Op.PUSH, Need.DATA),
        (bench.producer, Op.RESERVE, bench.consumer, Op.POP, Need.SPACE),
    ):
        await bench.set_up(RING._replace(filled=op == Op.RESERVE))
        bench.send(sleeper, op, 0, 2)
        await bench.ask(waker, remedy, 0, 1)
        await rig.step(10)
        assert bench.waits(sleeper) == (need, 0, 2, 1) and rig.read("idle")
        offered = rig.cycle + 1
        bench.send(waker, remedy, 0, 1)
        await bench.answer(sleeper)
        assert bench.commands[waker].cycles[-1] == offered
        assert bench.responses[sleeper].cycles[-1] == offered + 3


@case(cycles=400, when=several_clients)
async def no_wake_is_lost_however_close_the_push(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    for lead in range(-3, 4):
        for cycle in range(-3, 4):
            if cycle == 0:
                bench.send(bench.producer, Op.PUSH, 0, 1)
            if cycle == lead:
                bench.send(bench.consumer, Op.WAIT, 0, 1)
            await rig.step()
        await bench.answer(bench.consumer)
        later = max(bench.commands[client].cycles[-1] for client in (bench.producer, bench.consumer))
        # Two commands of one cycle take their turns one after the other.
        assert bench.responses[bench.consumer].cycles[-1] == later + 3 + (lead == 0)
        await bench.answer(bench.producer)
        await bench.ask(bench.consumer, Op.POP, 0, 1)


@case(cycles=200)
async def clients_that_move_one_buffer_take_turns_a_cycle_apart(rig: BufferRig) -> None:
    """Each command finds the level that the one just ahead of it leaves. Client 0 had the last turn."""
    bench = await with_ring(rig, page_size=1, pages=1000)
    await bench.ask(bench.producer, Op.PUSH, 0, 100)
    changes = [(client + 1) * (-1) ** client for client in bench.clients]
    for _ in range(3):
        for client, change in enumerate(changes):
            bench.send(client, Op.PUSH if change > 0 else Op.POP, 0, abs(change))
    first = rig.cycle + 1
    period = max(len(bench.clients), 4)
    await rig.step(3 * period + 4)
    for place, responses in enumerate([*bench.responses[1:], bench.responses[0]]):
        assert responses.cycles[-3:] == [first + 3 + place + lap * period for lap in range(3)]
    assert rig.read("levels_0") == 100 + 3 * sum(changes)


@case(cycles=200)
async def waits_and_reserves_are_cumulative_even_past_the_end(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await bench.ask(bench.producer, Op.PUSH, 0, 4)
    await bench.ask(bench.consumer, Op.POP, 0, 4)
    for pages in (1, 3, 5):
        response = await bench.ask(bench.producer, Op.RESERVE, 0, pages)
        assert (response["address"], response["pages"]) == (1400, 5)
    for pages in (1, 4):
        await bench.ask(bench.producer, Op.PUSH, 0, pages)
    for pages in (1, 3, 5):
        response = await bench.ask(bench.consumer, Op.WAIT, 0, pages)
        assert (response["address"], response["pages"]) == (1400, 5)
    assert not bench.seen


@case(cycles=200)
async def queries_never_block_or_fault(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await bench.ask(bench.producer, Op.PUSH, 0, 2)
    for op, there in ((Op.AVAILABLE, 2), (Op.RESERVABLE, 3)):
        for pages in (0, there, there + 1, 65535):
            response = await bench.ask(bench.consumer, op, 0, pages)
            assert (response["enough"], response["pages"]) == (pages <= there, there)
    assert not bench.seen


@case(cycles=200, when=several_clients)
async def pointers_are_private(rig: BufferRig) -> None:
    """Each client has its own pointers, so a consumer's write pointer stays at the base, as on silicon."""
    bench = await with_ring(rig)
    await bench.ask(bench.producer, Op.PUSH, 0, 3)
    await bench.ask(bench.consumer, Op.POP, 0, 2)
    for client, expected in ((bench.producer, [1300, 1000]), (bench.consumer, [1000, 1200])):
        responses = [await bench.ask(client, op, 0) for op in (Op.WRITE_POINTER, Op.READ_POINTER)]
        assert [response["address"] for response in responses] == expected
    assert not bench.seen


@case(cycles=400, when=several_clients)
async def an_assignment_moves_one_pointer_of_one_client_and_no_level(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await bench.ask(bench.producer, Op.PUSH, 0, 1)
    await bench.ask(bench.producer, Op.SET_READ_POINTER, 0, address=1234)
    await bench.ask(bench.consumer, Op.SET_WRITE_POINTER, 0, address=16)
    for client, expected in ((bench.producer, [1100, 1234]), (bench.consumer, [16, 1000])):
        responses = [await bench.ask(client, op, 0) for op in (Op.WRITE_POINTER, Op.READ_POINTER)]
        assert [response["address"] for response in responses] == expected
    assert rig.read("levels_0") == 1 and not bench.seen


@case(cycles=400)
async def a_pointer_goes_on_from_where_it_was_put(rig: BufferRig) -> None:
    """Also from between two pages, and from below the buffer. It wraps on reaching the end."""
    bench = await with_ring(rig)
    for address, after in ((1200, 1400), (1300, 1000), (1016, 1216), (640, 840)):
        for assign, move, query in (
            (Op.SET_WRITE_POINTER, Op.PUSH, Op.WRITE_POINTER),
            (Op.SET_READ_POINTER, Op.POP, Op.READ_POINTER),
        ):
            await bench.ask(bench.producer, assign, 0, address=address)
            await bench.ask(bench.producer, move, 0, 2)
            assert (await bench.ask(bench.producer, query, 0))["address"] == after
    assert not bench.seen


@case(cycles=200)
async def zero_pages_change_nothing_when_empty_or_full(rig: BufferRig) -> None:
    bench = Bench(rig)
    for filled in (False, True):
        await bench.set_up(RING._replace(filled=filled))
        bench.issue(int(filled), Transfer(900, 1500, fills=not filled))
        for op in (Op.RESERVE, Op.PUSH, Op.WAIT, Op.POP, Op.WRITE_POINTER, Op.READ_POINTER):
            assert (await bench.ask(bench.producer, op, 0, 0))["address"] == 1000
        assert rig.read("levels_0") == 5 * filled
    assert not bench.seen


@case(cycles=200)
async def a_filled_buffer_needs_no_push(rig: BufferRig) -> None:
    bench = await with_ring(rig, filled=True)
    assert (await bench.ask(bench.producer, Op.RESERVABLE, 0, 1))["enough"] == 0
    assert (await bench.ask(bench.consumer, Op.WAIT, 0, 5))["pages"] == 5
    assert (await bench.ask(bench.consumer, Op.POP, 0, 5))["pages"] == 0
    assert not bench.seen


@case(cycles=400)
async def unpushed_pages_can_be_popped_and_then_pushed(rig: BufferRig) -> None:
    bench = Bench(rig)
    for on_tensor in (True, False):
        await bench.set_up(RING._replace(on_tensor=on_tensor))
        for lap in range(7):
            response = await bench.ask(bench.consumer, Op.POP, 0, 1)
            assert (response["address"], response["pages"]) == (1000 + lap % 5 * 100, 65535 - lap)
        assert (await bench.ask(bench.producer, Op.RESERVE, 0, 5))["pages"] == 12
        for pages in (5, 5, 2):
            await bench.ask(bench.producer, Op.PUSH, 0, pages)
        assert rig.read("levels_0") == 5
        warned = rig.config.faults and not on_tensor
        warning = Report(Cause.POP_OF_UNPUSHED, bench.consumer, 0, 1000) if warned else Report()
        assert await bench.take_reports() == (Report(), warning)


@case(cycles=1_000)
async def a_tensor_can_be_popped_past_the_counters_wrap(rig: BufferRig) -> None:
    """After 33 laps the counters alone say that it is nearly full."""
    bench = await with_ring(rig, base=0, page_size=1, pages=1928, on_tensor=True)
    for laps in (33, 2):
        for _ in range(laps):
            await bench.ask(bench.consumer, Op.POP, 0, 1928)
        assert rig.read("levels_0") > 1900
        await bench.ask(bench.producer, Op.PUSH, 0, 1928)
    assert not bench.seen


@case(cycles=200, when=lambda config: config.clients > 1 and config.buffers > 1)
async def a_cumulative_reserve_guards_shared_memory(rig: BufferRig) -> None:
    """Buffer 1 holds partial results in buffer 0's pages, so it must wait until those have been popped."""
    bench = await with_ring(rig)
    await bench.set_up(RING._replace(buffer=1))
    await bench.ask(bench.producer, Op.PUSH, 0, 5)
    for pages in range(1, 6):
        bench.send(bench.producer, Op.RESERVE, 0, pages)
        await rig.step(5)
        assert bench.waits(bench.producer) == (Need.SPACE, 0, pages, pages - 1)
        freed = (await bench.ask(bench.consumer, Op.POP, 0, 1))["address"]
        assert (await bench.ask(bench.producer, Op.PUSH, 1, 1))["address"] == freed
    assert (rig.read("levels_0"), rig.read("levels_1")) == (0, 5)
    assert not bench.seen


@case(cycles=200)
async def a_setup_starts_afresh_and_turns_sleepers_away(rig: BufferRig) -> None:
    bench = await with_ring(rig)
    await bench.ask(bench.consumer, Op.PUSH, 0, 2)
    bench.send(bench.consumer, Op.WAIT, 0, 3)
    await rig.step(5)
    await bench.set_up(RING._replace(base=64))
    response = await bench.answer(bench.consumer)
    assert (response["enough"], response["refused"]) == (0, rig.config.faults)
    response = await bench.ask(bench.consumer, Op.RESERVE, 0, 5)
    assert (response["address"], response["page_size"], response["end"]) == (64, 100, 564)
