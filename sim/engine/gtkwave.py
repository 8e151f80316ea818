"""Makes a GTKWave save file from a module's ports, so that every block at every configuration has one."""

import math
from pathlib import Path

from vcd.gtkw import GTKWColor, GTKWSave

from .emit import Module
from .ports import Port

PERIOD_NS = 10
"""The clock's period in every trace."""
CYCLES_IN_VIEW, SHORT_TRACE = 32, 250
"""A short trace opens close up, where values can be read. A longer one opens whole."""


def _labels_file(port: Port, folder: Path) -> str:
    """A translation filter, which shows an enum by name."""
    path = folder / f"{port.name}.labels"
    path.write_text("".join(f"{value} {label}\n" for value, label in port.labels.items()))
    return str(path.absolute())


def write_save_file(top: Module, trace: Path, cycles: int) -> None:
    """Writes it beside `trace`: a group for each interface, any `summary` first, with the fields apart."""
    groups: dict[str, list[Port]] = {}
    for port in sorted((*top.ports, *top.probes), key=lambda port: port.group != "summary"):
        groups.setdefault(port.group, []).append(port)
    with trace.with_suffix(".gtkw").open("w") as file:
        save = GTKWSave(file)
        save.dumpfile(str(trace))
        save.size(1500, 950)
        # GTKWave shows about 200 pixels for each 2^-zoom picoseconds.
        save.zoom_markers(
            -math.log2((CYCLES_IN_VIEW if cycles <= SHORT_TRACE else cycles) * PERIOD_NS * 1000 / 5.5)
        )
        save.sst_expanded(False)
        save.signals_width(280)
        for group, ports in groups.items():
            with save.group(group or top.name):
                for port in ports:
                    save.trace(
                        f"{top.name}.{port.name}" + (f"[{port.width - 1}:0]" if port.width > 1 else ""),
                        color=GTKWColor.yellow if port.field in ("valid", "ready") else GTKWColor.normal,
                        datafmt="dec" if port.labels else "bin" if port.width == 1 else "hex",
                        translate_filter_file=_labels_file(port, trace.parent) if port.labels else None,
                    )
