"""Lays out a module's ports for GTKWave, so that any trace of any design has a save file."""

from pathlib import Path

from ..tools import gtkwave
from ..tools.gtkwave import Group, Row, Slice, Window
from ..tools.outputs import Folder
from .emit import Module

PERIOD_NS = 10
"""The clock's period in every trace."""
PERIOD_PS = PERIOD_NS * 1000
"""The same, in a trace's unit of time."""
CYCLES_IN_VIEW = 32
SHORT_TRACE = 250


def port_groups(top: Module) -> list[Group]:
    """A group for each interface, with its fields apart and its enums by name. Any `summary` is first."""
    groups: dict[str, list[Row]] = {}
    for port in sorted((*top.ports, *top.probes), key=lambda port: port.group != "summary"):
        signal = Slice.whole(f"{top.name}.{port.name}", port.width)
        row = Row([signal], labels=port.labels, is_handshake=port.field in ("valid", "ready"))
        groups.setdefault(port.group or top.name, []).append(row)
    return [Group(name, rows) for name, rows in groups.items()]


def default_window(cycles: int) -> Window:
    """A short trace opens close up, where values can be read. A longer one opens whole."""
    return Window(0, (CYCLES_IN_VIEW if cycles <= SHORT_TRACE else cycles) * PERIOD_PS)


def write_save_file(folder: Folder, top: Module, trace: Path, cycles: int) -> Path:
    """Writes a view of all the ports beside `trace`, which is in `folder`."""
    return gtkwave.write_save_file(folder, trace, port_groups(top), default_window(cycles))
