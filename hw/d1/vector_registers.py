"""The vector registers of every thread."""

from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..common.shared import Macro
from .isa import REGISTERS
from .scalar_ports import THREAD_BITS
from .vector_ports import VECTOR_BITS

_ADDRESS_BITS = (REGISTERS - 1).bit_length() + THREAD_BITS

READ = wiring.Signature({"enable": Out(1), "address": Out(_ADDRESS_BITS), "data": In(VECTOR_BITS)})
"""`data` comes a cycle after `enable`, and stays until the next read."""

WRITE = wiring.Signature({"enable": Out(1), "address": Out(_ADDRESS_BITS), "data": Out(VECTOR_BITS)})


def read(m: Module, port: Any, enable: Value, thread: Value, register: Value) -> None:
    m.d.comb += [port.enable.eq(enable), port.address.eq(Cat(register, thread))]


def destination(port: Any) -> tuple[Value, Value]:
    """The thread and the register that a write port names."""
    return port.address[-THREAD_BITS:], port.address[:-THREAD_BITS]


class VectorRegisters(Macro):
    """A register file with registered reads. No result depends on two ports using one register at once."""

    reads: Any
    writes: Any

    def __init__(self, *, threads: int, reads: int, writes: int) -> None:
        self._depth = threads * REGISTERS
        super().__init__({"reads": In(READ).array(reads), "writes": In(WRITE).array(writes)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = registers = Memory(shape=VECTOR_BITS, depth=self._depth, init=[])
        for ours in self.writes:
            port = registers.write_port()
            m.d.comb += [port.en.eq(ours.enable), port.addr.eq(ours.address), port.data.eq(ours.data)]
        for ours in self.reads:
            port = registers.read_port()
            m.d.comb += [port.en.eq(ours.enable), port.addr.eq(ours.address), ours.data.eq(port.data)]
        return m
