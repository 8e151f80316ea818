"""Writes the Verilator configuration that says which of a design's signals a host can reach."""

from collections import Counter

from .emit import CLOCK, RESET, Design

MANY_INSTANCES = 3
UNTRACED_INSTANCES = 128
"""A module with this many instances is left out of waves, whose code would take minutes to compile."""


def _visibility(design: Design, *, ports: bool, shares_code: bool) -> str:
    """Makes macros' memories visible by name, and the top's ports if asked. Exposing all would be slower."""
    top = design.top
    names = [("rw", module.name, memory) for module in design.modules.values() for memory in module.memories]
    # Verilator compiles a module once for all its instances only if it may not optimise through the ports.
    counts = Counter(module.name for module in design.instances.values())
    for module in design.modules.values():
        if shares_code and counts[module.name] >= MANY_INSTANCES:
            names += [("rd", module.name, port.name) for port in module.ports if port not in (CLOCK, RESET)]
    if ports:
        names += [("rd" if port.output else "rw", top.name, port.name) for port in (*top.ports, *top.probes)]
    lines = [f'public_flat_{access} -module "{module}" -var "{name}"' for access, module, name in names]
    lines += [
        f'tracing_off -file "*{name}.v"' for name, count in counts.items() if count >= UNTRACED_INSTANCES
    ]
    return "\n".join(["`verilator_config", *lines, ""])


def verilator_files(design: Design, *, ports: bool, shares_code: bool = True) -> dict[str, str]:
    """The design's Verilog, after its configuration. cocotb needs the top's `ports`, and C++ does not.

    If it `shares_code` among a module's instances, the model builds sooner and runs more slowly.
    """
    return {"visible.vlt": _visibility(design, ports=ports, shares_code=shares_code), **design.files}
