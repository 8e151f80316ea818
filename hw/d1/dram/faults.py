"""What can go wrong at a DRAM port, in the terms of a flit's `fault`, which are the SRAM's."""

from amaranth import Mux, Value
from amaranth.lib import enum

from ...common import axi
from ...common.sram.protocol import Fault


def is_beyond(address: Value, address_bits: int) -> Value:
    """Whether an address is beyond a memory of 2^`address_bits` bytes."""
    return address[address_bits:].any()


def fault_of(response: enum.EnumView) -> Value:
    """The `Fault` of an AXI response. DECERR means that there is no memory at the address."""
    error = Mux(response == axi.Response.DECERR, Fault.OUT_OF_RANGE, Fault.UNCORRECTABLE)
    return Mux(axi.failed(response), error, Fault.NONE)
