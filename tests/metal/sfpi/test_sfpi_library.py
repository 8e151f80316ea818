"""Each of SFPI's operators and functions, against numpy."""

import numpy as np
import pytest
from sfpi_runner import ARGUMENT, run_bodies

_rng = np.random.default_rng(0)
_EDGES = np.array([0, 1, 2, 5, -1, -2, -5, -6, 2**31 - 1, -(2**31), 2**30, -(2**30)], np.int32)
i, j = _rng.integers(-(2**31), 2**31, (2, 32, 32)).astype(np.int32)
i[:12, :12], j[:12, :12] = np.meshgrid(_EDGES, _EDGES)
u, v = i.view(np.uint32), j.view(np.uint32)
# Sixteenths, so that sums and products are exact.
x, y = (_rng.integers(-80, 80, (2, 32, 32)) / 16).astype(np.float32)


def where(condition):
    return f"vInt r = 0; v_if({condition}) {{ r = 1; }} v_endif; return r;"


INTEGERS = {
    **{
        f"return {text};": eval(text)
        for text in ("i + j", "i - j", "i + 7", "i - 70000", "5 - i", "-i", "~u")
    },
    **{
        f"return {text};": eval(text)
        for text in ("u & v", "u | 0x12345", "i ^ j", "u << 3", "u >> 5", "i >> 5")
    },
    "return i + k;": i + ARGUMENT,
    "return u >> k;": u >> ARGUMENT,
    "return u << (v & 15);": u << (v & 15),
    "return i >> (v & 15);": i >> (j & 15),
    "return shft(i, -4, ShiftMode::Logical);": u >> 4,
    "i += j; i <<= 2; i++; return i;": ((i + j) << 2) + 1,
    "return abs(i);": abs(i),
    "return lz(u);": 32 - np.frexp(u.astype(float))[1],
    "return fractional_mul(u, v);": u * v & 0x7FFFFF,
    "return fractional_mul(u, v, FractionalHalf::High);": (u & 0x7FFFFF).astype(int) * (v & 0x7FFFFF) >> 23,
    "return max(i, j);": np.maximum(i, j),
    "return clamp(u, 3u, 0x90000000u);": np.clip(u, 3, 0x9000_0000),
    "return convert<vInt>(as<vSMag>(u));": np.where(i < 0, -(i & 0x7FFFFFFF), i),
    "return vInt(vConstTileId);": np.arange(32)[:, None] % 4 * 16 + np.arange(32) % 16 // 2 * 2,
    "return vInt(i < j);": i < j,
    "vConstIntPrgm0 = 7; vInt old = vConstIntPrgm0; vConstIntPrgm0 = 9; return old + vConstIntPrgm0;": 16
    + 0 * i,
    "l_reg[LRegs::LReg2] = i; l_reg[LRegs::LReg0] = j + 1; TTI_SFPIADD(0, 2, 0, 4); "
    "return vInt(l_reg[LRegs::LReg0]);": i + j + 1,
    "l_reg[LRegs::LReg1] = i; lltt::record(4, 1); TTI_SFPIADD(5, 1, 1, 5); lltt::replay(4, 1); "
    "lltt::replay(4, 1); return vInt(l_reg[LRegs::LReg1]);": i + 10,
    "l_reg[LRegs::LReg0] = i & 0xFFFF; TTI_SFPCAST(0, 0, InstrModCast::INT32_TO_FP32_NEAREST_EVEN); "
    "return vInt(l_reg[LRegs::LReg0]);": (i & 0xFFFF).astype(np.float32).view(np.int32),
    "vUInt a = u, b = v, c = ~u, d = ~v; subvec_transp(a, b, c, d); "
    "subvec_transp(a, b, c, d); return b - c;": v - ~u,
    "for (int n = 0; n < 8; n++) u = subvec_shflror1(u); return u;": u,
}
COMPARISONS = [
    *(
        f"{a} {op} {b}"
        for op in ("<", ">=", "==", "!=")
        for a, b in ("ij", "uv", "i0", "u0", "i5", "5i", "u5")
    ),
    *("i < -5", "i > -5", "u > 5", "u < 0xFFFFFFFB", "u > 0x80000000", "i <= k"),
]
_halves = np.digitize(abs(x), [1, 2])
FLOATS = {
    **{
        f"return {text};": eval(text)
        for text in ("x + y", "x - y", "x * y", "x * y + x", "x - y * y", "-x * y - 1")
    },
    **{
        f"return {text};": eval(text)
        for text in ("2 - x", "x * 3", "x * 1.0009765625 + 70000.5", "-x", "abs(x)")
    },
    "return x * vConstNeg1 + vConst1 + dst_reg[32].mode<sfpi::DataLayout::F32>();": 1 - x + y,
    "return x * float(k) + sFloat16b(0x4000) + sFloat16a(0x3800);": x * ARGUMENT + 2.5,
    "vConstFloatPrgm1 = 0.75f; return x * vConstFloatPrgm1;": x * 0.75,
    "return vFloat(__builtin_rvtt_sfpmad(x.get(), y.get(), y.get(), SFPMAD_MOD1_COMPL_A));": y - x * y,
    "return vFloat(__builtin_rvtt_sfpmad(x.get(), y.get(), y.get(), SFPMAD_MOD1_COMPL_C));": x * y - y,
    "return polynomial(x, 1.0f, y, 0.5f);": 1 + y * x + 0.5 * x * x,
    "return min(x, y) - max(x, 1.5f);": np.minimum(x, y) - np.maximum(x, 1.5),
    "vec_min_max(x, y); return x * 2 + y;": np.minimum(x, y) * 2 + np.maximum(x, y),
    "return min_max(x, y, 0b0101).first;": np.where(np.arange(32)[:, None] % 2, np.fmin(x, y), np.fmax(x, y)),
    "v_if(x < 0) { swap(x, y); } v_endif; return x - y;": np.where(x < 0, y - x, x - y),
    "return symmetric_clamp(x, 2.0f);": np.clip(x, -2, 2),
    "return copysgn(x, y);": np.copysign(x, y),
    "return setsgn(x, 1);": -abs(x),
    "return setexp(x + 8, 127);": np.frexp(x + 8)[0] * 2,
    "return setman(setexp(x, exexp(y + 8) + 127), 0);": np.copysign(2 ** np.floor(np.log2(y + 8)), x),
    "return ldexp(addexp(x + 8, 2), vInt(3));": (x + 8) * 32,
    "return vFloat(round(x));": np.rint(x),
    "return convert<vFloat>(round(x).second, RoundMode::Nearest);": np.rint(x),
    "return int32_to_float(float_to_int16(x, 0), 0);": np.trunc(x + np.copysign(0.5, x)),
    "return lut(x, vLut8si(0.5f, 0), vLut8si(0.25f, 0.125f), vLut8si(0, -1), LutSign::Update);": (
        np.choose(_halves, [abs(x) / 2, abs(x) / 4 + 0.125, -1])
    ),
    "return lut2_sign(x, vFloat(1), vFloat(2), vFloat(3), vFloat(0), vFloat(5), vFloat(-7));": (
        (_halves + 1) * abs(x) + np.choose(_halves, [0, 5, -7])
    ),
    "return lut2_sign(x, vUInt(0x40007C00), vUInt(0x7C003C00), vUInt(0x3C003C00));": (
        np.choose(_halves, [2 * abs(x), 1, abs(x) + 1])
    ),
    "return lut(x, vLut16ss(0, 0), vLut16ii(1, 2), vLut16ss(0, 0), vLut16ii(3, 4), "
    "vLut16ss(0, 1), vLut16ii(5, 0));": (
        np.copysign(np.where(abs(x) < 3, np.digitize(abs(x), [0, 0.5, 1, 1.5, 2]), abs(x)), x)
    ),
    "v_if(x < -1) { x = -1; } v_elseif(x > y || x == 0.5f) { x *= y; } "
    "v_else { x += 2; } v_endif; return x;": (
        np.where(x < -1, -1, np.where((x > y) | (x == 0.5), x * y, x + 2))
    ),
    "v_block { v_and(x > 0); y += 1; v_and(x > 1); y += 1; } v_endblock; return y;": y + (x > 0) + (x > 1),
    "v_if(is_finite(x) && !is_zero(x) && (is_neg(x) || is_nan(y))) { x = 9; } v_endif; return x;": (
        np.where(x < 0, 9, x)
    ),
}


@pytest.fixture(scope="module")
def device(metal_device):
    return metal_device()


def wrong(expected, results):
    return [body for (body, want), got in zip(expected.items(), results, strict=True) if (want != got).any()]


def test_integers(device, tmp_path):
    results = run_bodies(device, tmp_path, INTEGERS, i, j, unrolled=False)
    assert not wrong({body: want.astype(np.uint32) for body, want in INTEGERS.items()}, results)


def test_integer_comparisons_are_exact_where_a_difference_would_overflow(device, tmp_path):
    expected = {where(text): eval(text, globals(), {"k": ARGUMENT}) for text in COMPARISONS}
    expected[where("nearby((i >> 1) < (j >> 1))")] = i >> 1 < j >> 1
    assert not wrong(expected, run_bodies(device, tmp_path, expected, i, j, unrolled=False))


@pytest.mark.parametrize("on_pack", [False, True])
def test_floats(device, tmp_path, on_pack):
    results = run_bodies(device, tmp_path, FLOATS, x, y, unrolled=not on_pack, on_pack=on_pack)
    assert not wrong(FLOATS, results.view(np.float32))


def test_a_product_is_fused_into_its_only_use(device, tmp_path):
    near_one = np.full((32, 32), 1 + 2**-12, np.float32)
    bodies = ["vFloat p = x * y; return p - 1;", "return product(x, y) - 1;"]
    fused, rounded = run_bodies(device, tmp_path, bodies, near_one, near_one).view(np.float32)
    assert (fused == 2**-11 + 2**-24).all()
    assert (rounded == 2**-11).all()
