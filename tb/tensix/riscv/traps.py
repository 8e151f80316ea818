"""Directed tests of each trap of `tensix_riscv`, which run on `bench.py`.

A trap stops the processor, unless its cause is "tolerated", when the instruction is skipped instead. The
tests try both, and also legal code just inside the limits, which must not trap.
"""

from ....hw.config import LINE_BYTES
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import RAM_BASE
from ....sim.golden.tensix.riscv import LARGEST_L1, Trap
from ...kit import case
from .bench import FULL_SPEED, L1_BYTES, TRAPS, UNEVEN, Pace, RiscvBench, assemble
from .checker import RiscvRig

ILLEGAL, BAD, MISALIGNED, ASSERTION = TRAPS
UNIMP, RV64_SHIFT = 0xC000_1073, 0x0201_1113
LR_W, SC_W = 0x1000_A12F, 0x1820_A12F


def trapping_instructions(ram_size: int) -> list[tuple[str, int, Cause, int]]:
    """Instructions that trap, each with the value for x1, and the trap's cause and address."""
    outside = (LARGEST_L1, RAM_BASE - 4, RAM_BASE + ram_size, 2**32 - 4)
    return [
        *((f"{name} x2, 0(x1)", address, BAD, address) for name in ("lw", "sb") for address in outside),
        *(("lbu x2, 0(x1)", address, BAD, address) for address in (L1_BYTES, LARGEST_L1 - 1)),
        *(
            (f"{name} x2, {offset}(x1)", base, MISALIGNED, base + offset)
            for name, offset in (("lw", 2), ("sw", 1), ("lhu", 3), ("sh", 1))
            for base in (0x1000, RAM_BASE, LARGEST_L1)
        ),
        *(("amoadd.w x2, x2, (x1)", address, BAD, address) for address in (RAM_BASE, L1_BYTES, LARGEST_L1)),
        ("amoswap.w x2, x2, (x1)", 0x1002, MISALIGNED, 0x1002),
        ("jalr x2, 1(x1)", 0x102, MISALIGNED, 0x102),
        ("ebreak", 0, ASSERTION, 0),
        ("ecall", 0, ILLEGAL, 0x73),
        *((f".word {word}", 0, ILLEGAL, word) for word in (0, 2**32 - 1, UNIMP, RV64_SHIFT, LR_W, SC_W)),
    ]


@case(cycles=10_000)
async def a_trap_stops_it_or_if_tolerated_skips_the_instruction(rig: RiscvRig) -> None:
    bench = RiscvBench(rig, FULL_SPEED)
    await bench.run(f"li x1, {RAM_BASE}; sw x0, 0(x1); wfi")
    for source, x1, cause, address in trapping_instructions(rig.config.ram_size):
        program = assemble(
            f"""li x3, {RAM_BASE}; lw x4, 0(x3); li x1, {x1}; addi x2, x4, 1
            bad: {source}; sw x2, 0(x3); sw x2, 64(x0); custom3 x0, x2, x2; wfi; end:"""
        )
        for tolerate, stop in ((set(TRAPS) - {cause}, "bad"), ({cause}, "end")):
            assert await bench.run(program, tolerate) == [Trap(cause, program.labels["bad"], address)], source
            assert rig.read("pc") == program.labels[stop]


@case(cycles=3000)
async def a_refused_store_is_named_before_any_later_call_or_trap(rig: RiscvRig) -> None:
    bench, calls = RiscvBench(rig), rig.monitor("call")
    for pace in (FULL_SPEED, UNEVEN, Pace(l1_latency=9)):
        bench.set_pace(pace)
        for after in (
            "custom3 x0, x0, x0",
            "ebreak",
            "lw x2, 1(x0)",
            "lw x2, 0(x0)",
            "div x2, x1, x1",
            "nop",
        ):
            program = assemble(
                f"li x1, {L1_BYTES}; sw x1, -4(x1); bad: sh x1, 6(x1); sw x1, -8(x1); {after}; wfi"
            )
            traps = await bench.run(program)
            assert traps[0] == Trap(BAD, program.labels["bad"], L1_BYTES + 6) and not calls.beats


@case(cycles=2000)
async def code_outside_l1_is_illegal_but_only_if_it_is_reached(rig: RiscvRig) -> None:
    bench = RiscvBench(rig)
    for target in (L1_BYTES, RAM_BASE, 2**31):
        assert await bench.run(f"li x1, {target}; ret") == [Trap(ILLEGAL, target, 0)]
    assert not await bench.run(f".org {L1_BYTES - 4}; wfi", boot=L1_BYTES - 4)
    assert not await bench.run(f"bne x0, x0, 6; li x1, {LINE_BYTES + 1}; ret; .org {LINE_BYTES}; wfi")
