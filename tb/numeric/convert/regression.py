"""The `convert` testbench. Every beat of every case is compared with the golden model, flags included."""

import numpy as np

from ....hw.config import ConvertConfig
from ....hw.numeric.convert import LATENCY
from ....hw.numeric.formats import BIASES, DRAW_BITS, FORMATS, FP32, NARROW_FORMATS, Format, Rounding
from ....sim.golden import formats, random_source
from ....sim.golden.convert import Conversion
from ...kit import Rig, case
from . import stimulus
from .driver import Driver
from .stimulus import EIGHT_BIT, SIXTEEN_BIT, biases, fp32, narrowing, widening

REGRESSION = (ConvertConfig(lanes=16), ConvertConfig(lanes=3))

STOCHASTIC_BF16 = Conversion(target=Format.BFLOAT16, rounding=Rounding.STOCHASTIC)
BF16_TIE = fp32(1 + 2**-8)


def sweeps(config: ConvertConfig) -> bool:
    """The sweeps need lanes to finish soon, and a lane is the same at any width."""
    return config.lanes >= 8


def send_mixed_beats(rig: Rig[ConvertConfig], driver: Driver, beats: int) -> None:
    for _ in range(beats):
        seed = int(rig.rng.integers(1 << 32)) if rig.rng.random() < 0.05 else None
        driver.send(*stimulus.random_beat(rig.rng, rig.config.lanes), seed=seed)


@case(cycles=200)
async def showcase(rig: Rig[ConvertConfig]) -> None:
    """Some numbers go to BF16 and back, and to CFloat8 and back. Then every format, with stalls."""
    driver = Driver(rig, idle=0, stall=0)
    plain = np.resize(np.array([1.3, -0.011, 1000], np.float32), rig.config.lanes)
    with rig.in_view():
        for format in (Format.BFLOAT16, Format.CFLOAT8_143):
            driver.send(narrowing(format, FORMATS[format].bias), fp32(plain))
            driver.send(widening(format, FORMATS[format].bias), formats.encode(plain, format))
        await rig.drain()

    rig.source("i", idle=0.2)
    rig.sink("o", stall=0.2)
    operands = fp32(np.resize([1.3, -0.011, 1e6, np.nan, 1e-40, -0.0, np.inf, 448], rig.config.lanes))
    for format, spec in NARROW_FORMATS.items():
        driver.send(narrowing(format, spec.bias), operands)
        driver.send(narrowing(format, spec.bias, Rounding.STOCHASTIC), [operands, operands], seed=2024)
        driver.send(widening(format, spec.bias), formats.encode(operands.view(np.float32), format))


@case(cycles=1_000)
async def takes_a_beat_every_cycle_with_a_fixed_latency(rig: Rig[ConvertConfig]) -> None:
    send_mixed_beats(rig, Driver(rig, idle=0, stall=0), 100)
    await rig.drain()
    taken, given = np.array(rig.monitor("i").cycles), np.array(rig.monitor("o").cycles)
    assert set(np.diff(taken)) == {1}
    assert set(given - taken) == {LATENCY}


@case(cycles=20_000)
async def changes_format_bias_and_rounding_every_beat_under_back_pressure(rig: Rig[ConvertConfig]) -> None:
    send_mixed_beats(rig, Driver(rig, idle=0.3, stall=0.3), 1_000)


@case(cycles=5_000)
async def a_reset_in_mid_traffic_drops_beats_and_returns_to_seed_0(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig, idle=0.1, stall=0.4)
    ties = np.full(8 * rig.config.lanes, BF16_TIE)
    for _ in range(8):
        driver.send(STOCHASTIC_BF16, ties, seed=99)
        send_mixed_beats(rig, driver, 20)
        await rig.step(int(rig.rng.integers(4, 20)))
        await driver.reset()
        after_reset = await driver.run(STOCHASTIC_BF16, ties)
        assert np.array_equal(after_reset, await driver.run(STOCHASTIC_BF16, ties, seed=0))


@case(cycles=2_000)
async def a_reserved_code_raises_invalid(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    words = rig.rng.integers(1 << 32, size=rig.config.lanes, dtype=np.uint32)
    for code in range(len(Format), 16):
        driver.send(Conversion(source=code, target=Format.SHP), words)
        driver.send(Conversion(source=Format.SHP, target=code), words)
    for code in range(len(Rounding), 4):
        driver.send(Conversion(target=Format.BFLOAT16, rounding=code), words)
    driver.send(STOCHASTIC_BF16, words)


@case(cycles=lambda config: 1_000 + 60_000 // config.lanes)
async def rounds_zeros_denormals_infinities_and_nans(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for format in NARROW_FORMATS:
        driver.send(Conversion(), stimulus.specials(format, FORMATS[format].bias))
        for bias in sorted({biases(format)[0], FORMATS[format].bias, biases(format)[-1]}):
            for rounding in Rounding:
                driver.send(narrowing(format, bias, rounding), stimulus.specials(format, bias))
                driver.send(narrowing(format, bias, rounding), stimulus.powers_of_two())
            driver.send(narrowing(format, bias), stimulus.ties_broken_by_one_bit(format, bias))


@case(cycles=10_000, when=sweeps)
async def widens_every_8_bit_code_at_every_bias(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for format in EIGHT_BIT:
        for bias in BIASES:
            ignored = rig.rng.integers(1 << 24, size=256) << 8
            driver.send(widening(format, bias), ignored + np.arange(256))


@case(cycles=60_000, when=sweeps)
async def widens_every_16_bit_code(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for format in SIXTEEN_BIT:
        driver.send(widening(format, FORMATS[format].bias), np.arange(1 << 16))
    for bias in BIASES:
        driver.send(widening(Format.SHP, bias), [*(1 << np.arange(16)), *rig.rng.integers(1 << 32, size=48)])


@case(cycles=40_000, when=sweeps)
async def rounds_every_8_bit_boundary_and_code_at_every_bias(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for format in EIGHT_BIT:
        for bias in BIASES:
            driver.send(narrowing(format, bias), stimulus.with_both_signs(stimulus.boundaries(format, bias)))
            driver.send(narrowing(format, bias), fp32(formats.decode(np.arange(256), format, bias)))


@case(cycles=80_000, when=sweeps)
async def rounds_every_16_bit_boundary(rig: Rig[ConvertConfig]) -> None:
    """With random signs. At its other biases, `shp` gets a sample."""
    driver = Driver(rig)
    for format in SIXTEEN_BIT:
        spec = FORMATS[format]
        points = stimulus.boundaries(format, spec.bias)
        signs = rig.rng.integers(1 + spec.signed, size=len(points)) << FP32.magnitude_bits
        driver.send(narrowing(format, spec.bias), points + signs)
    for bias in BIASES:
        points = stimulus.with_both_signs(stimulus.boundaries(Format.SHP, bias))
        driver.send(narrowing(Format.SHP, bias), rig.rng.choice(points, 128))
        driver.send(narrowing(Format.SHP, bias), stimulus.specials(Format.SHP, bias))


@case(cycles=10_000, when=sweeps)
async def stochastic_rounding_turns_exactly_at_its_draw(rig: Rig[ConvertConfig]) -> None:
    """Puts each operand within an FP32 ulp of where its draw tips it, so that every random bit counts."""
    driver = Driver(rig)
    for seed, region in enumerate(stimulus.regions()):
        bias = int(rig.rng.choice(biases(region.format)))
        draws = random_source.draws(seed, np.arange(32), rig.config.lanes).ravel()
        ladder, below = stimulus.rungs(region.format, bias), rig.rng.choice(region.codes, len(draws))
        turn = ladder[below + 1] - (ladder[below + 1] - ladder[below]) * draws / (1 << DRAW_BITS)
        operands = fp32(turn) + rig.rng.integers(-1, 2, size=len(draws))
        driver.send(narrowing(region.format, bias, Rounding.STOCHASTIC), operands, seed=seed)


@case(cycles=40_000, when=sweeps)
async def stochastic_rounding_is_unbiased(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for region in stimulus.regions():
        before, after = await stimulus.round_at_random(driver, rig.rng, region, 4_096)
        assert set(after) == {0, 1}, f"{region}: a result is not a neighbour of its operand"
        # Each quarter of the gap is judged alone, or errors of opposite sign could cancel.
        for quarter in range(4):
            chosen = np.floor(4 * before) == quarter
            sigma = np.sqrt(np.sum(before[chosen] * (1 - before[chosen])))
            error = np.sum(after[chosen] - before[chosen]) / sigma
            assert abs(error) < 5.5, f"{region}: quarter {quarter} is {error:.1f} sigma from unbiased"


@case(cycles=20_000)
async def a_seed_repeats_whatever_the_stalls_and_lanes_are_uncorrelated(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig, idle=0.2, stall=0.2)
    beats = 400
    ties = np.full(beats * rig.config.lanes, BF16_TIE)
    runs = [await driver.run(STOCHASTIC_BF16, ties, seed=seed) for seed in (0, 1, 0xFFFFFFFF, 0)]
    assert np.array_equal(runs[0], runs[-1])

    coins = np.hstack([run.reshape(beats, -1) % 2 * 2.0 - 1 for run in runs[:-1]])
    sigmas = np.triu(coins.T @ coins, 1) / np.sqrt(beats)
    assert np.abs(sigmas).max() < 6, "two lanes, or two seeds, round alike"
