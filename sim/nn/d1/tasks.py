"""A plan: the tasks that each thread of each node runs, and the calls of kernels that each task makes.

Addresses are in the SRAM of the task's node, unless they are `remote`. Strides are in bytes.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from ....hw.d1.dma.packets import Kind
from ....hw.numeric.formats import Format
from ..graph import Shape
from .steps import Formula, Group, Weights
from .views import Storage, Stored

Place = tuple[int, int]


class Role(Enum):
    """What a task does. Each role has its own thread, in this order, if the node has enough.

    The matrix thread also takes vector tasks, when it would otherwise wait for them.
    """

    MATRIX = "matrix"
    VECTOR = "vector"
    MOVE = "move"
    """Transfers what has been computed."""
    STREAM = "stream"
    """Fetches what was in DRAM from the start, strictly in order, and as early as there is room."""


@dataclass(frozen=True, eq=False)
class Region:
    """Some DRAM. It gets an address only at the launch.

    It holds an array in row-major order, or else a port's share of some weights: of their strips, counted
    through all their matrices, strip s is on port s modulo the number of ports.
    """

    content: Stored | Weights
    port: int
    nbytes: int


class Transfer(NamedTuple):
    """One descriptor. A multicast is from DRAM, to `local` in each node of the rectangle `corners`."""

    kind: Kind
    peer: int | Region
    """The number of the other node, or the DRAM."""
    remote: int
    local: int
    bytes: int
    rows: int = 1
    remote_stride: int = 0
    local_stride: int = 0
    corners: tuple[Place, Place] | None = None


class Receive(NamedTuple):
    """Waits for multicasts that another node has asked for."""

    transfers: int


class Lookup(NamedTuple):
    """Repeats `first` for each of the `indices`, from `remote_step` × the index further on."""

    first: Transfer
    indices: int
    index_count: int
    length: int
    """The number of items, which no index may reach."""
    remote_step: int
    local_step: int


class PackRows(NamedTuple):
    """Copies rows of BF16 into strips of 16 rows, as `mma` takes its A.

    The rows form a grid `width` wide, of which the first is at `column`. Each has `runs` runs of `length`
    elements, which become consecutive, and are each padded with zeros.
    """

    source: int
    """The address of the grid's corner."""
    target: int
    rows: int
    column: int
    width: int
    column_stride: int
    line_stride: int
    runs: int
    run_stride: int
    length: int


class PackColumns(NamedTuple):
    """Copies a `length` × `columns` matrix of BF16 into strips of 16 columns, as `mma` takes its B."""

    source: int
    target: int
    columns: int
    length: int
    stride: int


class TransposeSteps(NamedTuple):
    """Turns strips that `PackRows` made into strips of B, in place. `steps` is a multiple of 4."""

    address: int
    steps: int


class Multiply(NamedTuple):
    """Stores a·b, added to the FP32 `sums` unless that is 0. Both operands are in strips of `steps`."""

    a: int
    b: int
    rows: int
    columns: int
    steps: int
    format: Format
    bias: int
    sums: int
    sums_stride: int
    result: int
    result_stride: int
    storage: Storage


Lanes = Literal["consecutive", "repeated", "strided"]


class KernelInput(NamedTuple):
    storage: Storage
    lanes: Lanes
    is_shared: bool
    """Whether every row has the same elements."""


class KernelOutput(NamedTuple):
    storage: Storage
    term: int
    reducer: str | None


class Kernel(NamedTuple):
    """All that the code of a vector kernel depends on. The sizes, addresses and strides are its data.

    Its loops are, from the outside: `outer` plain ones, one over groups of `rows` rows, one over 16 lanes at
    a time, and `depth` that reduce. The rows of a group are interleaved, to hide the SIMD unit's latency.
    """

    formula: Formula
    inputs: tuple[KernelInput, ...]
    outputs: tuple[KernelOutput, ...]
    outer: int
    rows: int
    depth: int


class Loop(NamedTuple):
    extent: int
    """In elements."""
    strides: Shape
    """For each input, and then each output."""


class RunKernel(NamedTuple):
    kernel: Kernel
    addresses: Shape
    loops: tuple[Loop, ...]


Call = Transfer | Receive | Lookup | PackRows | PackColumns | TransposeSteps | Multiply | RunKernel


@dataclass(eq=False)
class Task:
    """Calls that one thread makes. It has finished when all that they write has been written."""

    number: int
    """Running the tasks in order of number would be correct."""
    node: int
    role: Role
    group: Group
    calls: list[Call] = field(repr=False)
    cycles: int
    """An estimate of its own work, apart from DRAM's."""
    after: set["Task"] = field(repr=False)
    """Those that must have finished before it starts."""
    behind: list["Task"] = field(default_factory=list, repr=False)
    """Those that must come earlier in the schedule, but that it need not be told of."""
    due: float = 0
    """Of a product: when it would start, if the matrix units waited for nothing but each other's steps."""
    is_awaited: bool = True
    """False if it writes DRAM that no task reads. It then finishes once its data has left."""

    def traffic(self) -> Iterator[tuple[Transfer, int]]:
        """Its transfers, each with the bytes that it moves."""
        for call in self.calls:
            transfer, count = (call.first, call.index_count) if isinstance(call, Lookup) else (call, 1)
            if isinstance(transfer, Transfer):
                yield transfer, count * transfer.rows * transfer.bytes


Thread = tuple[int, int]
"""The number of a node, and of one of its threads."""


@dataclass(frozen=True, eq=False)
class Plan:
    threads: Mapping[Thread, list[Task]]
    """Each thread's tasks, in the order in which it runs them."""
    regions: tuple[Region, ...]
    cycles: int
    """An estimate."""

    @property
    def tasks(self) -> list[Task]:
        return sorted(
            (task for tasks in self.threads.values() for task in tasks), key=lambda task: task.number
        )

    def __str__(self) -> str:
        """A line for each group: how many nodes and tasks it has, and where its results are kept."""
        by_group: dict[Group, list[Task]] = {}
        for task in self.tasks:
            by_group.setdefault(task.group, []).append(task)
        lines = []
        for group, tasks in by_group.items():
            roles = ", ".join(f"{n} {role.value}" for role, n in Counter(task.role for task in tasks).items())
            pushes = (size for task in tasks for each, size in task.traffic() if each.kind is Kind.PUSH)
            nodes = len({task.node for task in tasks})
            lines.append(f"{group.name}: nodes {nodes}; tasks {roles}; bytes written to DRAM {sum(pushes):,}")
        return "\n".join([*lines, f"About {self.cycles:,} cycles"])
