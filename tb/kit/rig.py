"""The clock, the reset and the agents of one test case."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from random import Random
from typing import Any, Generic, TypeVar

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

from ...hw.config import Config
from ...sim.verilog.gtkwave import PERIOD_NS
from ...sim.verilog.ports import Port
from .streams import Beat, Monitor, Scoreboard, Sink, Source, Stream, known

C = TypeVar("C", bound=Config)

QUIET_CYCLES = 16
"""How long a drained block is watched for beats that should not come."""


def _axi_valid(port: Port, ports: Sequence[Port]) -> str | None:
    """The name of the `valid` that qualifies a field of an AXI channel."""
    if not (channel := re.match(r"(aw|ar|[wrb])(?!valid$|ready$)", port.field)):
        return None
    wanted = port.group, f"{channel[1]}valid"
    return next((other.name for other in ports if (other.group, other.field) == wanted), None)


def qualifier(port: Port, ports: Sequence[Port]) -> str | None:
    """The name of the `valid` without which a port means nothing, if there is one."""
    if port.field in ("valid", "ready"):
        return None
    wanted = port.group, "valid"
    own = next((other.name for other in ports if (other.group, other.field) == wanted), None)
    return own or _axi_valid(port, ports)


class Rig(Generic[C]):
    """Steps a block a cycle at a time. Every stream has a monitor, whether the case asks for one or not."""

    def __init__(
        self, dut: Any, config: C, ports: Sequence[Port], *, seed: int, name: str, limit: int
    ) -> None:
        self.dut, self.config, self.ports = dut, config, ports
        self.rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.cycle = 0
        self.transaction: tuple[int, int] | None = None
        """The first and last cycles of `in_view`."""
        self._limit = limit
        self._wire = cache(dut.__getitem__)
        self._random = Random(f"{seed} {name}")
        self._edge = RisingEdge(dut.clk)
        self._inputs = [port for port in ports if not port.output and port.name not in ("clk", "rst")]
        self.outputs = [port.name for port in ports if port.output]
        self._qualified = {
            port.name: _axi_valid(port, ports) for port in ports if port.output and not port.payload
        }
        self._monitors = {
            group: Monitor(Stream(dut, group, [port for port in ports if port.group == group]))
            for group in dict.fromkeys(port.group for port in ports if port.payload)
        }
        self._sources: dict[str, Source] = {}
        self._sinks: dict[str, Sink] = {}
        self._scoreboards: list[Scoreboard] = []
        self._observers: list[Callable[[], object]] = []

    def new_random(self) -> Random:
        """A generator of single values and wide integers, seeded from `rng`, which is for arrays."""
        return Random(int(self.rng.integers(1 << 32)))

    async def start(self) -> None:
        for port in self._inputs:
            self.write(port.name, 0)
        Clock(self.dut.clk, PERIOD_NS, "ns").start(start_high=False)
        await self.reset()

    def monitor(self, stream: str) -> Monitor:
        if stream not in self._monitors:
            raise KeyError(f"no stream {stream!r}; there are {', '.join(self._monitors)}")
        return self._monitors[stream]

    def source(self, stream: str, idle: float = 0.2) -> Source:
        source = self._sources.setdefault(stream, Source(self.monitor(stream), self._random, idle))
        source.idle = idle
        return source

    def sink(self, stream: str, stall: float = 0.2) -> Sink:
        sink = self._sinks.setdefault(stream, Sink(self.monitor(stream).stream, self._random, stall))
        sink.stall = stall
        return sink

    def scoreboard(
        self,
        stream: str,
        decode: Callable[[Beat], object] | None = None,
        key: Callable[[Beat], object] | None = None,
    ) -> Scoreboard:
        self._scoreboards.append(Scoreboard(self.monitor(stream), decode, key))
        return self._scoreboards[-1]

    def each_cycle(self, observer: Callable[[], object]) -> None:
        """Calls `observer` at every clock edge outside reset, after the monitors."""
        self._observers.append(observer)

    @contextmanager
    def in_view(self) -> Iterator[None]:
        """Marks the cycles that pass inside it as one transaction, on which the waves open."""
        first = self.cycle + 1
        yield
        self.transaction = (first, self.cycle)

    def read(self, port: str) -> int:
        """A port's value in the cycle that has just ended.

        Before a case's first step, that is the cycle of the reset, in which outputs have power-up values.
        """
        return known(self._wire(port))

    def check_known(self) -> None:
        """No output may have an X, except a payload that is not valid. The monitors check the streams'."""
        for port, valid in self._qualified.items():
            if valid is None or self.read(valid):
                self.read(port)

    def write(self, port: str, value: Any) -> None:
        """Sets an input from the coming cycle on."""
        self._wire(port).value = int(getattr(value, "value", value))

    async def step(self, cycles: int = 1) -> None:
        for _ in range(cycles):
            assert self.cycle < self._limit, f"not finished after {self._limit} cycles{self._unfinished()}"
            for agent in (*self._sources.values(), *self._sinks.values()):
                agent.drive()
            await self._edge
            self.cycle += 1
            for monitor in self._monitors.values():
                monitor.sample(self.cycle)
            for observer in self._observers:
                observer()

    async def skip(self, cycles: int) -> None:
        """Lets time pass quickly, with nothing driven or watched. It is for a block that is at rest."""
        await ClockCycles(self.dut.clk, cycles)
        self.cycle += cycles

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.step()

    async def drain(self) -> None:
        """Runs until every queued beat has gone in and every expected one has come out."""
        await self.until(lambda: not any(a.pending for a in (*self._sources.values(), *self._scoreboards)))

    async def finish(self) -> None:
        await self.drain()
        self._limit += QUIET_CYCLES
        await self.step(QUIET_CYCLES)

    async def reset(self) -> None:
        """Resets the block for one cycle, and forgets whatever was queued or expected."""
        for agent in (*self._sources.values(), *self._monitors.values(), *self._scoreboards):
            agent.reset()
        self.dut.rst.value = 1
        await self._edge
        self.cycle += 1
        self.dut.rst.value = 0

    def _unfinished(self) -> str:
        unsent = [
            f"{name} has {source.pending} beats to send"
            for name, source in self._sources.items()
            if source.pending
        ]
        missing = [
            f"{board.stream.name} owes {board.pending} beats" for board in self._scoreboards if board.pending
        ]
        return "".join(f"; {clause}" for clause in unsent + missing)
