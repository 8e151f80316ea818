"""Where each circular buffer lies, and the setups that change it."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS, REPORT, Cause
from .ports import PAGE_BITS, SETUP


def address_bits(config: CircularBufferConfig) -> int:
    """Enough for the end of L1, and so for any buffer's end and page size."""
    return config.l1_size.bit_length()


def bounds_layout(config: CircularBufferConfig) -> data.StructLayout:
    return data.StructLayout({"base": address_bits(config), "end": address_bits(config)})


def paging_layout(config: CircularBufferConfig) -> data.StructLayout:
    return data.StructLayout({"page_size": address_bits(config), "pages": PAGE_BITS, "on_tensor": 1})


def lookup_signature(config: CircularBufferConfig) -> wiring.Signature:
    """Asks about a buffer, and is answered in the same cycle. The answer is noise unless it `exists`."""
    return wiring.Signature(
        {
            "buffer": Out(BUFFER_BITS),
            "exists": In(1),
            "bounds": In(bounds_layout(config)),
            "paging": In(paging_layout(config)),
        }
    )


def renewal_signature(config: CircularBufferConfig) -> stream.Signature:
    """A buffer is made anew or removed, and starts with `level` pages."""
    fields = {"buffer": BUFFER_BITS, "base": address_bits(config), "level": PAGE_BITS}
    return stream.Signature(data.StructLayout(fields), always_ready=True)


def buffer_memory(shape: Any, config: CircularBufferConfig) -> Memory:
    """A row for each buffer. Nothing may rely on a row until its buffer has been set up."""
    return Memory(shape=shape, depth=max(config.buffers, 2), init=[])


class Table(wiring.Component):
    """Holds every buffer's place and paging.

    It is `busy` for the two cycles after it takes a setup: one to multiply, and one to check and to write.
    """

    setup: stream.Interface
    busy: Signal
    renewal: stream.Interface
    report: stream.Interface
    lookups: Any
    exists: Signal
    bounds: Any

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(stream.Signature(SETUP)),
                "busy": Out(1),
                "renewal": Out(renewal_signature(config)),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
                "lookups": In(lookup_signature(config)).array(config.clients),
                "exists": Out(config.buffers),
                "bounds": Out(bounds_layout(config)).array(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bounds = bounds = buffer_memory(bounds_layout(self._config), self._config)
        m.submodules.pagings = pagings = buffer_memory(paging_layout(self._config), self._config)
        self._set_up(m, bounds.write_port(), pagings.write_port())
        for lookup in self.lookups:
            m.d.comb += lookup.exists.eq(self.exists.bit_select(lookup.buffer, 1))
            for memory, answer in ((bounds, lookup.bounds), (pagings, lookup.paging)):
                read = memory.read_port(domain="comb")
                m.d.comb += [read.addr.eq(lookup.buffer), answer.eq(read.data)]
        for buffer, answer in enumerate(self.bounds):
            read = bounds.read_port(domain="comb")
            m.d.comb += [read.addr.eq(buffer), answer.eq(read.data)]
        return m

    def _set_up(self, m: Module, bounds: Any, paging: Any) -> None:
        setup: Any = Signal(SETUP, reset_less=True)
        end = Signal(len(setup.page_size) + PAGE_BITS, reset_less=True)
        multiplying, writing = Signal(name="multiplying"), Signal(name="writing")
        m.d.comb += [self.busy.eq(multiplying | writing), self.setup.ready.eq(~self.busy)]
        m.d.sync += [multiplying.eq(self.setup.valid & self.setup.ready), writing.eq(multiplying)]
        with m.If(self.setup.valid & self.setup.ready):
            m.d.sync += setup.eq(self.setup.payload)
        with m.If(multiplying):
            m.d.sync += end.eq(setup.base + setup.page_size * setup.pages)

        known, fits = Signal(name="known"), Signal(name="fits")
        renewal, report = self.renewal, self.report
        m.d.comb += [
            known.eq(setup.buffer < self._config.buffers),
            fits.eq((setup.pages == 0) | (setup.page_size != 0) & (end <= self._config.l1_size)),
            renewal.valid.eq(writing & known & fits),
            renewal.payload.buffer.eq(setup.buffer),
            renewal.payload.base.eq(setup.base),
            renewal.payload.level.eq(Mux(setup.filled, setup.pages, 0)),
            report.valid.eq(writing & ~(known & fits)),
            report.payload.cause.eq(Mux(known, Cause.BAD_BUFFER, Cause.NO_SUCH_BUFFER)),
            report.payload.buffer.eq(setup.buffer),
            report.payload.address.eq(setup.base),
            bounds.data.base.eq(setup.base),
            bounds.data.end.eq(end),
            paging.data.page_size.eq(setup.page_size),
            paging.data.pages.eq(setup.pages),
            paging.data.on_tensor.eq(setup.on_tensor),
        ]
        for port in (bounds, paging):
            m.d.comb += [port.addr.eq(setup.buffer), port.en.eq(renewal.valid)]
        chosen = Signal.like(self.exists)
        m.d.comb += chosen.eq(1 << setup.buffer)
        with m.If(renewal.valid):
            m.d.sync += self.exists.eq(Mux(setup.pages == 0, self.exists & ~chosen, self.exists | chosen))
