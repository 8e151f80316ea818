"""Maps one module's gates to the library with ABC, and writes the module as structural Verilog."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ...tools.cache import cached, say
from ...tools.errors import ToolError
from ...tools.toolchain import YOSYS, version
from .library import DRIVEN_PINS, Library
from .netlist import CLOCK, WIRE, Netlist

MOST_FANOUT = 10
SCRIPT = (
    "strash; &get -n; &st; &dch; &nf; &st; &syn2; &if -g -K 6; &synch2; &if -g -K 6; &synch2; &nf; &put",
    f"topo; buffer -p -c -N {MOST_FANOUT}; topo; upsize -c; dnsize -c",
)

Sink = tuple[int | None, str]
"""An input pin of the cell of that number, or with no number, an output port."""


@dataclass(frozen=True)
class Mapped:
    """One module in cells. In its Verilog, cell number n of the `Netlist` is the instance `c<n>`."""

    verilog: str
    logic_area: float
    register_area: float
    """Of the flip-flops and clock gates."""


def port_names(netlist: Netlist) -> dict[str, str]:
    """Short names for Verilog, which has no need of the real ones and would have to escape them."""
    ports = enumerate([*netlist.inputs, *netlist.outputs])
    return {port: port if port == CLOCK else f"p{number}" for number, port in ports}


def input_loads(netlist: Netlist) -> Counter[str]:
    """About how many pins each input will drive, once it is buffered."""
    readers = Counter(net for gate in netlist.gates.values() for net in gate.inputs)
    readers.update(net for cell in netlist.cells for net in cell.inputs.values())
    return Counter({port: min(readers[port], 2 * DRIVEN_PINS) for port in netlist.inputs})


def _load_groups(netlist: Netlist, loads: Mapping[str, Counter[str]]) -> Iterator[tuple[str, list[Sink]]]:
    """Shares each net's sinks among outputs of ABC's network, so that it buffers a net that has many.

    Clocks are ideal, and left out. So is a net that has few sinks and no gate behind it, as that is a wire.
    """
    clocks = {CLOCK}
    for cell in netlist.cells:
        if cell.kind not in loads and not cell.name.endswith("@"):
            clocks.update(cell.outputs.values())
    sinks: defaultdict[str, list[tuple[Sink, int]]] = defaultdict(list)
    for number, cell in enumerate(netlist.cells):
        for pin, net in cell.inputs.items():
            load = loads[cell.kind][pin] if cell.kind in loads else 1
            sinks[netlist.source(net)].append(((number, pin), load))
    for port, net in netlist.outputs.items():
        sinks[netlist.source(net)].append(((None, port), 1))

    for net, readers in sinks.items():
        is_wire = net not in netlist.gates and sum(load for _, load in readers) <= 2 * DRIVEN_PINS
        is_constant = net in netlist.gates and not netlist.gates[net].inputs
        if net in clocks or is_wire or is_constant:
            continue
        group: list[Sink] = []
        total = 0
        for sink, load in readers:
            if group and total + load > 2 * DRIVEN_PINS:
                yield net, group
                group = []
                total = 0
            group.append(sink)
            total += load
        yield net, group


def _map(name: str, network: str, library: Library) -> str:
    """Runs ABC on a combinational network. Both it and the result are BLIF."""
    reads = (f'read_scl "{library.abc_library}"', f'read_constr "{library.abc_constraints}"')
    script = "\n".join([*reads, "read_blif logic.blif", *SCRIPT, "write_blif cells.blif", ""])

    def make(folder: Path) -> None:
        say(f"Mapping {name}")
        (folder / "logic.blif").write_text(network, encoding="utf-8")
        (folder / "script.abc").write_text(script, encoding="utf-8")
        printed = YOSYS.run("yosys-abc", "-s", "-f", "script.abc", cwd=folder)
        if not (folder / "cells.blif").exists():
            raise ToolError(f"ABC could not map {name}:\n{printed[-2000:]}")
        (folder / "logic.blif").unlink()

    text = cached("synthesis", (version(YOSYS), script, network), "cells.blif", make).read_text(
        encoding="utf-8"
    )
    return re.sub(r"\\\n", "", text)


def map_module(name: str, netlists: Mapping[str, Netlist], library: Library) -> Mapped:
    netlist = netlists[name]
    submodules = {cell.kind: netlists[cell.kind] for cell in netlist.cells if cell.kind in netlists}
    groups = list(_load_groups(netlist, {kind: input_loads(each) for kind, each in submodules.items()}))

    # Nets are numbered as they are met, so a module whose signals are only renamed is not mapped again.
    numbers = count()
    nets: defaultdict[str, str] = defaultdict(lambda: f"n{next(numbers)}")
    lines = [f".names {nets[net]} o{number}\n{WIRE}" for number, (net, _) in enumerate(groups)]
    lines += [
        f".names {' '.join(nets[each] for each in (*gate.inputs, net))}\n{gate.cover}"
        for net, gate in netlist.gates.items()
    ]
    sources = " ".join(short for net, short in nets.items() if net not in netlist.gates)
    outputs = [f"o{number}" for number in range(len(groups))]
    network = f".model logic\n.inputs {sources}\n.outputs {' '.join(outputs)}\n{''.join(lines)}.end\n"
    mapped = _map(name, network, library) if groups else ""

    ports = port_names(netlist)
    buffered = {sink: output for output, (_, sinks) in zip(outputs, groups, strict=True) for sink in sinks}
    aliases = {nets[port]: ports[port] for port in netlist.inputs}
    statements = []
    logic_area = 0.0
    gates = [line.split() for line in re.findall(r"(?m)^\.(?:gate|barbuf) .*", mapped)]
    for keyword, kind, *pins in gates:
        if keyword == ".barbuf":
            statements.append(f"assign {pins[0]} = {aliases.get(kind, kind)};")
        elif kind not in library.cells:
            statements.append(f"assign {pins[0].split('=')[1]} = 1'b{int(kind == '_const1_')};")
        else:
            connections = (pin.split("=") for pin in pins)
            wiring = ",".join(f".{pin}({aliases.get(net, net)})" for pin, net in connections)
            statements.append(f"{kind} g{len(statements)}({wiring});")
            logic_area += library.cells[kind].area

    def driver(sink: Sink, net: str) -> str:
        net = netlist.source(net)
        if sink in buffered:
            return buffered[sink]
        if net in netlist.gates:
            return f"1'b{int(bool(netlist.gates[net].cover))}"
        return aliases.get(nets[net], nets[net])

    pin_names = {kind: port_names(each) for kind, each in submodules.items()}
    for number, cell in enumerate(netlist.cells):
        pins = {pin: driver((number, pin), net) for pin, net in cell.inputs.items()}
        pins |= {pin: nets[net] for pin, net in cell.outputs.items()}
        renamed = pin_names.get(cell.kind, {})
        wiring = ",".join(f".{renamed.get(pin, pin)}({net})" for pin, net in pins.items())
        statements.append(f"{cell.kind} c{number}({wiring});")
    statements += [
        f"assign {ports[port]} = {driver((None, port), net)};" for port, net in netlist.outputs.items()
    ]

    header = [f"module {name}({','.join(ports.values())});"]
    header += [
        f"{'output' if port in netlist.outputs else 'input'} {short};" for port, short in ports.items()
    ]
    register_area = sum(
        library.cells[cell.kind].area for cell in netlist.cells if cell.kind not in submodules
    )
    return Mapped("\n".join([*header, *statements, "endmodule", ""]), logic_area, register_area)
