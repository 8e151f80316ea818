"""The SRAM's address map and model, and its testbench at the configurations that take longer."""

import numpy as np
import pytest

from dojix.hw.common.sram.protocol import AtomicSize, Fault, Op
from dojix.hw.common.sram_map import locate
from dojix.hw.config import LINE_BYTES, SramConfig
from dojix.sim.golden.sram import Request, Response, SramModel, atomic
from dojix.tb.harness.runner import simulate

SMALL = SramConfig(size=1024, banks=2, ports=(64, 8), ecc=True)


@pytest.mark.parametrize("banks", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("size", [4096, 1280 * 1024, 1536 * 1024])
def test_every_line_has_a_place_of_its_own(size, banks):
    config = SramConfig(size=size, banks=banks)
    bank, row = locate(config, np.arange(0, size, LINE_BYTES))
    assert np.array_equal(np.sort(row * banks + bank), np.arange(size // LINE_BYTES))
    assert locate(config, size - 1) == (bank[-1], config.rows - 1)


def test_the_bank_is_the_sum_of_the_line_numbers_digits():
    assert locate(SramConfig(), 0x4A35 * LINE_BYTES) == ((0x4 + 0xA + 0x3 + 0x5) % 16, 0x4A3)


@pytest.mark.parametrize("stride", [64 << shift for shift in range(11)])
def test_a_power_of_two_stride_uses_the_banks_evenly(stride):
    bank, _ = locate(SramConfig(), np.arange(0, 2**20, stride))
    assert len(set(np.bincount(bank, minlength=16))) == 1


@pytest.mark.parametrize("bits", [32, 64])
def test_atomics_agree_with_numpy(bits):
    old, operand = np.random.default_rng(bits).integers(2**bits, size=(2, 200), dtype=f"u{bits // 8}")
    signed = (old.view(f"i{bits // 8}"), operand.view(f"i{bits // 8}"))
    for op, expected in {
        Op.SWAP: operand,
        Op.ADD: old + operand,
        Op.AND: old & operand,
        Op.OR: old | operand,
        Op.XOR: old ^ operand,
        Op.MIN: np.minimum(*signed).view(old.dtype),
        Op.MAX: np.maximum(*signed).view(old.dtype),
        Op.MIN_UNSIGNED: np.minimum(old, operand),
        Op.MAX_UNSIGNED: np.maximum(old, operand),
    }.items():
        assert [atomic(op, bits, int(a), int(b)) for a, b in zip(old, operand, strict=True)] == list(expected)
    assert [atomic(Op.COMPARE_SWAP, bits, 5, 9, compare) for compare in (5, 6)] == [9, 5]


def test_model_is_little_endian_and_shared_between_ports():
    model = SramModel(SMALL)
    model.access(0, Request(Op.WRITE.value, 64, mask=0b11 << 12, data=0xAB1234CD << 88))
    assert model.access(1, Request(Op.READ.value, 72)) == Response(0x1234 << 32)
    assert model.access(0, Request(Op.ADD.value, 76, data=1)) == Response(0x1234)
    swap = Request(Op.SWAP.value, 72, atomic_size=AtomicSize.BITS_64.value)
    assert model.access(1, swap) == Response(0x1235 << 32)
    assert model.access(0, Request(Op.READ.value, 72)) == Response(fault=Fault.MISALIGNED)
    assert model.access(1, Request(Op.READ.value, 1025)) == Response(fault=Fault.OUT_OF_RANGE)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.access(2, Request(Op.READ.value, 0)), "port"),
        (lambda model: model.access(1, Request(Op.WRITE.value, 0, data=2**64)), "data"),
        (lambda model: model.load(4, bytes(8)), "multiples of 8"),
        (lambda model: model.load(1016, bytes(16)), "do not fit"),
        (lambda model: model.flip(0, 72), "bit"),
        (lambda model: model.stored_row(1024), "address"),
        (lambda model: atomic(Op.READ, 32, 0, 0), "atomic"),
    ],
)
def test_model_refuses_bad_calls(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(SramModel(SMALL))


@pytest.mark.soak
@pytest.mark.parametrize(
    "config",
    [
        SramConfig(),
        SramConfig(size=1536 * 1024, ecc=True),
        SramConfig(size=4096, banks=32, ports=(64,) + (8,) * 11),
        SramConfig(size=192, banks=1, ports=(64, 64), ecc=True),
        SramConfig(size=16 * 1024 * 1024, banks=2, ports=(64,)),
    ],
    ids=["default", "ecc", "most_ports_and_banks", "one_bank", "largest"],
)
def test_testbench_passes_at_full_size_and_at_the_limits(config, tmp_path):
    for seed in (1, 2, 3):
        outcome = simulate("sram", config, seed=seed, folder=tmp_path)
        assert outcome.passed, "\n".join(outcome.failures)
