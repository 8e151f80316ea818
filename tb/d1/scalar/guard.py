"""Directed tests of memory protection (the "guard") in the scalar core, which run on `bench.py`.

They probe the null region, the read-only region and the stack limit to the byte, and check when the bounds
are cleared. `NEAR_MISSES` is code that stays just inside every bound, and must not fault.
"""

from ....hw.config import ScalarConfig
from ....hw.d1.scalar.ports import Cause, State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import assemble
from .bench import Bench, on_block, on_core, with_clearing
from .threads import with_two_threads

NULL_END, CODE, STACK_LIMIT = 0x0C0, 0x1000, 0x5048
READ_ONLY = range(0x4000, 0x4140)
SET_BOUNDS = f"""
    li x12, {NULL_END + 63}; csrrw x0, null_end, x12; li x12, {STACK_LIMIT}; csrrw x0, stack_limit, x12
    li x8, {READ_ONLY.start}; csrrw x0, read_only_start, x8
    li x9, {READ_ONLY.stop}; csrrw x0, read_only_end, x9
    addi x2, x12, 16; addi x11, x0, 1; addi x10, x0, 17
"""
"""Leaves the read-only region's ends in x8 and x9, and 16 bytes of stack."""
AFTERMATH = "sd x11, 0(x9); addi x2, x2, 64; custom0; csrrwi x0, console, 1; exit x0"
DATA = "; ".join(
    f".org {address}; .word 5"
    for address in (NULL_END, READ_ONLY.start - 8, *READ_ONLY[::64], READ_ONLY.stop)
)
SETTLE = "div x13, x10, x11; add x13, x13, x13"
"""Lets the queue fill, so that what follows issues together."""

FAULTS = (
    ("here: lb x13, 0(x0)", Cause.NULL_POINTER, 0),
    (f"here: sb x13, {NULL_END - 1}(x0)", Cause.NULL_POINTER, NULL_END - 1),
    ("here: lr.d x13, (x0)", Cause.NULL_POINTER, 0),
    ("here: jalr x1, 0(x0)", Cause.NULL_POINTER, 0),
    (f"here: jalr x0, {NULL_END - 4}(x0)", Cause.NULL_POINTER, NULL_END - 4),
    ("here: lw x13, 2(x0)", Cause.MISALIGNED_ACCESS, 2),
    ("here: sb x11, 0(x8)", Cause.READ_ONLY, READ_ONLY.start),
    ("here: sb x11, -1(x9)", Cause.READ_ONLY, READ_ONLY.stop - 1),
    ("here: amoor.w x13, x0, (x8)", Cause.READ_ONLY, READ_ONLY.start),
    ("lr.d x13, (x8); here: sc.d x13, x11, (x8)", Cause.READ_ONLY, READ_ONLY.start),
    ("here: addi x2, x2, -17", Cause.STACK_OVERFLOW, STACK_LIMIT - 1),
    ("here: sub x2, x2, x10", Cause.STACK_OVERFLOW, STACK_LIMIT - 1),
    ("here: add x2, x8, x11", Cause.STACK_OVERFLOW, READ_ONLY.start + 1),
    ("slli x13, x11, 40; here: sub x2, x2, x13", Cause.STACK_OVERFLOW, 2**64 - 2**40 + STACK_LIMIT + 16),
    ("slli x13, x11, 25; here: add x2, x2, x13", Cause.STACK_OVERFLOW, 2**25 + STACK_LIMIT + 16),
    ("slli x13, x11, 63; here: add x2, x13, x2", Cause.STACK_OVERFLOW, 2**63 + STACK_LIMIT + 16),
    ("li x13, -0x2000000; here: add x2, x13, x13", Cause.STACK_OVERFLOW, 2**64 - 2**26),
    # In the second integer lane, beside an older store and before a younger one.
    (f"{SETTLE}; sd x13, 8(x9); here: addi x2, x2, -17", Cause.STACK_OVERFLOW, STACK_LIMIT - 1),
    (f"{SETTLE}; here: addi x2, x2, -17", Cause.STACK_OVERFLOW, STACK_LIMIT - 1),
    (f"{SETTLE}; here: sb x11, 0(x8); addi x2, x2, -17", Cause.READ_ONLY, READ_ONLY.start),
)
NEAR_MISSES = f"""
    lb x13, {NULL_END}(x0); sb x13, {NULL_END}(x0); ld x13, 0(x8); lbu x13, -1(x9); lr.w x13, (x8)
    sb x11, -1(x8); sb x11, 0(x9); addi x2, x2, -16; addi x2, x2, 17; sub x2, x2, x10
    addi x3, x2, -99; addi x13, x2, -99; addi x18, x2, -99
    slli x13, x11, 24; add x2, x2, x13; sub x2, x2, x13
    {SETTLE}; bne x13, x0, 8; addi x2, x0, 0
    csrrs x13, stack_limit, x0; csrrs x13, null_end, x0; csrrs x13, read_only_start, x0
    csrrw x13, read_only_end, x0; sb x11, 0(x8); csrrw x13, stack_limit, x0; addi x2, x0, -1; addi x2, x9, 0
"""


async def bounds_are_exact(rig: Rig[ScalarConfig]) -> None:
    """Runs each of `FAULTS`, and then `NEAR_MISSES`. Both top levels share this body."""
    bench = Bench(rig)
    for number, (source, cause, value) in enumerate([*FAULTS, (NEAR_MISSES, Cause.NONE, 0)]):
        thread = number % rig.config.threads
        program = assemble(f".org {CODE}; {SET_BOUNDS}; {source}; {AFTERMATH}", rest=DATA)
        await bench.load(program)
        await bench.start(1 << thread, entry=CODE)
        await bench.finish()
        status = bench.status(thread)
        assert (status.cause, status.value) == (cause, value), f"{source!r} left its thread {status}"
        assert status.pc == program.labels.get("here", status.pc), f"{source!r} left its thread {status}"


@case(cycles=with_clearing(20_000), when=on_block)
async def the_blocks_bounds_are_exact(rig: Rig[ScalarConfig]) -> None:
    await bounds_are_exact(rig)


@case(cycles=20_000, when=on_core, top=ScalarCore)
async def the_cores_bounds_are_exact(rig: Rig[ScalarConfig]) -> None:
    await bounds_are_exact(rig)


@case(cycles=3000, when=with_two_threads, top=ScalarCore)
async def bounds_last_until_a_start_finds_no_thread_alive(rig: Rig[ScalarConfig]) -> None:
    """The stack's limit is the thread's own, and goes with each of its starts."""
    bench = Bench(rig)
    program = assemble(
        f""".org {CODE}; {SET_BOUNDS}; wfi; addi x2, x0, 0
        trespass: addi x2, x0, 0; lb x13, {NULL_END - 1}(x0); exit x0""",
        rest=f".org {NULL_END - 4}; .word 0",
    )
    await bench.load(program)
    await bench.start(0b01, entry=CODE)
    await rig.until(lambda: bench.state(0) == State.SLEEPING)
    await bench.start(0b10, entry=program.labels["trespass"])
    await rig.until(lambda: bench.state(1) == State.FAULTED)
    await bench.pulse("wake", 0b01)
    await bench.finish()
    assert [bench.status(thread).cause for thread in (0, 1)] == [Cause.STACK_OVERFLOW, Cause.NULL_POINTER]

    await bench.load(program)
    await bench.start(0b01, entry=program.labels["trespass"])
    await bench.finish()
    assert bench.state(0) == State.EXITED
