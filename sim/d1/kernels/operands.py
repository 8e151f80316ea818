"""Prepares operands for the matrix units: encodes them in a narrow format, and tiles them in strips."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.d1.isa import LANES
from ....hw.d1.vector.ports import FORMAT_ENTRY
from ....hw.numeric.formats import FORMATS, Format
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS
from ...golden import formats
from ...runtime.errors import DeviceError, warn
from ...runtime.sizes import ceil_div
from ..report import Run

T = TypeVar("T")
Formats = str | Format | tuple[str | Format, str | Format]
"""The format of both operands, or one for each."""
Biases = int | tuple[int | None, int | None] | None
"""A CFloat8's exponent bias for both operands, or one for each. None stands for `default_bias`."""

_NAMES = {choice.name.lower(): choice for choice in OPERAND_FORMATS}


def _named(format: str | Format) -> Format:
    name = format.name.lower() if isinstance(format, Format) else format
    if not isinstance(name, str) or name not in _NAMES:
        raise DeviceError(f"format must be one of {', '.join(_NAMES)}, not {name!r}")
    return _NAMES[name]


def element_bytes(format: str | Format) -> int:
    return FORMATS[_named(format)].bits // 8


def default_bias(x: ArrayLike, format: str | Format) -> int:
    """The exponent bias that a kernel takes if it is given none: the greatest that holds `x`."""
    return formats.greatest_bias(x, _named(format))


def pair(name: str, value: T | tuple[T, T]) -> tuple[T, T]:
    """One value for both operands, or one for each."""
    if isinstance(value, tuple) and len(value) != 2:
        raise DeviceError(f"{name} must be one value or a pair, not {value}")
    return value if isinstance(value, tuple) else (value, value)


class Clipping(NamedTuple):
    """How many values a format could not hold, and what to say of them."""

    values: int
    warnings: list[str]


def with_clipping(run: Run, *clippings: Clipping) -> Run:
    """Adds the clipped values to a run's figures, and warns of them."""
    warnings = [warning for clipping in clippings for warning in clipping.warnings]
    warn(warnings)
    clipped = run.clipped + sum(clipping.values for clipping in clippings)
    return replace(run, warnings=(*warnings, *run.warnings), clipped=clipped)


@dataclass(frozen=True)
class Encoding:
    """An operand's format, and its exponent bias."""

    format: Format
    bias: int

    @classmethod
    def choose(cls, x: ArrayLike, format: str | Format, bias: int | None) -> "Encoding":
        if isinstance(bias, list | np.ndarray):
            raise DeviceError(
                "bias is a CFloat8's exponent bias, an integer or a tuple of two: it is not added"
            )
        return cls(_named(format), default_bias(x, format) if bias is None else bias)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"uint{FORMATS[self.format].bits}")

    @property
    def entry(self) -> int:
        """Its entry of the format table, as `vformat` takes it."""
        bias = int(self.bias) if FORMATS[self.format].configurable else 0
        return FORMAT_ENTRY.const({"type": self.format, "bias": bias}).as_bits()

    def encode(self, name: str, x: NDArray[Any]) -> tuple[formats.Codes, Clipping]:
        """Rounds `x` to the format. `name` is the operand's, for warnings."""
        try:
            codes, flags = formats.encode_with_flags(x, self.format, self.bias)
        except ValueError as error:
            raise DeviceError(str(error)) from None
        spec = FORMATS[self.format]
        format = self.format.name.lower() + (f" at bias {self.bias}" if spec.configurable else "")
        greatest = float(formats.decode(spec.greatest_code, self.format, self.bias))
        outcome = f"were clipped to ±{greatest:g}" if spec.saturates else "became ±Inf"
        finite = np.isfinite(x)
        counts = {
            f"are too large for {format}, and {outcome}": np.count_nonzero(flags.overflow & finite),
            f"are NaN or Inf, which {format} lacks, and {outcome}": np.count_nonzero(~finite)
            * spec.saturates,
        }
        warnings = [
            f"{count:,} of {name}'s {x.size:,} values {text}" for text, count in counts.items() if count
        ]
        if flags.underflow.any() and not (codes % (1 << spec.magnitude_bits)).any():
            warnings.append(f"all of {name}'s values are too small for {format}, and became 0")
        return codes, Clipping(int(sum(counts.values())), warnings)


def padded(codes: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """`codes` in the top left corner of zeros."""
    return np.pad(codes, ((0, rows - codes.shape[0]), (0, columns - codes.shape[1])))


def _fragments(codes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    down = ceil_div(codes.shape[0], height)
    across = ceil_div(codes.shape[1], width)
    return padded(codes, down * height, across * width).reshape(down, height, across, width)


def tile_a(codes: NDArray[Any]) -> NDArray[Any]:
    """An M×K matrix in strips, by [strip, step, row, k]."""
    return np.ascontiguousarray(_fragments(codes, LANES, TERMS).transpose(0, 2, 1, 3))


def tile_b(codes: NDArray[Any]) -> NDArray[Any]:
    """A K×N matrix in strips, by [strip, step, k, column]."""
    return np.ascontiguousarray(_fragments(codes, TERMS, LANES).transpose(2, 0, 1, 3))
