"""The three kinds of step that a graph is lowered to. They fix the order of every sum, and so every bit.

They say nothing of tiles, nodes or addresses, which are the planner's to choose.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....hw.numeric.formats import Format
from ..graph import MOVEMENTS, Array, Operator, Shape, Tensor
from .views import Permutation, Stored, View, Windows, roots

SUM_UNIT = 8
"""Each run of a product's K is padded with zeros to a multiple of this: two steps of `mma`."""


class Term(NamedTuple):
    """One operation of a formula, on 32-bit values.

    `op` is "input", "constant", or the name of a SIMD operation in lowering/expression.py.
    """

    op: str
    operands: tuple[int, ...] = ()
    """The numbers of earlier terms."""
    immediate: int = 0
    """An input's number, a constant's bits, or the distance of a shift."""


Formula = tuple[Term, ...]

IDENTITIES: Mapping[str, int] = {
    "fadd": 0,
    "fmul": 0x3F80_0000,
    "fmax": 0xFF80_0000,
    "add": 0,
    "mul": 1,
    "min": 0x7FFF_FFFF,
    "max": 0x8000_0000,
}
"""The operations that can reduce, and the bits that each starts from."""


class Result(NamedTuple):
    stored: Stored
    term: int
    reducer: str | None = None
    """One of `IDENTITIES`, if the term is reduced before it is stored."""


@dataclass(eq=False)
class Group:
    """The operators that are fused into the same steps. The report has a row for each group."""

    operators: list[Operator]
    """The first is the one that it is named after."""
    macs: int = 0

    @property
    def name(self) -> str:
        return self.operators[0].name

    @property
    def kind(self) -> str:
        """The kinds of its operators, but for those that only rearrange another's elements."""
        first, *rest = (operator.kind for operator in self.operators)
        return "+".join([first, *(kind for kind in rest if kind not in MOVEMENTS)])


@dataclass(eq=False)
class Map:
    """Computes a formula at each index of `shape`, and stores some of its terms, or their reductions.

    If `depth` is 0, a reduction is along the last axis: element i goes to the running result of lane i mod
    16, and neighbouring lanes are then combined in a tree. Otherwise it is over the `depth` axes before the
    last, one element after another, and every result must be reduced.
    """

    group: Group
    shape: Shape
    inputs: tuple[View, ...]
    formula: Formula
    results: list[Result]
    depth: int = 0

    @property
    def reduced_axes(self) -> range:
        last = len(self.shape) - 1
        if self.depth:
            return range(last - self.depth, last)
        return range(last, last + any(result.reducer for result in self.results))

    @property
    def reads(self) -> Iterator[Stored]:
        return (root for view in self.inputs for root in roots(view))


@dataclass(frozen=True, eq=False)
class Weights:
    """A constant right-hand operand, in the format in which the matrix units will read it."""

    name: str
    codes: Array = field(repr=False)
    """[matrices, K, N]. Each run of K is already padded to `SUM_UNIT`."""
    format: Format
    bias: int
    clipped: int
    """How many of its values the format could not hold."""


@dataclass(eq=False)
class Product:
    """Multiplies a batch of matrices, and hands the FP32 sums to the `epilogue`, whose first input they are.

    `a` is in BF16, and is [batch, M, K], or else the `Windows` of a convolution. Then M counts the positions,
    and K has a run for each row of taps. `b` is in BF16 and [batch, K, N], or else `Weights`. Then item i of
    the batch takes matrix `matrices[i]`.
    """

    group: Group
    a: View
    b: View | Weights
    matrices: tuple[int, ...]
    sums: Stored
    """[batch, M, N]. It is never in memory all at once."""
    epilogue: Map = field(init=False)

    @property
    def runs(self) -> tuple[int, int]:
        """How many runs K has, and the length of each before it is padded."""
        if isinstance(self.a, Windows):
            rows, columns, channels = self.a.shape[-3:]
            return rows, columns * channels
        return 1, self.a.shape[-1]

    @property
    def results(self) -> list[Result]:
        return self.epilogue.results

    @property
    def reads(self) -> Iterator[Stored]:
        yield from roots(self.a)
        if not isinstance(self.b, Weights):
            yield from roots(self.b)
        yield from (root for root in self.epilogue.reads if root is not self.sums)


@dataclass(eq=False)
class Gather:
    """result[i, j, k] = table[i, indices[j], k], where a negative index counts from the end."""

    group: Group
    table: Stored
    """It is whole in DRAM, in row-major order."""
    table_shape: Shape
    indices: View
    result: Stored

    @property
    def results(self) -> list[Result]:
        return [Result(self.result, 0)]

    @property
    def reads(self) -> Iterator[Stored]:
        yield self.table
        yield from roots(self.indices)


Step = Map | Product | Gather


class Probe(NamedTuple):
    """One of the graph's tensors, as `permutations` of the last term of a formula, at each index of `shape`.

    Fusion leaves most tensors unstored. With this, the golden back end can still compute any of them.
    """

    shape: Shape
    inputs: tuple[View, ...]
    formula: Formula
    permutations: tuple[Permutation, ...]

    @property
    def reads(self) -> Iterator[Stored]:
        return (root for view in self.inputs for root in roots(view))


@dataclass(frozen=True, eq=False)
class Lowered:
    """A graph as steps, in an order in which they can run."""

    inputs: Mapping[str, Stored]
    outputs: Mapping[str, Stored]
    """No step reads these. Each holds its tensor's elements in row-major order, whatever its own shape."""
    steps: tuple[Step, ...]
    probe: Callable[[Tensor], Probe]

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(step.group for step in self.steps))

    @property
    def weights(self) -> list[Weights]:
        operands = (step.b for step in self.steps if isinstance(step, Product))
        return list(dict.fromkeys(b for b in operands if isinstance(b, Weights)))
