"""A multi-ported register file, for the vector units' registers."""

from typing import Protocol

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from .interface import Interface
from .shared import shared

SLICE_BITS = 64
"""A wider register file is built of slices this wide, which synthesis maps once."""


class RegisterAccess(Interface, Protocol):
    """A read port or a write port of the register file."""

    enable: Signal
    """Reads or writes in this cycle."""
    address: Signal
    """The register's number."""
    data: Signal
    """What is written, or what was read."""


def read_signature(address_bits: int, width: int) -> wiring.Signature:
    """A read port, as its user sees it. `data` comes a cycle after `enable`, and holds until the next."""
    return wiring.Signature({"enable": Out(1), "address": Out(address_bits), "data": In(width)})


def write_signature(address_bits: int, width: int) -> wiring.Signature:
    """A write port, as its user sees it."""
    return wiring.Signature({"enable": Out(1), "address": Out(address_bits), "data": Out(width)})


class RegisterFile(wiring.Component):
    """`rows` registers of `width` bits, in flip-flops, with reads that take one cycle. It never stalls.

    No user relies on what happens when two ports use one register in the same cycle.
    """

    reads: list[RegisterAccess]
    """The read ports."""
    writes: list[RegisterAccess]
    """The write ports."""

    def __init__(self, *, rows: int, address_bits: int, width: int, reads: int, writes: int) -> None:
        self._rows = rows
        self._address_bits = address_bits
        self._width = width
        read = read_signature(address_bits, width)
        write = write_signature(address_bits, width)
        super().__init__({"reads": In(read).array(reads), "writes": In(write).array(writes)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._width > SLICE_BITS:
            for low in range(0, self._width, SLICE_BITS):
                self._add_slice(m, low)
            return m

        m.submodules.rows = registers = Memory(shape=self._width, depth=self._rows, init=[])
        for write in self.writes:
            port = registers.write_port()
            m.d.comb += [port.en.eq(write.enable), port.addr.eq(write.address), port.data.eq(write.data)]
        for read in self.reads:
            port = registers.read_port()
            m.d.comb += [port.en.eq(read.enable), port.addr.eq(read.address), read.data.eq(port.data)]
        return m

    def _add_slice(self, m: Module, low: int) -> None:
        """Adds a narrow register file, for the bits of every register from `low` up."""
        high = min(low + SLICE_BITS, self._width)
        part = RegisterFile(
            rows=self._rows,
            address_bits=self._address_bits,
            width=high - low,
            reads=len(self.reads),
            writes=len(self.writes),
        )
        m.submodules[f"slice_{low // SLICE_BITS}"] = shared(part)
        for outer, inner in zip((*self.reads, *self.writes), (*part.reads, *part.writes), strict=True):
            m.d.comb += [inner.enable.eq(outer.enable), inner.address.eq(outer.address)]
        for outer, inner in zip(self.writes, part.writes, strict=True):
            m.d.comb += inner.data.eq(outer.data[low:high])
        for outer, inner in zip(self.reads, part.reads, strict=True):
            m.d.comb += outer.data[low:high].eq(inner.data)
