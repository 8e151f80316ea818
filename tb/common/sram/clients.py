"""The test environment of the `sram` block: a driver, monitors and a scoreboard on every port.

The tests in this folder queue requests through `Clients`, which checks each response against the reference
model, `SramModel`. It also has back-door access to the banks, to preload them and to compare them.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ....hw.common.sram.protocol import WORD_BITS, WORD_BYTES, AtomicSize, Fault, Op, legal_ops
from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES, SramConfig
from ....sim.golden.sram import Request, SramModel
from ...kit import Beat, Rig

T = TypeVar("T")

ATOMICS = tuple(op for op in Op if op not in (Op.READ, Op.WRITE))
ATOMIC_BYTES = {AtomicSize.BITS_32: 4, AtomicSize.BITS_64: 8}
NO_FAULT = (Fault.NONE.value, 0, 0)


def limit(fixed: int, *, per_port: int = 0, resets: int = 1) -> Any:
    """A case's cycle limit, which allows for the clearing that follows a reset."""
    return lambda config: fixed + per_port * len(config.ports) + resets * config.rows


def is_unrestricted(config: SramConfig) -> bool:
    """Every port may do everything."""
    return all(port.has_atomics for port in config.each_port)


class Clients:
    """Drives every port of the SRAM, and checks each response against the reference model.

    The model executes each request in the cycle of its handshake, which is the ordering rule under test.
    `idle` and `stall` are the fractions of cycles in which a request is withheld and a response is refused.
    A port that is not buffered is never stalled.
    """

    def __init__(self, rig: Rig[SramConfig], *, idle: float = 0.2, stall: float = 0.2) -> None:
        self.rig, self.config = rig, rig.config
        self.model = SramModel(rig.config)
        self.ports = range(len(rig.config.ports))
        self.kinds = rig.config.each_port
        self.sources = [rig.source(f"port_{port}_request", idle) for port in self.ports]
        self.sinks = [rig.sink(f"port_{port}_response", stall) for port in self.ports]
        self.requests = [rig.monitor(f"port_{port}_request") for port in self.ports]
        self.responses = [rig.monitor(f"port_{port}_response") for port in self.ports]
        self._boards = [rig.scoreboard(f"port_{port}_response") for port in self.ports]
        self._faults: dict[int, list[tuple[int, int, int]]] = {}
        self._sticky = NO_FAULT
        self.pace(idle=idle, stall=stall)
        for port in self.ports:
            self.requests[port].on_beat(partial(self._commit, port))

    def _commit(self, port: int, beat: Beat) -> None:
        """Executes an accepted request on the model, and gives its response to the port's scoreboard."""
        request = Request(**beat)
        response = self.model.access(port, request)
        self._boards[port].expect(response._asdict(), inputs=request)
        if response.fault != Fault.NONE:
            self._faults.setdefault(self.rig.cycle, []).append((response.fault.value, port, request.address))

    def watch_faults(self) -> None:
        """Checks the sticky fault outputs in every cycle from now on."""

        def check() -> None:
            got = tuple(self.rig.read(f"fault_{field}") for field in ("cause", "port", "address"))
            assert got == self._sticky, f"the sticky (cause, port, address) is {got}, not {self._sticky}"
            fresh = self._faults.pop(self.rig.cycle - self.config.latency, [NO_FAULT])
            if self._sticky == NO_FAULT or self.rig.read("fault_clear"):
                self._sticky = min(fresh, key=lambda fault: fault[1])

        self.rig.each_cycle(check)

    async def wake(self) -> None:
        """Waits until the banks are cleared."""
        await self.rig.step()
        await self.rig.until(lambda: self.rig.read("idle"))

    async def reset(self) -> None:
        await self.rig.reset()
        self._faults, self._sticky = {}, NO_FAULT
        if self.config.ecc:
            self.model = SramModel(self.config)

    def pace(self, *, idle: float, stall: float) -> None:
        """Changes the rates of idle cycles and of back-pressure on every port."""
        for source, sink, kind in zip(self.sources, self.sinks, self.kinds, strict=True):
            source.idle = idle
            sink.stall = stall if kind.buffered else 0

    def may(self, port: int, op: Op) -> bool:
        return op in legal_ops(self.kinds[port])

    def send(self, port: int, op: Op | int, address: int, **fields: Any) -> None:
        """Queues a request. The fields that it should not use are noise."""
        width = self.config.ports[port]
        noise = {"mask": self.bits(width), "data": self.bits(8 * width), "compare": self.bits(WORD_BITS)}
        self.sources[port].send(
            {"op": op, "address": address, "atomic_size": self.bits(1), **noise, **fields}
        )

    def read(self, port: int, address: int) -> None:
        """Reads the beat that holds `address`."""
        self.send(port, Op.READ, address - address % self.config.ports[port])

    def write(self, port: int, address: int, content: bytes) -> None:
        """Writes some bytes within one beat."""
        width = self.config.ports[port]
        offset, beat = address % width, bytearray(self.rig.rng.bytes(width))
        beat[offset : offset + len(content)] = content
        mask = 2 ** len(content) - 1 << offset
        self.send(port, Op.WRITE, address - offset, mask=mask, data=int.from_bytes(beat, "little"))

    def last_bytes(self, port: int, address: int, count: int, beat: int = -1) -> bytes:
        """The bytes at `address` in a read's response."""
        width = self.config.ports[port]
        return self.responses[port].beats[beat]["data"].to_bytes(width, "little")[address % width :][:count]

    def send_random(self, port: int, line: int) -> None:
        """Queues any legal request within a line."""
        width = self.config.ports[port]
        allowed = self.kinds[port]
        highest = 1 if allowed.has_atomics else 0.75 if allowed.writes else 0.35
        kind = self.rig.rng.uniform(0 if allowed.reads else 0.35, highest)
        address = line + self.choose(range(0, LINE_BYTES, width))
        if kind < 0.35:
            self.read(port, address)
        elif kind < 0.75:
            choices = (0x00, 0xFF) if kind < 0.55 else (0x00, 0xFF, 1 << self.bits(3), self.bits(8))
            mask = bytes(self.choose(choices) for _ in range(width // WORD_BYTES))
            self.send(port, Op.WRITE, address, mask=int.from_bytes(mask, "little"))
        else:
            size = self.choose(list(AtomicSize))
            address = line + self.choose(range(0, LINE_BYTES, ATOMIC_BYTES[size]))
            self.send(port, self.choose(ATOMICS), address, atomic_size=size)

    def bits(self, count: int) -> int:
        """A random number of `count` bits."""
        return int.from_bytes(self.rig.rng.bytes(-(-count // 8)), "little") % 2**count

    def choose(self, choices: Sequence[T]) -> T:
        return choices[int(self.rig.rng.integers(len(choices)))]

    def lines(self, count: int, bank: int | None = None) -> list[int]:
        """The addresses of up to `count` different lines, anywhere or in one bank."""
        addresses = np.arange(0, self.config.size, LINE_BYTES)
        if bank is not None:
            addresses = addresses[locate(self.config, addresses)[0] == bank]
        return self.rig.rng.permutation(addresses)[:count].tolist()

    def cell(self, address: int) -> Any:
        """The simulator's handle on the bank row that holds `address`."""
        bank, row = locate(self.config, address)
        return self.rig.dut[f"crossbar_bank_{bank}"].storage[row]

    async def load(self, lines: Iterable[int], content: bytes | None = None) -> None:
        """Puts random data, or `content`, straight into the banks, as a host may once they are idle."""
        await self.wake()
        for line in lines:
            self.model.load(line, content or self.rig.rng.bytes(LINE_BYTES))
            self.cell(line).value = self.model.stored_row(line)

    async def check_banks(self, lines: Iterable[int]) -> None:
        """Drains, then compares what is stored, check bits included, with the model."""
        await self.rig.drain()
        await self.rig.step()
        for line in lines:
            got, expected = int(self.cell(line).value), self.model.stored_row(line)
            assert got == expected, f"the row for {line:#x} holds\n  {got:#x}, not\n  {expected:#x}"
