"""The Python interface to the cycle-based simulator in core.cpp.

Python builds the system and inspects it between runs, and is never in the cycle loop.
"""

import os
import sys
import time
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from ...tools.errors import CycleLimitError, UsageError
from . import libraries, wiring
from .delays import NO_DELAYS, Delays
from .instance import ModelInstance, instance_of
from .recorder import Recorder
from .storage import Storage
from .topology import Topology
from .trace import OpenTrace, Trace
from .tuner import ThreadTuner

SLICE_SECONDS = 0.1
"""How long the core runs before it returns to Python, which then handles Ctrl-C and shows progress."""
NODES_WORTH_A_THREAD = 32
MOST_THREADS = 256


def default_threads(nodes: int, processes: int = 1) -> int:
    return max(1, min(len(os.sched_getaffinity(0)) // processes, nodes // NODES_WORTH_A_THREAD))


def as_bytes(values: ArrayLike | bytes) -> NDArray[np.uint8]:
    return np.frombuffer(values if isinstance(values, bytes) else np.asarray(values).tobytes(), np.uint8)


def _destroy(
    cores: list[int], copies: list[ModelInstance], storages: list[Storage], traces: list[OpenTrace]
) -> None:
    for core in cores:
        libraries.core().dojix_engine_destroy(core)
    for copy in copies:
        copy.destroy()
    for storage in storages:
        storage.close()
    while traces:
        traces.pop().publish()


class Engine:
    """Simulates a topology, whose nodes start just out of reset with memories of zeros.

    With `skip_idle`, a node is not evaluated while it is `idle` and nothing arrives for it. Closing the
    engine completes the traces.
    """

    def __init__(
        self,
        topology: Topology,
        *,
        threads: int | None = None,
        skip_idle: bool = True,
        trace: Trace | None = None,
    ) -> None:
        threads = default_threads(len(topology.nodes)) if threads is None else threads
        if threads not in range(1, MOST_THREADS + 1):
            raise UsageError(f"threads must be 1 to {MOST_THREADS}, not {threads}")
        if trace:
            trace.check(topology)
        topology.check_links()
        self._topology = topology
        self._threads = threads
        self._skip_idle = skip_idle
        self._library = libraries.core()
        self._cores: list[int] = []
        self._copies: list[ModelInstance] = []
        self._axi: dict[tuple[int, str], int] = {}
        own_storages = {key: Storage() for key in topology.memories if key not in topology.storages}
        self._storages = topology.storages | own_storages
        self._recorders: dict[tuple[int, str], Recorder] = {}
        self._traces: list[OpenTrace] = []
        self._is_watching = False
        self._closer = weakref.finalize(
            self, _destroy, self._cores, self._copies, [*own_storages.values()], self._traces
        )
        with self._closing_if_memory_runs_out():
            for number in range(len(topology.nodes)):
                self._copies.append(self._power_up(number, traced=bool(trace and number in trace.nodes)))
            self._start_core(trace)

    def _power_up(self, number: int, *, traced: bool) -> ModelInstance:
        node = self._topology.nodes[number]
        copy = instance_of(node.design, traced=traced)
        for name, value in node.pins.items():
            copy.set(name, value)
        copy.reset()
        return copy

    def power_cycle(self, retained: Mapping[str, slice]) -> None:
        """As `reset`, but inputs, and the state that a reset does not reach, are as in a new engine too.

        Only the attached memories keep their contents, and the `retained` rows of the macros of those names.
        """
        with self._closing_if_memory_runs_out():
            for number in range(len(self._copies)):
                old = self._copy(number)
                new = self._power_up(number, traced=False)
                for path in retained.keys() & old.design.memories.keys():
                    new.memory(path)[0][retained[path]] = old.memory(path)[0][retained[path]]
                self._copies[number] = new
                old.destroy()
            self._start_core(None)
        while self._traces:
            self._traces.pop().publish()

    def reset(self, *, traceable: Collection[int] = ()) -> None:
        """Resets every node, drops all that is on its way, completes the traces, and goes back to cycle 0.

        Memories and held inputs stay as they are. Nothing is recorded any more. `traceable` names the nodes
        that `rewind` may trace.
        """
        for number in traceable:
            self._topology.node(number)
        with self._closing_if_memory_runs_out():
            for number in range(len(self._copies)):
                old = self._copy(number)
                if old.traced or number in traceable:
                    new = instance_of(old.design, traced=number in traceable)
                    new.reset()  # Before it has anything that its power-up state could overwrite.
                    new.inherit(old)
                    self._copies[number] = new
                    old.destroy()
                self._copies[number].reset()
            self._start_core(None)
        while self._traces:
            self._traces.pop().publish()

    def rewind(self, trace: Trace | None = None, delays: Delays = NO_DELAYS) -> None:
        """Once all is idle, calls the next cycle 0, and starts `trace`. Nothing is recorded any more.

        `delays` last until the next rewind or reset.
        """
        delays.check(self._topology)
        if not self.idle or any(copy.tracing for copy in self._copies):
            raise UsageError("an engine can be rewound only while it is idle, and has no trace open")
        if trace:
            trace.check(self._topology)
            lacking = [number for number in trace.nodes if not self._copies[number].traced]
            if lacking:
                raise UsageError(f"nodes {lacking} were not made traceable at the last reset")
        with self._closing_if_memory_runs_out():
            self._start_core(trace, delays)

    def _start_core(self, trace: Trace | None, delays: Delays = NO_DELAYS) -> None:
        """Gives the copies, as they stand, to a new core."""
        self._cores.append(self._library.dojix_engine_create())
        self._recorders.clear()
        for number, copy in enumerate(self._copies):
            wiring.add(self._core, self._topology, number, copy, may_skip=self._skip_idle and not copy.traced)
        for channel in self._topology.channels:
            delay = channel.delay + delays.streams.get((channel.sender, channel.stream), 0)
            wiring.join(self._core, channel, self._copies, delay)
        for key, memory in self._topology.memories.items():
            node, master = key
            delay = delays.memories.get(key, 0)
            wires = wiring.axi_wires(self._copies[node], master)
            self._axi[key] = wiring.attach(self._core, node, wires, memory, delay, self._storages[key])
        while len(self._cores) > 1:
            self._library.dojix_engine_destroy(self._cores.pop(0))
        if trace and trace.nodes:
            self._traces.append(OpenTrace(trace, {number: self._copies[number] for number in trace.nodes}))

    @contextmanager
    def _closing_if_memory_runs_out(self) -> Iterator[None]:
        """A core that was half made cannot run, and the caller needs the memory back."""
        try:
            yield
        except MemoryError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closer()

    @property
    def _core(self) -> int:
        if not self._closer.alive:
            raise UsageError("the engine is closed")
        return self._cores[-1]

    def _copy(self, node: int, *, wake: bool = False) -> ModelInstance:
        """A node's instance, once the engine is checked to be open. `wake` makes a skipped node run."""
        core = self._core
        self._topology.node(node)
        if wake:
            self._library.dojix_engine_wake(core, node)
        return self._copies[node]

    @property
    def cycle(self) -> int:
        """The cycle that will run next."""
        return self._library.dojix_engine_cycle(self._core)

    @property
    def idle(self) -> bool:
        """Whether every node is idle, with no beat on its way."""
        return self._advance(0, until_idle=True)

    @property
    def node_cycles(self) -> int:
        """The cycles that nodes have really run, in all, leaving out those skipped."""
        return self._library.dojix_engine_ticks(self._core)

    @property
    def axi_bytes(self) -> int:
        """The bytes that all the attached memories have read and written since cycle 0, in whole beats."""
        self._copy(0)
        return sum(map(self._library.dojix_axi_traffic, self._axi.values()))

    def get(self, node: int, port: str) -> int:
        """An output, as it is in `cycle`."""
        return self._copy(node).get(port)

    def set(self, node: int, port: str, value: int) -> None:
        """Holds an input at `value` from `cycle` on."""
        if (node, port) in self._topology.driven or port in ("clk", "rst", "now"):
            raise UsageError(f"{port} of node {node} is driven by the engine")
        self._copy(node, wake=True).set(port, value)

    def load(self, node: int, memory: str, values: ArrayLike, *, row: int = 0) -> None:
        """Writes the bytes of `values`, which must fill whole rows, from `row` on."""
        storage, width = self._copy(node, wake=True).memory(memory)
        content = as_bytes(values)
        count, excess = divmod(content.size, storage.shape[1])
        if excess or not 0 <= row <= len(storage) - count:
            raise UsageError(
                f"{content.size} bytes from row {row} do not fill whole rows of {memory}, "
                f"which has {len(storage)} of {storage.shape[1]} bytes"
            )
        rows = content.reshape(count, storage.shape[1])
        if width % 8 and (rows[:, -1] >> width % 8).any():
            raise UsageError(f"a row of {memory} has only {width} bits")
        storage[row : row + count] = rows

    def read(self, node: int, memory: str, *, row: int = 0, count: int | None = None) -> NDArray[np.uint8]:
        """A copy of `count` rows, or of all from `row` on, as (rows, bytes)."""
        storage, _ = self._copy(node).memory(memory)
        stop = len(storage) if count is None else row + count
        if not 0 <= row <= stop <= len(storage):
            raise UsageError(f"rows {row} to {stop} are not in {memory}, which has {len(storage)}")
        return storage[row:stop].copy()

    def load_bytes(self, node: int, master: str, address: int, values: ArrayLike | bytes) -> None:
        """Writes the bytes of `values` into the memory attached to `master`, from `address` on."""
        content = as_bytes(values)
        self._attached(node, master, address, content.size).load(address, content)

    def read_bytes(self, node: int, master: str, address: int, count: int) -> NDArray[np.uint8]:
        """A copy of `count` bytes of the memory attached to `master`."""
        return self._attached(node, master, address, count).read(address, count)

    def _attached(self, node: int, master: str, address: int, count: int) -> Storage:
        self._copy(node)
        if (node, master) not in self._axi:
            raise UsageError(f"no memory is attached to {master} of node {node}")
        self._topology.memories[node, master].check_span(address, count)
        return self._storages[node, master]

    def record(self, node: int, stream: str) -> None:
        """Keeps each beat of an output stream that has no `ready`, from `cycle` on, until it is drained."""
        copy = self._copy(node)
        if (node, stream) not in self._recorders:
            self._recorders[node, stream] = Recorder(self._core, node, copy, stream)

    def drain(self, node: int, stream: str) -> NDArray[Any]:
        """The beats since the last call, up to `cycle`: a structured array of `cycle` and the fields."""
        self._copy(node)
        if (node, stream) not in self._recorders:
            raise UsageError(f"{stream} of node {node} is not being recorded")
        return self._recorders[node, stream].drain()

    @contextmanager
    def watching(self, node: int, outputs: Sequence[str], value: int) -> Iterator[None]:
        """Meanwhile, a slice ends early, as soon as one of those outputs of `node` is `value`."""
        if self._is_watching:
            raise UsageError("an engine has one watch at a time")
        copy = self._copy(node)
        for port in map(copy.port, outputs):
            if not (port.output and port.width <= 64 and 0 <= value < 1 << port.width):
                raise UsageError(f"{port.name} is not an output of up to 64 bits that can be {value}")
        table = wiring.fields(copy, outputs)
        core = self._core
        self._library.dojix_engine_watch(core, node, table.ctypes.data, len(table), value)
        self._is_watching = True
        try:
            yield
        finally:
            self._is_watching = False
            if self._closer.alive and core == self._core:
                self._library.dojix_engine_watch(core, node, None, 0, 0)

    def slices(self, limit: int, cycles: int, tuner: ThreadTuner | None = None) -> Iterator[int]:
        """Runs until all is idle, or for `limit`, and yields `cycle` after every `cycles` and at the end.

        A `tuner` chooses the number of threads, in place of the engine's own.
        """
        if not (0 <= limit < 1 << 62 and cycles > 0):
            raise UsageError(f"limit must be 0 to 2^62 and cycles above 0, not {limit} and {cycles}")
        last = self.cycle + limit
        idle = False
        while self.cycle < last and not idle:
            size = min(cycles, last - self.cycle)
            idle = self._advance_tuned(size, tuner) if tuner else self._advance(size, until_idle=True)
            yield self.cycle

    def run(self, cycles: int) -> None:
        """Runs exactly `cycles`."""
        self._run(cycles, until_idle=False)

    def run_until_idle(self, limit: int) -> None:
        """Runs until every node is idle and no beat is on its way, and raises if not done by `limit`."""
        if not self._run(limit, until_idle=True):
            busy = [
                n for n, copy in enumerate(self._copies) if "idle" not in copy.ports or not copy.get("idle")
            ]
            raise CycleLimitError(
                f"not idle after {limit} cycles: {len(busy)} nodes are busy, such as {busy[:8]}"
            )

    def _run(self, cycles: int, *, until_idle: bool) -> bool:
        """Runs in slices of about `SLICE_SECONDS`, with a progress bar. Returns whether all is idle."""
        if not 0 <= cycles < 1 << 62:
            raise UsageError(f"cycles must be 0 to 2^62, not {cycles}")
        first = self.cycle
        size = 1
        interval = 0.2 if sys.stderr.isatty() else 10
        total = None if until_idle else cycles
        with tqdm(
            total=total, unit="cycle", unit_scale=True, delay=2, mininterval=interval, leave=False
        ) as progress:
            while True:
                before = self.cycle
                started = time.perf_counter()
                size = min(size, first + cycles - before)
                idle = self._advance(size, until_idle=until_idle)
                progress.update(self.cycle - before)
                if self.cycle == first + cycles or (idle and until_idle):
                    return idle
                size = self._next_slice(size, time.perf_counter() - started)

    def _advance(self, cycles: int, *, until_idle: bool) -> bool:
        """Makes one call to the core, for at most `cycles`. Returns whether all is idle."""
        return self._library.dojix_engine_run(self._core, cycles, until_idle, self._threads if cycles else 1)

    def _advance_tuned(self, cycles: int, tuner: ThreadTuner) -> bool:
        """As `_advance` until idle, in calls that `tuner` sizes and times."""
        last = self.cycle + cycles
        idle = False
        while self.cycle < last and not idle:
            size = min(tuner.cycles, last - self.cycle)
            before = self.node_cycles
            started = time.perf_counter()
            idle = self._library.dojix_engine_run(self._core, size, True, tuner.threads)
            tuner.observe(size, self.node_cycles - before, time.perf_counter() - started)
        return idle

    def _next_slice(self, size: int, seconds: float) -> int:
        """The cycles to run next, given that `size` cycles took `seconds`.

        An idle system runs fast but may turn busy, so the number of nodes bounds the slice too.
        """
        paced = size * SLICE_SECONDS / max(seconds, 1e-6)
        return max(1, int(min(paced, 4 * size, 100_000 / max(len(self._copies), 1))))
