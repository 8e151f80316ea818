"""Directed tests of the scalar core's faults, which run on `bench.py`.

They check that every fault is precise and stops only its own thread, and that no instruction on a
mispredicted path has any effect. "Near misses" are legal instructions just inside each limit, which must not
fault.
"""

from dataclasses import replace

from ....hw.config import LINE_BYTES, ScalarConfig
from ....hw.d1.scalar.ports import Cause, State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import assemble
from .bench import Bench, on_block, on_core, with_clearing
from .bus_models import ModelMemory

DATA = 0x4000
PROLOGUE = f"li x8, {DATA}; addi x9, x0, 77; addi x10, x0, 0; addi x11, x0, 1"
AFTERMATH = "sd x9, 0(x8); custom0; amoadd.d x9, x9, (x8); csrrwi x0, console, 1; exit x0"
BYSTANDER = "addi x8, x0, 8; addi x8, x8, -1; mul x9, x8, x8; bne x8, x0, -8; exit x8"


def faults(size: int) -> list[tuple[str, Cause, int | None]]:
    """Sources that fault at the label `here`, each with its cause and value. None stands for `here` + 6."""
    table: list[tuple[str, Cause, int | None]] = [
        ("here: ecall", Cause.ECALL, 0),
        ("sw x9, 8(x8); here: ebreak", Cause.EBREAK, 0),
        ("here: beq x0, x0, 6", Cause.MISALIGNED_JUMP, None),
        ("here: jal x1, 6", Cause.MISALIGNED_JUMP, None),
        ("here: jalr x8, 3(x8)", Cause.MISALIGNED_JUMP, DATA + 2),
        (f"li x12, {size}; here: jalr x1, 0(x12)", Cause.JUMP_OUT_OF_RANGE, size),
        ("slli x12, x11, 40; here: jalr x1, 0(x12)", Cause.JUMP_OUT_OF_RANGE, 2**40),
        ("here: jalr x0, -4(x0)", Cause.JUMP_OUT_OF_RANGE, 2**64 - 4),
        ("here: lh x9, 1(x8)", Cause.MISALIGNED_ACCESS, DATA + 1),
        ("div x12, x9, x11; here: lw x0, 2(x8)", Cause.MISALIGNED_ACCESS, DATA + 2),
        ("sd x9, 8(x8); addi x12, x9, 1; here: sd x9, 4(x8)", Cause.MISALIGNED_ACCESS, DATA + 4),
        ("addi x12, x8, 4; here: amoswap.d x9, x9, (x12)", Cause.MISALIGNED_ACCESS, DATA + 4),
        ("addi x12, x8, 2; here: lr.w x9, (x12)", Cause.MISALIGNED_ACCESS, DATA + 2),
        ("addi x12, x8, 1; here: sc.w x9, x9, (x12)", Cause.MISALIGNED_ACCESS, DATA + 1),
        ("here: ld x9, -1(x0)", Cause.MISALIGNED_ACCESS, 2**64 - 1),
        ("here: sd x9, -8(x0)", Cause.ACCESS_OUT_OF_RANGE, 2**64 - 8),
        (f"li x12, {size - 1}; here: lbu x9, 1(x12)", Cause.ACCESS_OUT_OF_RANGE, size),
        (f"li x12, {size}; here: amoor.w x0, x9, (x12)", Cause.ACCESS_OUT_OF_RANGE, size),
        # The access is older than the branch that issues with it, whether that is mispredicted or faults.
        ("div x12, x8, x11; here: lw x9, 1(x12); beq x0, x0, 8", Cause.MISALIGNED_ACCESS, DATA + 1),
        ("div x12, x8, x11; here: lw x9, 1(x12); jal x0, 6", Cause.MISALIGNED_ACCESS, DATA + 1),
        ("div x12, x8, x11; here: bne x12, x0, 6; lw x9, 1(x8)", Cause.MISALIGNED_JUMP, None),
    ]
    for bit in (25, 32, 63):  # Without its high bit, the address is a good one.
        source = f"slli x12, x11, {bit}; add x12, x12, x8; here: sw x9, 0(x12)"
        table.append((source, Cause.ACCESS_OUT_OF_RANGE, 2**bit + DATA))
    illegal = [".word 0", ".word 0xffffffff", ".word 0x4501", ".word 0x30200073", ".word 0x0200101b"]
    illegal += [
        "csrrs x9, 0x341, x0",
        "csrrw x0, cycle, x0",
        "csrrs x9, mhartid, x10",
        "csrrci x9, threads, 1",
    ]
    for source in illegal:
        word = int.from_bytes(assemble(source).lines[0][:4], "little")
        table.append((f"here: {source}", Cause.ILLEGAL_INSTRUCTION, word))
    return table


async def run_one_among_bystanders(bench: Bench, thread: int, source: str, rest: str = "") -> int:
    """Runs `source` on `thread`, and checks that the other threads finish a harmless loop meanwhile.

    Returns the address of the label `here`.
    """
    sources = [BYSTANDER] * bench.config.threads
    sources[thread] = f"{PROLOGUE}; {source}; {AFTERMATH}"
    program = assemble(*sources, rest=f".org {DATA}; .word 5; {rest}")
    await bench.run(program)
    for other in set(range(len(sources))) - {thread}:
        assert bench.state(other) == State.EXITED, f"{source!r} in thread {thread} stopped thread {other}"
    return program.labels["here"]


async def faults_are_precise(rig: Rig[ScalarConfig]) -> None:
    """Runs every faulting source, and checks the cause, PC and value. Both top levels share this body."""
    bench, size, threads = Bench(rig), rig.config.sram_size, rig.config.threads
    for number, (source, cause, value) in enumerate(faults(size)):
        here = await run_one_among_bystanders(bench, number % threads, source)
        status, expected = bench.status(number % threads), here + 6 if value is None else value
        assert status[:4] == (State.FAULTED, cause, here, expected), f"{source!r} left its thread {status}"

    last_word = f".org {size - 4}; here: addi x9, x9, 1"
    await run_one_among_bystanders(bench, 0, "li x12, here; jalr x0, 0(x12)", last_word)
    assert bench.status(0)[:4] == (State.FAULTED, Cause.JUMP_OUT_OF_RANGE, size, size)

    bench.context = replace(bench.context, dispatch_enable=bench.everyone - 1)
    here = await run_one_among_bystanders(bench, 0, "here: custom0")
    assert bench.status(0)[:3] == (State.FAULTED, Cause.ILLEGAL_INSTRUCTION, here)


@case(cycles=with_clearing(20_000), when=on_block)
async def faults_in_the_block_are_precise(rig: Rig[ScalarConfig]) -> None:
    await faults_are_precise(rig)


@case(cycles=20_000, when=on_core, top=ScalarCore)
async def faults_in_the_core_are_precise(rig: Rig[ScalarConfig]) -> None:
    await faults_are_precise(rig)


@case(cycles=2000, when=on_core, top=ScalarCore)
async def near_misses_are_not_faults(rig: Rig[ScalarConfig]) -> None:
    bench, size = Bench(rig), rig.config.sram_size
    source = f"""
        here: li x12, {size}; lbu x13, -1(x12); ld x13, -8(x12); sd x13, -8(x12); sh x9, -10(x12)
        addi x13, x0, -8; lw x13, 8(x13); addi x13, x8, 1; sd x9, 7(x13)
        bne x0, x0, 6; bne x0, x0, -4096; jalr x1, -3(x12)
        csrrs x13, cycle, x0; csrrci x13, mhartid, 0; csrrs x0, exit, x0; csrrsi x0, console, 0
    """
    await run_one_among_bystanders(bench, 0, source, f".org {size - 4}; ret")
    assert bench.state(0) == State.EXITED


@case(cycles=20_000, when=on_core, top=ScalarCore)
async def nothing_behind_a_mispredicted_branch_has_an_effect(rig: Rig[ScalarConfig]) -> None:
    """Each branch is new, and waits for a product, so that what follows it is ready to issue beside it."""
    shadows = ["sd x9, 0(x8)", "amoadd.d x9, x9, (x8)", "sc.d x9, x9, (x8)", "lr.w x9, (x8)", "ld x9, 0(x8)"]
    shadows += ["ld x9, 1(x8)", "ld x9, -8(x0)", "sw x9, 2(x8)", "jal x9, 6", "ecall", ".word 0", "wfi"]
    shadows += ["addi x9, x9, 1", "mul x9, x9, x9", "div x9, x9, x8", "custom3 x9, x9, x9", "exit x9"]
    shadows += ["csrrw x9, console, x9", "csrrw x9, mscratch, x9"]
    source = f"{PROLOGUE}; csrrw x0, mscratch, x0"
    for number, shadow in enumerate(shadows * 2):
        source += f"""
            lr.d x13, (x8); mul x12, x11, x11; mul x12, x12, x12; branch_{number}: bne x12, x0, over_{number}
            {"nop;" * (number >= len(shadows))} {shadow}; over_{number}: sc.d x13, x13, (x8); add x10, x9, x13
        """
    bench = Bench(rig)
    await bench.run(assemble(f"{source}; csrrs x9, mscratch, x0; exit x10", rest=f".org {DATA}; .word 5"), 1)
    assert bench.status(0)[::3] == (State.EXITED, 77)
    for number in range(2 * len(shadows)):
        (branch,), (over,) = bench.cycles_at(f"branch_{number}"), bench.cycles_at(f"over_{number}")
        assert over - branch > 3, f"branch {number} was not mispredicted"


@case(cycles=2000, when=on_core, top=ScalarCore)
async def an_uncorrectable_error_stops_its_thread(rig: Rig[ScalarConfig]) -> None:
    bench, far = Bench(rig), DATA + LINE_BYTES
    assert isinstance(bench.memory, ModelMemory)
    bench.memory.damaged |= {DATA, far}
    for source, cause in (
        ("here: lw x0, 4(x8); j 0", Cause.UNCORRECTABLE),
        ("mul x12, x11, x11; bne x12, x0, 8; lw x9, 4(x8); ld x9, 8(x8); here: exit x0", Cause.NONE),
        ("j far", Cause.ILLEGAL_INSTRUCTION),
    ):
        program = assemble(f"{PROLOGUE}; {source}", rest=f".org {DATA}; .word 0; .org {far}; far: exit x0")
        await bench.load(program)
        await bench.start(1)
        await rig.until(lambda: rig.read("idle"))
        status = bench.status(0)
        assert (status.cause, status.pc) == (cause, program.labels.get("here", far)), f"{source!r}: {status}"
        assert cause != Cause.UNCORRECTABLE or status.value == DATA + 4
