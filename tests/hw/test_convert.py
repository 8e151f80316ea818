"""The `convert` model, the lanes on their own, and the long runs of the block."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from dojix.hw.config import ConvertConfig
from dojix.hw.numeric.encoder import Encoder
from dojix.hw.numeric.formats import Format, Rounding
from dojix.sim.golden import formats
from dojix.sim.golden.convert import Conversion, ConvertModel
from dojix.tb.harness.runner import simulate

X = np.random.default_rng(0).normal(size=(40, 16)).astype(np.float32)
STOCHASTIC = Conversion(target=Format.CFLOAT8_143, target_bias=9, rounding=Rounding.STOCHASTIC)


def test_encode_with_a_seed_is_the_default_block_and_nearest_beats_use_no_draws():
    model = ConvertModel(ConvertConfig())
    model.reseed(5)
    first, _ = model.convert(STOCHASTIC, X[:7].view(np.uint32))
    model.convert(Conversion(target=Format.SHP), X.view(np.uint32))
    rest, _ = model.convert(STOCHASTIC, X[7:].view(np.uint32))
    expected = formats.encode(X, "cfloat8_143", bias=9, rounding="stochastic", seed=5)
    np.testing.assert_array_equal(np.vstack([first, rest]), expected)


def test_a_lane_rounds_alike_at_any_width():
    wide, _ = ConvertModel(ConvertConfig(lanes=16)).convert(STOCHASTIC, X.view(np.uint32))
    narrow, _ = ConvertModel(ConvertConfig(lanes=5)).convert(STOCHASTIC, X[:, :5].view(np.uint32))
    np.testing.assert_array_equal(narrow, wide[:, :5])


def test_between_narrow_formats_both_steps_raise_flags():
    conversion = Conversion(source=Format.FLOAT16, target=Format.CFLOAT8_143, target_bias=7)
    codes, flags = ConvertModel(ConvertConfig(lanes=3)).convert(conversion, [[0x0001, 0x7C00, 0xFE00]])
    assert codes.tolist() == [[0x00, 0x7F, 0x7F]]
    assert np.array(flags)[:, 0].tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 0, 0]]


def test_the_model_refuses_rows_of_the_wrong_width():
    with pytest.raises(ValueError, match=r"\(beats, 16\)"):
        ConvertModel(ConvertConfig()).convert(Conversion(), [[1, 2]])


def test_an_encoder_alone_holds_its_operand_and_follows_its_draw():
    encoder = Encoder()

    async def bench(ctx):
        ctx.set(encoder.format, Format.BFLOAT16)
        ctx.set(encoder.rounding, Rounding.STOCHASTIC)
        ctx.set(encoder.value, 0x3F80_4000)
        for advance in (1, 0):
            ctx.set(encoder.advance, advance)
            await ctx.tick()
            ctx.set(encoder.value, 0)
            for draw, code in ((0xBFFF, 0x3F80), (0xC000, 0x3F81)):
                ctx.set(encoder.draw, draw)
                assert ctx.get(encoder.code) == code

    simulator = Simulator(encoder)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.soak
@pytest.mark.parametrize("lanes", [1, 64])
def test_the_regression_passes_at_the_extreme_widths(lanes, tmp_path):
    outcome = simulate("convert", ConvertConfig(lanes=lanes), folder=tmp_path)
    assert outcome.passed, outcome.failures


@pytest.mark.soak
def test_every_shp_code_and_boundary_at_every_bias(tmp_path):
    outcome = simulate(
        "convert", ConvertConfig(lanes=64), module="dojix.tb.numeric.convert_soak", folder=tmp_path
    )
    assert outcome.passed, outcome.failures
