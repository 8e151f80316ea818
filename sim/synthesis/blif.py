"""Flattens BLIF netlists as text. At the gate level Yosys takes minutes and gigabytes to do it."""

from collections.abc import Mapping
from pathlib import Path

PLACE = "@"
"""Stands for an instance's path in a module's nets."""


class _Netlist:
    """One module's gates and latches, with `PLACE` before each net, and the nets at its boundary."""

    def __init__(self, text: str) -> None:
        lines = []
        driven = set()
        read = set()
        self.outputs: list[str] = []
        for line in text.splitlines():
            keyword, *words = line.split() or [""]
            nets = [PLACE + word for word in (words[:2] if keyword == ".latch" else words)]
            if keyword in (".names", ".latch"):
                initial_value = ["0"] if keyword == ".latch" else []
                lines.append(" ".join([keyword, *nets, *initial_value]))
                read.update(nets[:-1])
                driven.add(nets[-1])
            elif keyword == ".outputs":
                self.outputs += nets
            elif keyword[:1] in ("0", "1", "-"):
                lines.append(line)
        self.body = "\n".join(lines) + "\n"
        self.inputs = sorted(read.union(self.outputs) - driven)
        self.outputs = [net for net in self.outputs if net in driven]


def flatten(instances: Mapping[tuple[str, ...], str], netlists: Mapping[str, str], target: Path) -> None:
    """Writes one model. What no instance drives is an input, and what none reads an output.

    In a netlist, a submodule's pin must be a port named `instance.pin`. Once each net has its instance's
    path put in front, that is the very name of the net inside the submodule.
    """
    parsed = {name: _Netlist(text) for name, text in netlists.items()}
    placed = [("".join(f"{step}." for step in path), parsed[name]) for path, name in instances.items()]
    inputs: dict[str, None] = {}  # Ordered sets.
    outputs: dict[str, None] = {}
    for prefix, netlist in placed:
        inputs |= dict.fromkeys(net.replace(PLACE, prefix) for net in netlist.inputs)
        outputs |= dict.fromkeys(net.replace(PLACE, prefix) for net in netlist.outputs)
    with target.open("w", encoding="utf-8") as file:
        file.write(".model flat\n")
        file.writelines(f".inputs {net}\n" for net in inputs if net not in outputs)
        file.writelines(f".outputs {net}\n" for net in outputs if net not in inputs)
        file.writelines(netlist.body.replace(PLACE, prefix) for prefix, netlist in placed)
        file.write(".end\n")
