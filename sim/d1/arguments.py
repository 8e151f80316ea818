"""Checks a kernel's arguments against its parameters in C, and packs them as the calling convention does."""

import struct
from collections.abc import Sequence
from itertools import permutations
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.d1.scalar.ports import XLEN
from ..programs.dwarf import Type
from ..runtime.arguments import as_array
from ..runtime.errors import DeviceError
from .buffers import Buffer
from .dram_buffers import DramBuffer

MAX_ARGUMENTS = 16
"""As many as launch.S passes."""
_FLOATS = {4: "<f", 8: "<d"}


def inferred_type(value: Any) -> Type:
    """The C type that a value is passed as to a kernel in assembly, which declares no parameters."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return Type("float", "float", 4)
    if isinstance(value, Integral):
        return Type("long", "signed" if int(value) < 0 else "unsigned", 8)
    if isinstance(value, DramBuffer):
        return Type("d1_dram_address", "unsigned", 8)
    return Type("void*", "pointer", 8)


def _dtype_matches(dtype: np.dtype[Any], element: Type | None) -> bool:
    """Whether an array of `dtype` may be passed as a pointer to `element`.

    `char`, structures and `void` stand for anything, and an integer for a float type that C lacks.
    """
    if element is None or element.kind in ("other", "pointer") or element.plain_char:
        return True
    if dtype.kind == "c" and element.kind == "float":
        return dtype.itemsize == 2 * element.size
    either = dtype.kind == "V" or dtype.itemsize < min(_FLOATS)
    return dtype.itemsize == element.size and (either or (dtype.kind == "f") == (element.kind == "float"))


def _integer(value: Any, wanted: Type) -> int:
    if not isinstance(value, Integral | np.bool_):
        raise DeviceError(f"it needs an integer, not {_describe(value)}")
    bits = 1 if wanted.kind == "bool" else 8 * wanted.size
    number = int(value)
    least = -(1 << bits - 1) if wanted.kind == "signed" else 0
    if not least <= number < least + (1 << bits):
        raise DeviceError(f"it holds {least} to {least + (1 << bits) - 1}, not {number}")
    # RV64 extends the top bit of a 32-bit value, even an unsigned one.
    return number - (number >> 31 << 32) if bits == 32 and number > 0 else number


def _float(value: Any, wanted: Type) -> int:
    if not isinstance(value, Real):
        raise DeviceError(f"it needs a number, not {_describe(value)}")
    try:
        return int.from_bytes(struct.pack(_FLOATS[wanted.size], float(value)), "little")
    except OverflowError:
        raise DeviceError(f"{value} is too large for it") from None


def _pointer(value: Any, wanted: Type) -> int:
    if isinstance(value, Buffer):
        if not _dtype_matches(value.dtype, wanted.target):
            raw = ", or pass its bytes by view(np.uint8)" if wanted.target and wanted.target.size == 1 else ""
            raise DeviceError(f"the array's dtype is {value.dtype}: convert it with astype{raw}")
        return value.address
    if value is None or isinstance(value, Integral):
        return _integer(value or 0, wanted)
    raise DeviceError(f"it needs a buffer, a numpy array, an address or None, not {_describe(value)}")


def _word(value: Any, wanted: Type) -> int:
    if isinstance(value, DramBuffer):
        if wanted.kind not in ("signed", "unsigned") or 8 * wanted.size != XLEN:
            raise DeviceError("a buffer in DRAM is passed as a d1_dram_address, which only transfers can use")
        return value.dram_address
    if wanted.kind == "pointer":
        return _pointer(value, wanted)
    if wanted.kind == "float" and wanted.size in _FLOATS:
        return _float(value, wanted)
    if wanted.kind in ("signed", "unsigned", "bool") and 8 * wanted.size <= XLEN:
        return _integer(value, wanted)
    raise DeviceError("only pointers, integers, float and double can be passed")


def _describe(value: Any) -> str:
    if isinstance(value, Buffer):
        return "an array"
    return repr(value) if isinstance(value, Real) else f"a {type(value).__name__}"


def pack(function: str, parameters: Sequence[tuple[str, Type]] | None, values: Sequence[Any]) -> list[int]:
    """The arguments as `MAX_ARGUMENTS` words. `parameters` is None if the function declares none."""
    if parameters is None:
        parameters = [("", inferred_type(value)) for value in values]
    declared = [f"{wanted.name} {name}".strip() for name, wanted in parameters]
    if len(values) != len(parameters):
        raise DeviceError(
            f"{function}({', '.join(declared)}) takes {len(parameters)} arguments, not {len(values)}"
        )
    if len(values) > MAX_ARGUMENTS:
        raise DeviceError(f"a kernel may have {MAX_ARGUMENTS} arguments, not {len(values)}")
    words = [0] * MAX_ARGUMENTS
    for number, (value, (_, wanted)) in enumerate(zip(values, parameters, strict=True)):
        try:
            words[number] = _word(value, wanted) % (1 << XLEN)
        except DeviceError as error:
            raise DeviceError(
                f"argument {number + 1} of {function} is `{declared[number]}`, but {error}"
            ) from None
    return words


def check_apart(parameters: Sequence[tuple[str, Type]] | None, values: Sequence[Any]) -> None:
    """Refuses arrays that overlap, unless they are const.

    Each array is copied on its own, so a change to one would not show in the other.
    """
    arrays = [(number, value) for number, value in enumerate(values) if isinstance(value, np.ndarray)]
    for (number, array), (other_number, other) in permutations(arrays, 2):
        target = parameters[number][1].target if parameters else None
        if not (target and target.const) and array is not other and np.shares_memory(array, other):
            raise DeviceError(
                f"argument {number + 1} is not const and overlaps argument {other_number + 1}: "
                "pass a copy, or addresses in one buffer"
            )


def copy_back(copy: Buffer, array: NDArray[Any]) -> bool:
    """Gives an array the first node's changes to its copy. Returns whether those are all that there were."""
    before = np.frombuffer(as_array(array).tobytes(), np.uint8)
    results = copy.read_each()
    after = np.frombuffer(results.tobytes(), np.uint8).reshape(len(results), len(before))
    if (after[0] != before).any():
        array[...] = results[0]
    lost = (after != before) & (after != after[0])
    return not lost.any()
