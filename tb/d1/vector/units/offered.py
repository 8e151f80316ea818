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
    """Offers what is `waiting` to an `Offered` unit, in order. Call `clock` after each edge."""

    def __init__(self, rig: Rig[VectorConfig], prefix: str, random: Random, ports: Sequence[str]) -> None:
        self.waiting: deque[Offer] = deque()
        self.gaps = 0.0
        self.issued = 0
        self._pins, self._issue = Pins(rig, prefix), Pins(rig, f"{prefix}issue_")
        self._random, self._ports = random, ports
        self._offer: Offer | None = None
        self._issue.write(valid=0)

    def clock(self) -> None:
        taken = self._offer if self._issue["free"] else None
        reads = {port: (register, value) for port, register, value in taken.operands} if taken else {}
        for port in self._ports:
            if taken and port in reads:
                register, value = reads[port]
                address = REGISTERS * taken.fields["thread"] + register
                self._pins.expect({f"{port}_enable": 1, f"{port}_address": address})
                self._pins.write(**{f"{port}_data": value})
            elif self._pins[f"{port}_enable"]:
                assert taken, f"{port} was read with no instruction"
                self._pins.write(**{f"{port}_data": self._random.getrandbits(VECTOR_BITS)})
        if taken:
            self.issued += 1
            self._offer = None
            self._issue.write(valid=0)
        if not self._offer and self.waiting and self._random.random() >= self.gaps:
            self._offer = self.waiting.popleft()
            self._issue.offer(self._random, valid=1, **self._offer.fields)
