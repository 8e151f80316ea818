"""A memory with several ports, for vector registers."""

from typing import Any, Protocol

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from .interface import Interface
from .shared import Macro


class RegisterAccess(Interface, Protocol):
    """A read port or a write port of the register file."""

    enable: Signal
    address: Signal
    data: Signal
    """What is written, or what was read."""


def read_signature(address_bits: int, width: int) -> wiring.Signature:
    """`data` comes a cycle after `enable`, and stays until the next read."""
    return wiring.Signature({"enable": Out(1), "address": Out(address_bits), "data": In(width)})


def write_signature(address_bits: int, width: int) -> wiring.Signature:
    return wiring.Signature({"enable": Out(1), "address": Out(address_bits), "data": Out(width)})


class RegisterFile(Macro):
    """A register file with registered reads. No result depends on two ports using one register at once."""

    reads: Any
    writes: Any

    def __init__(self, *, rows: int, address_bits: int, width: int, reads: int, writes: int) -> None:
        self._rows, self._width = rows, width
        read, write = read_signature(address_bits, width), write_signature(address_bits, width)
        super().__init__({"reads": In(read).array(reads), "writes": In(write).array(writes)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = registers = Memory(shape=self._width, depth=self._rows, init=[])
        for ours in self.writes:
            port = registers.write_port()
            m.d.comb += [port.en.eq(ours.enable), port.addr.eq(ours.address), port.data.eq(ours.data)]
        for ours in self.reads:
            port = registers.read_port()
            m.d.comb += [port.en.eq(ours.enable), port.addr.eq(ours.address), ours.data.eq(port.data)]
        return m
