"""What the packer leaves in L1 when it accumulates, as Tenstorrent's ISA documents give it for Blackhole.

>>> from .tiles import pack_host, unpack_host
>>> bf16 = DataFormat.Float16_b
>>> unpack_host(accumulate(pack_host([256, 1], bf16), pack_host([3, 2], bf16), bf16), bf16).tolist()
[260.0, 3.0]
"""

import numpy as np
from numpy.typing import NDArray

from ...hw.tensix.tiles import ELEMENT_BITS, SUMMED_FORMATS, DataFormat
from .fp32 import INFINITY, QUIET_NAN, SIGN, Bits
from .tiles import Bytes, to_bf16, widen_fp16


def accumulate(old: Bytes, new: Bytes, format: DataFormat) -> Bytes:
    """The sum of the bytes in L1 and those that a pack makes. A format that is not summed gives `new`."""
    if format not in SUMMED_FORMATS:
        return new
    bits = ELEMENT_BITS[format]
    kind = f"<u{bits // 8}"
    a, b = (np.ascontiguousarray(each).view(kind).astype(np.uint32) for each in (old, new))
    match format:
        case DataFormat.Float32 | DataFormat.Tf32:
            total = _add_fp32(a, b)
        case DataFormat.Float16_b:
            total = _add_bf16(a << np.uint32(16), b << np.uint32(16)) >> 16
        case DataFormat.Float16:
            total = _add_fp16(a, b)
        case DataFormat.UInt8:
            total = np.minimum(a + b, 255)
        case _:
            total = _add_sign_magnitude(a, b, greatest=2 ** (bits - 1) - 1)
    return total.astype(kind).view(np.uint8)


def _flush(words: Bits) -> Bits:
    return np.where(words & INFINITY, words, words & SIGN)


def _add_fp32(old: Bits, new: Bits) -> Bits:
    """IEEE 754's sum, with subnormal operands and results as signed zeros."""
    with np.errstate(all="ignore"):
        total = _flush(old).view(np.float32) + _flush(new).view(np.float32)
    return np.where(np.isnan(total), QUIET_NAN, _flush(total.view(np.uint32)))


def _add_bf16(old: Bits, new: Bits) -> Bits:
    """As FP32, which has enough bits that rounding twice is harmless. A NaN in L1 is a weaker infinity."""
    instead_of_nan = np.where(new & ~SIGN == INFINITY, new, old & SIGN | INFINITY)
    return to_bf16(_add_fp32(np.where(old & ~SIGN > INFINITY, instead_of_nan, old), new))


def _add_fp16(old: Bits, new: Bits) -> NDArray[np.int64]:
    a, b = (_flush(widen_fp16(each)).view(np.float32).astype(np.float64) for each in (old, new))
    total = a + b
    fraction, exponent = np.frexp(np.abs(total))
    code = ((exponent + 14) << 10) + np.rint(fraction * 2048).astype(np.int64) - 1024
    # The card saturates a result that is far too small, too, and an exact zero from the top two binades.
    size = np.select(
        [total == 0, np.abs(total) < 2.0**-15, np.abs(total) < 2.0**-14],
        [np.where(np.abs(a) >= 2.0**15, 0x7FFF, 0), 0x7FFF, 0],
        np.minimum(code, 0x7FFF),
    )
    return np.signbit(total) << 15 | size


def _add_sign_magnitude(old: Bits, new: Bits, *, greatest: int) -> NDArray[np.int64]:
    """Saturates. An operand that has the `greatest` magnitude is the result, and `new` comes first."""
    a, b = (np.where(each > greatest, -1, 1) * (each & greatest).astype(np.int64) for each in (old, new))
    total = np.select(
        [np.abs(b) == greatest, np.abs(a) == greatest], [b, a], (a + b).clip(-greatest, greatest)
    )
    return np.where(total < 0, greatest + 1 - total, total)
