"""The SRAM's Hsiao (72, 64) SECDED code, on arrays of 64-bit words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.common.sram.ecc import CHECK_BITS, COLUMNS, DATA_BITS

_COLUMNS = np.array(COLUMNS, np.uint8)
_BITS = np.uint64(1) << np.arange(DATA_BITS, dtype=np.uint64)
_FLIP_FOR_SYNDROME = np.zeros(2**CHECK_BITS, np.uint64)
_FLIP_FOR_SYNDROME[_COLUMNS] = _BITS


class Decoded(NamedTuple):
    words: NDArray[np.uint64]
    corrected: NDArray[np.bool_]
    uncorrectable: NDArray[np.bool_]


def check_bits(words: ArrayLike) -> NDArray[np.uint8]:
    """The check byte of each word: the XOR of the columns of its set bits."""
    is_set = (np.asarray(words, np.uint64)[..., None] & _BITS) != 0
    return np.bitwise_xor.reduce(_COLUMNS * is_set, axis=-1)


def decode(words: ArrayLike, checks: ArrayLike) -> Decoded:
    """Corrects stored words. One that is `uncorrectable` comes back as it was."""
    words = np.asarray(words, np.uint64)
    syndromes = check_bits(words) ^ np.asarray(checks, np.uint8)
    # Every column has odd weight, so one error gives an odd syndrome, and two an even one that is not 0.
    odd = np.bitwise_count(syndromes) % 2 == 1
    return Decoded(words ^ _FLIP_FOR_SYNDROME[syndromes], odd, (syndromes != 0) & ~odd)
