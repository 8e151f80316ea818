"""The `d1_scalar` testbench: random programs, on the block and on the core alone."""

from ...hw.config import ScalarConfig
from ...hw.d1.scalar import ScalarCore
from ..kit import Rig, case
from .assembler import Program, assemble
from .bench import FULL_PIPELINE, TINY, Bench, on_block, on_core
from .checker import TABLE
from .generator import Recipe, generate

REGRESSION = (TINY, FULL_PIPELINE)


def random_program(rig: Rig[ScalarConfig], length: int) -> Program:
    return generate(Recipe(threads=rig.config.threads, length=length), int(rig.rng.integers(2**32)))


def with_clearing(cycles: int):
    """A limit that allows for an SRAM with ECC clearing itself after each reset."""
    return lambda config: cycles + 8 * config.ecc * config.sram_size // (64 * config.sram_banks)


@case(cycles=with_clearing(1000), when=lambda config: config != FULL_PIPELINE)
async def showcase(rig: Rig[ScalarConfig]) -> None:
    """Each thread sums some squares in its own word, prints a letter, and exits with the sum."""
    source = """
        csrrs x10, mhartid, x0; slli x11, x10, 3; addi x12, x10, 4
        again: mul x13, x12, x12; ld x14, 96(x11); addi x12, x12, -1; add x14, x14, x13; sd x14, 96(x11)
        bne x12, x0, again
        addi x10, x10, 65; csrrw x0, console, x10; exit x14
        .org 96; .word 0
    """
    bench = Bench(rig)
    await bench.run(assemble(source))
    assert bench.status(0).value == 16 + 9 + 4 + 1


async def random_programs(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    for stall in (0, 0.15, 0.5):
        await bench.run(random_program(rig, 1000 // rig.config.threads), stall=stall)
    # These two never retire. The cases on faults run them.
    while missing := {row.name for row in TABLE} - {"ecall", "ebreak"} - bench.names.keys():
        assert rig.cycle < 100_000, f"never retired: {', '.join(sorted(missing))}"
        await bench.run(random_program(rig, 200), stall=0.1)


@case(cycles=with_clearing(150_000), when=on_block)
async def random_programs_match_the_model_beside_host_traffic(rig: Rig[ScalarConfig]) -> None:
    await random_programs(rig)


@case(cycles=150_000, when=on_core, top=ScalarCore)
async def random_programs_match_the_model_under_memory_stalls(rig: Rig[ScalarConfig]) -> None:
    await random_programs(rig)
