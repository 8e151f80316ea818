"""The vector registers of every thread."""

from typing import Any

from amaranth import Cat, Module, Value

from ...common.register_file import RegisterFile, read_signature, write_signature
from ..isa import REGISTERS
from ..scalar.ports import THREAD_BITS
from .ports import VECTOR_BITS

_ADDRESS_BITS = (REGISTERS - 1).bit_length() + THREAD_BITS

READ = read_signature(_ADDRESS_BITS, VECTOR_BITS)
WRITE = write_signature(_ADDRESS_BITS, VECTOR_BITS)


def read(m: Module, port: Any, enable: Value, thread: Value, register: Value) -> None:
    m.d.comb += [port.enable.eq(enable), port.address.eq(Cat(register, thread))]


def destination(port: Any) -> tuple[Value, Value]:
    """The thread and the register that a write port names."""
    return port.address[-THREAD_BITS:], port.address[:-THREAD_BITS]


class VectorRegisters(RegisterFile):
    """A register file with registered reads. No result depends on two ports using one register at once."""

    def __init__(self, *, threads: int, reads: int, writes: int) -> None:
        super().__init__(
            rows=threads * REGISTERS,
            address_bits=_ADDRESS_BITS,
            width=VECTOR_BITS,
            reads=reads,
            writes=writes,
        )
