"""Enable inference: finds when each register and memory changes, so that its input is computed only then.

A multiplexer that feeds a register back to itself is a load enable, as it is to a synthesis tool.
"""

from dataclasses import dataclass

from .bits import FALSE, TRUE, Bits, Node, cat, cut, node_of, value_of, whole, width_of
from .flatten import Netlist, Write
from .logic import Logic


@dataclass(eq=False)
class Update:
    """A root of the graph: a change to state or to an output. Its `operands` are needed only if `enable`."""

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
    """An output port takes the one operand."""

    port: str


def without_reset(value: Bits, reset: Bits | None) -> tuple[Bits, list[tuple[int, Bits]]]:
    """Separates a synchronous reset from a register's next value.

    Returns the next value while `reset` is low, and each constant that reset loads with its lowest bit.
    """
    parts = []
    constants = []
    low = 0
    for piece in value:
        node = piece.node
        part = (piece,)
        if node and node.kind == "?" and node.operands[0] == reset and value_of(node.operands[1]) is not None:
            constants.append((low, cut(node.operands[1], piece.low, piece.width)))
            part = cut(node.operands[2], piece.low, piece.width)
        parts.append(part)
        low += piece.width
    return cat(parts), constants


def _split_enable(logic: Logic, value: Bits, held: Bits) -> tuple[Bits, Bits]:
    """Splits a multiplexer tree into an enable (it does not select `held`) and the value loaded."""
    if value == held:
        return FALSE, value
    node = node_of(value)
    if not node or node.kind != "?":
        return TRUE, value
    condition = node.operands[0]
    if_true, a = _split_enable(logic, node.operands[1], held)
    if_false, b = _split_enable(logic, node.operands[2], held)
    enable = logic.mux(condition, if_true, if_false)
    if if_true == FALSE:
        return enable, b
    if if_false == FALSE:
        return enable, a
    return enable, logic.mux(condition, a, b)


def loads(logic: Logic, register: Node, value: Bits) -> list[Load]:
    """Splits a register's next value into one `Load` for each run of bits that share an enable."""
    runs: list[tuple[Bits, int, Bits]] = []
    low = 0
    for piece in value:
        enable, part = _split_enable(logic, (piece,), cut(whole(register), low, piece.width))
        if runs and runs[-1][0] == enable:
            _, run_low, run_value = runs[-1]
            runs[-1] = enable, run_low, cat([run_value, part])
        else:
            runs.append((enable, low, part))
        low += piece.width
    return [
        Load(enable, (part,), register, low, width_of(part)) for enable, low, part in runs if enable != FALSE
    ]


def stores(netlist: Netlist, memory: str) -> list[Store]:
    """Groups a memory's writes into one `Store` for each run to the same row, such as its byte lanes."""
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
