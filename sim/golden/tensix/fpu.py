"""The arithmetic of Blackhole's matrix unit, bit for bit, as Tenstorrent's ISA documents give it.

Every value is a 32-bit word in FP32's layout, whatever its format, and arrays broadcast together. `a` is from
Src A and `b` from Src B. Each function gives the new contents of Dst.

>>> def words(*values): return np.float32(values).view(np.uint32)
>>> a, b = words(1.9921875), words(1.0)
>>> [multiply(a, b, 0, phases, WIDE).view(np.float32).item() for phases in (1, 2)]
[1.9375, 1.9921875]
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.tensix.tiles import FACE, Cut
from ..fp32 import INFINITY, SIGN, Bits

Integers = NDArray[np.signedinteger[Any]]

PHASES = 4
LANE_TERMS = 8
"""The products that a lane sums. Two lanes feed each element of Dst."""
BLANK_MAXIMUM = np.uint32(0xFFFF_FFFF)
"""What `maximum` must be given for a blank element of Dst. The other operations take it as 0."""

_FRACTION = 23
_SRC_FRACTION = 10
"""The bits of fraction in an operand, and in a lane's sum."""
_BIAS = 127
_FP16_BIAS = 15
_FP16_ZERO = _BIAS - _FP16_BIAS
"""FP16's exponent field 0, in FP32's bias."""
_FP16_FIELDS = 32
_CUTS = {Cut.WHOLE: 0xFFFF_FFFF, Cut.TF32: 0xFFFF_E000, Cut.BF16: 0xFFFF_0000}
_INTEGER_LIMIT = 2**31 - 1


class Mode(NamedTuple):
    """How the unit reads its operands, and what Dst holds."""

    wide: bool = False
    """Dst holds 32 bits an element."""
    fp16: bool = False
    """The operands are FP16, and so is a 16-bit Dst."""
    integer: bool = False
    """A word is a sign above a magnitude. It needs `wide`."""

    @property
    def dst_is_fp16(self) -> bool:
        return self.fp16 and not self.wide


WIDE = Mode(wide=True)


class _Operand(NamedTuple):
    sign: Integers
    """1 or −1, or 0 for a zero."""
    exponent: Integers
    """So far below 0 for a zero, that no product of one has the greatest exponent."""
    fraction: Integers


class _Lane(NamedTuple):
    total: Integers
    """In fixed point, with 10 bits of fraction."""
    exponent: Integers


def cut(words: ArrayLike, to: Cut, *, flush: bool = False) -> Bits:
    """Truncates. With `flush`, a word whose exponent field is 0 becomes +0."""
    words = _words(words) & np.uint32(_CUTS[to])
    return np.where(words & INFINITY, words, np.uint32(0)) if flush else words


def held(words: ArrayLike, mode: Mode) -> Bits:
    """What Dst gives back for words that are moved into it. Nothing is rounded."""
    if not mode.dst_is_fp16:
        return cut(words, Cut.WHOLE if mode.wide else Cut.BF16)
    return _with_fp16_field(cut(words, Cut.TF32), _fp16_field(_words(words)))


def product(b: ArrayLike, a: ArrayLike, dst: ArrayLike, phases: int, mode: Mode) -> Bits:
    """`dst` + `b`·`a`, for matrices in the last two axes: MVMUL, or GAPOOL.

    The inner dimension is a multiple of 16. Each phase takes one instruction for each 16, in rising order.
    """
    b, a, dst = _words(b), _words(a), _words(dst)
    if mode.integer:
        for phase in range(phases):
            x, y = _integer_b(b, phase), _integer_a(a, phase)
            for k in range(0, b.shape[-1], FACE):
                dst = _saturate(dst, x[..., k : k + FACE] @ y[..., k : k + FACE, :])
        return dst
    # The first two axes become the lane, and the term within it.
    b, a = (x[(None,) * (max(a.ndim, b.ndim) - x.ndim)] for x in (b, a))
    b = np.ascontiguousarray(np.moveaxis(b, -1, 0))[..., :, None]
    a = np.ascontiguousarray(np.moveaxis(a, -2, 0))[..., None, :]
    b, a = (x.reshape(-1, LANE_TERMS, *x.shape[1:]) for x in (b, a))
    for total, exponent in _multiply(_operand(a), _operand(b), phases, mode):
        for n in range(0, len(total), 2):
            dst = _accumulate([_Lane(total[n + i], exponent[n + i]) for i in range(2)], dst, mode)
    return dst


def multiply(a: ArrayLike, b: ArrayLike, dst: ArrayLike, phases: int, mode: Mode) -> Bits:
    """`dst` + `a` × `b`: one ELWMUL for each phase."""
    a, b = np.broadcast_arrays(_words(a), _words(b))
    dst = _words(dst)
    if mode.integer:
        for phase in range(phases):
            dst = _saturate(dst, _integer_a(a, phase) * _integer_b(b, phase))
        return dst
    for total, exponent in _multiply(_operand(a[None, None]), _operand(b[None, None]), phases, mode):
        dst = _accumulate([_Lane(total[0], exponent[0])], dst, mode)
    return dst


def add(a: ArrayLike, b: ArrayLike, dst: ArrayLike, mode: Mode) -> Bits:
    """`dst` + `a` + `b`: ELWADD. ELWSUB is the same, with the sign of `b` flipped."""
    pair = np.stack(np.broadcast_arrays(_words(a), _words(b)))
    if mode.integer:
        return _saturate(_words(dst), _signed(pair, 0x3FF).sum(axis=0))
    terms = _operand(pair[None])
    greatest, shift = _alignment(terms.exponent + _BIAS, mode)
    total = _sum(terms.sign, 1 << _SRC_FRACTION | terms.fraction, shift)
    return _accumulate([_lane(total[0], greatest[0] - _BIAS, mode)], _words(dst), mode)


def maximum(scales: ArrayLike, a: ArrayLike, dst: ArrayLike, mode: Mode) -> Bits:
    """The greatest of `dst`, and of each column of `a`, whose rows are scaled by powers of two: GMPOOL.

    The exponents of `scales` give those powers, and a zero leaves its row out. A scaled exponent wraps round.
    """
    scales, a, dst = _words(scales)[..., None], _words(a), _words(dst)
    field, bias = (_fp16_field, _FP16_BIAS) if mode.dst_is_fp16 else (_field, _BIAS)

    def key(words: Bits, exponent: Integers) -> Integers:
        """Integers that are in the order of the numbers."""
        size = exponent << _SRC_FRACTION | _fraction(words)
        return np.where(words & SIGN, -size, size)

    before = key(held(dst, mode), field(dst) + bias)
    keys = np.where(field(a), key(a, field(a) + field(scales)), 0)
    best = np.maximum(np.where(field(scales), keys, before[..., None, :]).max(axis=-2), before)
    exponent, fraction = np.divmod(np.abs(best), 1 << _SRC_FRACTION)
    words = _words(np.where(best < 0, SIGN, 0) | fraction << _FRACTION - _SRC_FRACTION)
    if mode.dst_is_fp16:
        words = _with_fp16_field(words, (exponent - bias) % _FP16_FIELDS)
    else:
        words = held(words | _words((exponent - bias) % 256) << _FRACTION, mode)
    return np.where(exponent, words, np.uint32(0))


def _multiply(a: _Operand, b: _Operand, phases: int, mode: Mode) -> list[_Lane]:
    """The lanes' sums in each phase. Axis 1 of the operands has a lane's terms."""
    greatest, shift = _alignment(a.exponent + b.exponent, mode)
    sign = a.sign * b.sign
    # A multiplier takes 5 bits of A and 7 of B. Each slice is given with the places by which it lies lower.
    of_a = [(0x10 | a.fraction >> 6, 0), (a.fraction >> 1 & 0x1F, 5)]
    of_b = [(0x40 | b.fraction >> 4, 0), ((b.fraction & 0xF) << 3, 7)]
    slices = [(x, y, x_lower + y_lower) for y, y_lower in of_b for x, x_lower in of_a]
    return [
        _lane(_sum(sign, x * y, shift), greatest - _BIAS - lower, mode) for x, y, lower in slices[:phases]
    ]


def _alignment(exponents: Integers, mode: Mode) -> tuple[Integers, Integers]:
    """From the terms' sums of two biased exponents, each lane's greatest, and how far each is below it."""
    of_zero = 2 * _FP16_ZERO if mode.fp16 else 0
    greatest = exponents.max(axis=1)
    greatest = np.where(greatest < 0, np.int16(of_zero), greatest)
    return greatest, np.minimum(greatest[:, None] - exponents, 15)


def _sum(sign: Integers, size: Integers, shift: Integers) -> Integers:
    """Rounds each term as it is aligned, with ties away from zero. Eight of them fit in 16 bits."""
    aligned = size << 1 >> shift
    aligned += 1
    aligned >>= 1
    aligned *= sign
    return aligned.sum(axis=1, dtype=np.int16)


def _lane(total: Integers, exponent: Integers, mode: Mode) -> _Lane:
    """A lane whose exponent underflows is dropped, even if its sum has carried into the normal range."""
    normal = exponent > (_FP16_ZERO if mode.dst_is_fp16 else 0)
    return _Lane((total * normal).astype(np.int32), (exponent * normal).astype(np.int32))


def _accumulate(lanes: list[_Lane], dst: Bits, mode: Mode) -> Bits:
    """Aligns the lanes' sums and Dst to the greatest of their exponents, adds them, and rounds once more."""
    places = _FRACTION if mode.wide else _SRC_FRACTION
    dst_exponent = _field(dst)
    common = dst_exponent
    for lane in lanes:
        common = np.maximum(common, lane.exponent)
    significand = (dst.view(np.int32) & (1 << _FRACTION) - 1 | 1 << _FRACTION) * (dst_exponent != 0)
    size = _shift_half_up(significand, common - dst_exponent + _FRACTION - places)
    total = np.where(dst >= SIGN, -size, size)
    for lane in lanes:
        total += _shift_half_up(lane.total << places - _SRC_FRACTION, common - lane.exponent)
    return _normalise(total, common - places, mode)


def _shift_half_up(x: Integers, places: Integers) -> Integers:
    """x ÷ 2^places, to the nearest integer, with ties towards +∞. No x here has more than 29 bits."""
    return (x << 1 >> np.minimum(places, 31)) + 1 >> 1


def _normalise(total: Integers, exponent: Integers, mode: Mode) -> Bits:
    """total × 2^(exponent − 127) in Dst's format, rounded with ties away from zero."""
    fraction = _FRACTION if mode.wide else _SRC_FRACTION if mode.fp16 else 7
    # A float64 holds the total exactly, and normalised. A carry out of its fraction goes into its exponent.
    exact = np.abs(total).astype(np.float64).view(np.int64)
    rounded = (exact >> 51 - fraction) + 1 >> 1
    size = rounded + (exponent.astype(np.int64) - 1023 << fraction)
    least = (_FP16_ZERO if mode.dst_is_fp16 else 0) + 1 << fraction
    greatest = (_FP16_ZERO + _FP16_FIELDS << fraction) - 1 if mode.dst_is_fp16 else 255 << fraction
    words = _words(np.minimum(size, greatest)) << _FRACTION - fraction | (total < 0) * SIGN
    return _words(words * (size >= least))


def _integer_a(words: Bits, phase: int) -> Integers:
    return _signed(words, 0x01F if phase & 1 else 0x0E0)


def _integer_b(words: Bits, phase: int) -> Integers:
    return _signed(words, 0x00F if phase & 2 else 0x3F0)


def _signed(words: Bits, mask: int) -> Integers:
    size = (words & mask).astype(np.int64)
    return np.where(words >= SIGN, -size, size)


def _saturate(dst: Bits, more: Integers) -> Bits:
    total = _signed(dst, _INTEGER_LIMIT) + more
    return _words(np.minimum(np.abs(total), _INTEGER_LIMIT)) | (total < 0) * SIGN


def _operand(words: Bits) -> _Operand:
    field = _field(words)
    sign = np.where(words >= SIGN, -1, 1) * (field != 0)
    exponent = np.where(field, field, -1000)
    return _Operand(*(each.astype(np.int16) for each in (sign, exponent, _fraction(words))))


def _field(words: Bits) -> Integers:
    return (words >> _FRACTION & 0xFF).astype(np.int32)


def _fraction(words: Bits) -> Integers:
    return (words >> _FRACTION - _SRC_FRACTION & 0x3FF).astype(np.int32)


def _fp16_field(words: Bits) -> Integers:
    """Bits 7 and 3 to 0 of the exponent. For a value in FP16's range, they are its field there."""
    field = _field(words)
    return field >> 3 & 0x10 | field & 0xF


def _with_fp16_field(words: Bits, field: Integers) -> Bits:
    return _words(words & ~INFINITY | np.where(field, field + _FP16_ZERO, 0) << _FRACTION)


def _words(x: ArrayLike) -> Bits:
    return np.asarray(x).astype(np.uint32, copy=False)
