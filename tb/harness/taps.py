"""Adds wires to a traced build that hold each stream's last beat. The Verilog that users get has none.

A payload means nothing while its `valid` is low, and the testbenches fill it with noise then. Its tap is
a sample-and-hold: it follows the payload while `valid` is high, and keeps that value until the next beat.
The taps depend on the design alone, so a view can change with no new build.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...sim.verilog.emit import Design, Module
from ...sim.verilog.ports import Port
from ...sim.verilog.visibility import MANY_INSTANCES
from ..kit.rig import qualifier

SCOPE = "held"
"""The generate block in the top module that has the taps."""


class Payload(NamedTuple):
    """A port that a `valid` qualifies. Both are named from the top module, as `i_op` or `core.i_op`."""

    signal: str
    valid: str
    width: int


def held(signal: str) -> str:
    """The path of a signal's tap. That of a `valid` is high from the first beat on."""
    return f"{SCOPE}.{signal.replace('.', '_')}"


def _modules(design: Design) -> dict[str, Module]:
    """The top module and those directly in it, which are what a trace has, by the prefix of their signals."""
    children = {f"{name}.": design.modules[child] for name, child in design.top.children.items()}
    return {"": design.top, **children}


def ports_by_path(design: Design) -> dict[str, Port]:
    return {
        f"{prefix}{port.name}": port
        for prefix, module in _modules(design).items()
        for port in (*module.ports, *module.probes)
    }


def _payloads(modules: Mapping[str, Module]) -> Iterator[Payload]:
    for prefix, module in modules.items():
        ports = (*module.ports, *module.probes)
        for port in ports:
            if valid := qualifier(port, ports):
                yield Payload(f"{prefix}{port.name}", f"{prefix}{valid}", port.width)


def payloads(design: Design) -> list[Payload]:
    return list(_payloads(_modules(design)))


def tapped(design: Design) -> list[Payload]:
    """All of them, but for those of a module that is one of many lanes, banks or nodes."""
    modules = _modules(design)
    instances = Counter(module.name for module in modules.values())
    few = {prefix: module for prefix, module in modules.items() if instances[module.name] < MANY_INSTANCES}
    return list(_payloads(few))


def _sample_and_hold(tap: Payload, top: str) -> list[str]:
    wire = held(tap.signal).removeprefix(f"{SCOPE}.")
    bits = f"[{tap.width - 1}:0] " if tap.width > 1 else ""
    # Verilator leaves a name that starts with an underscore out of the trace.
    return [
        f"reg {bits}_{wire} = 0;",
        f"wire {bits}{wire} = {top}.{tap.valid} && !rst ? {top}.{tap.signal} : _{wire};",
        f"always @(posedge clk) _{wire} <= {wire};",
    ]


def with_taps(design: Design) -> Design:
    """The taps go at the end of the top module, so line numbers stay as they were."""
    top = design.top
    fields = tapped(design)
    valids = [Payload(valid, valid, 1) for valid in dict.fromkeys(tap.valid for tap in fields)]
    body = "".join(f"    {line}\n" for tap in valids + fields for line in _sample_and_hold(tap, top.name))
    text = top.text.removesuffix("endmodule\n") + f"  if (1) begin : {SCOPE}\n{body}  end\nendmodule\n"
    return Design({**design.modules, top.name: replace(top, text=text)})
