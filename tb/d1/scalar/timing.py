"""Directed timing tests of the scalar core: the documented cost of each stall, and the issue widths.

They time short loops from the retirement trace, and check that each kind of stall goes to its own performance
counter. `bench.py` checks the programs' results as usual.
"""

from collections import Counter
from dataclasses import replace
from itertools import count

from ....hw.config import ScalarConfig
from ....hw.d1.scalar.ports import Stall
from ....hw.d1.scalar.top import ScalarCore
from ...kit import Rig, case
from ..assembler import assemble
from .bench import FULL_PIPELINE, Bench, on_block, with_clearing

DATA = 0x4000
REST = f".org {DATA}; .word 0"
PASSES = 12
LEAST_SRAM = 96 * 1024


def is_full_width(config: ScalarConfig) -> bool:
    """Whether this is the default pipeline, with caches that are large enough for these programs."""
    sizes = {name: getattr(FULL_PIPELINE, name) for name in ("icache_size", "btb_entries", "sram_size")}
    same_pipeline = replace(config, sram_banks=FULL_PIPELINE.sram_banks, **sizes) == FULL_PIPELINE
    sizes["sram_size"] = LEAST_SRAM
    return same_pipeline and all(getattr(config, name) >= least for name, least in sizes.items())


def looped(body: str, passes: int = PASSES, name: str = "top") -> str:
    """The source of a loop around `body`, in which x8 points at data, x9 is 1, and x31 counts down to 0."""
    return f"""
        li x8, {DATA}; addi x9, x0, 1; addi x31, x0, {passes}
        {name}: addi x31, x31, -1; {body}; bne x31, x0, {name}; exit x0
    """


class Stopwatch(Bench):
    """A bench that measures the cycles between two instructions.

    Puts each program at a new address, because the predictor remembers earlier ones.
    """

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        super().__init__(rig)
        self._origins = count(DATA + 0x1000, 0x80)

    async def cost(self, source: str, setup: str = "") -> int:
        """The empty cycles between the labels `a` and `b` of `source`, in the last pass of a loop.

        A division before it lets the instruction queues fill.
        """
        body = f"{setup}; div x30, x9, x9; csrrw x0, mscratch, x30; {source}"
        await self.run(assemble(f"j new; .org {next(self._origins)}; new: {looped(body, 3)}", rest=REST), 1)
        return self.cycles_at("b")[-1] - self.cycles_at("a")[-1] - 1


async def costs_are_the_tables(bench: Stopwatch, *more: tuple[str, int]) -> None:
    """Checks the stall costs that both top levels share. `more` adds instructions, each with its cost."""
    use = "b: add x11, x10, x10"
    for source, expected in (
        (f"a: addi x10, x9, 1; {use}", 0),
        (f"a: jal x10, 4; {use}", 0),
        (f"a: ld x10, 0(x8); {use}", 3),
        (f"a: mulh x10, x9, x9; {use}", 2),
        ("a: beq x31, x0, b; nop; j 8; b: nop", 3),
        *((f"a: {producer}; {use}", cycles) for producer, cycles in more),
    ):
        assert (got := await bench.cost(source)) == expected, f"{source!r} costs {got}, not {expected}"

    for size in range(1, 9):
        least = f"slli x12, x9, {8 * size - 8}"
        most_negative = f"slli x12, x9, {min(8 * size, 63)}; sub x12, x9, x12"
        for dividend in (least, most_negative):
            got = await bench.cost(f"a: div x10, x12, x9; {use}", dividend)
            assert got == 3 + 4 * size, f"a quotient of {size} bytes costs {got}"

    far = 0xC00
    await bench.run(assemble(f"div x9, x0, x0; c: bne x9, x0, b; .org {far}; b: exit x0"), 1)
    miss = bench.cycles_at("b")[0] - bench.cycles_at("c")[0] - 1 - 3
    assert miss == 4, f"a miss in the instruction cache costs {miss}"


@case(cycles=with_clearing(5000), when=lambda config: on_block(config) and config.icache_size >= 256)
async def stalls_cost_what_the_table_says_with_the_sram(rig: Rig[ScalarConfig]) -> None:
    await costs_are_the_tables(Stopwatch(rig), ("amoadd.d x10, x9, (x8)", 6))


@case(cycles=5000, when=is_full_width, top=ScalarCore)
async def stalls_cost_what_the_table_says(rig: Rig[ScalarConfig]) -> None:
    bench = Stopwatch(rig)
    await costs_are_the_tables(bench)
    together, in_turn = -1, 0
    for first, second, expected in (
        ("addi x10, x9, 1", "addi x11, x9, 2", together),
        ("addi x10, x9, 1", "mul x11, x9, x9; ld x12, 0(x8)", together),
        ("bne x0, x0, 8", "ld x10, 0(x8)", together),
        ("bne x0, x0, 8", "sd x9, 0(x8)", together),
        ("bne x0, x0, 8", "bne x0, x0, 8", in_turn),
        ("mul x10, x9, x9", "mul x11, x9, x9", in_turn),
        ("sd x9, 0(x8)", "ld x10, 0(x8)", in_turn),
        ("fence", "nop", in_turn),
    ):
        got = await bench.cost(f"a: {first}; b: {second}")
        assert got == expected, f"{second!r} comes {got + 1} cycles after {first!r}"


@case(cycles=12_000, when=is_full_width, top=ScalarCore)
async def predicted_branches_calls_and_returns_cost_nothing(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    # The function returns to two places in turn, which only a return stack can predict.
    body = "jal x1, function; jal x1, function; beq x0, x0, 8; ecall"
    # The forward branch is learnt only once the tables have been cleared.
    source = looped(body, PASSES + rig.config.btb_entries) + "function: ret"
    await bench.run(assemble(source), 1)
    *_, before, last = bench.cycles_at("top")
    assert last - before == 6, f"six taken transfers take {last - before} cycles"


@case(cycles=1000, when=is_full_width, top=ScalarCore)
async def a_new_jump_and_a_new_loop_cost_nothing(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    source = "addi x31, x0, 4; a: j top; ecall; top: addi x31, x31, -1; bne x31, x0, top; exit x0"
    await bench.run(assemble(source), 1)
    (jump,) = bench.cycles_at("a")
    passes = [cycle - jump for cycle in bench.cycles_at("top")]
    assert passes == [1, 2, 3, 4], f"the passes start {passes} cycles after the jump"


@case(cycles=10_000, when=is_full_width, top=ScalarCore)
async def each_kind_of_stall_goes_to_its_counter(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    bodies = {
        # Each jump lands on the last word of a fetch block.
        Stall.FETCH: "".join(f"j end_{n}; .org {0x11C + 0x40 * n}; end_{n}: nop;" for n in range(4)),
        Stall.MISPREDICT: "andi x10, x31, 1; slli x10, x10, 2; auipc x11, 0; add x11, x11, x10;"
        + "".join(f"jalr x0, {12 + 8 * jump}(x11); nop;" for jump in range(4)),
        Stall.ICACHE: "fence.i;" * 2,
        Stall.DEPENDENCY: "add x9, x9, x9;" * 8,
        Stall.LOAD: "sd x8, 0(x8);" + "ld x8, 0(x8);" * 6,
        Stall.RESULT: "mul x9, x9, x9;" * 4,
        Stall.UNIT: "ld x0, 0(x8);" * 8,
        Stall.MEMORY: "sd x9, 0(x8);" * 4,
        Stall.ORDER: "fence;" * 8,
        Stall.DISPATCH: "custom0;" * 8,
        Stall.THREAD_WIDTH: "nop; nop; custom0;" * 12,
    }
    await rig.step()  # To see the counters as the reset left them.
    for stall, body in bodies.items():
        before = bench.lost()
        rate = 0.7 if stall in (Stall.MEMORY, Stall.DISPATCH) else 0
        await bench.run(assemble(looped(body, 24), rest=REST), 1, stall=rate)
        lost = bench.lost() - before
        if stall == Stall.ICACHE:
            del lost[Stall.FETCH]  # It takes the cycles in which the new line passes through decode.
        assert lost.most_common(1)[0][0] == stall, f"a loop that waits for {stall.name} lost {lost}"


@case(cycles=3000, when=is_full_width, top=ScalarCore)
async def four_issue_in_a_cycle_and_three_from_one_thread(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    await bench.run(assemble(looped("ld x10, 0(x8); nop; nop;" * 8), rest=REST), 1)
    widths = Counter(Counter(record.cycle for record in bench.trace[0]).values())
    assert widths.most_common(1)[0][0] == max(widths) == 3, f"one thread's cycles by width: {widths}"

    await bench.run(assemble(looped("ld x0, 0(x8); nop;" * 12), rest=REST))
    widths = Counter(Counter(record.cycle for trace in bench.trace for record in trace).values())
    assert widths[4] > 0.7 * widths.total(), f"four threads' cycles by width: {widths}"


@case(cycles=3000, when=is_full_width, top=ScalarCore)
async def one_thread_dispatches_five_in_four_cycles_beside_address_arithmetic(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    step = "custom1 x8; custom1 x9; addi x8, x8, 64; custom0; custom0; addi x9, x9, 64; custom0;"
    await bench.run(assemble(looped(step * 4)), 1)
    tops = bench.cycles_at("top")
    rate = 5 * 4 * 8 / (tops[-1] - tops[-9])
    assert rate >= 5 / 4, f"it dispatches {rate} a cycle"


@case(cycles=6000, when=is_full_width, top=ScalarCore)
async def a_sleeping_or_stalled_thread_does_not_slow_another(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    worker = looped("ld x10, 0(x8); addi x11, x9, 1; mul x12, x9, x9; add x13, x10, x11;" * 3, 30)
    periods = {}
    for other in ("", "wfi", "custom3 x8, x0, x0; add x8, x8, x8", "custom0;" * 20):
        await bench.load(assemble(worker, *[f"{other}; exit x0"] * 3, rest=REST))
        bench.coprocessor.stall = 1
        await bench.start()
        await rig.until(lambda: len(bench.cycles_at("top")) == 30)
        tops = bench.cycles_at("top")
        periods[other] = tops[-1] - tops[-13]
        bench.coprocessor.stall = 0
        await bench.pulse("wake", 0b1110)
        await bench.finish()
    assert len(set(periods.values())) == 1, f"12 passes take these cycles, by what the others do: {periods}"
