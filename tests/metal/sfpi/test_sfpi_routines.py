"""The low-level library's routines, which kernels launch themselves, against float64."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import erf

from dojix.sim import metal

FIXTURES = Path(__file__).parents[2] / "fixtures/metal"
CORE = (0, 0)
A, B, C, D = np.random.default_rng(0).uniform(0.5, 4, (4, 32, 32)).astype(np.float32)
FIRST_COLUMN = np.zeros((32, 32), bool)
FIRST_COLUMN[:, :16:2] = True
"""What a function of the first column reaches."""


def column(values, others=A):
    return np.where(FIRST_COLUMN, values, others)


_first, _second = np.exp((np.stack([A, B]) - np.maximum(A, B)) / 2)
_MERGE = "unary(calculate_fused_max_sub_exp_add_tile<true, true>, 0, C, 0x3F00)"
# Each call, the tile of Dst that is looked at, and what it should hold.
CASES = [
    ("unary(calculate_silu<true>, 0)", 0, A / (1 + np.exp(-A))),
    ("unary(calculate_gelu<false, true>, 0)", 0, A * (1 + erf(A / 2**0.5)) / 2),
    ("unary(calculate_binop_with_scalar<false, RSUB_UNARY>, 0, RC, 0x41000000)", 0, 8 - A),
    ("binary(calculate_sfpu_binary<false, BinaryOp::DIV>, 1, 2, 0)", 0, B / C),
    ("unary(calculate_recip_first_column<true>, 0, C)", 0, column(1 / A)),
    ("unary(calculate_exponential_first_column<false, 0xBF00, true>, 0, C)", 0, column(np.exp(-A / 2))),
    (
        "unary(calculate_softplus_first_column<true>, 0, C, 0x40000000, 0x3F000000, 0x41A00000)",
        0,
        column(np.log1p(np.exp(2 * A)) / 2),
    ),
    (_MERGE, 0, column(_first)),
    (_MERGE, 1, column(_second, B)),
    (_MERGE, 2, column(np.maximum(A, B), C)),
    (_MERGE, 3, column(_first * D + _second * C, D)),
    (
        "unary([] { step_through<8>([] { dst_reg[0] = _sfpu_sigmoid_(dst_reg[0]); }); }, 0)",
        0,
        1 / (1 + np.exp(-A)),
    ),
]
APPROXIMATE_CASES = [
    ("unary(calculate_gelu<true, true>, 0)", 0, CASES[1][2]),
    (
        "unary([] { step_through<8>([] { dst_reg[0] = _sfpu_exp_21f_bf16_<true>(-dst_reg[0]); }); }, 0)",
        0,
        np.exp(-A),
    ),
]


def test_routines(metal_device, tmp_path):
    cases = CASES + APPROXIMATE_CASES
    steps = "\n".join(f"STEP({tile}, {call});" for call, tile, _ in cases)
    (tmp_path / "steps.h").write_text(steps)
    device, program = metal_device(), metal.Program()
    out = device.empty((len(cases), 32, 32), "float32", memory="l1")
    operands = device.tensor(np.stack([A, B, C, D]), "float32", memory="l1")
    program.circular_buffer(CORE, 0, tensor=operands, filled=True)
    program.circular_buffer(CORE, 16, tensor=out)
    program.compute(
        FIXTURES / "sfpi/routines.cpp",
        CORE,
        includes=[tmp_path],
        fp32_dest_acc_en=True,
        unpack_to_dest_mode={0: "UnpackToDestFp32"},
    )
    device.run(program, strict=True)
    for number, ((call, _, expected), result) in enumerate(zip(cases, out.numpy(), strict=True)):
        assert_allclose(result, expected, rtol=2**-20, atol=0 if number < len(CASES) else 0.02, err_msg=call)
