"""The `tensix_sfpu` testbench: results. In every case the bench checks each access to Dst, and the status."""

from itertools import product

import numpy as np

from ....hw.config import TensixSfpuConfig
from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Format, Opcode, Place, Unit
from ....hw.tensix.sfpu.ports import THREADS
from ....sim.golden.tensix.sfpu import DstMode
from ...kit import case
from . import operands, words
from .bench import ELEMENTS, Bench, SfpuRig
from .programs import COMPUTING, FLAGGING, GENERAL, OPERAND_ROWS, STEADY, Programs, with_register
from .words import ENABLE_ALL, ONE, TILE_ROWS, ZERO

REGRESSION = (TensixSfpuConfig(),)

VECTORS = range(0, TILE_ROWS, 2)
MODES = (DstMode(wide=True), DstMode(), DstMode(fp16=True), DstMode(wide=True, fp16=True))
WRITES_SEVERAL = (Opcode.SFPSWAP, Opcode.SFPTRANSP, Opcode.SFPSHFT2)


def start(rig: SfpuRig) -> tuple[Bench, Programs]:
    return Bench(rig), Programs(rig.new_random())


@case(cycles=200)
async def showcase(rig: SfpuRig) -> None:
    """x² + 1 of a vector, and then its absolute difference from x in the lanes where x is negative."""
    bench = Bench(rig)
    bench.put(0, (np.arange(ELEMENTS, dtype=np.float32) - 3).view(np.uint32))
    with rig.in_view():
        await bench.run([words.load(0, 0), words.mad(1, 0, 0, ONE), words.store(1, 2 * TILE_ROWS)])
    negative = [ENABLE_ALL, words.simple(Opcode.SFPSETCC, vc=0)]
    await bench.run([*negative, words.mad(1, 0, ONE, 1, mod=1), words.store(1, 2 * TILE_ROWS), ENABLE_ALL])


@case(cycles=20_000)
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


@case(cycles=8_000)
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


@case(cycles=12_000)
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


@case(cycles=1_000)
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


@case(cycles=4_000)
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


@case(cycles=8_000)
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


@case(cycles=10_000)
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


@case(cycles=10_000)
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


@case(cycles=20_000)
async def dependent_instructions_give_the_same_results_at_any_pace(rig: SfpuRig) -> None:
    """Slow instructions are many, and registers few, so that every interlock is needed."""
    bench, programs = start(rig)
    random = programs.random
    slow = (*isa.UNIT_OPCODES[Unit.MAD], *isa.UNIT_OPCODES[Unit.ROUND], Opcode.SFPCAST, *WRITES_SEVERAL)
    for number in range(50):
        bench.fill()
        bench.pace(random.choice((0, 0, 0, 0.3)))
        thread = number % THREADS
        for _ in range(6):
            registers = random.sample(GENERAL, random.choice((2, 3, 8)))
            tracks = programs.chance(0.3)
            program = [
                ENABLE_ALL,
                words.configure_lanes(track_index=tracks, capture_index=tracks),
                *programs.refill(),
            ]
            program += programs.disable_some() * programs.chance(0.3)
            for _ in range(14):
                opcode = random.choice(random.choice((slow, slow, COMPUTING)))
                program.append(
                    programs.access(registers)
                    if programs.chance(0.3)
                    else programs.instruction(opcode, None, registers)
                )
            bench.send([*program, *programs.show(random.sample(GENERAL, len(GENERAL)))], thread)
        await bench.settle()


@case(cycles=25_000)
async def load_macros_run_their_schedules_at_any_pace(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    random = programs.random
    for number in range(90):
        bench.fill()
        bench.pace(random.choice((0, 0, 0.4)))
        bench.set_mode(random.choice(MODES))
        thread = number % THREADS
        opcodes = random.choice(
            (STEADY, STEADY, COMPUTING, (*WRITES_SEVERAL, Opcode.SFPMAD, Opcode.SFPCONFIG))
        )
        await bench.run([*programs.macros(opcodes), *programs.refill()], thread)
        for calls in (0.2, 0.5, 0.9):
            for _ in range(14):
                others = (
                    programs.instruction(random.choice(opcodes)),
                    programs.access(),
                    programs.other_word(),
                    words.NOP,
                )
                bench.send(
                    [programs.macro_call() if programs.chance(calls) else random.choice(others)], thread
                )
            bench.send(programs.show() if calls < 0.9 else [], thread)
        await bench.settle()
        await bench.run(programs.show(), thread)


@case(cycles=1_000)
async def a_schedule_waits_for_its_own_thread_alone(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    for owner in range(THREADS):
        await bench.run(words.configure_word(Place.SEQUENCE, words.sequence(store={"source": 3, "delay": 2})))
        writes = len(rig.monitor("write").beats)
        bench.send([words.load_macro(0, 1, 0)], owner)
        await rig.step(10)
        bench.send([programs.other_word() for _ in range(6)], 1 - owner)
        rig.write("drain", 1 << 1 - owner)
        await rig.step(30)
        assert rig.read("idle") and rig.read("finished") == 1 << 1 - owner
        assert len(rig.monitor("write").beats) == writes
        await bench.settle()
        assert len(rig.monitor("write").beats) == writes + 1


@case(cycles=12_000)
async def both_threads_replay_and_count_at_once(rig: SfpuRig) -> None:
    """Each keeps to its own four registers."""
    bench, programs = start(rig)
    random = programs.random

    def word(thread: int) -> int:
        register = 4 * thread + random.randrange(4)
        format = random.choice((Format.INT32, Format.INT32, Format.INT32, Format.INT32_ALL))
        access = random.choice((words.load, words.store))(
            register, random.getrandbits(10), format, random.getrandbits(3)
        )
        square = words.mad(register, register, register, ZERO)
        return random.choice(
            (access, access, access, programs.counter_word(), programs.counter_word(), square)
        )

    for thread in range(THREADS):
        bench.send([words.replay(30, 4)], thread)  # Nothing has been recorded.
    for pace in (0, 0.3, 0, 0.7, 0, 0):
        bench.fill()
        bench.pace(pace)
        for thread, _ in product(range(THREADS), range(10)):
            count = random.choice((1, 2, 32, 64, *random.sample(range(1, 40), 4)))
            recorded = [word(thread) if programs.chance(0.97) else words.replay(3, 5) for _ in range(count)]
            record = words.replay(random.getrandbits(5), count, record=1, execute=random.getrandbits(1))
            play = words.replay(
                random.getrandbits(5), random.choice((1, 2, 64, *random.sample(range(1, 64), 3)))
            )
            bench.send([record, *recorded, word(thread), play, word(thread)], thread)
        await bench.settle()


@case(cycles=2_000)
async def a_seed_sets_each_lane_after_earlier_draws(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    draw = [words.simple(Opcode.SFPMOV, 1, Place.RANDOM, 8), *programs.show([1])]
    for thread in (0, 1) * 4:
        low, high = words.seed(programs.random.getrandbits(32))
        not_a_seed = [programs.other_word() & 0xFF00_FFFF | each & 0xFF_0000 for each in (low, high)]
        not_a_seed += [
            low ^ 0x2_1234 << programs.random.randrange(7),
            high ^ 0x2_0000 << programs.random.randrange(7),
        ]
        program = [*programs.refill(), *programs.disable_some(), *draw, low, *not_a_seed, *draw, high, *draw]
        await bench.run([*program, ENABLE_ALL, *draw], thread)


@case(cycles=4_000)
async def a_reset_in_mid_traffic_leaves_nothing(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    random = programs.random
    for cycles in (0, 20, 61, 70, 83, 95, 110, 150):
        busy = [
            programs.macro_call() if programs.chance(0.3) else programs.instruction(random.choice(COMPUTING))
            for _ in range(30)
        ]
        setup = [*programs.macros(COMPUTING), *programs.refill(), words.replay(0, 30, record=1, execute=1)]
        bench.send([*setup, *busy, *words.seed(random.getrandbits(32))], cycles % THREADS)
        await rig.step(cycles)
        await bench.reset()
        await rig.step()
        assert rig.read("idle") and not rig.read("read_valid") and not rig.read("write_valid")
        for thread in range(THREADS):
            program = [
                words.replay(0, 32),
                *(words.store(register, 0, modifier=register) for register in GENERAL),
            ]
            await bench.run([*program, *programs.show(GENERAL[:1])], thread)
        for place in range(16):
            bench.send(
                [
                    words.simple(Opcode.SFPMOV, 0, place),
                    words.simple(Opcode.SFPMOV, 1, place, 8),
                    *programs.show([0, 1]),
                ]
            )
        flags = [
            words.simple(Opcode.SFPPOPC, mod=13),
            words.simple(Opcode.SFPPUSHC),
            words.simple(Opcode.SFPCOMPC),
        ]
        await bench.run(
            [*flags, *programs.show_flags(), *[words.simple(Opcode.SFPPOPC), *programs.show_flags()] * 10]
        )
