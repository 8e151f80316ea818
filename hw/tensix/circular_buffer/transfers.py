"""Compares the NoC's transfers with the circular buffers, and with the pages being pushed or popped."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...config import CircularBufferConfig
from ..faults import REPORT, Cause
from ..torus.packet import L1_ADDRESS_BITS
from ..transfers import transfers_signature
from .table import address_bits, bounds_layout

RANGE = data.StructLayout({"start": L1_ADDRESS_BITS, "end": L1_ADDRESS_BITS})


def block_signature(config: CircularBufferConfig) -> wiring.Signature:
    """Bytes being pushed or popped. They are `in_flight` if a read, or for a pop a write, has any of them."""
    return wiring.Signature(
        {
            "pushed": Out(1),
            "popped": Out(1),
            "start": Out(address_bits(config)),
            "end": Out(address_bits(config) + 1),
            "in_flight": In(1),
        }
    )


class InFlight(wiring.Component):
    """Keeps each transfer's bytes, from the cycle after it is issued, and answers `blocks` at once."""

    transfers: Any
    blocks: Any

    def __init__(self, config: CircularBufferConfig) -> None:
        super().__init__(
            {
                "transfers": In(transfers_signature(2 * config.transfers)),
                "blocks": In(block_signature(config)).array(config.clients),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        issued, busy = self.transfers.issued, self.transfers.busy
        transfer, tags = issued.payload, len(busy)
        m.submodules.ranges = ranges = Memory(shape=RANGE, depth=tags, init=[])
        write: Any = ranges.write_port()
        reads: list[Any] = [ranges.read_port(domain="comb") for _ in range(tags)]
        m.d.comb += [read.addr.eq(tag) for tag, read in enumerate(reads)]
        newest = Signal(tags)
        m.d.comb += [
            newest.eq(Mux(issued.valid, 1 << transfer.tag, 0)),
            write.addr.eq(transfer.tag),
            write.data.start.eq(transfer.start),
            write.data.end.eq(transfer.end),
            write.en.eq(issued.valid),
        ]

        filling, sending = Signal(tags, name="filling"), Signal(tags, name="sending")
        for name, live, wanted in (("reads", filling, transfer.fills), ("writes", sending, ~transfer.fills)):
            kind = Signal(tags, name=name)
            m.d.sync += kind.eq(kind & ~newest | Mux(wanted & (transfer.start < transfer.end), newest, 0))
            # A tag that is being issued is busy already, while its row still holds the transfer before.
            m.d.comb += live.eq(kind & busy & ~newest)

        for client, block in enumerate(self.blocks):
            hazards = Signal(tags, name=f"hazards_{client}")
            overlaps = Cat((read.data.start < block.end) & (block.start < read.data.end) for read in reads)
            m.d.comb += [
                hazards.eq(one_hot_select((block.pushed, block.popped), (filling, sending))),
                # The multiplexer lets a simulator skip the comparisons, as nearly every cycle can.
                block.in_flight.eq(Mux(hazards.any(), (hazards & overlaps).any(), 0)),
            ]
        return m


class Containment(wiring.Component):
    """Reports, as it is issued, a transfer that starts in some buffer and lies wholly in none."""

    issued: stream.Interface
    exists: Signal
    bounds: Any
    report: stream.Interface

    def __init__(self, config: CircularBufferConfig) -> None:
        super().__init__(
            {
                "issued": In(transfers_signature(2 * config.transfers).members["issued"].signature),
                "exists": In(config.buffers),
                "bounds": In(bounds_layout(config)).array(config.buffers),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid, transfer, report = self.issued.valid, self.issued.payload, self.report.payload
        holds_start, holds_all, first = (
            Signal.like(self.exists, name=name) for name in ("holds_start", "holds_all", "first")
        )
        starts = Cat(
            (bounds.base <= transfer.start) & (transfer.start < bounds.end) for bounds in self.bounds
        )
        ends = Cat(transfer.end <= bounds.end for bounds in self.bounds)
        m.d.comb += [
            holds_start.eq(Mux(valid, self.exists & starts, 0)),
            holds_all.eq(Mux(valid, holds_start & ends, 0)),
            first.eq(holds_start & -holds_start),
            self.report.valid.eq(holds_start.any() & ~holds_all.any()),
            report.cause.eq(Cause.TRANSFER_LEAVES_BUFFER),
            report.client.eq(transfer.client),
            report.address.eq(transfer.start),
        ]
        for bit in range(len(report.buffer)):
            having_bit = sum(1 << buffer for buffer in range(len(first)) if buffer >> bit & 1)
            m.d.comb += report.buffer[bit].eq((first & having_bit).any())
        return m
