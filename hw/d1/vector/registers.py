"""The vector registers of every thread."""

from typing import NamedTuple

from amaranth import Cat, Module, Value

from ...common.register_file import RegisterAccess, RegisterFile, read_signature, write_signature
from ..isa import REGISTERS
from ..scalar.ports import THREAD_BITS
from .ports import REGISTER_BITS, VECTOR_BITS

_ADDRESS_BITS = REGISTER_BITS + THREAD_BITS
"""An address is a register's number, with its thread above it."""

READ = read_signature(_ADDRESS_BITS, VECTOR_BITS)
WRITE = write_signature(_ADDRESS_BITS, VECTOR_BITS)


class Destination(NamedTuple):
    """The register that a write port names."""

    thread: Value
    register: Value


def read(m: Module, port: RegisterAccess, enable: Value, thread: Value, register: Value) -> None:
    """Starts a read. The value is on `port.data` from the next cycle, until the next read."""
    m.d.comb += [
        port.enable.eq(enable),
        port.address.eq(Cat(register, thread)),
    ]


def destination(port: RegisterAccess) -> Destination:
    return Destination(thread=port.address[REGISTER_BITS:], register=port.address[:REGISTER_BITS])


def writes_for(port: RegisterAccess, thread: int) -> Value:
    """Whether a write port writes one of `thread`'s registers in this cycle."""
    return port.enable & (destination(port).thread == thread)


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
