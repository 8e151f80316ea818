"""Tests of `d1_vector`'s faults, and of restarting a thread after one. They run on `bench.py`.

They cover illegal instructions, bad formats, threads with no vector context, accesses out of range and ECC
errors. Accesses are tried on both sides of each end of memory, so that a false fault is caught as well.
"""

from itertools import product
from random import Random

from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import FIELDS, LANES, TABLE, VECTOR_TABLE, Instruction, Load, Store
from ....hw.d1.scalar.ports import DISPATCH_CREDITS, Cause
from ....hw.d1.vector.ports import FORMAT_ENTRY, THREADS
from ....hw.numeric.formats import FORMATS, Format, Rounding
from ....hw.riscv.isa import Opcode
from ....sim.golden.bit_fields import join
from ....sim.golden.d1.vector import decode
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import Bench, has_room
from .ops import BF16, CFLOAT8, Op, op, pair, shape

CUSTOM_OPCODES = (Opcode.CUSTOM_0, Opcode.CUSTOM_1, Opcode.CUSTOM_2, Opcode.CUSTOM_3)
ILLEGAL = Op(TABLE["vfadd"].match ^ FIELDS["size"].mask)
"""There are no floats of another size."""


def faults(config: VectorConfig) -> list[tuple[Cause, list[Op]]]:
    """Short instruction sequences that fault, each with its cause."""
    end, sets = config.sram_size, range(config.sets, 1 << FIELDS["set"].width)
    fp16, shp = (
        op("vformat", format=n, rs1=join(FORMAT_ENTRY, type=n, rounding=1, bias=9 * n)) for n in (2, 5)
    )
    bf16 = op("vformat", format=BF16, rs1=BF16)
    by_cause = {
        Cause.ILLEGAL_INSTRUCTION: [
            [ILLEGAL],
            [op("sem_read")],
            *(
                [op(name, set=sets[0])]
                for name in ("mma", "mma_m", "mget", "mput", "mclear", "mstore")
                if sets
            ),
        ],
        Cause.BAD_FORMAT: [
            [
                op(
                    "vformat",
                    rs1=join(FORMAT_ENTRY, type=len(Format), rounding=0, bias=5) - 2**FORMAT_ENTRY.size,
                )
            ],
            [op("vformat", rs1=join(FORMAT_ENTRY, type=BF16, rounding=len(Rounding), bias=63))],
            [bf16, fp16, op("mma", format=2, format_b=BF16)],
            [bf16, shp, op("mmul", format=BF16, format_b=5)],
            [fp16, shp, op("mma", format=5, format_b=2)],
            [bf16, fp16, op("vmask"), op("mma_m", format=BF16, format_b=2)],  # Even with no row enabled.
        ],
        Cause.ACCESS_OUT_OF_RANGE: [
            [op("vload", vd=1, rs1=end)],
            [op("vload", vd=2, rs1=2**31 + 70), ILLEGAL],
            [op("vstrided", rs1=end - 9 * LINE_BYTES, rs2=LINE_BYTES, size=2)],
            [op("vstore", rs1=end, lines=3)],
            [op("mstore", rs1=-5000, rs2=shape(LINE_BYTES, LANES, LANES))],
        ],
    }
    return [(cause, ops) for cause, programs in by_cause.items() for ops in programs]


@case(cycles=with_clearing(40_000), when=has_room)
async def a_fault_stops_its_thread_alone_until_it_restarts(rig: Rig[VectorConfig]) -> None:
    """Each fault comes in the middle of a random program, while the other threads run theirs."""
    bench = Bench(rig)
    await bench.load()
    await bench.start()
    bench.disturb(0.2, gaps=0.05)
    # What ran after a late fault may have changed the accumulators.
    clears = [op("mclear", set=n) for n in range(0, rig.config.sets, len(bench.contexts))]
    for cause, ops in faults(rig.config):
        for other in bench.contexts[1:]:
            if not bench.senders[other].waiting:
                await bench.settle(other)
                await bench.start(other)
                bench.send(other, bench.program(other, 150))
        *program, flags = bench.program(0, 40)
        bench.send(0, [*clears, *program[:-20], *ops, *program[-20:], flags, op("vread")])
        await bench.settle(0)
        await rig.step(3)
        assert (stop := bench.dispatcher.stop(0)) == bench.senders[0].stop and stop[0] == cause, stop
        await bench.start(0)
    bench.send(0, clears + bench.program(0, 40))
    await bench.finish()


@case(cycles=with_clearing(30_000))
async def every_word_one_bit_from_an_instruction_is_illegal(rig: Rig[VectorConfig]) -> None:
    bench, words = Bench(rig), set()
    for row in TABLE.values():
        word = row.match | bench.random.getrandbits(32) & ~row.mask
        words |= {word ^ 1 << bit for bit in range(FIELDS["opcode"].width, 32)}
        words |= {word & ~FIELDS["opcode"].mask | opcode for opcode in CUSTOM_OPCODES}
    illegal = [Op(word) for word in sorted(words) if not decode(word)]
    await rig.step()  # To see `idle` as the reset left it.
    await rig.until(lambda: rig.read("idle"))
    for first in range(0, len(illegal), len(bench.contexts)):
        await bench.start()
        await bench.run(*([each] for each in illegal[first : first + len(bench.contexts)]))
    await bench.finish()


@case(cycles=with_clearing(10_000), when=lambda config: has_room(config) and config.vector_threads < THREADS)
async def a_thread_with_no_context_faults_and_gets_its_credits_back(rig: Rig[VectorConfig]) -> None:
    bench, others = Bench(rig), range(rig.config.vector_threads, THREADS)
    await bench.load()
    await bench.start()
    for thread in bench.contexts:
        bench.send(thread, bench.program(thread, 200))
    harmful = [
        op("vstore", rs1=bench.arena.base),
        op("viota"),
        op("mclear"),
        op("vmask"),
        op("vflags", rs1=-1),
    ]
    for gaps, first in product((0, 0.4), (*harmful, ILLEGAL)):
        bench.disturb(0.3, gaps)
        await bench.start(*others)
        for thread in others:
            bench.send(thread, [first, *harmful[:-1] * (DISPATCH_CREDITS // 2), op("vread")])
        await bench.settle(*others)
        assert {bench.dispatcher.stop(thread)[0] for thread in others} == {Cause.NO_VECTOR_CONTEXT}
    await bench.finish()


@case(cycles=with_clearing(1000))
async def only_a_few_instructions_run_after_the_sram_refuses_a_line(rig: Rig[VectorConfig]) -> None:
    bench = Bench(rig)
    await bench.load({0: bytes(LINE_BYTES)})
    later = [op("viota", vd=1 + n % 16) for n in range(2 * DISPATCH_CREDITS)]
    for name in ("vload", "vstore"):
        await bench.start(0)
        before = len(rig.monitor("written_0").beats)
        await bench.run([op("vload"), op(name, rs1=rig.config.sram_size), *later])
        ran = len(rig.monitor("written_0").beats) - before
        assert ran < DISPATCH_CREDITS, f"{ran} instructions ran after a refused {name}"
    await bench.finish()


def at_an_end(row: Instruction, size: int, end: int, excess: int, random: Random) -> list[Op]:
    """A sequence with an access whose first or last active elements reach `excess` bytes past `end`.

    `end` is 0 or the size of memory. The access's other elements are masked off or outside its window.
    """
    format = (CFLOAT8, BF16, Format.FLOAT32.value, Format.UHP.value)[size]
    width = FORMATS[Format(format)].bits // 8 if "format" in row.operands else 1 << size
    count = min(
        LINE_BYTES // width, LANES if "format" in row.operands or "vb" in row.operands else LINE_BYTES
    )
    inside = random.choice((0, 1, *random.choices(range(1, count), k=3)))
    below = 0 if end else count - inside
    address = end - inside * width + excess if end else -below * width - excess
    rs2 = {Load.STRIDED: width, Load.PADDED: pair(-below, 0), Store.MATRIX: shape(-LINE_BYTES, 3, inside)}
    operands = {
        "size": size,
        "format": format,
        "vs": 2,
        "vb": 1,
        "masked": int(row.function is not Load.PADDED),
    }
    operands = {name: value for name, value in operands.items() if name in row.operands}
    # The accesses on either side touch the same line, so the order must hold across the end too.
    line = max(end - LINE_BYTES, 0)
    return [
        op("viota", vd=0, size=2),
        op("vslli", vd=1, amount=width.bit_length() - 1, size=2),
        *(op("vsplat", vd=vd, rs1=random.getrandbits(64), size=3) for vd in (2, 3)),
        op("vmask", rs1=2**inside - 1 << below),
        op("vwindow", rs1=pair(inside, 1)),
        op("vstore", vs=3, rs1=line),
        op(row.name, rs1=address, rs2=rs2.get(row.function, 0), **operands),
        op("vload", vd=5, rs1=line),
    ]


@case(cycles=with_clearing(40_000), when=has_room)
async def at_the_ends_of_memory_only_elements_that_take_part_can_fault(rig: Rig[VectorConfig]) -> None:
    """Every access, to each end and a byte either side. The model says which of them fault."""
    bench, top = Bench(rig), rig.config.sram_size
    edges = range(-4 * LINE_BYTES, 4 * LINE_BYTES, LINE_BYTES)
    await bench.load({address % top: bench.random.randbytes(LINE_BYTES) for address in edges})
    for row in VECTOR_TABLE:
        if isinstance(row.function, Load | Store):
            causes = set()
            for size, end, excess in product(range(4), (0, top), (-1, 0, 1)):
                await bench.start(0)
                await bench.run(at_an_end(row, size, end, excess, bench.random))
                causes.add(bench.dispatcher.stop(0)[0])
            assert causes == {Cause.NONE, Cause.ACCESS_OUT_OF_RANGE}, f"{row.name} gave only {causes}"
    await bench.finish()


@case(cycles=with_clearing(2000), when=lambda config: config.ecc)
async def one_flipped_bit_is_corrected_and_two_stop_the_thread(rig: Rig[VectorConfig]) -> None:
    bench, (bank, row) = Bench(rig), locate(rig.config.sram, LINE_BYTES)
    cell = rig.dut.sram[f"crossbar_bank_{bank}"].storage[row]
    lines = {address: bench.random.randbytes(LINE_BYTES) for address in (0, LINE_BYTES)}
    accesses = (op("vload", rs1=8), op("vload", vd=1, lines=1), op("vstoref", rs1=LINE_BYTES - 15, format=3))
    for access, flips in product(accesses, (0b100, 0b110)):
        await bench.load(lines)
        await bench.start(0)
        await bench.run([op("viota")])
        cell.value = int(cell.value) ^ flips
        if flips.bit_count() > 1:
            bench.checker.threads[0].model.damaged.add(LINE_BYTES)
        await bench.run([access])
        assert bench.dispatcher.stop(0)[0] == (Cause.UNCORRECTABLE if flips.bit_count() > 1 else Cause.NONE)
    await bench.load(lines)
    await bench.finish()
