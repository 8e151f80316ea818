"""The `d1_scalar` testbench: random programs, on the block and on the core alone."""

from ....hw.config import ScalarConfig
from ....hw.d1.scalar.ports import State
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import Program, assemble
from .bench import FULL_PIPELINE, SMALLEST_SRAM, TINY, Bench, on_block, on_core, with_clearing
from .checker import TABLE
from .generator import generate
from .snippets import Recipe

REGRESSION = (TINY, FULL_PIPELINE)


def random_program(rig: Rig[ScalarConfig], length: int) -> Program:
    return generate(Recipe(threads=rig.config.threads, length=length), int(rig.rng.integers(2**32)))


@case(cycles=with_clearing(1000), when=lambda config: config != FULL_PIPELINE)
async def showcase(rig: Rig[ScalarConfig]) -> None:
    """One thread multiplies 6 by 7, stores and loads the product, and exits with it.

    Then each thread sums some squares in its own word, prints a letter, and exits with the sum.
    """
    bench = Bench(rig)
    product = "addi x5, x0, 6; addi x6, x0, 7; mul x7, x5, x6; sd x7, 32(x0); ld x8, 32(x0); exit x8"
    await bench.load(assemble(product))
    with rig.in_view():
        await bench.start(threads=1)
        await rig.until(lambda: bench.state(0) == State.EXITED)
        await rig.step()
    await bench.finish()
    assert bench.status(0).value == 42

    source = """
        csrrs x10, mhartid, x0; slli x11, x10, 3; addi x12, x10, 4
        again: mul x13, x12, x12; ld x14, 96(x11); addi x12, x12, -1; add x14, x14, x13; sd x14, 96(x11)
        bne x12, x0, again
        addi x10, x10, 65; csrrw x0, console, x10; exit x14
        .org 96; .word 0
    """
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


@case(cycles=150_000, when=on_core, top=ScalarCore)
async def random_programs_match_the_model_anywhere_in_memory(rig: Rig[ScalarConfig]) -> None:
    """With no stalls, the threads compete for every lane from every place in their queues."""
    bench = Bench(rig)
    recipe = Recipe(threads=rig.config.threads, length=400 // rig.config.threads, passes=3)
    for _ in range(8):
        origin = bench.any_origin(SMALLEST_SRAM // 2)
        await bench.run(generate(recipe, int(rig.rng.integers(2**32)), origin), entry=origin)


async def resets_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    for _ in range(3):
        await bench.load(random_program(rig, 100))
        bench.disturb(0.2)
        await bench.start()
        await rig.step(int(rig.rng.integers(150, 300)))
        assert not rig.read("idle")
        await bench.reset()
        await rig.step(4)
        for thread in range(rig.config.threads):
            assert (bench.state(thread), bench.status(thread).retired) == (State.UNSTARTED, 0)
        assert bench.lost().total() == rig.read("counters_cycles") == 0
    await bench.run(random_program(rig, 50), stall=0.2)


@case(cycles=with_clearing(50_000), when=on_block)
async def the_block_starts_afresh_after_a_reset_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    await resets_in_mid_traffic(rig)


@case(cycles=50_000, when=on_core, top=ScalarCore)
async def the_core_starts_afresh_after_a_reset_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    await resets_in_mid_traffic(rig)
