"""Formats a `DPRINT("{}", x)` as Metalium's host does, in the language of the fmt library.

The kernel's compiler has checked the format against its arguments: see dojix/print/format.h.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LARGEST_FIELD = 255
"""Of a width or a precision."""

_FIELD = re.compile(
    r"""\{\{ | \}\} | \{ (?P<index>\d*)
    (?: : (?: (?P<fill>[^{}<>^])? (?P<align>[<>^]) )? (?P<sign>[-+ ]?) (?P<alternate>\#?) (?P<zero>0?)
        (?P<width>\d*) (?: \. (?P<precision>\d+) )? L? (?P<type>[a-zA-Z?]?) )? \}""",
    re.VERBOSE,
)
_INTEGER_TYPES = frozenset("bBdoxX")
_FLOAT_TYPES = frozenset("aAeEfFgG")
_VALUE_DIGITS = 9
"""Hexadecimal digits, before each enumerator's name: see dojix/print/enums.h."""


class Verbatim(NamedTuple):
    """Text that ignores its field's specification, as a pointer does."""

    text: str


class Enumerator(NamedTuple):
    """A value of an enumeration, with the kernel's `description` of that type."""

    description: str
    has_flags: bool
    value: int = 0

    def name(self, qualified: bool) -> str:
        kind, *lines = self.description.split("\n")
        prefix = f"{kind}::" if qualified else ""
        names = {int(line[:_VALUE_DIGITS], 16): prefix + line[_VALUE_DIGITS:] for line in lines}
        if not self.has_flags or self.value <= 0:
            return names.get(self.value % 16**_VALUE_DIGITS, f"({kind}){self.value}")
        parts, rest = [], self.value
        for bits, name in names.items():
            if bits and rest & bits == bits:
                parts.append(name)
                rest -= bits
        return " | ".join(parts + [f"({kind}){rest}"] * bool(rest))


Scalar = bool | int | float | np.float32 | str | Verbatim | Enumerator
Argument = Scalar | list[Scalar]
"""A list is a tile's slice or an array. Its field's specification is for each element."""


class _Specification(NamedTuple):
    fill: str
    align: str
    sign: str
    alternate: str
    zero: str
    width: str
    precision: str
    type: str


def render(text: str, arguments: Sequence[Argument]) -> str:
    unnumbered = iter(arguments)

    def replace(field: re.Match[str]) -> str:
        if field["index"] is None:
            return field[0][0]
        argument = arguments[int(field["index"])] if field["index"] else next(unnumbered)
        spec = _Specification(*(field[name] or "" for name in _Specification._fields))
        return "".join(_show(item, spec) for item in (argument if isinstance(argument, list) else [argument]))

    return _FIELD.sub(replace, text)


def _show(value: Scalar, spec: _Specification) -> str:
    """A type that does not suit a tile's or an array's elements is ignored."""
    if isinstance(value, Verbatim):
        return value.text
    if isinstance(value, Enumerator):
        value = value.name(qualified=bool(spec.alternate))
    elif isinstance(value, bool) and spec.type not in _INTEGER_TYPES:
        value = str(value).lower()
    elif isinstance(value, int) and spec.type == "c":
        value = chr(value & 0xFF)
    if isinstance(value, str):
        text = value[: int(spec.precision)] if spec.precision else value
        return _pad(f'"{text}"' if spec.type == "?" else text, spec, "<")
    sign = "-" if math.copysign(1, value) < 0 else spec.sign.strip("-")
    prefix, digits = _integer(abs(value), spec) if isinstance(value, int) else ("", _float(abs(value), spec))
    if spec.zero and not spec.align and math.isfinite(value):
        digits = digits.rjust(_limited(spec.width) - len(sign + prefix), "0")
    return _pad(sign + prefix + digits, spec, ">")


def _integer(magnitude: int, spec: _Specification) -> tuple[str, str]:
    """The prefix that names its base, and its digits."""
    kind = spec.type if spec.type in _INTEGER_TYPES else "d"
    prefix = {"d": "", "o": "0" if magnitude else ""}.get(kind, f"0{kind}")
    return prefix if spec.alternate else "", format(magnitude, kind.replace("B", "b"))


def _float(magnitude: float | np.float32, spec: _Specification) -> str:
    kind = spec.type if spec.type in _FLOAT_TYPES else ""
    if kind in ("a", "A"):
        text = re.sub(r"\.?0*p", "p", float(magnitude).hex())
        return text.upper() if kind == "A" else text
    if kind or spec.precision:
        return format(float(magnitude), f"{spec.alternate}.{_limited(spec.precision or '6')}{kind or 'g'}")
    # The fewest digits that identify it in its own type.
    shortest = repr(float(str(magnitude)))
    return shortest if spec.alternate else shortest.removesuffix(".0")


def _pad(text: str, spec: _Specification, usual_align: str) -> str:
    return format(text, f"{spec.fill or ' '}{spec.align or usual_align}{_limited(spec.width) or ''}")


def _limited(digits: str) -> int:
    return min(int(digits or 0), LARGEST_FIELD)
