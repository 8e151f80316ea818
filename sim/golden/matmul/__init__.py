"""Multiplies matrices exactly as the `matmul` block does.

`dot`, in `lane.py`, specifies the arithmetic. `products`, in `blocked.py`, gives the same bits quickly.

>>> matmul([[1, 2, 3]], [[4], [5], [6]]).tolist()
[[32.0]]
>>> matmul([[0.3]], [[1.0]], [[100.0]], format="cfloat8_143", bias=7).tolist()
[[100.3125]]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ....hw.config import MatmulConfig
from ....hw.numeric.formats import FORMATS, Format
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS, Geometry, Op
from .. import formats
from .blocked import products
from .lane import Floats, dot

T = TypeVar("T")


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    format: str | Format | tuple[str | Format, str | Format] = "bfloat16",
    bias: int | tuple[int | None, int | None] | None = None,
) -> Floats:
    """`c` + `a`·`b` for an M×K `a`, a K×N `b` and an M×N `c`, which defaults to +0.

    `a` and `b` are first rounded to nearest in `format` at `bias`, which defaults to the greatest that holds
    each. Either may be a pair, for `a` and for `b`. K is padded with +0 to a multiple of four, and summed
    four at a time in rising order.
    """
    if np.ndim(a) != 2 or np.ndim(b) != 2 or np.shape(a)[1] != np.shape(b)[0]:
        raise ValueError(f"a and b must be M×K and K×N, not of shapes {np.shape(a)} and {np.shape(b)}")
    rows, depth = np.shape(a)
    columns = np.shape(b)[1]
    total = np.zeros((rows, columns), np.float32) if c is None else np.array(c, np.float32)
    if total.shape != (rows, columns):
        raise ValueError(f"c must be of shape {(rows, columns)}, not {total.shape}")

    x, y = map(_quantise, (a, np.transpose(b)), _pair("format", format), _pair("bias", bias))
    x, y = (np.pad(operand, ((0, 0), (0, -depth % TERMS))) for operand in (x, y))
    return products(x, y.T, total)


@dataclass(frozen=True)
class Operand:
    """A matrix of codes, and how to read them. BF16 ignores `bias`."""

    codes: formats.Codes
    format: Format = Format.BFLOAT16
    bias: int = 0

    def values(self) -> Floats:
        bias = self.bias if FORMATS[_operand_format(self.format)].configurable else None
        return formats.decode(self.codes, self.format, bias)


@dataclass(frozen=True)
class Command:
    """One command. A multiplication needs `a` and `b`, and a load a row of `data` for each of its `rows`."""

    op: Op
    set: int
    rows: Sequence[int] = ()
    a: Operand | None = None
    b: Operand | None = None
    data: Floats | None = None


class Engine:
    """The block's accumulators from reset on, with each command finished before the next."""

    def __init__(self, config: MatmulConfig) -> None:
        geometry = Geometry(config)
        self._products = geometry.products
        self.sets: Floats = np.zeros((config.sets, geometry.rows, geometry.columns), np.float32)

    def execute(self, command: Command) -> Floats:
        """Runs a command, and returns the rows that it drains, if any."""
        sets, height, width = self.sets.shape
        rows = list(command.rows)
        if command.set not in range(sets):
            raise ValueError(f"set must be 0 to {sets - 1}, not {command.set}")
        if rows != sorted(set(rows) & set(range(height))):
            raise ValueError(f"rows must rise from 0 or more to {height - 1} or less, not {rows}")

        accumulators = self.sets[command.set]
        match command.op:
            case Op.MULTIPLY | Op.MULTIPLY_ADD | Op.MULTIPLY_ADD_MASKED:
                if command.op not in self._products:
                    raise ValueError(f"{command.op.name} needs masked_products")
                a = _shaped("a", command.a and command.a.values(), (height, TERMS))
                b = _shaped("b", command.b and command.b.values(), (TERMS, width))
                sums = dot(a[:, None], b.T, 0 if command.op is Op.MULTIPLY else accumulators)
                chosen = rows if command.op is Op.MULTIPLY_ADD_MASKED else slice(None)
                accumulators[chosen] = sums[chosen]
            case Op.CLEAR:
                accumulators[rows] = 0
            case Op.LOAD:
                accumulators[rows] = _shaped("data", command.data, (len(rows), width))
            case Op.DRAIN:
                return accumulators[rows]
        return accumulators[:0]


def _operand_format(format: str | Format) -> Format:
    legal = {choice.name.lower(): choice for choice in OPERAND_FORMATS}
    name = format.name.lower() if isinstance(format, Format) else format
    if name not in legal:
        raise ValueError(f"an operand's format must be one of {', '.join(legal)}, not {name!r}")
    return legal[name]


def _quantise(x: ArrayLike, format: str | Format, bias: int | None) -> Floats:
    format = _operand_format(format)
    bias = formats.greatest_bias(x, format) if bias is None else bias
    return formats.decode(formats.encode(x, format, bias), format, bias)


def _pair(name: str, value: T | tuple[T, T]) -> tuple[T, T]:
    if isinstance(value, tuple) and len(value) != 2:
        raise ValueError(f"{name} must be one value or a pair, not {value}")
    return value if isinstance(value, tuple) else (value, value)


def _shaped(name: str, matrix: Floats | None, shape: tuple[int, int]) -> Floats:
    if matrix is None or matrix.shape != shape:
        raise ValueError(f"{name} must be of shape {shape}, not {None if matrix is None else matrix.shape}")
    return matrix
