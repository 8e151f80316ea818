"""Sizes in bytes, from text and as text. Units are powers of 1,024."""

import re
from fractions import Fraction

from tqdm import tqdm

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,20})?) ?(?:([kmg])(?:i?b)?|b|bytes)", re.IGNORECASE | re.ASCII)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def whole_number(text: str) -> int:
    """Parses an integer such as 4096, 0x1000, 4k or 1.25MB."""
    size = _SIZE.fullmatch(text.strip())
    if not size:
        return int(text, 16 if re.match("0[xX]", text) else 10)
    value = Fraction(size[1]) * _UNITS[(size[2] or "").lower()]
    if value.denominator != 1:
        raise ValueError(f"{text} is not a whole number of bytes")
    return int(value)


def spell_size(nbytes: int) -> str:
    return tqdm.format_sizeof(nbytes, "B", 1024) if nbytes else "0"
