"""The `tensix_sfpu` testbench: the cycles that its page states."""

from collections.abc import Sequence
from itertools import product
from random import Random

from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Opcode, Place, Unit
from ....hw.tensix.sfpu.ports import THREADS
from ...kit import case
from . import words
from .bench import Bench, SfpuRig
from .programs import GENERAL, STEADY, Programs
from .words import ONE, TILE_ROWS, ZERO, load, mad, simple, store

MARK = store(ZERO, 3 * TILE_ROWS + 62)
"""It waits for nothing, and its write shows when it issued."""
LATENCY = 7
"""From taking a store to offering its write."""


async def cycles_of(bench: Bench, program: Sequence[int]) -> int:
    """Between a store that comes before the program and one that comes after."""
    writes = bench.rig.monitor("write").cycles
    first = len(writes)
    await bench.run([MARK, *program, MARK])
    return writes[-1] - writes[first] - 1


@case(cycles=6_000)
async def a_reader_waits_exactly_for_the_stated_latency(rig: SfpuRig) -> None:
    bench = Bench(rig)
    multiplies = rig.config.mad_cycles
    for r in GENERAL:
        other = (r + 1) % len(GENERAL)
        latencies = {
            load(r, 0): 1,
            simple(Opcode.SFPIADD, r, r, 4): 1,
            simple(Opcode.SFPSWAP, r, other, 1): 1,
            simple(Opcode.SFPSTOCHRND, r, r, 1): 1,
            simple(Opcode.SFPSHFT2, r, r, 5): 1,
            simple(Opcode.SFPCAST, r, r): 2,
            simple(Opcode.SFPSTOCHRND, r, r, 6): 2,
            simple(Opcode.SFPSHFT2, r, r, 3): 2,
            mad(r, r, r, r): multiplies,
            mad(r, r, r, ZERO, opcode=Opcode.SFPMUL24): multiplies,
            simple(Opcode.SFPLUTFP32, r, mod=2): 4,
            mad(r, r, r, r, mod=4): 4,
        }
        for word, latency in latencies.items():
            took = await cycles_of(bench, [word, simple(Opcode.SFPNOT, other, r)])
            assert took == latency + 1, f"{word:08x} and a reader took {took} cycles"
        assert await cycles_of(bench, [mad(r, ONE, ONE, r)] * 4) == 3 * (multiplies - 1) + 1
        assert await cycles_of(bench, [mad(r, other, other, other)] * 4) == 4
        look_up = simple(Opcode.SFPLUTFP32, 7)
        assert await cycles_of(bench, [look_up, look_up, mad(r, ONE, ONE, ONE)]) == 3 + (multiplies == 3)


@case(cycles=8_000)
async def nothing_waits_for_a_register_that_it_does_not_use(rig: SfpuRig) -> None:
    bench = Bench(rig)
    programs = Programs(rig.new_random())
    whole_file = (Opcode.SFPTRANSP, Opcode.SFPLUT, Opcode.SFPLUTFP32, Opcode.SFPSHFT2)
    opcodes = [opcode for opcode in STEADY if opcode not in whole_file]
    for pending in GENERAL:
        others = [register for register in GENERAL if register != pending]
        slow = mad(pending, ONE, ONE, ONE)
        program = []
        for opcode in (
            *opcodes,
            Opcode.SFPIADD,
            Opcode.SFPGT,
            Opcode.SFPSETCC,
            Opcode.SFPPUSHC,
            Opcode.SFPSHFT2,
        ):
            for mod in {Opcode.SFPSHFT2: (3, 5, 6)}.get(opcode, (0, 1, 2, 3)):
                vd, va, vb, vc = programs.random.choices(others, k=4)
                word = load(vd, 0) if opcode == Opcode.SFPLOADI else mad(vd, va, vb, vc, mod, opcode)
                program += [slow, word, store(ZERO, 2), words.NOP, words.NOP]
        assert await cycles_of(bench, program) == len(program)


def _users(random: Random, *, tracks: bool) -> dict[int, set[int]]:
    """Instructions, each with the registers that it waits for. An addend is not among them."""
    d, a, b, c = random.sample(GENERAL, 4)
    indices = {4, 5, 6, 7} if tracks else set()
    return {
        load(d, 0): {d, d + 4} if tracks else {d},
        words.load_word(d, 0)[0]: {d, d + 4} if tracks else {d},
        store(d, 2): {d},
        simple(Opcode.SFPXOR, d, c): {d, c},
        simple(Opcode.SFPAND, d, c, 1, b): {d, b, c},
        simple(Opcode.SFPIADD, d, c, 5, b): {d, c},
        simple(Opcode.SFPSHFT, d, c, 1, b): {d},
        simple(Opcode.SFPSETCC, d, c, 0, b): {c},
        simple(Opcode.SFPGT, d, c): {d, c},
        simple(Opcode.SFPENCC, d, c, 10, 3): set(),
        simple(Opcode.SFPMOV, d, c, 8): {d},
        simple(Opcode.SFPSWAP, d, c, random.getrandbits(1)): {d, c} | indices,
        simple(Opcode.SFPTRANSP): set(GENERAL),
        words.configure(isa.Register.PROGRAMMABLE): {0},
        simple(Opcode.SFPSHFT2, d, c, random.getrandbits(1), b): {0, 1, 2, 3},
        simple(Opcode.SFPSHFT2, d, c, 2, b): {0, 1, 2, 3, c},
        simple(Opcode.SFPSHFT2, d, c, 5, b): {d, b, c},
        simple(Opcode.SFPSHFT2, d, c, 6, b): {d, b},
        simple(Opcode.SFPSTOCHRND, d, c, 4, b): {d, b, c},
        simple(Opcode.SFPSTOCHRND, d, c, random.choice((1, 2, 12)), b): {d, c},
        mad(d, a, b, ZERO): {a, b},
        mad(d, a, b, ZERO, mod=8): {a, b, 7},
        mad(d, a, b, ZERO, mod=4): set(GENERAL),
        mad(d, a, b, c, opcode=Opcode.SFPMUL24): {a, b},
        simple(Opcode.SFPMULI, d, c): {d},
        simple(Opcode.SFPLUTFP32, d): set(GENERAL) - {7},
    }


@case(cycles=20_000)
async def each_instruction_waits_for_exactly_the_registers_that_it_uses(rig: SfpuRig) -> None:
    bench = Bench(rig)
    random = rig.new_random()
    writes = rig.monitor("write")
    for pending, tracks in product(GENERAL, (False, True)):
        await bench.run([words.configure_lanes(track_index=tracks)])
        producers = {
            mad(pending, ONE, ONE, ONE): rig.config.mad_cycles,
            simple(Opcode.SFPCAST, pending, ONE): 2,
            simple(Opcode.SFPSTOCHRND, pending, ONE, 2): 2,
        }
        for producer, latency in producers.items():
            users = _users(random, tracks=tracks)
            first = len(writes.beats)
            await bench.run(
                word for user in users for word in (MARK, producer, user, MARK, words.NOP, words.NOP)
            )
            beats = zip(writes.cycles[first:], writes.beats[first:], strict=True)
            marks = [cycle for cycle, beat in beats if beat["address_tile"]]
            for (user, used), before, after in zip(users.items(), marks[::2], marks[1::2], strict=True):
                expected = 2 + (latency if pending in used else 1)
                assert after - before == expected, f"{producer:08x} and {user:08x} took {after - before - 1}"


@case(cycles=2_000)
async def dst_configuration_and_seeding_take_the_stated_cycles(rig: SfpuRig) -> None:
    bench = Bench(rig)
    await bench.run([MARK])
    assert rig.monitor("write").cycles[-1] - rig.monitor("i_0").cycles[-1] == LATENCY
    for bit in range(isa.ADDRESS_BITS):  # A thread has four tiles, and bit 0 selects nothing.
        assert await cycles_of(bench, [store(0, 0), load(1, 1 << bit)]) == (2 if 0 < bit < 8 else 5)
    for gap in range(1, 5):
        assert await cycles_of(bench, [store(0, 0), *[words.NOP] * gap, load(1, 0)]) == max(5, gap + 2)
    assert await cycles_of(bench, [store(0, 0), *words.load_word(1, 0), store(0, 0), store(0, 0)]) == 5
    for place in range(16):
        steers = place <= Place.MACRO_OPTIONS or place == Place.LANE_CONFIG
        assert await cycles_of(bench, [words.configure(place, 1)]) == (5 if steers else 1)
    assert await cycles_of(bench, words.seed(1)) == 100
    issued = bench.issued
    assert await cycles_of(bench, [Opcode.NOP << 24, Opcode.INCRWC << 24, words.NOP]) == 3
    assert bench.issued - issued == 3


@case(cycles=200)
async def it_is_idle_once_the_last_result_is_written(rig: SfpuRig) -> None:
    bench = Bench(rig)
    await bench.run([simple(Opcode.SFPLUTFP32, 1)])
    assert rig.cycle - rig.monitor("i_0").cycles[-1] == LATENCY + 3


@case(cycles=1_000)
async def replays_and_two_threads_keep_one_instruction_a_cycle(rig: SfpuRig) -> None:
    bench = Bench(rig)
    body = [load(0, 0), simple(Opcode.SFPNOT, 0, 0), store(0, TILE_ROWS)]
    await bench.run([words.replay(5, 3, record=1), *body])
    assert await cycles_of(bench, [words.replay(5, 3), words.replay(5, 1), words.NOP] * 8) == 40

    writes = rig.monitor("write")
    for thread in range(THREADS):
        bench.send([MARK] * 20, thread)
    await bench.settle()
    threads = [beat["address_thread"] for beat in writes.beats[-40:]]
    assert writes.cycles[-1] - writes.cycles[-40] == 39 and threads == threads[:2] * 20 and sum(threads) == 20


@case(cycles=500)
async def a_load_macro_keeps_all_five_sub_units_busy(rig: SfpuRig) -> None:
    """Each vector is loaded, multiplied, rounded, negated and stored, and one starts in every cycle."""
    bench = Bench(rig)
    templates = {
        Unit.SIMPLE: simple(Opcode.SFPMOV, mod=1),
        Unit.MAD: mad(0, ONE, ONE, 0),
        Unit.ROUND: simple(Opcode.SFPSTOCHRND, mod=1),
    }
    after = rig.config.mad_cycles
    steps = {
        "mad": {"source": 4 + Unit.MAD},
        "round": {"source": 4 + Unit.ROUND, "delay": after},
        "simple": {"source": 4 + Unit.SIMPLE, "delay": after + 1, "staging": 1},
        "store": {"source": 3, "delay": after + 2, "staging": 1},
    }
    for place, word in (*templates.items(), (Place.SEQUENCE, words.sequence(**steps))):
        bench.send(words.configure_word(place, word))
    await bench.run(words.load_macro(0, vector % 8, 2 * vector) for vector in range(32))
    writes = rig.monitor("write").cycles
    assert len(writes) == 32 and writes[-1] - writes[0] == 31
