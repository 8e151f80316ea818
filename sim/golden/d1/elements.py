"""How the D1's vector elements lie in memory: their formats, and the lines that they touch."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.common.sram.protocol import ADDRESS_BITS
from ....hw.config import LINE_BYTES
from ....hw.d1.vector.ports import FORMAT_ENTRY, VECTOR_FLAGS
from ....hw.numeric.formats import FORMATS, Format, Rounding
from .. import formats
from ..bit_fields import join, split
from .simd import Elements

Truths = NDArray[np.bool_]


class Entry(NamedTuple):
    """An entry of the format table."""

    type: Format
    rounding: Rounding
    bias: int

    @classmethod
    def from_bits(cls, bits: int) -> "Entry":
        """Raises `ValueError` for a reserved type or rounding."""
        fields = split(FORMAT_ENTRY, bits)
        return cls(Format(fields["type"]), Rounding(fields["rounding"]), fields["bias"])

    @property
    def bits(self) -> int:
        return join(FORMAT_ENTRY, type=self.type.value, rounding=self.rounding.value, bias=self.bias)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"<u{FORMATS[self.type].bits // 8}")

    def widen(self, codes: Elements, active: Truths) -> tuple[Elements, int]:
        """Converts codes to FP32 bits. Also returns the flags that the `active` elements raise."""
        if self.type is Format.FLOAT32:
            return codes, 0
        values, flags = formats.decode_with_flags(codes, self.type, self._live_bias)
        return values.view("<u4"), _sticky(flags, active)

    def narrow(self, words: Elements, active: Truths, draws: Elements | None) -> tuple[Elements, int]:
        """Converts FP32 bits to codes. Also returns the flags that the `active` elements raise."""
        if self.type is Format.FLOAT32:
            return words, 0
        codes, flags = formats.encode_with_draws(words.view("<f4"), self.type, self._live_bias, draws)
        return codes, _sticky(flags, active)

    @property
    def _live_bias(self) -> int | None:
        return self.bias if FORMATS[self.type].configurable else None


def _sticky(flags: formats.Flags, active: Truths) -> int:
    """ORs each flag over the `active` elements, and packs them as `vflags` has them."""
    raised = {name: int(each[active].any()) for name, each in flags._asdict().items()}
    return join(VECTOR_FLAGS, inexact=0, **raised)


class Line(NamedTuple):
    """One line's part of a store. `data` is zero outside `mask`, which has a bit for each byte."""

    address: int
    mask: int
    data: int


def byte_addresses(base: int, offsets: Elements, width: int) -> NDArray[np.int64]:
    """The address of every byte of elements of `width` bytes, in order."""
    starts = base % 2**ADDRESS_BITS + offsets.astype(np.int64)
    return (starts[:, None] + np.arange(width)).ravel() % 2**ADDRESS_BITS


def lines(addresses: NDArray[np.int64], data: NDArray[np.uint8]) -> list[Line]:
    """Sorts the bytes of one row of elements into lines, in the order in which they are first touched."""
    numbers, places = np.divmod(addresses, LINE_BYTES)
    found = []
    for number in dict.fromkeys(numbers.tolist()):
        here = numbers == number
        content = np.zeros(LINE_BYTES, np.uint8)
        content[places[here]] = data[here]
        mask = sum(1 << place for place in places[here].tolist())
        found.append(Line(number * LINE_BYTES, mask, int.from_bytes(content.tobytes(), "little")))
    return found
