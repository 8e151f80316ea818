"""Directed tests of the scalar core's dispatch port, which sends custom instructions to a coprocessor.

They cover credit-based flow control, which instructions wait for which, and faults that the coprocessor
reports. The coprocessor is the bus functional model in `bus_models.py`.
"""

from itertools import product

from ....hw.config import ScalarConfig
from ....hw.d1.scalar.ports import DISPATCH_CREDITS, PC_BITS, XLEN, Cause, Stall, State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ...riscv.assembler import rows
from ..assembler import assemble, encode
from .bench import Bench, on_core
from .bus_models import ModelMemory
from .threads import with_two_threads

DATA = 0x4000
REST = f".org {DATA}; .word 0"
PROLOGUE = f"li x8, {DATA}; addi x9, x0, 1; div x10, x9, x9; add x10, x10, x10"
"""The division lets the queues fill, so that what follows could issue together."""
RELEASING_SWAP = encode(rows(XLEN)["amoswap.d"], 11, 9, 8) | 1 << 25
PATIENCE = 40
"""Cycles in which an instruction that was not waiting would have retired."""


@case(cycles=1000, when=on_core, top=ScalarCore)
async def a_thread_dispatches_exactly_as_many_as_it_has_credits(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    await bench.load(assemble("custom0;" * 3 * DISPATCH_CREDITS + "exit x0"))
    bench.coprocessor.stall = 1
    await bench.start()
    await rig.step(100)
    assert [len(held) for held in bench.coprocessor.held] == [DISPATCH_CREDITS] * rig.config.threads
    bench.coprocessor.stall = 0.5
    await bench.finish()


@case(cycles=5000, when=on_core, top=ScalarCore)
async def a_custom_instruction_with_operands_waits_for_earlier_accesses(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    assert isinstance(bench.memory, ModelMemory)
    accesses = ("sd x9, 0(x8)", "lw x11, 0(x8); nop", "amoadd.d x0, x9, (x8); nop; nop; nop; nop")
    customs = ("custom0", "custom1 x8", "custom2 x0, x0", "custom3 x12, x8, x9")
    for access, custom in product(accesses, customs):
        await bench.load(assemble(f"{PROLOGUE}; {access}; {custom}; exit x0", rest=REST))
        rig.sink("data_0_request", stall=1)
        await bench.start(1)
        await rig.step(PATIENCE)
        early = len(bench.coprocessor.received[0])
        assert early == (custom == "custom0"), f"{early} of {custom!r} passed {access!r}"
        bench.disturb(0)
        await bench.finish()


@case(cycles=10_000, when=on_core, top=ScalarCore)
async def system_instructions_and_custom3_wait_for_credits_and_busy(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    waiting = (
        "fence",
        "fence.i",
        "csrrs x11, cycle, x0",
        "exit x0",
        "custom3 x0, x0, x0",
        "custom3 x11, x8, x9",
        "sc.d x11, x9, (x8)",
        f".word {RELEASING_SWAP}",
    )
    passing = (
        "sd x9, 0(x8)",
        "ld x11, 0(x8)",
        "amoswap.d x11, x9, (x8)",
        "mul x11, x9, x9",
        "custom2 x8, x9",
    )
    for source, by_credit in product((*waiting, *passing), (True, False)):
        await bench.load(assemble(f"{PROLOGUE}; custom0; here: {source}; exit x0", rest=REST))
        bench.coprocessor.stall = float(by_credit)
        await bench.start(1)
        bench.coprocessor.busy[0] = 0 if by_credit else PATIENCE + 5
        before = bench.lost()
        await rig.step(PATIENCE)
        assert bool(bench.cycles_at("here")) == (source in passing), f"{source!r} behind a custom0"
        assert (bench.lost() - before)[Stall.ORDER] > 0
        bench.coprocessor.stall = 0
        await bench.finish()


@case(cycles=500, when=with_two_threads, top=ScalarCore)
async def one_threads_busy_holds_up_no_other(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    await bench.load(assemble("custom0; fence; exit x0"))
    bench.coprocessor.busy[1] = 2 * PATIENCE
    await bench.start(0b11)
    await rig.step(PATIENCE)
    assert (bench.state(0), bench.state(1)) == (State.EXITED, State.RUNNING)
    await bench.finish()


def report(rig: Rig[ScalarConfig], thread: int, cause: Cause, pc: int = 0, value: int = 0) -> None:
    """Drives a coprocessor fault for `thread` on `dispatch_stop`. `Cause.NONE` withdraws it."""
    for field, content in (("cause", cause), ("pc", pc), ("value", value)):
        rig.write(f"dispatch_stop_{thread}_{field}", content)


@case(cycles=10_000, when=with_two_threads, top=ScalarCore)
async def the_coprocessors_fault_stops_a_live_thread_until_it_restarts(rig: Rig[ScalarConfig]) -> None:
    """The fault shows in the very cycle in which `busy` falls, and goes in the cycle after `starting`."""
    bench = Bench(rig)
    rig.each_cycle(lambda: rig.read("starting") & 0b10 and report(rig, 1, Cause.NONE))
    bystander = "addi x8, x0, 40; addi x8, x8, -1; bne x8, x0, -4; exit x8"
    for source, delay in product(
        ("custom0; exit x0", "custom0; csrrwi x0, console, 1; j 0", "wfi", "addi x8, x0, 1; j -4"), range(2)
    ):
        await bench.load(assemble(bystander, source))
        await bench.start(0b11)
        bench.coprocessor.busy[1] = PATIENCE * ("custom" in source)
        await rig.step(PATIENCE + 1 - delay)
        fault = (Cause.BAD_FORMAT, 4 * int(rig.rng.integers(2**PC_BITS // 4)), int(rig.rng.integers(2**32)))
        report(rig, 1, *fault)
        await rig.step(4)
        retired = bench.status(1).retired
        await bench.pulse("wake", 0b10)
        await rig.until(lambda: rig.read("idle"))
        assert bench.status(1) == (State.FAULTED, *fault, retired), f"{source!r} left it {bench.status(1)}"
        assert not bench.printed[1]
        del bench.checker.threads[1]
        await bench.finish()

        report(rig, 0, Cause.NO_VECTOR_CONTEXT)
        await rig.step(3)
        assert bench.state(0) == State.EXITED, "a thread that had ended took a fault"
        report(rig, 0, Cause.NONE)
        await bench.load(assemble("custom0; exit x0"))
        await bench.start(0b10)
        await bench.finish()


@case(cycles=500, when=with_two_threads, top=ScalarCore)
async def starting_shows_only_the_starts_that_take_effect(rig: Rig[ScalarConfig]) -> None:
    bench, pulses = Bench(rig), []
    rig.each_cycle(lambda: (starting := rig.read("starting")) and pulses.append(starting))
    await bench.load(assemble("wfi; exit x0"))
    await bench.start(0b10)
    await bench.pulse("start", 0b10)  # It is running.
    await rig.until(lambda: bench.state(1) == State.SLEEPING)
    await bench.pulse("start", 0b10)
    await bench.pulse("wake", 0b10)
    await bench.finish()
    await bench.start(0b11)
    await bench.pulse("wake", 0b11)
    await bench.finish()
    assert pulses == [0b10, 0b11]
