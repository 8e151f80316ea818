"""An AXI4-Lite slave for a bank of registers."""

from typing import Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from .axi import Response
from .interface import Interface
from .register_map import REGISTER_BITS, REGISTER_BYTES, RegisterBank

_BYTE_BITS = exact_log2(REGISTER_BYTES)


class LiteBus(Interface, Protocol):
    """AXI4-Lite's five channels, with the specification's own signal names."""

    awvalid: Signal
    awready: Signal
    awaddr: Signal
    awprot: Signal

    wvalid: Signal
    wready: Signal
    wdata: Signal
    wstrb: Signal
    """An enable for each byte of `wdata`."""

    bvalid: Signal
    bready: Signal
    bresp: enum.EnumView

    arvalid: Signal
    arready: Signal
    araddr: Signal
    arprot: Signal

    rvalid: Signal
    rready: Signal
    rdata: Signal
    rresp: enum.EnumView


def lite_signature(address_bits: int) -> wiring.Signature:
    """The bus as its master sees it."""
    return wiring.Signature(
        {
            **{"awvalid": Out(1), "awready": In(1), "awaddr": Out(address_bits), "awprot": Out(3)},
            **{"wvalid": Out(1), "wready": In(1), "wdata": Out(REGISTER_BITS), "wstrb": Out(REGISTER_BYTES)},
            **{"bvalid": In(1), "bready": Out(1), "bresp": In(Response)},
            **{"arvalid": Out(1), "arready": In(1), "araddr": Out(address_bits), "arprot": Out(3)},
            **{"rvalid": In(1), "rready": Out(1), "rdata": In(REGISTER_BITS), "rresp": In(Response)},
        }
    )


def serve(m: Module, bus: LiteBus, bank: RegisterBank) -> None:
    """Answers one read and one write at a time, with SLVERR if `bank` refuses it. All outputs are registered.

    A write has taken effect by the time that its response is offered. `prot` is ignored.
    """
    aw_held, aw_address = _hold(m, "aw", bus.awvalid, bus.awready, bus.awaddr[_BYTE_BITS:])
    w_held, w_beat = _hold(m, "w", bus.wvalid, bus.wready, Cat(bus.wdata, bus.wstrb))
    ar_held, ar_address = _hold(m, "ar", bus.arvalid, bus.arready, bus.araddr[_BYTE_BITS:])
    m.d.comb += [
        bank.write.eq(aw_held & w_held & ~bus.bvalid),
        bank.write_offset.eq(Cat(Const(0, _BYTE_BITS), aw_address)),
        Cat(bank.write_data, bank.write_strobes).eq(w_beat),
        bank.read_offset.eq(Cat(Const(0, _BYTE_BITS), ar_address)),
    ]
    with m.If(bank.write):
        m.d.sync += [
            aw_held.eq(0),
            w_held.eq(0),
            bus.bvalid.eq(1),
            bus.bresp.eq(_response(bank.write_refused)),
        ]
    with m.Elif(bus.bready):
        m.d.sync += bus.bvalid.eq(0)
    with m.If(ar_held & ~bus.rvalid):
        m.d.sync += [
            ar_held.eq(0),
            bus.rvalid.eq(1),
            bus.rdata.eq(bank.read_data),
            bus.rresp.eq(_response(bank.read_refused)),
        ]
    with m.Elif(bus.rready):
        m.d.sync += bus.rvalid.eq(0)


def _hold(m: Module, channel: str, valid: Signal, ready: Signal, payload: Value) -> tuple[Signal, Signal]:
    """Takes a beat into a register. Returns whether it holds one, which the caller clears, and the beat."""
    held = Signal(name=f"{channel}_held")
    beat = Signal(len(payload), name=f"{channel}_beat", reset_less=True)
    m.d.comb += ready.eq(~held)
    with m.If(valid & ready):
        m.d.sync += [held.eq(1), beat.eq(payload)]
    return held, beat


def _response(refused: Value) -> Value:
    return Mux(refused, Response.SLVERR, Response.OKAY)
