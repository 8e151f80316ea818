"""The D1's SIMD unit. A register is an array of 64 bytes, and flags are the bits that `vflags` gives."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.isa import LANES, REDUCTIONS, VECTOR_BYTES, Simd
from .. import fp32

Register = NDArray[np.uint8]
Elements = NDArray[Any]

EVERY_ELEMENT = 2**VECTOR_BYTES - 1
_FP32_PRECISION = 24

_FLOAT: Mapping[Simd, Callable[[Elements, Elements, Elements], tuple[Elements, Elements]]] = {
    Simd.FADD: lambda a, b, d: fp32.add(a, b),
    Simd.FSUB: lambda a, b, d: fp32.add(a, b ^ fp32.SIGN),
    Simd.FMUL: lambda a, b, d: fp32.multiply(a, b),
    Simd.FMADD: lambda a, b, d: fp32.fma(a, b, d),
    Simd.FNMADD: lambda a, b, d: fp32.fma(a ^ fp32.SIGN, b, d),
    Simd.FHORNER: lambda a, b, d: fp32.fma(d, a, b),
    Simd.FMIN: lambda a, b, d: fp32.minimum(a, b),
    Simd.FMAX: lambda a, b, d: fp32.maximum(a, b),
    Simd.FEQ: lambda a, b, d: fp32.equal(a, b),
    Simd.FLT: lambda a, b, d: fp32.less(a, b),
    Simd.FLE: lambda a, b, d: fp32.less_equal(a, b),
}
_REDUCED = dict(zip(REDUCTIONS, (Simd.FADD, Simd.FMIN, Simd.FMAX), strict=True))

_INTEGER: Mapping[Simd, Callable[[Elements, Elements], Elements]] = {
    Simd.ADD: np.add,
    Simd.SUB: np.subtract,
    Simd.MUL: np.multiply,
    Simd.MIN: lambda a, b: np.minimum(_signed(a), _signed(b)),
    Simd.MINU: np.minimum,
    Simd.MAX: lambda a, b: np.maximum(_signed(a), _signed(b)),
    Simd.MAXU: np.maximum,
    Simd.EQ: np.equal,
    Simd.LT: lambda a, b: _signed(a) < _signed(b),
    Simd.LTU: np.less,
    Simd.AND: np.bitwise_and,
    Simd.OR: np.bitwise_or,
    Simd.XOR: np.bitwise_xor,
    Simd.ANDN: lambda a, b: a & ~b,
    Simd.MOVE: lambda a, b: a,
    Simd.SLL: lambda a, b: a << b % (8 * a.itemsize),
    Simd.SRL: lambda a, b: a >> b % (8 * a.itemsize),
    Simd.SRA: lambda a, b: _signed(a) >> _signed(b % (8 * a.itemsize)),
    Simd.SHUFFLE: lambda a, b: a[b % len(a)],
    Simd.TRANSPOSE: lambda a, b: a.reshape(-1, 8 if a.itemsize <= 2 else 4).T.ravel(),
    Simd.ZIPLO: lambda a, b: np.column_stack([a, b]).ravel()[: len(a)],
    Simd.ZIPHI: lambda a, b: np.column_stack([a, b]).ravel()[len(a) :],
    Simd.EVENS: lambda a, b: np.concatenate([a, b])[0::2],
    Simd.ODDS: lambda a, b: np.concatenate([a, b])[1::2],
    Simd.JOINLO: lambda a, b: np.concatenate([a[: len(a) // 2], b[: len(a) // 2]]),
    Simd.JOINHI: lambda a, b: np.concatenate([a[len(a) // 2 :], b[len(a) // 2 :]]),
    Simd.IOTA: lambda a, b: np.arange(len(a)),
    Simd.SPLAT: lambda a, b: b,
}
_WITH_SCALAR = {
    Simd.SLLI: Simd.SLL,
    Simd.SRLI: Simd.SRL,
    Simd.SRAI: Simd.SRA,
    Simd.LANE: Simd.SHUFFLE,
    Simd.SPLAT: Simd.SPLAT,
}
"""Each is the other function, with the scalar in every element of b."""

_TO_FLOAT = {Simd.ITOF: "i", Simd.UTOF: "u"}
_TO_INTEGER = {
    Simd.FTOI: ("i", np.rint),
    Simd.FTOU: ("u", np.rint),
    Simd.FTOIZ: ("i", np.trunc),
    Simd.FTOUZ: ("u", np.trunc),
}


def mask_bits(mask: int, count: int) -> NDArray[np.bool_]:
    """Whether each of the first `count` elements is active under `mask`."""
    return np.unpackbits(np.array([mask], "<u8").view(np.uint8), count=count, bitorder="little").view(bool)


def register(elements: Elements) -> Register:
    """A register with `elements` at the bottom, and the rest zero."""
    return np.frombuffer(elements.tobytes().ljust(VECTOR_BYTES, b"\0"), np.uint8)


def execute(
    function: Simd,
    size: int,
    a: Register,
    b: Register,
    d: Register,
    *,
    mask: int = EVERY_ELEMENT,
    scalar: int = 0,
    step: int = 0,
) -> tuple[Register, int]:
    """The result and flags of one operation, or one `step` of a reduction. `scalar` is rs1 or `amount`."""
    if function in _TO_FLOAT:
        result, flags = _to_float(a.view(f"<{_TO_FLOAT[function]}{1 << size}")[:LANES])
    elif function in _TO_INTEGER:
        kind, rounding = _TO_INTEGER[function]
        values = a.view("<f4")[: VECTOR_BYTES >> size]
        result, flags = _to_integer(values, np.dtype(f"<{kind}{1 << size}"), rounding)
    else:
        x, y, old = (operand.view(f"<u{1 << size}") for operand in (a, b, d))
        result, flags = _elementwise(function, x, y, old, scalar, step)
        # A comparison gives all ones for true.
        result = -result.astype(old.dtype) if result.dtype == bool else result.astype(old.dtype)
        active = mask_bits(mask, len(old))
        result = np.where(active, result, old)
        flags = flags * active
    return register(result), int(np.bitwise_or.reduce(flags))


def _elementwise(
    function: Simd, a: Elements, b: Elements, d: Elements, scalar: int, step: int
) -> tuple[Elements, Elements | int]:
    if function in _REDUCED:
        # A butterfly reduction: each step pairs lanes half as far apart as the last did.
        function = _REDUCED[function]
        b = a[np.arange(LANES) ^ (LANES // 2 >> step)]
    if function in _WITH_SCALAR:
        function = _WITH_SCALAR[function]
        b = np.full_like(a, scalar % 256**a.itemsize)
    if function in _FLOAT:
        return _FLOAT[function](a, b, d)
    if function is Simd.SELECT:
        return (a & d) | (b & ~d), 0
    return _INTEGER[function](a, b), 0


def _signed(elements: Elements) -> Elements:
    return elements.view(f"<i{elements.itemsize}")


def _to_float(integers: Elements) -> tuple[Elements, Elements]:
    wide = integers.astype(np.uint64)
    magnitude = np.where(integers < 0, -wide, wide)
    # Dividing by the lowest set bit strips the trailing zeros. What is left must fit the significand.
    significant = magnitude // np.maximum(magnitude & -magnitude, 1)
    return integers.astype("<f4"), fp32.INEXACT * (significant >= 2**_FP32_PRECISION)


def _to_integer(values: Elements, dtype: np.dtype[Any], rounding: np.ufunc) -> tuple[Elements, Elements]:
    """Converts with saturation. A value out of range, or a NaN, raises the invalid flag."""
    limits = np.iinfo(dtype)
    with np.errstate(invalid="ignore"):
        rounded = rounding(values)
        # Both bounds are 0 or powers of two, which FP32 holds exactly. A NaN counts as high.
        low = rounded < float(limits.min)
        high = ~(rounded < float(limits.max + 1))
        flags = np.where(low | high, fp32.INVALID, fp32.INEXACT * (rounded != values))
    result = np.where(low | high, 0, rounded).astype(dtype)
    result[low] = limits.min
    result[high] = limits.max
    return result, flags
