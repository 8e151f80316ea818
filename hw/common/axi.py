"""AXI4, with the specification's own signal names, so that other tools find the ports by their prefix."""

from typing import Protocol

from amaranth import Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from .interface import Interface

PAGE_BYTES = 4096
"""AXI's 4 KiB boundary: no burst may cross a multiple of this."""
PLAIN_MEMORY = 0b0010
"""AxCACHE for normal, non-cacheable, non-bufferable memory: a write's response comes from its destination."""


class Burst(enum.Enum, shape=2):
    """AxBURST: how the address moves from one beat to the next."""

    FIXED = 0
    INCR = 1
    WRAP = 2


class Response(enum.Enum, shape=2):
    """BRESP and RRESP."""

    OKAY = 0
    EXOKAY = 1
    SLVERR = 2
    DECERR = 3


class WriteChannels(Interface, Protocol):
    """The write address (AW), write data (W) and write response (B) channels."""

    awvalid: Signal
    awready: Signal
    awid: Signal
    awaddr: Signal
    awlen: Signal
    """The beats in the burst, less one."""
    awsize: Signal
    """log2 of the bytes in a beat."""
    awburst: enum.EnumView
    awlock: Signal
    awcache: Signal
    awprot: Signal

    wvalid: Signal
    wready: Signal
    wdata: Signal
    wstrb: Signal
    """An enable for each byte of `wdata`."""
    wlast: Signal

    bvalid: Signal
    bready: Signal
    bid: Signal
    bresp: enum.EnumView


class ReadChannels(Interface, Protocol):
    """The read address (AR) and read data (R) channels."""

    arvalid: Signal
    arready: Signal
    arid: Signal
    araddr: Signal
    arlen: Signal
    """The beats in the burst, less one."""
    arsize: Signal
    """log2 of the bytes in a beat."""
    arburst: enum.EnumView
    arlock: Signal
    arcache: Signal
    arprot: Signal

    rvalid: Signal
    rready: Signal
    rid: Signal
    rdata: Signal
    rresp: enum.EnumView
    rlast: Signal


class Bus(WriteChannels, ReadChannels, Protocol):
    """All five channels."""


def failed(response: enum.EnumView) -> Value:
    """Whether a response reports an error."""
    return (response == Response.SLVERR) | (response == Response.DECERR)


def _channel(name: str, flow: wiring.Flow, **fields: ShapeLike) -> dict[str, wiring.Member]:
    """A channel's handshake and `fields`, each prefixed with `name`. `flow` is the payload's direction."""
    payload = {f"{name}{field}": flow(shape) for field, shape in fields.items()}
    return {f"{name}valid": flow(1), f"{name}ready": flow.flip()(1), **payload}


def _address_channel(name: str, address_bits: int, id_bits: int) -> dict[str, wiring.Member]:
    return _channel(
        name, Out, id=id_bits, addr=address_bits, len=8, size=3, burst=Burst, lock=1, cache=4, prot=3
    )


def write_members(*, address_bits: int, data_bytes: int, id_bits: int = 1) -> dict[str, wiring.Member]:
    """A master's AW, W and B channels."""
    return {
        **_address_channel("aw", address_bits, id_bits),
        **_channel("w", Out, data=8 * data_bytes, strb=data_bytes, last=1),
        **_channel("b", In, id=id_bits, resp=Response),
    }


def read_members(*, address_bits: int, data_bytes: int, id_bits: int = 1) -> dict[str, wiring.Member]:
    """A master's AR and R channels."""
    return {
        **_address_channel("ar", address_bits, id_bits),
        **_channel("r", In, id=id_bits, data=8 * data_bytes, resp=Response, last=1),
    }
