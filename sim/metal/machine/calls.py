"""Reads the calls that a core's `event` streams and `status` ports report, one at a time or in arrays."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.circular_buffer.ports import Op as BufferOp
from ....hw.tensix.isa import NOC_FUNCTION, PACK_WRITE, Control, Group
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.noc_ports import ATOMICS
from ....hw.tensix.noc_ports import Op as NocOp

Events = NDArray[Any]
TRANSFERS = (NocOp.READ, NocOp.WRITE, *ATOMICS)
_GROUPS = 8
_FUNCTIONS = 1 << 7
_WORD = 1 << 32


class TileOp(Enum):
    """The calls on the tile engine that the math block does not take."""

    UNPACK_A = auto()
    UNPACK_B = auto()
    PACK_WRITE = auto()


def _table() -> dict[tuple[int, int], Enum]:
    """Each call's op, by its group and function."""
    ops = {Group.CONTROL: Control, Group.BUFFER: BufferOp, Group.MATH: MathOp, Group.PACK: DrainOp}
    table: dict[tuple[int, int], Enum] = {(g.value, op.value): op for g, each in ops.items() for op in each}
    table |= {(Group.UNPACK.value, 0): TileOp.UNPACK_A, (Group.UNPACK.value, 1): TileOp.UNPACK_B}
    table[Group.PACK.value, PACK_WRITE] = TileOp.PACK_WRITE
    for group in (Group.NOC_0, Group.NOC_1):
        for op in NocOp:
            functions = range(op.value, _FUNCTIONS, 1 << NOC_FUNCTION["op"].width)
            table |= {(group.value, function): op for function in functions}
    return table


_OPS = _table()
_MASKS: dict[tuple[Enum, ...], NDArray[np.bool_]] = {}


def has_op(events: Events, *ops: Enum) -> NDArray[np.bool_]:
    """For each event, whether its call is one of `ops`."""
    if ops not in _MASKS:
        _MASKS[ops] = op_table(dict.fromkeys(ops, True)).astype(bool)
    return _MASKS[ops][events["group"], events["function"]]


def op_table(values: Mapping[Enum, object]) -> NDArray[np.object_]:
    """A value for each op, in a table that whole arrays of groups and functions can index."""
    table = np.empty((_GROUPS, _FUNCTIONS), object)
    for place, op in _OPS.items():
        table[place] = values.get(op)
    return table


def has_flag(events: Events, flag: str) -> NDArray[np.bool_]:
    """For each event, whether that bit of `NOC_FUNCTION` is set."""
    return (events["function"] >> NOC_FUNCTION[flag].offset & 1).astype(bool)


def end_cycles(events: Events) -> NDArray[np.int64]:
    """The cycle in which each call ended."""
    return events["cycle"].astype(np.int64)


def durations(events: Events) -> NDArray[np.int64]:
    """The cycles that each call took."""
    return (end_cycles(events) - events["since"]) % _WORD


class Call(NamedTuple):
    """One event: a call with operands `a` and `b`, which began at `since` and ended at `cycle`.

    For a call that is still going on, `cycle` is the present one and `held` is unknown.
    """

    cycle: int = 0
    pc: int = 0
    group: int = 0
    function: int = 0
    a: int = 0
    b: int = 0
    held: int = 0
    """For a transfer, its remote NoC address."""
    since: int = 0
    slept: int = 0

    @property
    def op(self) -> Enum | None:
        return _OPS.get((self.group, self.function))

    @property
    def length(self) -> int:
        return (self.cycle - self.since) % _WORD

    @property
    def noc(self) -> int:
        return self.group - Group.NOC_0.value

    def has(self, flag: str) -> bool:
        """Whether that bit of `NOC_FUNCTION` is set."""
        return bool(self.function >> NOC_FUNCTION[flag].offset & 1)


def as_calls(events: Events) -> list[Call]:
    return list(map(Call._make, events[list(Call._fields)].tolist()))
