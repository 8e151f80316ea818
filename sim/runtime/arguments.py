"""Checks the arguments that both chips' host APIs take."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..tools.errors import UsageError, unknown
from .errors import DeviceError, as_device_errors

T = TypeVar("T")
File = str | PathLike[str]
MOST_CYCLES = 10**12
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|[1-9][0-9]*)", re.IGNORECASE)


def _has_masked(values: Any) -> bool:
    return any(map(_has_masked, values)) if isinstance(values, list | tuple) else np.ma.is_masked(values)


def as_array(values: Any, dtype: DTypeLike | None = None, *, name: str | None = None) -> NDArray[Any]:
    """The values as a numpy array in the host's byte order. `name` is the argument's, for messages."""
    if _has_masked(values):
        raise DeviceError(
            f"{name or 'the array'} has masked elements, which a device cannot leave out: use its filled()"
        )
    try:
        array = np.asarray(values, dtype)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    except (TypeError, ValueError, OverflowError) as error:
        refusal = (
            f"{name} is not an array" if name else f"cannot make an array of that {type(values).__name__}"
        )
        raise DeviceError(f"{refusal}: {error}") from None


def as_shape(shape: Any) -> tuple[int, ...]:
    """A tuple of sides, from several integers or just one."""
    try:
        sides = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError as error:
        raise DeviceError(f"a buffer needs a shape of integers: {error}") from None
    if any(side < 0 for side in sides):
        raise DeviceError(f"a shape cannot be negative, as {sides} is")
    return sides


def as_integer(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise DeviceError(f"{name} must be an integer from {least:,} to {most:,}, not {value!r}")
    return int(value)


def as_flag(name: str, value: Any) -> bool:
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise DeviceError(f"{name} must be True or False, not {value!r}")
    return bool(value)


@as_device_errors()
def as_choice(kind: str, value: Any, choices: Mapping[str, T]) -> T:
    """What `choices` has for the name `value`, in upper or lower case."""
    for name, choice in choices.items():
        if isinstance(value, str) and value.lower() == name.lower():
            return choice
    raise unknown(kind, value, choices)


def as_name(kind: str, value: Any, names: Iterable[str]) -> str:
    """The one of `names` that `value` is, in upper or lower case."""
    return as_choice(kind, value, {name: name for name in names})


def as_paths(files: File | Sequence[File]) -> list[Path]:
    """A list of paths, from several or just one."""
    listed = files if isinstance(files, list | tuple) else [files]
    if wrong := [file for file in listed if not isinstance(file, str | PathLike)]:
        raise DeviceError(f"expected a path, not a value of type {type(wrong[0]).__name__}")
    if any("\n" in str(file) for file in listed):
        raise DeviceError("expected a path, not text: write the source to a file")
    return [Path(file) for file in listed]  # pyright: ignore[reportArgumentType]


def as_definitions(defines: Mapping[str, object] | None) -> list[str]:
    """Macros for the compiler, each as NAME or NAME=VALUE."""
    if not isinstance(defines, Mapping | None):
        raise DeviceError(f"defines must be a dict of names and values, not {defines!r}")
    spelt = {
        name: int(value) if isinstance(value, bool | np.bool_) else value
        for name, value in (defines or {}).items()
    }
    return [str(name) if value is None else f"{name}={value}" for name, value in spelt.items()]


def numbers_in(definition: str) -> list[int]:
    """The integers that a macro's text spells, any of which may be an address."""
    return [int(number, 0) for number in _NUMBER.findall(definition)]


def check_limit(max_cycles: int) -> None:
    if not (isinstance(max_cycles, Integral) and 1 <= max_cycles <= MOST_CYCLES):
        raise UsageError(f"the cycle limit must be an integer from 1 to {MOST_CYCLES:,}, not {max_cycles!r}")
