"""Directed timing tests of `tensix_riscv`: the stall table of docs/blocks/tensix_riscv.md, to the cycle.

They run short sequences on `bench.py`, and time them from the `retired` and `call` ports.
"""

import re

from ....hw.config import LINE_BYTES, TensixRiscvConfig
from ....hw.riscv.isa import FIELDS, READS_RS1, READS_RS2, Unit, instructions
from ....hw.tensix.isa import RAM_BASE
from ....hw.tensix.riscv.isa import in_program
from ...kit import case
from .bench import FULL_SPEED, Pace, RiscvBench, assemble
from .checker import RiscvRig

SET_UP = f"li x10, {RAM_BASE}; li x11, 0x1000; li x12, 0x7654321; li x13, 77; sw x10, 0(x10)"
SFPMAD = f".word {in_program(0x8404_2020)}"
"""Where a RISC-V instruction has rs1 and rs2, it has a 1."""
LOST_CYCLES = {
    "addi x1, x1, 1; slli x2, x1, 3; sub x1, x2, x1; xor x3, x2, x1; sw x3, 4(x10)": 0,
    "addi x1, x0, 1; beq x1, x0, 8; bltu x1, x0, 8": 0,
    "addi x1, x0, 1; bne x1, x0, 4": 1,
    "jal x1, 4; jalr x2, 4(x1); addi x2, x2, 1": 2,
    "sw x13, 4(x10); lw x1, 4(x10); lb x2, 5(x10); addi x1, x1, 1": 0,
    "lw x1, 0(x10); addi x1, x1, 1": 1,
    "lw x1, 0(x10); sw x1, 4(x10)": 1,
    "lw x1, 0(x10); addi x2, x0, 1; lw x0, 0(x10); add x1, x0, x0": 0,
    "lw x1, 0(x10); lui x2, 8": 0,
    "lw x1, 0(x11)": 1,
    "lw x1, 0(x11); addi x1, x1, 1": 2,
    "amoadd.w x1, x13, (x11)": 1,
    "amoswap.w x1, x13, (x11); addi x1, x1, 1": 2,
    "sw x1, 0(x11);" * 8: 0,
    "sw x1, 0(x11); custom3 x0, x1, x2": 2,
    "sw x1, 0(x11); nop; nop; custom3 x0, x1, x2": 0,
    "sw x1, 0(x11); fence": 2,
    "sw x1, 4(x10); fence; custom3 x0, x1, x2": 0,
    "custom3 x0, x1, x2;" * 8: 0,
    "li x1, 0x12345678; li x2, 0x2468ace; custom3 x3, x1, x2;" * 2: 0,
    "custom3 x1, x0, x0; custom3 x0, x0, x1": 1,
    f"{SFPMAD};" * 8: 0,
    f"lw x1, 0(x10); {SFPMAD}; custom3 x0, x1, x2; {SFPMAD}; addi x1, x1, 1": 0,
    f"sw x1, 0(x11); {SFPMAD}": 2,
    "mul x1, x12, x13; mulhu x2, x12, x13": 2,
    "mul x1, x12, x13; addi x1, x1, 1": 2,
    "divu x1, x13, x13": 6,
    "srli x1, x12, 12; divu x1, x1, x13": 10,
    "srli x1, x12, 4; div x1, x1, x13": 14,
    "sub x1, x0, x13; div x1, x1, x13": 6,
    "rem x1, x12, x13": 18,
    "divu x1, x13, x13; remu x2, x13, x13": 12,
}
"""The cycles beyond one an instruction, with no `load_cycles`."""
L1_LOAD = re.compile(r"(lw|amo)[^;]*\(x11\)")


def holds_a_snippet(config: TensixRiscvConfig) -> bool:
    return config.icache_size >= 4 * LINE_BYTES


@case(cycles=6000, when=holds_a_snippet)
async def each_stall_lasts_as_long_as_the_table_says(rig: RiscvRig) -> None:
    bench, retired = RiscvBench(rig, FULL_SPEED), rig.monitor("retired")
    for source, lost in LOST_CYCLES.items():
        lost += rig.config.load_cycles * len(L1_LOAD.findall(source))
        # The second pass finds the cache warm.
        program = assemble(
            f"""{SET_UP}; li x14, 2; first: addi x14, x14, -1; {source}
            last: nop; fence; bne x14, x0, first; wfi"""
        )
        await bench.run(program)
        cycles = {beat["pc"]: cycle for beat, cycle in zip(retired.beats, retired.cycles, strict=True)}
        first, last = program.labels["first"], program.labels["last"]
        measured = cycles[last] - cycles[first] - (last - first) // 4
        assert measured == lost, f"{source} lost {measured} cycles, not {lost}"


@case(cycles=3000)
async def only_an_instruction_that_reads_a_loaded_register_waits_for_it(rig: RiscvRig) -> None:
    """Each arithmetic instruction follows a load, whose register is in its rs1 field, and then in rs2."""
    bench, retired = RiscvBench(rig, FULL_SPEED), rig.monitor("retired")
    rows = [row for row in instructions(32) if row.unit == Unit.ALU]
    lines, waits = [f"{SET_UP}; j pairs; .org {LINE_BYTES}; pairs:"], []
    for row in rows:
        for field, readers in (("rs1", READS_RS1), ("rs2", READS_RS2)):
            register = int(rig.rng.integers(14, 32))
            lines.append(f"lw x{register}, 0(x10); .word {row.match | register << FIELDS[field].offset}")
            waits.append(row.form in readers)
    await bench.run(";".join((*lines, "wfi")))
    # Each pair lies in one line, so no miss comes between its two.
    cycles = retired.cycles[-1 - 2 * len(waits) : -1]
    for line, wait, load, use in zip(lines[1:], waits, cycles[::2], cycles[1::2], strict=True):
        assert use - load == 1 + wait, f"{line} lost {use - load - 1} cycles, not {int(wait)}"


@case(cycles=500)
async def stores_go_on_until_four_are_in_flight_or_two_are_not_accepted(rig: RiscvRig) -> None:
    bench, stored = RiscvBench(rig, Pace(l1_latency=20)), rig.monitor("retired")
    bench.load(assemble("sw x0, 256(x0);" * 6 + "wfi"))
    for stall, limit in ((0, 4), (1, 2)):
        bench.requests["data"].stall = stall
        stored.beats.clear()
        await bench.start()
        await rig.until(lambda: stored.beats)
        await rig.step(12)
        assert len(stored.beats) == limit, f"{len(stored.beats)} stores went ahead, not {limit}"
        bench.requests["data"].stall = 0
        await bench.finish()


@case(cycles=lambda config: 200 + config.icache_size // 4)
async def the_cache_holds_as_many_lines_as_its_size_says(rig: RiscvRig) -> None:
    """A loop with a jump in each line of the cache fetches each line once."""
    bench, size = RiscvBench(rig, FULL_SPEED), rig.config.icache_size
    hops = (f".org {line}; j {LINE_BYTES}" for line in range(0, size - LINE_BYTES, LINE_BYTES))
    last = f".org {size - LINE_BYTES}; xori x1, x1, 1; beq x1, x0, 8; jalr x0, 0(x0); wfi"
    await bench.run(";".join((*hops, last)))
    assert [beat["address"] for beat in rig.monitor("fetch_request").beats] == [*range(0, size, LINE_BYTES)]


@case(cycles=1000)
async def a_miss_costs_three_cycles_and_the_latency_of_l1(rig: RiscvRig) -> None:
    bench, retired = RiscvBench(rig), rig.monitor("retired")
    per_line = LINE_BYTES // 4
    for latency in (1, 6):
        bench.set_pace(Pace(l1_latency=latency))
        await bench.run("nop;" * 3 * per_line + "wfi")
        assert retired.cycles[-1] - retired.cycles[-1 - per_line] == per_line + 3 + latency


@case(cycles=300)
async def the_next_call_is_ready_when_a_long_one_ends(rig: RiscvRig) -> None:
    bench, calls = RiscvBench(rig, FULL_SPEED), rig.monitor("call")
    bench.calls.stall = 1
    bench.load(assemble("custom3 x0, x0, x0;" * 4 + "wfi"))
    await bench.start()
    await rig.until(lambda: rig.read("idle"))
    await rig.step(20)
    bench.calls.stall = 0
    woken = rig.cycle + 1
    await bench.finish()
    assert calls.cycles == list(range(woken, woken + 4))
