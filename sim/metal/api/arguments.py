"""Turns a kernel's arguments into 32-bit words."""

import struct
from collections.abc import Mapping
from enum import Enum
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...runtime.errors import DeviceError
from ..build.names import is_identifier
from ..build.plan import AccessorField, AccessorFlags, FloatBits
from .buffer import Buffer

T = TypeVar("T")
VARARGS = "varargs"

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
    if isinstance(value, Buffer) or (isinstance(value, AccessorFlags | AccessorField) and value < 1 << 32):
        return value
    return as_word(name, value)


def as_arguments(name: str, values: Any) -> tuple[Argument, ...]:
    if isinstance(values, str | bytes | Mapping | set) or not np.iterable(values):
        raise DeviceError(f"{name} must be a list of numbers, not {values!r}")
    return tuple(as_argument(f"{name}[{number}]", value) for number, value in enumerate(values))


def as_named_arguments(values: Mapping[str, Any] | None) -> dict[str, Argument]:
    if not (isinstance(values, Mapping | None) and all(isinstance(name, str) for name in values or ())):
        raise DeviceError(f"named_args must be a dict of names and numbers, not {values!r}")
    return {name: as_argument(f"named_args[{name!r}]", value) for name, value in (values or {}).items()}


def as_names(what: str, values: Mapping[str, T] | None) -> dict[str, T]:
    """A copy of a dict whose keys are to become names in C++."""
    if not isinstance(values, Mapping | None):
        raise DeviceError(f"{what} must be a dict whose keys are names, not {values!r}")
    for name in values or ():
        if not (isinstance(name, str) and is_identifier(name)):
            raise DeviceError(f"{what} has the name {name!r}, which C++ does not allow as an identifier")
    return dict(values or {})


def has_names(values: object) -> bool:
    return isinstance(values, Mapping) and any(isinstance(key, str) for key in values)


class Change(NamedTuple):
    """New values for some names, and new varargs unless those are None."""

    named: dict[str, Argument]
    varargs: tuple[Argument, ...] | None


def as_change(what: str, values: Any) -> Change:
    """A list gives the varargs. A dict gives what it names, which may be those too."""
    if not isinstance(values, Mapping) or (values and not has_names(values)):
        return Change({}, as_arguments(what, values))
    given = as_names(what, values)
    varargs = as_arguments(f"{what}[{VARARGS!r}]", given.pop(VARARGS)) if VARARGS in given else None
    return Change({name: as_argument(f"{what}[{name!r}]", value) for name, value in given.items()}, varargs)


class RuntimeArguments(NamedTuple):
    """One core's, or the common ones. In L1, those with names come first."""

    named: Mapping[str, Argument] = MappingProxyType({})
    varargs: tuple[Argument, ...] = ()

    def updated(self, change: Change) -> "RuntimeArguments":
        varargs = self.varargs if change.varargs is None else change.varargs
        return RuntimeArguments({**self.named, **change.named}, varargs)
