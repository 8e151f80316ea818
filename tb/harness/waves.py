"""Turns a block's view and a trace into a GTKWave save file.

GTKWave cannot decode BF16, an instruction or a packet, but it can look a value up in a table. So each row
is the concatenation of its fields, with a table of the text for every value that it takes in the trace.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pywellen

from ...sim.tools import gtkwave
from ...sim.tools.cache import say
from ...sim.tools.gtkwave import Group, Slice, Style, Window
from ...sim.tools.outputs import Folder
from ...sim.verilog.emit import Design
from ...sim.verilog.gtkwave import PERIOD_PS, default_window, port_groups
from ..kit.view import Bits, Field, Row, Section, signals
from ..results import Verdict
from .taps import held, payloads, ports_by_path, tapped

_HANDSHAKE = re.compile(r"(?<!in)valid$|ready$")
_MOST_CLOCKS_DRAWN = 64
_FILL = "DarkGreen"
_BLANK = gtkwave.filled(" ", "black")
"""A translate filter has no empty label."""


class ViewError(LookupError):
    """A view names something that the design does not have."""


class Trace:
    """An FST file, whose signals are named from the top module."""

    def __init__(self, path: Path, top: str) -> None:
        self._top = top
        waveform = pywellen.Waveform(str(path))  # pyright: ignore[reportAttributeAccessIssue]
        self._variables = {each.full_name: each for each in waveform.all_vars()}

    def slice(self, field: Field) -> Slice:
        signal = f"{self._top}.{field.signal if isinstance(field, Bits) else field}"
        if signal not in self._variables:
            raise ViewError(f"the view shows {signal}, which is not in the trace")
        width = self._variables[signal].bitwidth
        if not isinstance(field, Bits):
            return Slice.whole(signal, width)
        if field.offset + field.width > width:
            raise ViewError(f"the view shows bit {field.offset + field.width - 1} of {signal}'s {width} bits")
        return Slice(signal, width, field.offset, field.width)

    def changes(self, slices: Sequence[Slice]) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Each time at which any of their signals changes, with the value of every slice from then on."""
        events = sorted(
            (time, index, value >> part.offset & (1 << part.width) - 1)
            for index, part in enumerate(slices)
            for time, value in self._variables[part.signal].signal
        )
        values = [0] * len(slices)
        for time, simultaneous in groupby(events, key=lambda event: event[0]):
            for _, index, value in simultaneous:
                values[index] = value
            yield time, tuple(values)


def _signal(field: Field) -> str:
    return field.signal if isinstance(field, Bits) else field


def _concatenate(slices: Sequence[Slice], values: Sequence[int]) -> int:
    whole = 0
    for part, value in zip(slices, values, strict=True):
        whole = whole << part.width | value
    return whole


class _Renderer:
    """Finds a row's bits in the trace, and gives each value its text."""

    def __init__(self, design: Design, trace: Trace) -> None:
        self._trace = trace
        self._ports = ports_by_path(design)
        self._valid_of = {payload.signal: payload.valid for payload in payloads(design)}
        self._has_tap = {payload.signal for payload in tapped(design)}

    def _tapped(self, field: Field) -> Field:
        """A payload's tap stands in for it."""
        if _signal(field) not in self._has_tap:
            return field
        return field._replace(signal=held(field.signal)) if isinstance(field, Bits) else held(field)

    def _condition(self, row: Row) -> Field | None:
        valid = self._valid_of.get(_signal(row.fields[0]))
        if row.hold and _signal(row.fields[0]) not in self._has_tap:
            raise ViewError(f"the view holds {_signal(row.fields[0])}, which has no tap")
        return row.when or (held(valid) if valid and row.hold else valid)

    def _text(self, row: Row, values: Sequence[int]) -> object:
        if row.text:
            return row.text(*values)
        ports = [self._ports.get(field) if isinstance(field, str) else None for field in row.fields]
        names = [port.labels if port else {} for port in ports]
        return " ".join(labels.get(value, str(value)) for labels, value in zip(names, values, strict=True))

    def render(self, row: Row) -> gtkwave.Row:
        slices = [self._trace.slice(self._tapped(field)) for field in row.fields]
        if condition := self._condition(row):
            slices.append(self._trace.slice(condition))
        shown = gtkwave.Row(slices, row.label, is_handshake=bool(_HANDSHAKE.search(row.label)))
        if shown.width == 1:
            return shown
        labels = {}
        for values in {values for _, values in self._trace.changes(slices)}:
            is_idle = condition and not values[-1]
            text = None if is_idle else self._text(row, values[: len(row.fields)])
            labels[_concatenate(slices, values)] = (
                _BLANK if text is None else gtkwave.filled(str(text), _FILL)
            )
        return replace(shown, labels=labels)


def _end_of(cycle: int) -> int:
    """The time of the edge that ends a cycle of a run's first case. Cycle 1 is the reset, and only a half."""
    return cycle * PERIOD_PS - PERIOD_PS // 2


def _window(verdicts: Sequence[Verdict]) -> Window:
    """A lone case's transaction, after a little of what led up to it."""
    if len(verdicts) != 1 or not verdicts[0].transaction:
        return default_window(sum(verdict.cycles for verdict in verdicts))
    first, last = verdicts[0].transaction
    start, stop = _end_of(first - 1), _end_of(last)
    margin = (stop - start) // 50
    return Window(max(start - margin, _end_of(1)), stop)


def _sections(path: Path, design: Design, view: Sequence[Section], window: Window) -> list[Group]:
    if window.stop - window.start <= _MOST_CLOCKS_DRAWN * PERIOD_PS:
        view = [("", signals("clk")), *view]
    renderer = _Renderer(design, Trace(path, design.top.name))
    return [Group(name, [renderer.render(row) for row in rows], Style.HEADING) for name, rows in view if rows]


def write_save_file(
    folder: Folder, path: Path, design: Design, view: Sequence[Section], verdicts: Sequence[Verdict]
) -> Path:
    """The view's sections, and beneath them every port, in closed groups. With no view those are open."""
    groups = port_groups(design.top)
    window = _window(verdicts)
    try:
        sections = _sections(path, design, view, window) if view else []
    except ViewError as error:  # Whoever is debugging a failure still needs the waves.
        say(f"Warning: the waves show the ports alone, as {error}")
        sections = []
    if sections:
        ports = [group._replace(style=Style.CLOSED) for group in groups]
        groups = [*sections, Group("All ports, in hex", [], Style.HEADING), *ports]
    return gtkwave.write_save_file(folder, path, groups, window)
