"""Compares the NoC's transfers with the circular buffers, and with the pages being pushed or popped."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.select import encode_one_hot, one_hot_select
from ...config import CircularBufferConfig
from ..faults import REPORT, Cause
from ..noc_ports import NOCS
from ..torus.packet import L1_ADDRESS_BITS
from ..transfers import TransfersInterface, issued_signature, transfers_signature
from .table import address_bits, buffer_init_signature, buffer_rows

RANGE = data.StructLayout({"start": L1_ADDRESS_BITS, "end": L1_ADDRESS_BITS})
"""Bytes of L1, from `start` up to but not including `end`."""


class HazardQuery(Interface, Protocol):
    """Asks whether a transfer still uses any of the bytes that a client pushes or pops. Combinational."""

    push: Signal
    """They are being pushed, so a read that has yet to fill them is a hazard."""
    pop: Signal
    """They are being popped, so a write that has yet to send them is a hazard."""
    start: Signal
    """The first byte."""
    end: Signal
    """The byte after the last."""
    hit: Signal
    """The answer: there is a hazard."""


def hazard_query_signature(config: CircularBufferConfig) -> wiring.Signature:
    """A `HazardQuery`, as the pipeline sees it."""
    return wiring.Signature(
        {
            "push": Out(1),
            "pop": Out(1),
            "start": Out(address_bits(config)),
            "end": Out(address_bits(config) + 1),
            "hit": In(1),
        }
    )


class TransferScoreboard(wiring.Component):
    """Holds each outstanding transfer's range of L1, from the cycle after it is issued.

    The query is compared with all the ranges in parallel, and is answered in the same cycle.
    """

    transfers: TransfersInterface
    """From the NoC."""
    query: HazardQuery
    """From the pipeline."""

    def __init__(self, config: CircularBufferConfig) -> None:
        super().__init__(
            {
                "transfers": In(transfers_signature(NOCS * config.transfers)),
                "query": In(hazard_query_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        issued = self.transfers.issued
        transfer = issued.payload
        tags = len(self.transfers.busy)

        m.submodules.ranges = memory = Memory(shape=RANGE, depth=tags, init=[])
        write = memory.write_port()
        m.d.comb += [
            write.addr.eq(transfer.tag),
            write.data.start.eq(transfer.start),
            write.data.end.eq(transfer.end),
            write.en.eq(issued.valid),
        ]
        ranges = []
        for tag in range(tags):
            read = memory.read_port(domain="comb")
            m.d.comb += read.addr.eq(tag)
            ranges.append(read.data)

        # Sets of tags, a bit for each. An empty transfer overlaps nothing, so it joins none but `issuing`.
        issuing = Signal(tags)
        reads = Signal(tags)
        writes = Signal(tags)
        filling = Signal(tags)
        sending = Signal(tags)
        has_bytes = transfer.start < transfer.end
        m.d.sync += [
            reads.eq(reads & ~issuing | Mux(transfer.fills & has_bytes, issuing, 0)),
            writes.eq(writes & ~issuing | Mux(~transfer.fills & has_bytes, issuing, 0)),
        ]
        m.d.comb += [
            issuing.eq(Mux(issued.valid, 1 << transfer.tag, 0)),
            # A tag that is being issued is busy already, while its row still holds the transfer before.
            filling.eq(reads & self.transfers.busy & ~issuing),
            sending.eq(writes & self.transfers.busy & ~issuing),
        ]

        query = self.query
        candidates = Signal(tags)
        overlaps = Cat((used.start < query.end) & (query.start < used.end) for used in ranges)
        m.d.comb += [
            candidates.eq(one_hot_select((query.push, query.pop), (filling, sending))),
            # The multiplexer lets a simulator skip the comparisons, as nearly every cycle can.
            query.hit.eq(Mux(candidates.any(), (candidates & overlaps).any(), 0)),
        ]
        return m


class TransferBoundsCheck(wiring.Component):
    """Reports a transfer that starts in some buffer and lies wholly in none. Combinational.

    Buffers may overlap, so the transfer is compared with all of them, in a content-addressable copy of
    their bounds.
    """

    issued: stream.Interface
    """Of `issued_signature`, from the NoC."""
    exists: Signal
    """A bit for each buffer that is set up."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`."""
    report: stream.Interface
    """Of `REPORT`. It names the lowest buffer that holds the transfer's start."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "issued": In(issued_signature(NOCS * config.transfers)),
                "exists": In(config.buffers),
                "buffer_init": In(buffer_init_signature(config)),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        transfer = self.issued.payload
        report = self.report.payload

        # Sets of buffers, a bit for each.
        holds_start = Signal.like(self.exists)
        holds_all = Signal.like(self.exists)
        lowest = Signal.like(self.exists)
        buffers = self._copy_bounds(m)
        starts_within = Cat((each.start <= transfer.start) & (transfer.start < each.end) for each in buffers)
        ends_within = Cat(transfer.end <= each.end for each in buffers)
        m.d.comb += [
            holds_start.eq(Mux(self.issued.valid, self.exists & starts_within, 0)),
            holds_all.eq(Mux(self.issued.valid, holds_start & ends_within, 0)),
            lowest.eq(holds_start & -holds_start),
            self.report.valid.eq(holds_start.any() & ~holds_all.any()),
            report.cause.eq(Cause.TRANSFER_LEAVES_BUFFER),
            report.client.eq(transfer.client),
            report.address.eq(transfer.start),
        ]
        encode_one_hot(m, lowest, index=report.buffer)
        return m

    def _copy_bounds(self, m: Module) -> list[data.View]:
        """Every buffer's bytes, from `start` up to `end`, in registers."""
        bits = address_bits(self._config)
        layout = data.StructLayout({"start": bits, "end": bits})
        m.submodules.bounds = memory = Memory(shape=layout, depth=buffer_rows(self._config), init=[])
        init = self.buffer_init
        write = memory.write_port()
        m.d.comb += [
            write.en.eq(init.valid),
            write.addr.eq(init.payload.buffer),
            write.data.start.eq(init.payload.base),
            write.data.end.eq(init.payload.end),
        ]
        reads = [memory.read_port(domain="comb") for _ in self.exists]
        m.d.comb += [read.addr.eq(buffer) for buffer, read in enumerate(reads)]
        return [read.data for read in reads]
