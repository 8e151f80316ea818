"""The descriptor table: where each circular buffer lies in L1, and how it is divided into pages."""

from typing import Protocol

from amaranth import Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory, WritePort
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS, REPORT, Cause
from .ports import PAGE_BITS, SETUP


def address_bits(config: CircularBufferConfig) -> int:
    """Enough for the end of L1, and so for any buffer's end and page size."""
    return config.l1_size.bit_length()


def bounds_layout(config: CircularBufferConfig) -> data.StructLayout:
    """A buffer's bytes, from `base` up to but not including `end`."""
    return data.StructLayout({"base": address_bits(config), "end": address_bits(config)})


def paging_layout(config: CircularBufferConfig) -> data.StructLayout:
    """The rest of a buffer's descriptor, as its `SETUP` gave it."""
    return data.StructLayout({"page_size": address_bits(config), "pages": PAGE_BITS, "on_tensor": 1})


class LookupInterface(Interface, Protocol):
    """A client's combinational read port of the table."""

    buffer: Signal
    """The buffer's number, from the client."""
    exists: Signal
    """It has been set up. Otherwise `bounds` and `paging` mean nothing."""
    bounds: data.View
    """Its `bounds_layout`."""
    paging: data.View
    """Its `paging_layout`."""


def lookup_signature(config: CircularBufferConfig) -> wiring.Signature:
    """A `LookupInterface`, as the client sees it."""
    return wiring.Signature(
        {
            "buffer": Out(BUFFER_BITS),
            "exists": In(1),
            "bounds": In(bounds_layout(config)),
            "paging": In(paging_layout(config)),
        }
    )


def buffer_init_signature(config: CircularBufferConfig) -> stream.Signature:
    """The broadcast of an accepted setup: `buffer` starts with its pointers at `base`, and `level` pages."""
    fields = {"buffer": BUFFER_BITS, "base": address_bits(config), "level": PAGE_BITS}
    return stream.Signature(data.StructLayout(fields), always_ready=True)


def buffer_memory(shape: ShapeLike, config: CircularBufferConfig) -> Memory:
    """A row for each buffer. A reset leaves the rows alone, so none counts until its buffer is set up."""
    return Memory(shape=shape, depth=max(config.buffers, 2), init=[])


class DescriptorTable(wiring.Component):
    """Holds every buffer's descriptor, and checks and applies setups.

    A setup takes the two cycles after its handshake: one to multiply out the buffer's end, and one to check
    it and to write. `setup` stalls meanwhile.
    """

    setup: stream.Interface
    """Of `SETUP`."""
    busy: Signal
    """A setup is in one of its two cycles."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`, in the second cycle of a setup that is accepted."""
    report: stream.Interface
    """Of `REPORT`, in the second cycle of a setup that is refused."""
    lookups: list[LookupInterface]
    """A read port for each client."""
    exists: Signal
    """A bit for each buffer that is set up."""
    bounds: list[data.View]
    """Every buffer's `bounds_layout`, so that a transfer can be compared with them all at once."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(stream.Signature(SETUP)),
                "busy": Out(1),
                "buffer_init": Out(buffer_init_signature(config)),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
                "lookups": In(lookup_signature(config)).array(config.clients),
                "exists": Out(config.buffers),
                "bounds": Out(bounds_layout(config)).array(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bounds = bounds = buffer_memory(bounds_layout(self._config), self._config)
        m.submodules.paging = paging = buffer_memory(paging_layout(self._config), self._config)

        setup = Signal(SETUP, reset_less=True)
        end = Signal(len(setup.page_size) + PAGE_BITS, reset_less=True)  # Too wide to overflow.
        multiplying = Signal()
        writing = Signal()
        accepted = self.setup.valid & self.setup.ready
        m.d.comb += [
            self.busy.eq(multiplying | writing),
            self.setup.ready.eq(~self.busy),
        ]
        m.d.sync += [
            multiplying.eq(accepted),
            writing.eq(multiplying),
        ]
        with m.If(accepted):
            m.d.sync += setup.eq(self.setup.payload)
        with m.If(multiplying):
            m.d.sync += end.eq(setup.base + setup.page_size * setup.pages)
        self._check(m, setup, end, writing)
        self._write(m, setup, end, bounds.write_port(), paging.write_port())

        for lookup in self.lookups:
            m.d.comb += lookup.exists.eq(self.exists.bit_select(lookup.buffer, 1))
            for memory, result in ((bounds, lookup.bounds), (paging, lookup.paging)):
                read = memory.read_port(domain="comb")
                m.d.comb += [read.addr.eq(lookup.buffer), result.eq(read.data)]
        for buffer, result in enumerate(self.bounds):
            read = bounds.read_port(domain="comb")
            m.d.comb += [read.addr.eq(buffer), result.eq(read.data)]
        return m

    def _check(self, m: Module, setup: data.View, end: Signal, writing: Signal) -> None:
        """Turns the setup into either a `buffer_init` or a `report`."""
        number_in_range = Signal()
        fits = Signal()
        removes = setup.pages == 0
        init = self.buffer_init
        report = self.report
        m.d.comb += [
            number_in_range.eq(setup.buffer < self._config.buffers),
            fits.eq(removes | (setup.page_size != 0) & (end <= self._config.l1_size)),
            init.valid.eq(writing & number_in_range & fits),
            init.payload.buffer.eq(setup.buffer),
            init.payload.base.eq(setup.base),
            init.payload.level.eq(Mux(setup.filled, setup.pages, 0)),
            report.valid.eq(writing & ~(number_in_range & fits)),
            report.payload.cause.eq(Mux(number_in_range, Cause.BAD_BUFFER, Cause.NO_SUCH_BUFFER)),
            report.payload.buffer.eq(setup.buffer),
            report.payload.address.eq(setup.base),
        ]

    def _write(self, m: Module, setup: data.View, end: Signal, bounds: WritePort, paging: WritePort) -> None:
        """Stores the descriptor of a setup that is accepted."""
        m.d.comb += [
            bounds.data.base.eq(setup.base),
            bounds.data.end.eq(end),
            paging.data.page_size.eq(setup.page_size),
            paging.data.pages.eq(setup.pages),
            paging.data.on_tensor.eq(setup.on_tensor),
        ]
        for port in (bounds, paging):
            m.d.comb += [port.addr.eq(setup.buffer), port.en.eq(self.buffer_init.valid)]

        # `exists` is in registers rather than in the memories, so that a reset removes every buffer at once.
        one_hot = Signal.like(self.exists)
        m.d.comb += one_hot.eq(1 << setup.buffer)
        with m.If(self.buffer_init.valid):
            m.d.sync += self.exists.eq(Mux(setup.pages == 0, self.exists & ~one_hot, self.exists | one_hot))
