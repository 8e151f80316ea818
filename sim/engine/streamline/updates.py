"""Finds when each register and memory changes, so that what it would take is worked out only then."""

from dataclasses import dataclass

from .bits import FALSE, TRUE, Bits, Node, cat, cut, node_of, value_of, whole, width_of
from .flatten import Netlist, Write
from .logic import Logic


@dataclass(eq=False)
class Update:
    """Its `operands` are needed only if `enable` holds."""

    enable: Bits
    operands: tuple[Bits, ...]


@dataclass(eq=False)
class Load(Update):
    """Some bits of a register take the one operand."""

    register: Node
    low: int
    width: int


@dataclass(eq=False)
class Store(Update):
    """Some writes to one row of a memory that is `width` bits wide. The operands are theirs."""

    memory: str
    width: int
    writes: list[Write]


@dataclass(eq=False)
class Output(Update):
    port: str


def without_reset(value: Bits, reset: Bits | None) -> tuple[Bits, list[tuple[int, Bits]]]:
    """The next value while `reset` is low, and the constants that it loads, by their lowest bits."""
    parts, constants, low = [], [], 0
    for piece in value:
        node, part = piece.node, (piece,)
        if node and node.kind == "?" and node.operands[0] == reset and value_of(node.operands[1]) is not None:
            constants.append((low, cut(node.operands[1], piece.low, piece.width)))
            part = cut(node.operands[2], piece.low, piece.width)
        parts.append(part)
        low += piece.width
    return cat(parts), constants


def _unless_held(logic: Logic, value: Bits, held: Bits) -> tuple[Bits, Bits]:
    """Whether `value` is chosen from anything but `held`, and what it is in that case."""
    if value == held:
        return FALSE, value
    node = node_of(value)
    if not node or node.kind != "?":
        return TRUE, value
    condition = node.operands[0]
    (if_true, a), (if_false, b) = [_unless_held(logic, arm, held) for arm in node.operands[1:]]
    enable = logic.mux(condition, if_true, if_false)
    return enable, b if if_true == FALSE else a if if_false == FALSE else logic.mux(condition, a, b)


def loads(logic: Logic, register: Node, value: Bits) -> list[Load]:
    """One for each run of bits that have the same enable."""
    runs: list[tuple[Bits, int, Bits]] = []
    low = 0
    for piece in value:
        enable, part = _unless_held(logic, (piece,), cut(whole(register), low, piece.width))
        if runs and runs[-1][0] == enable:
            runs[-1] = enable, runs[-1][1], cat([runs[-1][2], part])
        else:
            runs.append((enable, low, part))
        low += piece.width
    return [
        Load(enable, (part,), register, low, width_of(part)) for enable, low, part in runs if enable != FALSE
    ]


def stores(netlist: Netlist, memory: str) -> list[Store]:
    """One for each run of writes to the same row, such as a row's bytes."""
    runs: list[list[Write]] = []
    for write in netlist.memories[memory].writes:
        if runs and runs[-1][-1].row == write.row:
            runs[-1].append(write)
        else:
            runs.append([write])
    return [_store(netlist, memory, run) for run in runs]


def _store(netlist: Netlist, memory: str, writes: list[Write]) -> Store:
    enable = netlist.logic.any(cat(write.enable for write in writes))
    writes = [write._replace(enable=TRUE) if write.enable == enable else write for write in writes]
    operands = tuple(bits for write in writes for bits in (write.enable, write.row, write.value))
    return Store(enable, operands, memory, netlist.memories[memory].width, writes)
