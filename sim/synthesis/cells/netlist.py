"""A module between Yosys and ABC: technology-independent gates among placed cells, read from BLIF."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .library import Library

CLOCK = "clk"
WIRE = "1 1\n"
"""The cover of a gate that only copies its input."""


class Gate(NamedTuple):
    inputs: tuple[str, ...]
    cover: str
    """Its truth table, as BLIF's lines. With no inputs it is a constant."""


class Cell(NamedTuple):
    """A flip-flop or a clock gate from the library, or an instance of another module."""

    kind: str
    name: str
    inputs: Mapping[str, str]
    """The net on each pin."""
    outputs: Mapping[str, str]


@dataclass
class Netlist:
    """Every net is one bit."""

    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    """The net of each port."""
    gates: dict[str, Gate] = field(default_factory=dict)
    """By the net that each drives."""
    cells: list[Cell] = field(default_factory=list)

    def source(self, net: str) -> str:
        """The net that this one is a copy of, or else itself."""
        while (gate := self.gates.get(net)) and gate.cover == WIRE:
            (net,) = gate.inputs
        return net

    def ungroup(self, instance: Cell, inner: "Netlist") -> None:
        """Adds the contents of a submodule, in place of its `instance`."""
        prefix = f"{instance.name}."

        def outer(net: str) -> str:
            return instance.inputs.get(net) or prefix + net

        def rewired(pins: Mapping[str, str]) -> dict[str, str]:
            return {pin: outer(net) for pin, net in pins.items()}

        for net, gate in inner.gates.items():
            self.gates[prefix + net] = Gate(tuple(map(outer, gate.inputs)), gate.cover)
        for port, net in instance.outputs.items():
            self.gates[net] = Gate((outer(inner.outputs[port]),), WIRE)
        for cell in inner.cells:
            self.cells.append(
                Cell(cell.kind, prefix + cell.name, rewired(cell.inputs), rewired(cell.outputs))
            )

    def sweep(self) -> None:
        """Removes the gates and cells that reach no output, such as those behind an unused port."""
        drivers = {net: cell for cell in self.cells for net in cell.outputs.values()}
        live_nets: set[str] = set()
        live_cells: set[str] = set()
        pending = list(self.outputs.values())
        while pending:
            net = pending.pop()
            if net in live_nets:
                continue
            live_nets.add(net)
            if net in self.gates:
                pending += self.gates[net].inputs
            elif net in drivers and drivers[net].name not in live_cells:
                live_cells.add(drivers[net].name)
                pending += drivers[net].inputs.values()
        self.gates = {net: gate for net, gate in self.gates.items() if net in live_nets}
        self.cells = [cell for cell in self.cells if cell.name in live_cells]


def parse(blif: str, library: Library, submodules: Mapping[str, Netlist]) -> Netlist:
    """Reads what `write_blif -cname` wrote."""
    netlist = Netlist()
    for statement in blif.split("\n."):
        line, _, cover = statement.partition("\n")
        keyword, *words = line.split() or [""]
        if keyword == "inputs":
            netlist.inputs = words
        elif keyword == "outputs":
            netlist.outputs = {port: port for port in words}
        elif keyword == "names":
            netlist.gates[words[-1]] = Gate(tuple(words[:-1]), f"{cover}\n" if cover else "")
        elif keyword == "subckt":
            kind, *connections = words
            driven = (submodules.get(kind) or library.cells[kind]).outputs
            pins = dict(connection.split("=", 1) for connection in connections)
            inputs = {pin: net for pin, net in pins.items() if pin not in driven}
            outputs = {pin: net for pin, net in pins.items() if pin in driven}
            netlist.cells.append(Cell(kind, "", inputs, outputs))
        elif keyword == "cname" and netlist.cells and not netlist.cells[-1].name:
            netlist.cells[-1] = netlist.cells[-1]._replace(name=words[0])
    return netlist
