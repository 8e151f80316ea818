"""Moves between numpy arrays and the integers on a port. Element 0 is in the low bits."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pack(values: ArrayLike, bits: int) -> int:
    """Joins the low `bits` bits of each integer, in row-major order."""
    words = np.asarray(values).ravel()
    if bits in (8, 16, 32, 64):
        return int.from_bytes(words.astype(f"<u{bits // 8}").tobytes(), "little")
    return sum((int(word) & ((1 << bits) - 1)) << (index * bits) for index, word in enumerate(words))


def unpack(value: int, bits: int, count: int) -> NDArray[np.unsignedinteger]:
    """The first `count` fields of `bits` bits each."""
    value &= (1 << (bits * count)) - 1
    if bits in (8, 16, 32, 64):
        return np.frombuffer(bytearray(value.to_bytes(count * bits // 8, "little")), f"<u{bits // 8}")
    return np.array([(value >> (index * bits)) & ((1 << bits) - 1) for index in range(count)], np.uint64)
