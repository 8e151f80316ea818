"""The descriptor table: where each circular buffer lies in L1, and how it is divided into pages."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.bank import Bank
from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS, REPORT, Cause
from ..torus.packet import L1_ADDRESS_BITS
from .ports import PAGE_BITS, SETUP

SETUP_CYCLES = 3
"""From a setup's handshake to the cycle in which it is written."""


def address_bits(config: CircularBufferConfig) -> int:
    """Enough for the end of L1, and so for any buffer's end and page size."""
    return config.l1_size.bit_length()


def buffer_rows(config: CircularBufferConfig) -> int:
    """Of a memory with a row for each buffer. No row counts until its buffer is set up, so none is reset."""
    return max(config.buffers, 2)


def descriptor_layout(config: CircularBufferConfig) -> data.StructLayout:
    """A buffer as its `SETUP` gave it. Its bytes run from `base` up to but not including `end`."""
    addresses = dict.fromkeys(("base", "end", "page_size"), address_bits(config))
    return data.StructLayout({**addresses, "pages": PAGE_BITS, "on_tensor": 1})


def buffer_init_signature(config: CircularBufferConfig) -> stream.Signature:
    """The broadcast of an accepted setup: `buffer` starts with its pointers at `base`, and `level` pages."""
    addresses = dict.fromkeys(("base", "end"), address_bits(config))
    layout = data.StructLayout({"buffer": BUFFER_BITS, **addresses, "level": PAGE_BITS})
    return stream.Signature(layout, always_ready=True)


class LookupInterface(Interface, Protocol):
    """The table's read port."""

    valid: Signal
    """Reads the row of `buffer`. It must be low while the table is `busy`."""
    buffer: Signal
    """The buffer's number."""
    descriptor: data.View
    """Its `descriptor_layout`, in the next cycle. That means nothing unless the buffer exists."""


def lookup_signature(config: CircularBufferConfig) -> wiring.Signature:
    """A `LookupInterface`, as the pipeline sees it."""
    return wiring.Signature(
        {"valid": Out(1), "buffer": Out(BUFFER_BITS), "descriptor": In(descriptor_layout(config))}
    )


class DescriptorTable(wiring.Component):
    """Holds every buffer's descriptor in a RAM, and checks and applies setups.

    A setup takes the three cycles after its handshake: to multiply out the buffer's size, to check its end,
    and to write. `setup` stalls meanwhile.
    """

    setup: stream.Interface
    """Of `SETUP`."""
    busy: Signal
    """A setup is in one of its three cycles."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`, in the last cycle of a setup that is accepted."""
    report: stream.Interface
    """Of `REPORT`, in the last cycle of a setup that is refused."""
    lookup: LookupInterface
    """From the pipeline."""
    exists: Signal
    """A bit for each buffer that is set up. These are registers, so that a reset removes every buffer."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(stream.Signature(SETUP)),
                "busy": Out(1),
                "buffer_init": Out(buffer_init_signature(config)),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
                "lookup": In(lookup_signature(config)),
                "exists": Out(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        setup = Signal(SETUP, reset_less=True)
        stages = Signal(SETUP_CYCLES)
        accepted = self.setup.valid & self.setup.ready
        m.d.sync += stages.eq(Cat(accepted, stages))
        m.d.comb += [self.busy.eq(stages.any()), self.setup.ready.eq(~self.busy)]
        with m.If(accepted):
            m.d.sync += setup.eq(self.setup.payload)

        multiplying, checking, _ = stages
        self._check(m, setup, checking, *self._multiply(m, setup, multiplying))
        self._store(m, setup)
        return m

    def _multiply(self, m: Module, setup: data.View, multiplying: Value) -> tuple[Value, Value]:
        """The buffer's size as two partial products, one for each half of `pages`. Neither can overflow."""
        half = PAGE_BITS // 2
        low_product = Signal(len(setup.page_size) + half, reset_less=True)
        high_product = Signal(len(setup.page_size) + half, reset_less=True)
        with m.If(multiplying):
            m.d.sync += [
                low_product.eq(setup.page_size * setup.pages[:half]),
                high_product.eq(setup.page_size * setup.pages[half:]),
            ]
        return low_product, high_product.shift_left(half)

    def _check(self, m: Module, setup: data.View, checking: Value, low: Value, high: Value) -> None:
        """Turns the setup into either a `buffer_init` or a `report`."""
        init = self.buffer_init
        report = self.report
        bits = L1_ADDRESS_BITS
        end = Signal(bits + 2)
        m.d.comb += end.eq(setup.base + low[:bits] + high[:bits])
        number_in_range = Signal()
        legal = Signal()
        fits = (setup.page_size != 0) & ~low[bits:].any() & ~high[bits:].any() & (end <= self._config.l1_size)
        m.d.comb += [
            number_in_range.eq(setup.buffer < self._config.buffers),
            legal.eq(number_in_range & ((setup.pages == 0) | fits)),
            init.payload.buffer.eq(setup.buffer),
            init.payload.base.eq(setup.base),
            init.payload.level.eq(Mux(setup.filled, setup.pages, 0)),
            report.payload.cause.eq(Mux(number_in_range, Cause.BAD_BUFFER, Cause.NO_SUCH_BUFFER)),
            report.payload.buffer.eq(setup.buffer),
            report.payload.address.eq(setup.base),
        ]
        checked_end = Signal.like(init.payload.end, reset_less=True)
        with m.If(checking):
            m.d.sync += checked_end.eq(end)
        m.d.sync += [init.valid.eq(checking & legal), report.valid.eq(checking & ~legal)]
        m.d.comb += init.payload.end.eq(checked_end)

    def _store(self, m: Module, setup: data.View) -> None:
        """Writes the descriptor of a setup that is accepted, and serves the lookups."""
        init = self.buffer_init
        descriptor = Signal(descriptor_layout(self._config))
        width = len(descriptor.as_value())
        ram = Bank(rows=buffer_rows(self._config), width=width, mask_bits=1, purpose="descriptor_ram")
        m.submodules.ram = shared(ram)
        m.d.comb += [descriptor[name].eq(setup[name]) for name in ("base", "page_size", "pages", "on_tensor")]
        m.d.comb += [
            descriptor.end.eq(init.payload.end),
            ram.enable.eq(init.valid | self.lookup.valid),
            ram.write.eq(init.valid),
            ram.row.eq(Mux(init.valid, setup.buffer, self.lookup.buffer)),
            ram.mask.eq(1),
            ram.write_data.eq(descriptor),
            self.lookup.descriptor.eq(ram.read_data),
        ]
        one_hot = Signal.like(self.exists)
        m.d.comb += one_hot.eq(1 << setup.buffer)
        with m.If(init.valid):
            m.d.sync += self.exists.eq(Mux(setup.pages == 0, self.exists & ~one_hot, self.exists | one_hot))
