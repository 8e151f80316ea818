"""Directed tests of thread control in the scalar core, which run on `bench.py`.

They cover starting and restarting a thread, sleeping in `wfi` and waking, `lr`/`sc` reservations, and the
`idle` output.
"""

from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, ScalarConfig
from ....hw.d1.scalar.ports import Cause, State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import assemble
from .bench import Bench, on_block, on_core, with_clearing
from .bus_models import HostMemory
from .tracer import FIRST_NOW

SHARED = range(0x4000, 0x4000 + LINE_BYTES)


def with_two_threads(config: ScalarConfig) -> bool:
    return on_core(config) and config.threads > 1


async def assert_rests(bench: Bench) -> None:
    """Waits for `idle`, and checks that it stays high and that no status or counter changes."""
    rig = bench.rig

    def outputs() -> object:
        statuses = [bench.status(thread) for thread in range(rig.config.threads)]
        return rig.read("idle"), rig.read("counters_cycles"), bench.lost(), statuses

    await rig.step(2)
    await rig.until(lambda: rig.read("idle"))
    before = outputs()
    for _ in range(12):
        await rig.step()
        assert outputs() == before, f"while idle, {before} became {outputs()}"


@case(cycles=1000, when=on_core, top=ScalarCore)
async def wfi_sleeps_until_a_wake_and_keeps_one_that_came_early(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    program = assemble("first: wfi; li x8, -1; divu x8, x8, x8; add x8, x8, x8; wfi; third: wfi; exit x0")
    await bench.load(program)
    await assert_rests(bench)
    await bench.start(1)

    async def assert_sleeps_at(label: str) -> None:
        await assert_rests(bench)
        assert bench.status(0)[:3] == (State.SLEEPING, Cause.NONE, program.labels[label])

    await assert_sleeps_at("first")
    await bench.pulse("wake", bench.everyone - 1)
    await bench.pulse("start", 1)
    await assert_sleeps_at("first")
    for _ in range(3):  # One ends the sleep. The other two come during the division, and count as one.
        await bench.pulse("wake", 1)
        await rig.step(3)
    await assert_sleeps_at("third")
    await bench.pulse("wake", 1)
    await bench.finish()


@case(cycles=3000, when=on_core, top=ScalarCore)
async def no_wake_is_lost_whichever_cycle_it_comes_in(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    for delay in range(16):
        await bench.load(assemble("wfi; wfi; exit x0"))
        await bench.start(1)
        await rig.step(delay)
        await bench.pulse("wake", 1)
        await rig.step(24)
        assert bench.status(0)[:3] == (State.SLEEPING, Cause.NONE, 4), f"after {delay}: {bench.status(0)}"
        await bench.pulse("wake", 1)
        await bench.finish()


@case(cycles=3000, when=with_two_threads, top=ScalarCore)
async def a_write_by_anyone_else_ends_a_reservation(rig: Rig[ScalarConfig]) -> None:
    """Thread 0 sleeps between `lr` and `sc`. Thread 1 leaves every value as it was, and wakes it."""
    bench, start = Bench(rig), f"li x8, {SHARED.start}"
    for meddling, fails in (
        ("lw x9, 0(x8); sw x9, 0(x8)", 1),
        ("lbu x9, 7(x8); sb x9, 7(x8)", 1),
        ("amoor.w x9, x0, (x8)", 1),
        ("lr.w x9, (x8); sc.w x9, x9, (x8)", 1),
        ("lr.w x9, (x8); lw x9, 8(x8); sw x9, 8(x8)", 0),
        ("sc.w x9, x0, (x8)", 0),
        ("", 1),  # Here another port of the SRAM changes the value.
    ):
        reserver = f"{start}; lr.w x9, (x8); wfi; addi x9, x9, 1; sc.w x9, x9, (x8); exit x9"
        meddler = f"{start}; wfi; {meddling}; csrrwi x0, wake, 1; exit x0"
        await bench.load(assemble(reserver, meddler, rest=f".org {SHARED.start}; .word 5", shared=SHARED))
        await bench.start(0b11)
        await rig.until(lambda: rig.read("idle"))
        if not meddling:
            await bench.memory.load({SHARED.start: (9).to_bytes(LINE_BYTES, "little")})
            bench.checker.shared.change((SHARED.start, 4), 5, 9)
        await bench.pulse("wake", 0b10)
        await bench.finish()
        assert bench.status(0).value == fails, f"after {meddling!r}, sc gave {bench.status(0).value}"


@case(cycles=with_clearing(3000), when=on_block)
async def a_hosts_write_of_the_same_value_ends_a_reservation(rig: Rig[ScalarConfig]) -> None:
    bench, word = Bench(rig), SHARED.start + 24
    assert isinstance(bench.memory, HostMemory)
    source = f"li x8, {word}; lr.w x9, (x8); wfi; sc.w x9, x9, (x8); exit x9"
    for op, address, mask, fails in (
        (Op.WRITE, SHARED.start, 1 << 31, 1),
        (Op.WRITE, SHARED.start, 2**LINE_BYTES - 1 - (0xFF << 24), 0),
        (Op.WRITE, SHARED.stop, 0xFF << 24, 0),
        (Op.READ, SHARED.start, 0xFF << 24, 0),
        (Op.OR, word + 4, 0, 1),
        (Op.OR, word + 8, 0xFF << 24, 0),
    ):
        await bench.load(assemble(source, rest=f".org {word}; .word 0", shared=SHARED))
        await bench.start(1)
        await rig.until(lambda: rig.read("idle"))
        await bench.memory.access(op, address, mask=mask)
        await bench.pulse("wake", 1)
        await bench.finish()
        assert bench.status(0).value == fails, (
            f"sc gave {1 - fails} after {op.name} at {address:#x}, {mask:#x}"
        )


@case(cycles=2000, when=with_two_threads, top=ScalarCore)
async def a_thread_restarts_while_another_runs(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    program = assemble(
        "addi x8, x0, 150; addi x8, x8, -1; bne x8, x0, -4; exit x8",
        "csrrs x8, threads, x0; ebreak; again: csrrs x8, instret, x0; exit x8",
    )
    await bench.load(program)
    await bench.start(0b11)
    for _ in range(2):
        await rig.until(lambda: bench.state(1) != State.RUNNING)
        await rig.step(2)
        bench.checker.threads[1].finish(before := bench.status(1))
        await bench.pulse("start", 0b01)  # It is running, so this does nothing to it.
        await bench.start(0b10, entry=program.labels["again"])
        assert bench.state(0) == bench.state(1) == State.RUNNING
        await rig.until(lambda: bench.state(1) == State.EXITED)
        assert bench.status(1).value == before.retired
    await bench.finish()


@case(cycles=1000, when=on_core, top=ScalarCore)
async def the_cycle_is_now_and_idle_waits_for_the_last_result(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    source = "csrrs x8, cycle, x0; csrrs x8, time, x0; divu x9, x8, x8; exit x0"
    await bench.load(assemble(source))
    await bench.start(1)
    await assert_rests(bench)
    await bench.finish()
    for record in bench.trace[0][:2]:  # The trace is a cycle late, and the rig sees it at that cycle's end.
        assert record.value == FIRST_NOW + record.cycle - 2
