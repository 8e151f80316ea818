"""Turns a kernel's arguments into 32-bit words."""

import struct
from collections.abc import Mapping
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...runtime.errors import DeviceError
from ..build.plan import FloatBits
from .buffer import Buffer

Argument = int | Buffer
"""A word, or a buffer that stands for its address.

A buffer is kept as such until the run, so that it is refused if it has been freed by then.
"""


def as_word(name: str, value: Any) -> int:
    """A number as a word: a negative integer in two's complement, and a float as the bits of FP32."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, Integral | np.bool_):
        if not -(1 << 31) <= int(value) < 1 << 32:
            raise DeviceError(f"{name} is {value}, which does not fit 32 bits")
        return int(value) % (1 << 32)
    if not isinstance(value, Real):
        hint = ": unpack it with *" if isinstance(value, list | tuple) else ""
        raise DeviceError(f"{name} must be a number, not a {type(value).__name__}{hint}")
    try:
        return FloatBits.from_bytes(struct.pack("<f", float(value)), "little")
    except OverflowError:
        raise DeviceError(f"{name} is {value}, which does not fit a float") from None


def as_argument(name: str, value: Any) -> Argument:
    return value if isinstance(value, Buffer) else as_word(name, value)


def as_arguments(name: str, values: Any) -> tuple[Argument, ...]:
    if isinstance(values, str | bytes | Mapping | set) or not np.iterable(values):
        raise DeviceError(f"{name} must be a list of numbers, not {values!r}")
    return tuple(as_argument(f"{name}[{number}]", value) for number, value in enumerate(values))


def as_named_arguments(values: Mapping[str, Any] | None) -> dict[str, Argument]:
    if not (isinstance(values, Mapping | None) and all(isinstance(name, str) for name in values or ())):
        raise DeviceError(f"named_args must be a dict of names and numbers, not {values!r}")
    return {name: as_argument(f"named_args[{name!r}]", value) for name, value in (values or {}).items()}
