"""The SECDED code, in the model and in the RTL, for every single and double error."""

from itertools import combinations

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.sim import Simulator

from dojix.hw.common.sram.ecc import CODE_BITS, COLUMNS, DATA_BITS, EccDecoder, EccEncoder
from dojix.sim.golden import ecc

WORDS = [0, 2**64 - 1, *map(int, np.random.default_rng(1).integers(2**64, size=6, dtype=np.uint64))]
SINGLES = [1 << bit for bit in range(CODE_BITS)]
DOUBLES = [a | b for a, b in combinations(SINGLES, 2)]


def decode_with(word, errors):
    codes = [(word | int(ecc.check_bits(word)) << DATA_BITS) ^ error for error in errors]
    return ecc.decode([code % 2**DATA_BITS for code in codes], [code >> DATA_BITS for code in codes])


def test_columns_make_a_balanced_hsiao_code():
    assert len(set(COLUMNS)) == DATA_BITS
    assert {column.bit_count() for column in COLUMNS} == {3, 5}
    assert {sum(column >> check & 1 for column in COLUMNS) for check in range(8)} == {26}


@pytest.mark.parametrize("word", WORDS)
def test_model_corrects_one_error_and_detects_two(word):
    clean, singles, doubles = (decode_with(word, errors) for errors in ([0], SINGLES, DOUBLES))
    assert (clean.words == word).all() and not clean.corrected.any() and not clean.uncorrectable.any()
    assert (singles.words == word).all() and singles.corrected.all() and not singles.uncorrectable.any()
    assert doubles.uncorrectable.all() and not doubles.corrected.any()


def test_rtl_agrees_with_the_model():
    m = Module()
    m.submodules.encoder = encoder = EccEncoder()
    m.submodules.decoder = decoder = EccDecoder()
    flips = Signal(CODE_BITS)
    m.d.comb += decoder.code.eq(Cat(encoder.data, encoder.check) ^ flips)
    errors = [0, *SINGLES, *DOUBLES]

    async def bench(ctx):
        for word in WORDS[1:3]:
            ctx.set(encoder.data, word)
            assert ctx.get(encoder.check) == ecc.check_bits(word)
            for error, *expected in zip(errors, *decode_with(word, errors), strict=True):
                ctx.set(flips, error)
                outputs = (decoder.data, decoder.corrected, decoder.uncorrectable)
                assert [ctx.get(output) for output in outputs] == [int(value) for value in expected]

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
