"""Boundary tests of `circular_buffer`'s comparators, for every buffer, client and transfer tag.

They choose random address ranges, and probe one byte to either side of each end. `bench.py` compares every
outcome with the reference model.
"""

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.faults import Cause
from ....sim.golden.tensix.circular_buffer import Setup, Transfer
from ...kit import Rig, case
from .bench import Bench

BufferRig = Rig[CircularBufferConfig]
ROUNDS = 8


def random_edges(bench: Bench) -> list[int]:
    """Two addresses that leave a byte below and above them."""
    return sorted((bench.rig.rng.choice(bench.config.l1_size - 2, 2, replace=False) + 1).tolist())


@case(cycles=10_000, when=lambda config: config.faults)
async def every_buffer_holds_just_its_own_bytes(rig: BufferRig) -> None:
    bench = Bench(rig)
    rig.write("fault_clear", 1)
    for buffer in range(rig.config.buffers):
        for _ in range(ROUNDS):
            base, end = random_edges(bench)
            await bench.set_up(Setup(buffer, base, end - base, 1))
            for start, stop in (
                (base - 1, end + 1),
                (base, end + 1),
                (base, end),
                (end - 1, end + 1),
                (end, end + 1),
            ):
                bench.issue(0, Transfer(start, stop, True, 0))
                await rig.step()
        await bench.set_up(Setup(buffer, 0, 0, 0))
    assert {cause for cause, _ in bench.seen} == {Cause.TRANSFER_LEAVES_BUFFER}


@case(cycles=20_000, when=lambda config: config.faults)
async def every_client_sees_every_tag_s_bytes(rig: BufferRig) -> None:
    """They push or pop a block in turn. A transfer has its first or last byte, or just misses it."""
    bench = Bench(rig)
    rig.write("fault_clear", 1)
    for tag in range(2 * rig.config.transfers):
        for number in range(4 * ROUNDS):
            base, end = random_edges(bench)
            start, stop = ((base - 1, base), (base - 1, base + 1), (end - 1, end + 1), (end, end + 1))[
                number % 4
            ]
            fills = bool(rig.rng.integers(2))
            bench.issue(tag, Transfer(start, stop, fills, 0))
            await bench.set_up(Setup(0, base, end - base, 1, filled=not fills))
            await bench.ask(number % rig.config.clients, Op.PUSH if fills else Op.POP, 0, 1)
        bench.complete(tag)
    assert {Cause.PUSH_WHILE_FILLING, Cause.POP_WHILE_UNSENT} <= {cause for cause, _ in bench.seen}


@case(cycles=5_000)
async def every_client_makes_up_for_pops_that_ran_ahead(rig: BufferRig) -> None:
    """A level below zero has a sign of its own, which tells it from a buffer that is too full."""
    bench = Bench(rig)
    for popper in range(rig.config.clients):
        for pusher in range(rig.config.clients):
            await bench.set_up(Setup(0, 0, 16, 6, on_tensor=True))
            for client, op in (*[(popper, Op.POP)] * 3, *[(pusher, Op.PUSH)] * 6):
                assert (await bench.ask(client, op, 0, 2))["cause"] == Cause.NONE.value
            assert (await bench.ask(pusher, Op.PUSH, 0, 2))["refused"] == rig.config.faults
