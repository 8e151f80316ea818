"""The ports of the vector register file, as the units see them."""

from typing import NamedTuple, Protocol

from amaranth import Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.register_file import RegisterAccess
from ..scalar.ports import THREAD_BITS
from .ports import REGISTER_BITS, VECTOR_BITS

ADDRESS_BITS = REGISTER_BITS + THREAD_BITS
"""An address is a register's number, with its thread above it."""

READ = wiring.Signature({"enable": Out(1), "address": Out(ADDRESS_BITS), "data": In(VECTOR_BITS)})
"""A `RegisterAccess` that reads in the same cycle, and is never refused."""


class Write(RegisterAccess, Protocol):
    """A write that may have to wait. It takes effect in a cycle with both `enable` and `ready`."""

    ready: Signal
    """From the register file, combinationally."""


WRITE = wiring.Signature(
    {"enable": Out(1), "address": Out(ADDRESS_BITS), "data": Out(VECTOR_BITS), "ready": In(1)}
)
"""The signature of a `Write`."""

ANNOUNCEMENT = stream.Signature(ADDRESS_BITS, always_ready=True)
"""The address of a write that comes in the next cycle, and cannot wait."""


class DeferredRead(Interface, Protocol):
    """A read that a unit makes some time after its instruction has issued, when it has room for the value."""

    claim: Signal
    """The unit has yet to read `address`, so nothing may write it. It comes from registers."""
    request: Signal
    """It has a use for the value in this cycle."""
    address: Signal
    ready: Signal
    """From the register file: `data` is the value."""
    data: Signal
    """The register. In a read of a pair, the next register, modulo their number, is above it."""


def deferred_read(registers: int) -> wiring.Signature:
    """The signature of a `DeferredRead` of one register, or of two."""
    outputs = {"claim": Out(1), "request": Out(1), "address": Out(ADDRESS_BITS)}
    return wiring.Signature({**outputs, "ready": In(1), "data": In(registers * VECTOR_BITS)})


class Address(NamedTuple):
    """The parts of an address."""

    register: Value
    thread: Value


def parts(address: Value) -> Address:
    return Address(register=address[:REGISTER_BITS], thread=address[REGISTER_BITS:])


def register_mask(enable: Value, address: Value, thread: int) -> Value:
    """A mask of `thread`'s registers, which has the one at `address` if `enable`."""
    return Mux(enable & (parts(address).thread == thread), 1 << parts(address).register, 0)


def writes_for(port: Write, thread: int) -> Value:
    """Whether a port writes one of `thread`'s registers in this cycle."""
    return port.enable & port.ready & (parts(port.address).thread == thread)
