"""The `tensix_sfpu` testbench: interlocks, load macros, the two threads, and resets."""

from itertools import product

from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Format, Opcode, Place, Setting, Unit
from ....hw.tensix.sfpu.ports import THREADS
from ...kit import case
from . import words
from .bench import MODES, Bench, SfpuRig, start
from .programs import COMPUTING, GENERAL, STEADY, Programs
from .words import ENABLE_ALL, ZERO

WRITES_SEVERAL = (Opcode.SFPSWAP, Opcode.SFPTRANSP, Opcode.SFPSHFT2)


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


async def leave_no_state_clear(bench: Bench, programs: Programs) -> None:
    """Sets most bits of everything that a reset must clear."""
    for thread in range(THREADS):
        indices = (Setting.DST_OFFSET, *(Setting.ADDRESS_MODIFIER + n for n in range(isa.ADDRESS_MODIFIERS)))
        counter = [words.address_modifier(0, step=-1, to_return=1), words.store(0, 0), words.seed(-1)[0]]
        await bench.run([*counter, *(words.setting(index, -1) for index in indices)], thread)
    constants = [words.configure(place) for place in range(Place.LANE_CONFIG + 1)]
    pushes = [words.simple(Opcode.SFPPUSHC)] * (isa.FLAG_STACK_DEPTH - 1)
    await bench.run([ENABLE_ALL, *pushes, *programs.refill(), *constants])


@case(cycles=6_000)
async def a_reset_in_mid_traffic_leaves_nothing(rig: SfpuRig) -> None:
    bench, programs = start(rig)
    random = programs.random
    for cycles in (0, 1, 20, 61, 70, 83, 95, 110, 150):
        if cycles < 2:
            await leave_no_state_clear(bench, programs)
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
            back = words.fields(isa.COUNTER, opcode=Opcode.INCRWC, from_return=1)
            await bench.run([*program, *programs.show([0]), back, *programs.show([0])], thread)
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
        await bench.run(
            [
                words.seed(1)[1],
                ENABLE_ALL,
                words.simple(Opcode.SFPMOV, 0, Place.RANDOM, 8),
                *programs.show([0]),
            ]
        )
