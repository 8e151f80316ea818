"""Lets a test issue instructions to one execution unit, and play the register file for it."""

from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from amaranth import Module
from amaranth.lib import wiring

from .....hw.common.forward import forward
from .....hw.common.shared import shared
from .....hw.config import VectorConfig
from .....hw.d1.isa import REGISTERS
from .....hw.d1.vector.ports import VECTOR_BITS
from ....kit import Rig
from ....kit.pins import Pins
from .decoded import Fields


class Offered(wiring.Component):
    """A unit whose `issue.valid` may come at any time, and counts only while it is free."""

    def __init__(self, unit: Any) -> None:
        self._unit = unit
        super().__init__(unit.signature)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        outer: Any = self
        m.submodules.unit = shared(self._unit)
        forward(m, self.signature.members, outer=self, inner=self._unit)
        m.d.comb += self._unit.issue.valid.eq(outer.issue.valid & self._unit.issue.free)
        return m


class Offer(NamedTuple):
    fields: Fields
    """Of `ISSUE`. The others are noise."""
    operands: Sequence[tuple[str, int, int]] = ()
    """The reads that it must make: each one's port, register and value."""


class Issuer:
    """Offers what is `waiting` to an `Offered` unit, in order. Call `clock` after each edge.

    A read port has the register's value only in a cycle in which the unit may take it, and otherwise noise.
    """

    def __init__(self, rig: Rig[VectorConfig], prefix: str, random: Random, ports: Sequence[str]) -> None:
        self.waiting: deque[Offer] = deque()
        self.gaps = 0.0
        self.refusals = 0.0
        """How often the register file refuses the deferred reads, and how often the write."""
        self.issued = 0
        self._pins, self._issue = Pins(rig, prefix), Pins(rig, f"{prefix}issue_")
        self._random, self._ports = random, ports
        self._offer: Offer | None = None
        self._reads: dict[str, tuple[int, int]] = {}
        """By port, the address and the value of each read that the unit may still be waiting for."""
        self._served: set[str] = set()
        self._ready = False
        self._issue.write(valid=0)

    def _check_read(self, port: str) -> None:
        """A unit claims a register from its issue until it has been served, and reads no other."""
        is_deferred = f"{port}_claim" in self._pins
        if not self._pins[f"{port}_claim" if is_deferred else f"{port}_enable"]:
            assert port not in self._reads or port in self._served, f"{port} gave up before its read"
            self._reads.pop(port, None)
            return
        assert port in self._reads, f"{port} was read with no instruction"
        self._pins.expect({f"{port}_address": self._reads[port][0]})
        if not is_deferred:
            del self._reads[port]
        elif self._ready and self._pins[f"{port}_request"]:
            self._served.add(port)
        else:
            self._served.discard(port)

    def _play_registers(self, taken: Offer | None) -> None:
        random = self._random
        for port in self._ports:
            self._check_read(port)
        if taken:
            assert self._reads.keys() <= self._served, "the unit is free before it has read its operands"
            first = REGISTERS * taken.fields["thread"]
            self._reads = {port: (first + register, value) for port, register, value in taken.operands}
            self._served.clear()
        self._ready = random.random() >= self.refusals
        for port in self._ports:
            is_deferred = f"{port}_ready" in self._pins
            is_given = port in self._reads and (self._ready or not is_deferred)
            data = self._reads[port][1] if is_given else random.getrandbits(VECTOR_BITS)
            self._pins.write(
                **{f"{port}_data": data} | ({f"{port}_ready": self._ready} if is_deferred else {})
            )
        if "write_ready" in self._pins:
            self._pins.write(write_ready=random.random() >= self.refusals)

    def clock(self) -> None:
        taken = self._offer if self._issue["free"] else None
        self._play_registers(taken)
        if taken:
            self.issued += 1
            self._offer = None
            self._issue.write(valid=0)
        if not self._offer and self.waiting and self._random.random() >= self.gaps:
            self._offer = self.waiting.popleft()
            self._issue.offer(self._random, valid=1, **self._offer.fields)
