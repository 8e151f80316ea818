"""A mesh of `d1_node` blocks in the native engine, whose events are checked and tallied as it runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ....hw.config import NodeConfig
from ....hw.d1.node_ports import WATCH
from ....hw.d1.scalar.ports import Cause, State
from ....hw.noc.router import faults as router
from ...catalogue import BLOCKS
from ...engine.native import Storage, Topology, Trace
from ...engine.native.tuner import ThreadTuner
from ...programs.elf import Executable
from ...runtime.timeline import failed_run_path
from ...tools.errors import UsageError
from ...tools.progress import cycle_counter
from ...traffic import join_mesh
from ..diagnosis import faults, transfers
from ..diagnosis.frames import locate
from ..diagnosis.inspector import Inspector
from ..diagnosis.permissions import DramPermissions, Permissions
from ..dram import Dram
from ..types import Beats, Place
from .base import SLICE_CYCLES, Machine, Watchers
from .dram_column import add_dram_column
from .history import ACTIVITIES, ActivityHistory
from .outcome import Outcome, SemaphoreWait, Thread
from .timeline import write_timeline

LONGEST_SIDE = 32
COUNTERS = {"counters_": "scalar_", "vector_counters_": "vector_", "dma_counters_": "dma_"}
"""For the prefix of each group of counter ports, the prefix of their names in `Run.counters`."""


def mesh_places(mesh: Any) -> list[Place]:
    """The nodes of a mesh of (columns, rows), row by row, which is how they are numbered."""
    sides = mesh if isinstance(mesh, tuple | list) else ()
    if len(sides) != 2 or not all(isinstance(n, Integral) and 1 <= int(n) <= LONGEST_SIDE for n in sides):
        raise UsageError(f"a mesh is (columns, rows), each 1 to {LONGEST_SIDE}, not {mesh!r}")
    return [(x, y) for y in range(sides[1]) for x in range(sides[0])]


class Mesh(Machine):
    """A `Machine` of whole nodes, and the ports of `dram`, whose contents are in `storages` or else zeros."""

    keeps_calls = True

    def __init__(
        self,
        mesh: tuple[int, int],
        config: NodeConfig,
        *,
        dram: Dram | None = None,
        storages: Sequence[Storage] = (),
        waves: Trace | None = None,
    ) -> None:
        places = self._places(mesh)
        self._columns = mesh[0]
        self._dram = dram
        self._storages = storages
        self._dram_column: Mapping[Place, int] = {}
        """The engine's number for each port, and for each router between them."""
        super().__init__(self.topology(mesh, config), places, config, waves)

    def topology(self, mesh: tuple[int, int], config: NodeConfig) -> Topology:
        design = BLOCKS["d1_node"].design(config.traced)
        topology = Topology()
        columns, rows = mesh
        pins = {"columns": columns, "rows": rows}
        if self._dram:
            pins["dram_ports"] = sum(1 << row for row in self._dram.rows)
        nodes = {(x, y): topology.add(design, x=x, y=y, **pins) for x, y in mesh_places(mesh)}
        if self._dram:
            self._dram_column = add_dram_column(topology, mesh, config, self._dram, self._storages)
        join_mesh(topology, {**nodes, **self._dram_column})
        return topology

    def run(
        self,
        program: Executable,
        threads: int,
        max_cycles: int,
        watchers: Watchers,
        *,
        timeline: Path | None = None,
        mark: int | None = None,
        permissions: Permissions | None = None,
        dram_permissions: Mapping[int, DramPermissions] | None = None,
    ) -> Outcome:
        """Also looks for races and, given permissions, for accesses beyond them. The DRAM's are by row.

        `mark` is the PC of a call. With it, the history and the counters begin when a thread first gets
        there, so that start-up code is not counted.
        """
        if timeline is not None and self.ranks.size > 1:
            raise UsageError("a timeline needs every node in one process")
        self.history = ActivityHistory(len(self.places), keep=timeline is not None)
        self._mark = mark
        self._counts_at_start = self._counts()
        self.record("activity", *transfers.STREAMS, *self.streams("accessed"))
        if self._mark is None:
            self.history.start = self.engine.cycle
        self._inspector = Inspector(
            program,
            self.places,
            self.calls,
            self.ranks,
            size=self.config.sram_size,
            columns=self._columns,
            dram=self._dram,
            permissions=permissions,
            dram_permissions=dram_permissions or {},
        )
        rows = self._dram.rows if self._dram and timeline is not None else ()
        ports = {row: self._dram_column[self._columns, row] for row in rows}
        for port in ports.values():
            self.engine.record(port, "transferred")
        outcome = super().run(program, threads, max_cycles, watchers)
        last_event = max(self.ranks.all_gather([self.history.last_event]))
        self.history.finish(self.engine.cycle if outcome.failed else last_event)
        if timeline is not None:
            path = failed_run_path(timeline) if outcome.failed else timeline
            served = {row: self.engine.drain(port, "transferred") for row, port in ports.items()}
            write_timeline(path, self.places, threads, self.history, served)
        return outcome

    def run_unchecked(
        self, program: Executable, threads: int, max_cycles: int, expected_cycles: int | None
    ) -> Outcome:
        """Records only `console`, for the caller to drain. A status that is not 0 ends it as a fault does."""
        self._counts_at_start = self._counts()
        self.record("console")
        self.start(program.entry, threads)
        team = min(len(os.sched_getaffinity(0)), len(self.nodes))
        tuner = ThreadTuner(team) if team > 1 and self.ranks.size == 1 else None
        with self._timed(), cycle_counter(expected_cycles) as progress:
            for _ in self.engine.slices(max_cycles, SLICE_CYCLES, tuner):
                progress.update(SLICE_CYCLES)
                if any(self.ranks.all_gather([self._any_fault(threads) or self._any_status(threads)])):
                    break
        outcome = self._outcome(program, threads, b"", max_cycles)
        if outcome.exit_status and outcome.failed != State.FAULTED:  # The others were only cut short.
            exited = tuple(thread for thread in outcome.threads if thread.state == State.EXITED)
            return replace(outcome, threads=exited, busy=(), dram_busy=False)
        return outcome

    def counters(self) -> list[dict[str, int]]:
        """Each node's performance counters by name, counted from the mark."""
        pairs = zip(self._counts(), self._counts_at_start, strict=True)
        return self.ranks.all_gather(
            {name: n - before[name] for name, n in now.items()} for now, before in pairs
        )

    def activity(self) -> dict[str, int]:
        """Every cycle of every node, by what it was doing."""
        totals = sum(self.ranks.all_gather([self.history.tally.sum(axis=0)]))
        return dict(zip(ACTIVITIES, np.asarray(totals).tolist(), strict=True))

    def _boot(self) -> None:
        super()._boot()
        self._inspector: Inspector | None = None

    def _any_status(self, threads: int) -> bool:
        get = self.engine.get
        return any(
            State(get(node, f"status_{n}_state")) == State.EXITED and get(node, f"status_{n}_value")
            for node in self.nodes
            for n in range(threads)
        )

    @property
    def _forbidden_writes(self) -> Mapping[int, str]:
        return self._inspector.faults if self._inspector else {}

    def _places(self, mesh: tuple[int, int]) -> list[Place]:
        return mesh_places(mesh)

    def _counts(self) -> list[dict[str, int]]:
        names = {
            port.name: prefix + port.name.removeprefix(port_prefix)
            for port_prefix, prefix in COUNTERS.items()
            for port in self.ports
            if port.name.startswith(port_prefix)
        }
        names |= {f"status_{n}_retired": f"thread_{n}_retired" for n in range(self.config.threads)}
        return [{name: self.engine.get(node, port) for port, name in names.items()} for node in self.nodes]

    def _slices(self, limit: int) -> Iterator[int]:
        """A slice ends when the first node is at the mark, so that the counters can be read there."""
        first = self.engine.cycle
        ports = [f"status_{thread}_pc" for thread in range(self.config.threads)]
        if self._mark is not None:
            step = SLICE_CYCLES if self.ranks.size == 1 else 1  # No rank can see another's outputs.
            with self.engine.watching(0, ports, self._mark):
                for cycle in self.engine.slices(limit, step):
                    if any(self.ranks.all_gather(self.engine.get(0, port) == self._mark for port in ports)):
                        self._counts_at_start = self._counts()
                        break
                    if (cycle - first) % SLICE_CYCLES == 0:
                        yield cycle
                    if self.history.start is not None:  # It got there while the others were being started.
                        break
            yield self.engine.cycle
        yield from super()._slices(limit - (self.engine.cycle - first))

    def _observe(self, retired: Beats) -> None:
        if self._mark is not None and self.history.start is None:
            entries = (calls.first_retired.get(self._mark) for calls in self.calls)
            self.history.start = min(self.ranks.all_gather(filter(None, entries)), default=None)
        streams = {name: self.drain(name) for name in ("activity", *transfers.STREAMS)}
        self.history.feed(
            {name: streams[name] for name in ("activity", "arrival", *self.streams("transferred"))}
        )
        # A list that faults has no last transfer, so it is not known which of those after it were its own.
        streams["launched"] = [
            beats[:0] if len(beats) and self.engine.get(node, "fault_descriptor") else beats
            for node, beats in enumerate(streams["launched"])
        ]
        *load_ports, store_port = self.streams("accessed")
        assert self._inspector
        self._inspector.feed(
            retired, self.drain(*load_ports), self.drain(store_port), streams, self.engine.cycle
        )

    def _faulted(self, node: int, threads: int) -> bool:
        late = (self.engine.get(node, port) for port in ("fault_cause", "router_fault_cause"))
        return any(late) or node in self._forbidden_writes or super()._faulted(node, threads)

    def _all_late_faults(self, program: Executable) -> Iterator[tuple[Place, str]]:
        return ((self.places[n], text) for n in self.nodes for text in self._late_faults(n, program))

    def _late_faults(self, node: int, program: Executable) -> Iterator[str]:
        """Describes a node's faults that stopped no thread: a forbidden write, the DMA's, the router's."""

        def values(prefix: str, fields: str) -> list[int]:
            return [self.engine.get(node, f"{prefix}_{field}") for field in fields.split()]

        if node in self._forbidden_writes:
            yield self._forbidden_writes[node]
        if cause := self.engine.get(node, "fault_cause"):
            value, descriptor, x, y = values("fault", "value descriptor node_x node_y")
            text = faults.describe_transfer_fault(Cause(cause), value, descriptor, (x, y))
            if descriptor and (last := self.calls[node].last_list):
                text += f"; the last dma_list was thread {last[0]}'s, {locate(program, last[1])}"
            if (
                self._inspector
                and Cause(cause) == Cause.DRAM_OUT_OF_RANGE
                and node in self._inspector.beyond_dram
            ):
                text += f", in {self._inspector.beyond_dram[node]}"
            yield text
        if cause := self.engine.get(node, "router_fault_cause"):
            x, y, *corners = values("router_fault", "source_x source_y dest_x0 dest_y0 dest_x1 dest_y1")
            yield faults.describe_router_fault(router.Cause(cause), (x, y), corners)

    def _thread(self, node: int, number: int) -> Thread:
        watch = {name: self.engine.get(node, f"watch_{number}_{name}") for name in WATCH.members}
        wait = SemaphoreWait(**watch) if watch.pop("armed") else None
        return replace(super()._thread(node, number), node=self.places[node], wait=wait)

    def _outcome(self, program: Executable, threads: int, output: bytes, max_cycles: int) -> Outcome:
        return replace(
            super()._outcome(program, threads, output, max_cycles),
            late_faults=tuple(self.ranks.all_gather(self._all_late_faults(program))),
            warnings=self._inspector.warnings() if self._inspector else (),
            dram_busy=not all(self.engine.get(number, "idle") for number in self._dram_column.values()),
            busy=tuple(
                self.ranks.all_gather(self.places[n] for n in self.nodes if not self.engine.get(n, "idle"))
            ),
        )
