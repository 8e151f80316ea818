"""The `tensix_sfpu` testbench: results. In every case the bench checks each access to Dst, and the status."""

from itertools import product

import numpy as np

from ....hw.config import TensixSfpuConfig
from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Format, Opcode, Place
from ...kit import case
from . import operands, words
from .bench import ELEMENTS, MODES, Bench, SfpuRig, start
from .programs import COMPUTING, FLAGGING, GENERAL, OPERAND_ROWS, STEADY, with_register
from .words import ENABLE_ALL, ONE, TILE_ROWS

REGRESSION = (TensixSfpuConfig(), TensixSfpuConfig(mad_cycles=4, queue=4))

VECTORS = range(0, TILE_ROWS, 2)


def is_default(config: TensixSfpuConfig) -> bool:
    """The parameters change only timing, so the long tests of single instructions run once."""
    return config == TensixSfpuConfig()


@case(cycles=200)
async def showcase(rig: SfpuRig) -> None:
    """x² + 1 of a vector, and then its absolute difference from x in the lanes where x is negative."""
    bench = Bench(rig)
    bench.put(0, (np.arange(ELEMENTS, dtype=np.float32) - 3).view(np.uint32))
    with rig.in_view():
        await bench.run([words.load(0, 0), words.mad(1, 0, 0, ONE), words.store(1, 2 * TILE_ROWS)])
    negative = [ENABLE_ALL, words.simple(Opcode.SFPSETCC, vc=0)]
    await bench.run([*negative, words.mad(1, 0, ONE, 1, mod=1), words.store(1, 2 * TILE_ROWS), ENABLE_ALL])


@case(cycles=20_000, when=is_default)
async def every_mode_of_every_instruction(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    await bench.run([*words.seed(programs.random.getrandbits(32)), words.configure_lanes(no_backdoor=1)])
    for opcode in COMPUTING:
        if opcode == Opcode.SFPCONFIG:
            continue
        bench.fill()
        for mod in range(16):
            program = [
                *programs.refill(),
                *(programs.disable_some() if programs.chance(0.3) else [ENABLE_ALL]),
            ]
            program += [programs.instruction(opcode, mod) for _ in range(3)]
            bench.send([*program, *programs.show(), *programs.show_flags()])
        await bench.settle()


@case(cycles=8_000, when=is_default)
async def multiply_adds_round_and_flush_as_the_card_does(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    for _ in range(24):
        for tile, operand in enumerate(operands.multiply_adds(rig.rng, ELEMENTS)):
            bench.put(tile, operand)
        for row in VECTORS:
            result = 4 + row // 2 % 2
            mod = programs.random.choice((0, 0, 3, programs.random.getrandbits(2)))
            bench.send(words.load(tile, tile * TILE_ROWS + row) for tile in range(3))
            bench.send([words.mad(result, 0, 1, 2, mod), words.store(result ^ 1, 3 * TILE_ROWS + row)])
        await bench.settle()


@case(cycles=12_000, when=is_default)
async def conversions_comparisons_and_tables_of_many_operands(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    await bench.run(words.seed(programs.random.getrandbits(32)))
    kinds = [
        *((Opcode.SFPSTOCHRND, mod) for mod in (*range(8), 12, 13)),
        *((Opcode.SFPCAST, mod) for mod in range(4)),
        *((Opcode.SFPLUTFP32, mod) for mod in (0, 2, 3)),
        *((Opcode.SFPLUT, 4), (Opcode.SFPLZ, 0), (Opcode.SFPGT, 8), (Opcode.SFPSWAP, 1), (Opcode.SFPABS, 1)),
        *(
            (Opcode.SFPIADD, 4),
            (Opcode.SFPIADD, 6),
            (Opcode.SFPSHFT, 2),
            (Opcode.SFPSHFT2, 5),
            (Opcode.SFPMUL24, 1),
        ),
    ]
    for (opcode, mod), _ in product(kinds, range(2)):
        bench.fill()
        bench.send(programs.refill())
        for row in VECTORS:
            word = opcode << 24 | programs.random.getrandbits(3) << 21 | 0x7_7300
            if opcode == Opcode.SFPSTOCHRND:
                word ^= programs.random.getrandbits(5) << 16
            bench.send([words.load(3, row), words.load(7, TILE_ROWS + row), with_register(word, 7, mod)])
            bench.send([words.store(7, OPERAND_ROWS + row)])
        await bench.settle()


@case(cycles=1_000, when=is_default)
async def every_entry_of_the_approximations(rig: SfpuRig) -> None:
    bench = Bench(rig)
    low_halves = rig.rng.integers(1 << 16, size=ELEMENTS) | rig.rng.integers(2, size=ELEMENTS) << 31
    bench.put(0, 0x3C00 + np.arange(ELEMENTS) << 16 | low_halves)
    bench.put(1, operands.floats(rig.rng, np.arange(ELEMENTS) // 4))
    for row, mod in product(range(0, OPERAND_ROWS, 2), (0, 2)):
        bench.send(
            [words.load(0, row), words.simple(Opcode.SFPARECIP, 1, 0, mod), words.store(1, OPERAND_ROWS)]
        )
    await bench.settle()


@case(cycles=4_000, when=is_default)
async def every_format_in_every_mode_of_dst(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    for mode, infinity in product(MODES, (0, 1)):
        bench.set_mode(mode)
        bench.fill()
        greatest_fp16 = np.full(ELEMENTS, 143 << 23 | 0x3FF << 13) | rig.rng.integers(1 << 13, size=ELEMENTS)
        bench.put(1, operands.near(rig.rng, greatest_fp16))
        bench.send([ENABLE_ALL, words.configure_lanes(fp16_infinity=infinity), *programs.refill()])
        for format in (*Format, *[Format.FP16] * 6):
            bench.send(programs.disable_some() if programs.chance(0.3) else [ENABLE_ALL])
            for tile, register in enumerate(programs.random.sample(GENERAL, 2)):
                bench.send([*programs.refill([register]), *programs.show([register], format)])
                row = tile * TILE_ROWS + programs.random.choice(VECTORS)
                bench.send([words.load(register, row, format), *programs.show([register])])
        await bench.settle()


@case(cycles=8_000, when=is_default)
async def flags_nest_and_their_stack_wraps_round(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    random = programs.random
    push, pop = (words.simple(opcode) for opcode in (Opcode.SFPPUSHC, Opcode.SFPPOPC))
    for depth in (*range(11), *range(9), 17, 0, 0, 1, 1, 2, 2):
        bench.fill()
        bench.send(programs.refill())
        for move in (*[push] * depth, words.NOP, *[pop] * depth):
            bench.send([move, *programs.show_flags(), *programs.disable_some() * programs.chance(0.7)])
            for _ in range(3):
                opcode = random.choice((*FLAGGING, *FLAGGING[:3]))
                mod = random.randrange(opcode in FLAGGING[:2], 16)
                bench.send([programs.instruction(opcode, mod), *programs.show_flags()])
        await bench.settle()


@case(cycles=5_000, when=is_default)
async def every_change_to_the_top_of_the_stack_at_every_depth(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    peek = words.simple(Opcode.SFPPOPC, mod=1)
    changes = [(Opcode.SFPPUSHC, mod) for mod in range(1, 16)]
    changes += product((Opcode.SFPGT, Opcode.SFPLE), (2, 6))
    for _ in range(isa.FLAG_STACK_DEPTH):
        bench.fill()
        bench.send([ENABLE_ALL, *programs.refill(), words.simple(Opcode.SFPPUSHC)])
        for opcode, mod in programs.random.sample(changes, len(changes)):
            vd, vc = programs.random.sample(GENERAL, 2)
            bench.send(
                [*programs.disable_some(), words.simple(opcode, vd, vc, mod), peek, *programs.show_flags()]
            )
        await bench.settle()
    await bench.run([words.simple(Opcode.SFPPOPC), *programs.show_flags()] * isa.FLAG_STACK_DEPTH)


@case(cycles=10_000, when=is_default)
async def each_place_is_configured_and_read_back(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    random = programs.random
    for _ in range(12):
        bench.put(0, rig.rng.integers(1 << 32, size=ELEMENTS))
        for place in (*range(16), *range(8, 16), Place.LANE_CONFIG, Place.MACRO_OPTIONS):
            bench.send([words.load(0, random.choice(VECTORS), Format.INT32_ALL)])
            bench.send(programs.disable_some() if programs.chance(0.3) else [ENABLE_ALL])
            mod = random.choice((0, random.getrandbits(4), random.getrandbits(4)))
            bench.send([words.configure(place, mod, random.getrandbits(16)), ENABLE_ALL])
            bench.send([words.simple(Opcode.SFPMOV, 1, place, 8), words.simple(Opcode.SFPMOV, 2, place, 2)])
            bench.send(programs.show([1, 2]))
            if place == Place.LANE_CONFIG:
                bench.send([words.configure(place, 3, random.getrandbits(16) & random.getrandbits(16))])
                bench.send([words.configure(place, 5, 0x0F0F), words.simple(Opcode.SFPMOV, 1, place, 8)])
                bench.send([*programs.show([1]), words.configure_lanes()])
        await bench.settle()


@case(cycles=10_000, when=is_default)
async def each_column_follows_its_own_configuration(rig: SfpuRig) -> None:
    """Swaps that track indices, loads that capture them, and blocked rows, loads and stores."""
    bench, programs = start(rig)
    random = programs.random
    for _ in range(70):
        bench.fill()
        often, seldom = (np.bitwise_and.reduce(rig.rng.integers(1 << 18, size=(n, ELEMENTS))) for n in (1, 3))
        mostly_set = words.fields(
            isa.LANE_CONFIG, track_index=1, capture_index=1, reverse_swap=1, no_backdoor=1
        )
        bench.put(3, often & mostly_set | seldom)
        bench.send(
            [
                ENABLE_ALL,
                words.configure_lanes(),
                words.load(0, 3 * TILE_ROWS),
                words.configure(Place.LANE_CONFIG),
            ]
        )
        bench.send([*programs.refill(), *programs.disable_some() * programs.chance(0.3)])
        for _ in range(3):
            for _ in range(5):
                loaded = words.load(
                    random.choice(GENERAL), random.randrange(OPERAND_ROWS) | random.getrandbits(2) << 8
                )
                swap = programs.instruction(Opcode.SFPSWAP)
                bench.send(
                    [
                        random.choice(
                            (swap, swap, loaded, programs.instruction(random.choice(COMPUTING[:1] + STEADY)))
                        )
                    ]
                )
            bench.send([*programs.show(), *programs.show_flags()])
        await bench.settle()
