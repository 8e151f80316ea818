"""Enable inference: finds when each register and memory changes, so that its input is computed only then.

A multiplexer that feeds a register back to itself is a load enable, as it is to a synthesis tool.
"""

from dataclasses import dataclass
from functools import cache
from itertools import groupby

from ...verilog.emit import RESET
from .bits import (
    FALSE,
    TRUE,
    WORD,
    Bits,
    Node,
    cat,
    cut,
    lanes_of,
    node_of,
    nodes_read,
    value_of,
    whole,
    width_of,
)
from .flatten import Netlist, Write
from .lanes import LaneLogic
from .logic import Logic


@dataclass(eq=False)
class Update:
    """A root of the graph: a change to state or to an output. Its `operands` are needed only if `enable`."""

    enable: Bits
    operands: tuple[Bits, ...]
    owner: int


@dataclass(eq=False)
class Load(Update):
    """Some bits of a register take the one operand."""

    register: Node
    low: int


@dataclass(eq=False)
class Store(Update):
    """Some bits of a memory's row take a value. The operands are the row, the value, and perhaps a mask."""

    memory: str
    low: int


@dataclass(eq=False)
class Output(Update):
    """An output port takes the one operand."""

    port: str


Step = Node | Update


def operands_of(step: Step) -> tuple[Bits, ...]:
    return (step.enable, *step.operands) if isinstance(step, Update) else step.operands


def read_by(step: Step) -> list[Node]:
    """The nodes that the step reads directly, once for each piece."""
    return nodes_read(*operands_of(step))


class Updates:
    """Those of a netlist, without the dead ones: on which neither an output nor a macro's memory depends."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        self.outputs = [Output(TRUE, (bits,), 0, port) for port, bits in netlist.outputs.items()]
        self.loads: dict[Node, list[Load]] = {}
        self.resets: dict[Node, list[tuple[int, Bits]]] = {}
        """Each constant that a reset gives to a register, with its lowest bit."""
        self.stores = {memory: _stores(netlist, memory) for memory in netlist.design.memories}
        pending: list[Step] = [*self.outputs, *(store for each in self.stores.values() for store in each)]
        seen: set[Step] = set()
        while pending:
            if (step := pending.pop()) not in seen:
                seen.add(step)
                pending += read_by(step)
                pending += self._behind(step) if isinstance(step, Node) else ()

    def _behind(self, node: Node) -> list[Load] | list[Store]:
        """The updates of the state that a node is, or reads, unless they have been found already."""
        netlist = self._netlist
        if node.kind == "register":
            value, self.resets[node] = _without_reset(netlist.next[node], netlist.inputs.get(RESET.name))
            self.loads[node] = _loads(netlist.logic_of(node), node, value)
            return self.loads[node]
        if node.kind == "read" and node.name not in self.stores:
            self.stores[node.name] = _stores(netlist, node.name)
            return self.stores[node.name]
        return []

    def in_order(self) -> list[Update]:
        """Later pipeline stages are declared later. With them first, more registers are written in place."""
        loads = [load for register in reversed(self._netlist.next) for load in self.loads.get(register, ())]
        return [*self.outputs, *loads, *(store for each in self.stores.values() for store in each)]


def _without_reset(value: Bits, reset: Bits | None) -> tuple[Bits, list[tuple[int, Bits]]]:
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

    @cache  # The arms share their subtrees.
    def split(value: Bits) -> tuple[Bits, Bits]:
        if value == held:
            return FALSE, value
        node = node_of(value)
        if not node or node.kind != "?":
            return TRUE, value
        condition = node.operands[0]
        if_true, a = split(node.operands[1])
        if_false, b = split(node.operands[2])
        enable = logic.mux(condition, if_true, if_false)
        if if_true == FALSE:
            return enable, b
        if if_false == FALSE:
            return enable, a
        return enable, value if (a, b) == node.operands[1:] else logic.mux(condition, a, b)

    return split(value)


def _loads(logic: Logic, register: Node, value: Bits) -> list[Load]:
    """Splits a register's next value into one `Load` for each run of bits that share an enable."""
    runs: list[tuple[Bits, int, Bits]] = []
    low = 0
    for piece in value:
        enable, part = _split_enable(logic, (piece,), cut(whole(register), low, piece.width))
        if lanes_of(
            enable
        ):  # Each lane keeps its multiplexer, and the load is skipped if none takes a value.
            assert isinstance(logic, LaneLogic)
            enable, part = logic.some(enable), (piece,)
        if runs and runs[-1][0] == enable:
            _, run_low, run_value = runs[-1]
            runs[-1] = enable, run_low, cat([run_value, part])
        else:
            runs.append((enable, low, part))
        low += piece.width
    return [
        Load(enable, (part,), register.owner, register, low) for enable, low, part in runs if enable != FALSE
    ]


def _stores(netlist: Netlist, memory: str) -> list[Store]:
    """A memory's writes, in order of priority. Those to the neighbouring bytes of a wide row become one."""
    logic = netlist.scopes[netlist.memories[memory].owner].logic
    stores = []
    for row, run in groupby(netlist.memories[memory].writes, lambda write: write.row):
        writes = list(run)
        if _are_byte_lanes(writes):
            enables = cat(write.enable for write in writes)
            operands = row, cat(write.value for write in writes), logic.spread(enables)
            stores.append(Store(logic.any(enables), operands, logic.owner, memory, writes[0].low))
        else:
            stores += [
                Store(each.enable, (row, each.value), logic.owner, memory, each.low) for each in writes
            ]
    return stores


def _are_byte_lanes(writes: list[Write]) -> bool:
    places = [(write.low, width_of(write.value)) for write in writes]
    return 8 * len(writes) > WORD and places == [(places[0][0] + 8 * n, 8) for n in range(len(writes))]
