"""What a block's `view.py` is written with: rows of a waveform, and ways to show bits as text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
from amaranth.lib import data

from ...hw.numeric.formats import FORMATS, Format
from ...sim.golden.formats import decode

Text = Callable[..., object]
"""Takes the value of each of a row's fields, and gives what the row shows. None leaves it blank."""


class Bits(NamedTuple):
    """Part of a signal. A signal is named from the top module, as `o_data` or `core.pc`."""

    signal: str
    offset: int
    width: int


Field = str | Bits


@dataclass(frozen=True)
class Row:
    label: str
    fields: Sequence[Field]
    text: Text | None
    when: Field | None
    hold: bool


Section = tuple[str, Sequence[Row]]
"""A heading, and the rows beneath it. A view is a list of these."""


def row(
    label: str, *fields: Field, text: Text | None = None, when: Field | None = None, hold: bool = False
) -> Row:
    """Shows `fields` through `text`, or else as their enums' names or in decimal.

    The row is blank while the bit `when` is low. For a stream's payload that is its `valid`, unless the
    row is to `hold` each beat until the next, which leaves room to read it in a long transaction.
    """
    return Row(label, fields, text, when, hold)


def signals(*names: str) -> list[Row]:
    """A row for each, under its own name."""
    return [row(name.replace(".", " "), name) for name in names]  # GTKWave hides what precedes a dot.


def handshake(stream: str) -> list[Row]:
    return signals(f"{stream}_valid", f"{stream}_ready")


def lane(signal: str, index: int, width: int) -> Bits:
    return Bits(signal, index * width, width)


def lanes(signal: str, indices: Iterable[int], width: int) -> list[Bits]:
    return [lane(signal, index, width) for index in indices]


def member(signal: str, layout: data.Layout, name: str) -> Bits:
    """A field of a struct that is one signal in the Verilog, as all are but ports."""
    return Bits(signal, layout[name].offset, layout[name].width)


def hexadecimal(*values: int) -> str:
    return " ".join(f"{value:#x}" for value in values)


def name_in(enum: type[Enum]) -> Callable[[int], str]:
    """Shows a value by its name, or as a number if it has none."""
    names = {item.value: item.name for item in enum}
    return lambda value: names.get(value, str(value))


def set_bits(mask: int) -> str | None:
    """The positions of a mask's ones."""
    return ",".join(str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1) or None


def fp32(*words: int) -> str:
    return " ".join(f"{value:.4g}" for value in np.array(words, np.uint32).view(np.float32).tolist())


def bf16(*codes: int) -> str:
    return fp32(*(code << 16 for code in codes))


def in_format(format: int, bias: int, *codes: int) -> str:
    """Codes of any `Format`. Those that it cannot decode, as in a test of illegal input, are in hex."""
    if format == Format.FLOAT32.value:
        return fp32(*codes)
    try:
        is_biased = FORMATS[Format(format)].configurable
        values = decode(codes, Format(format), bias if is_biased else None)
    except ValueError:
        return hexadecimal(*codes)
    return fp32(*values.view(np.uint32).tolist())
