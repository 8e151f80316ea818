"""A Tensix processor, in lock step with its model."""

from itertools import product

from amaranth.utils import exact_log2

from ....hw.config import LINE_BYTES, TensixRiscvConfig
from ....hw.riscv.isa import instructions
from ....hw.tensix.isa import RAM_BASE
from ....sim.golden.tensix.riscv import ABSENT, LARGEST_L1
from ...kit import case
from ...riscv.assembler import Program
from .bench import FULL_SPEED, TRAPS, UNEVEN, Pace, RiscvBench, assemble
from .checker import RiscvRig
from .generator import Generator

REGRESSION = tuple(TensixRiscvConfig(icache_size=256, ram_size=1024, load_cycles=n) for n in (0, 3))

PACES = (
    FULL_SPEED,
    UNEVEN,
    Pace(l1_stall=0.7, call_stall=0.8),
    Pace(l1_latency=7),
    Pace(l1_stall=0.2, l1_latency=2, call_stall=0.3, halts=0.08),
)


def random_program(rig: RiscvRig, length: int, *, traps: bool) -> Program:
    seed = int(rig.rng.integers(2**32))
    return Generator(seed, length=length, ram_size=rig.config.ram_size, traps=traps).program()


@case(cycles=400)
async def showcase(rig: RiscvRig) -> None:
    """Multiplies 6 by 7, and stores and loads the product.

    Then it sums the squares of some words of L1, passes each sum to a call, and overflows its stack.
    """
    bench = RiscvBench(rig, Pace(call_stall=0.6))
    with rig.in_view():
        await bench.run("addi x5, x0, 6; addi x6, x0, 7; mul x7, x5, x6; sw x7, 32(x0); lw x8, 32(x0); wfi")
    traps = await bench.run(
        f"""li x2, {RAM_BASE}; li x10, numbers; addi x11, x10, 12
        next: lw x5, 0(x10); mul x5, x5, x5; add x6, x6, x5; sw x6, 0(x10); addi x10, x10, 4
        custom3 x7, x6, x10; bne x10, x11, next
        sw x6, 0(x2); sw x6, -4(x2); wfi
        numbers: .word 3; .word 4; .word 12"""
    )
    assert [call["a"] for call in rig.monitor("call").beats] == [9, 25, 169]
    assert [trap.address for trap in traps] == [RAM_BASE - 4]


@case(cycles=200_000)
async def random_programs_match_the_model(rig: RiscvRig) -> None:
    bench = RiscvBench(rig)
    for pace in PACES:
        bench.set_pace(pace)
        program = random_program(rig, 600, traps=pace != UNEVEN)
        await bench.run(program, TRAPS)
        assert rig.read("pc") == program.labels["end"]
    names = {row.name for row in instructions(32) if not row.name.startswith((*ABSENT, "ebreak"))}
    assert not names - bench.checker.seen.keys(), f"{names - bench.checker.seen.keys()} never ran"


@case(cycles=20_000)
async def products_and_quotients_of_every_size(rig: RiscvRig) -> None:
    """Each divisor is a few bits shorter than its dividend, so that all of its bits count."""
    lines = []
    for size, name in product(range(1, 33), ("div", "divu", "rem", "remu", "mulh", "mulhsu")):
        sizes = (min(size + int(rig.rng.integers(8)), 32), size)
        a, b = (int(rig.rng.integers(1 << n - 1, 1 << n)) * int(rig.rng.choice((1, 1, -1))) for n in sizes)
        lines.append(f"li x5, {a % 2**32}; li x6, {b % 2**32}; {name} x7, x5, x6")
    await RiscvBench(rig, FULL_SPEED).run(";".join((*lines, "wfi")))


@case(cycles=3000)
async def every_address_bit_counts(rig: RiscvRig) -> None:
    bench = RiscvBench(rig, FULL_SPEED, l1_size=LARGEST_L1)
    l1_bits, ram_bits = exact_log2(LARGEST_L1), exact_log2(rig.config.ram_size)
    places = [RAM_BASE, RAM_BASE + rig.config.ram_size - 4, *(RAM_BASE + 2**n for n in range(2, ram_bits))]
    places += [LARGEST_L1 - 4, *(2**n + 0x800 for n in range(11, l1_bits))]
    accesses = (f"li x1, {place}; {name} x1, 0(x1)" for name in ("sw", "lw") for place in places)
    assert not await bench.run(";".join((*accesses, "wfi")))
    # Each hop returns to line 0, which differs from it in one bit.
    hops = [2**n for n in range(exact_log2(LINE_BYTES), l1_bits)]
    code = (f".org {hop}; addi x2, x2, {n}; jalr x0, 0(x0)" for n, hop in enumerate(hops))
    home = f"addi x3, x3, 1; li x1, {hops[0] // 2}; sll x1, x1, x3; ret"
    traps = await bench.run(";".join((home, *code)))
    assert [trap.pc for trap in traps] == [LARGEST_L1]


@case(cycles=3000)
async def a_restart_sees_new_code_and_empty_registers_but_the_same_ram(rig: RiscvRig) -> None:
    bench, calls = RiscvBench(rig, Pace(l1_latency=12)), rig.monitor("call")
    await bench.run(f"li x1, {RAM_BASE}; sw x0, 0(x1); wfi")
    for number in range(1, 5):
        # The `wfi` ends a line, so the next line, where it boots, is on its way as it stops.
        await bench.run(
            f""".org {LINE_BYTES}; li x1, {RAM_BASE}; lw x2, 0(x1); addi x2, x2, {number}; sw x2, 0(x1)
            custom3 x3, x2, x3; j last; .org {4 * LINE_BYTES - 4}; last: wfi
            addi x4, x4, {number}; jalr x0, {LINE_BYTES}(x0)""",
            boot=4 * LINE_BYTES + number % 4,
        )
    assert [(call["a"], call["b"]) for call in calls.beats] == [(1, 0), (3, 0), (6, 0), (10, 0)]
    reads = (f"custom3 x0, x{number}, x{31 - number}" for number in range(32))
    await bench.run(";".join((*(f"addi x{number}, x0, -1" for number in range(32)), "wfi")))
    await bench.run(";".join((*reads, "wfi")))
    assert not any(call["a"] or call["b"] for call in calls.beats[-32:])


@case(cycles=3000)
async def halt_holds_it_anywhere_and_start_is_ignored_meanwhile(rig: RiscvRig) -> None:
    bench = RiscvBench(rig, FULL_SPEED)
    program = assemble(
        """sw x0, 256(x0); lw x1, 256(x0); custom3 x2, x1, x1; mul x3, x2, x2; sw x3, 256(x0)
        remu x1, x1, x3; wfi"""
    )
    bench.load(program)
    for delay in range(22):
        await bench.start()
        await rig.step(delay)
        rig.write("halt", 1)
        await rig.until(lambda: rig.read("idle"))
        assert rig.read("running")
        await bench.start(LINE_BYTES)
        rig.write("halt", 0)
        await bench.finish()
    assert bench.checker.seen["wfi"] == bench.checker.seen["custom3"] == 22


@case(cycles=30_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: RiscvRig) -> None:
    bench = RiscvBench(rig, Pace(l1_stall=0.5, l1_latency=3, call_stall=0.7))
    bench.load(
        assemble(
            """top: sw x1, 256(x0); sh x1, 260(x0); div x2, x1, x1; sw x2, 264(x0); custom3 x1, x2, x1
            mul x3, x1, x1; lw x2, 256(x0); j top"""
        )
    )
    for _ in range(12):
        await bench.start()
        await rig.step(int(rig.rng.integers(1, 90)))
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and not rig.read("running")
    await bench.run(random_program(rig, 100, traps=True), TRAPS)
