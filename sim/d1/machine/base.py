"""Runs a program on cores in the native engine: what a lone scalar core and a mesh of nodes share."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import LINE_BYTES, ScalarConfig
from ....hw.d1.scalar.ports import Cause, Stall, State
from ...engine.banks import Banks
from ...engine.native import Engine, Ranks, Topology, Trace
from ...programs.elf import Executable
from ...runtime.sizes import round_up
from ...tools.errors import UsageError
from ...tools.progress import cycle_counter
from ..build import check_threads
from ..diagnosis.calls import CallStacks
from ..types import Beats, Place
from .console import Console
from .outcome import Outcome, Thread

DEFAULT_MAX_CYCLES = 5_000_000
SLICE_CYCLES = 1000
"""The cycles that the engine runs between the host's looks at it.

It is fixed, so that a run that a fault cuts short is the same every time.
"""


@dataclass(frozen=True)
class Watchers:
    """What to call as the program runs."""

    output: Callable[[bytes], object] | None = None
    trace: Callable[[Beats, Beats], object] | None = None
    """Takes a slice's beats of all the `retire` streams, and of all the `complete` streams."""


def check_program(program: Executable, config: ScalarConfig, threads: int) -> None:
    check_threads(config, threads)
    program.check_fits(config.sram_size)
    if threads > (stacks := program.symbol("__stack_count") or threads):
        raise UsageError(f"{program.name} has stacks for {stacks} of {threads} threads: build it again")


def _joined(beats: list[NDArray[Any]]) -> NDArray[Any]:
    """As `np.concatenate`, which would take far longer to compare their types than to copy them."""
    return np.concatenate([each.view(np.uint8) for each in beats]).view(beats[0].dtype)


class Machine:
    """Cores just out of reset, for one run until `restart`. The topology's first nodes are those at `places`.

    Only `load`, `read` and `start` act on them, so a subclass that has those three can take another way in.
    With several `ranks`, each has some of the cores, and all get the same outcome.
    """

    ranks = Ranks()
    keeps_calls = False
    """Whether `calls` can say where a thread was in an earlier cycle."""

    def __init__(
        self, topology: Topology, places: Sequence[Place], config: ScalarConfig, waves: Trace | None
    ) -> None:
        self.places = places
        self.nodes = range(len(places))
        self.config = config
        self._all_places = self.ranks.all_gather(places)
        self.first = self._all_places.index(places[0])
        """The cores in earlier ranks."""
        self.ports = topology.nodes[0].design.top.ports
        self.engine = self._engine(topology, waves)
        self._boot()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()

    def restart(self, floor: int) -> int:
        """Makes the cores as new, whatever they were doing, but for their SRAM from `floor` on.

        Returns the address from which the SRAM has really kept its contents. All below that is zeros.
        """
        sram = self.config.sram
        kept = sram.size if sram.ecc else min(round_up(floor, sram.banks * LINE_BYTES), sram.size)
        self.engine.power_cycle(self._banks(0).rows_from(kept) if kept < sram.size else {})
        self._boot()
        return kept

    def _boot(self) -> None:
        self.calls = [CallStacks(self.config.threads, keep=self.keeps_calls) for _ in self.places]
        self.seconds = 0.0
        """The host's time while the program ran: the engine's, and that of the checks."""
        self.engine.run_until_idle(self.config.sram_size)  # With ECC, the SRAM first clears itself.

    def load(self, node: int, address: int, content: ArrayLike | bytes) -> None:
        self._banks(node).load(address, content)

    def read(self, node: int, address: int, count: int) -> NDArray[np.uint8]:
        return self._banks(node).read(address, count)

    def start(self, entry: int, threads: int) -> None:
        """Starts the first `threads` of every node."""
        for node in self.nodes:
            self.engine.set(node, "entry", entry)
            self.engine.set(node, "start", (1 << threads) - 1)
        self.engine.run(1)
        for node in self.nodes:
            self.engine.set(node, "start", 0)

    def load_program(self, program: Executable) -> None:
        for node in self.nodes:
            for address, content, size in program.segments:
                self.load(node, address, content.ljust(size, b"\0"))

    def run(self, program: Executable, threads: int, max_cycles: int, watchers: Watchers) -> Outcome:
        """Starts what is loaded, and ends when no thread can go on, at a fault, or at the limit."""
        retires = self.streams("retire")
        completes = self.streams("complete") if watchers.trace else []
        self.record("console", *retires, *completes)
        self.start(program.entry, threads)
        output = bytearray()
        console = Console(self._all_places)
        with self._timed(), cycle_counter() as progress:

            def show(printed: bytes) -> None:
                output.extend(printed)
                if printed and watchers.output:
                    progress.close()  # It would overwrite the program's line.
                    watchers.output(printed)

            for _ in self._slices(max_cycles):
                show(console.feed(self.ranks.all_gather(self.drain("console"))))
                retired = self.drain(*retires)
                for calls, beats in zip(self.calls, retired, strict=True):
                    calls.follow(beats)
                if watchers.trace:
                    progress.close()
                    watchers.trace(retired, self.drain(*completes))
                self._observe(retired)
                progress.update(SLICE_CYCLES)
                if any(self.ranks.all_gather([self._any_fault(threads)])):
                    break
            show(console.finish())
        return self._outcome(program, threads, bytes(output), max_cycles)

    def streams(self, prefix: str) -> list[str]:
        """The names of a node's streams that start with `prefix`."""
        return [port.group for port in self.ports if port.field == "valid" and port.group.startswith(prefix)]

    def record(self, *streams: str) -> None:
        for node in self.nodes:
            for stream in streams:
                self.engine.record(node, stream)

    def drain(self, *streams: str) -> Beats:
        """Takes the beats that those streams have had since they were last drained."""
        if len(streams) == 1:
            return [self.engine.drain(node, *streams) for node in self.nodes]
        return [_joined([self.engine.drain(node, name) for name in streams]) for node in self.nodes]

    def _engine(self, topology: Topology, waves: Trace | None) -> Engine:
        return Engine(topology, trace=waves)

    def _banks(self, node: int) -> Banks:
        return Banks(self.engine, node, self.config.sram, "sram.crossbar_bank")

    def _slices(self, limit: int) -> Iterator[int]:
        return self.engine.slices(limit, SLICE_CYCLES)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def _observe(self, retired: Beats) -> None:
        """Called after each slice, with its beats of all the `retire` streams."""

    def _any_fault(self, threads: int) -> bool:
        return any(self._faulted(node, threads) for node in self.nodes)

    def _faulted(self, node: int, threads: int) -> bool:
        return any(State(self.engine.get(node, f"status_{n}_state")) == State.FAULTED for n in range(threads))

    def _thread(self, node: int, number: int) -> Thread:
        fields = ("state", "cause", "pc", "value", "retired")
        state, cause, pc, value, retired = (self.engine.get(node, f"status_{number}_{f}") for f in fields)
        return Thread(number, State(state), Cause(cause), pc, value, retired, self.calls[node].of(number, pc))

    def _outcome(self, program: Executable, threads: int, output: bytes, max_cycles: int) -> Outcome:
        def counts(name: str) -> list[int]:
            return self.ranks.all_gather(self.engine.get(node, f"counters_{name}") for node in self.nodes)

        return Outcome(
            program,
            tuple(
                self.ranks.all_gather(self._thread(node, n) for node in self.nodes for n in range(threads))
            ),
            output,
            max(counts("cycles")),
            {stall: sum(counts(f"lost_{stall.name.lower()}")) for stall in Stall},
            max_cycles,
            self.engine.cycle,
        )
