"""The transfer queue, and scatter-gather DMA: follows linked lists of descriptors in the SRAM."""

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import ADDRESS_BITS
from ...config import NodeConfig
from ..guard import GUARD
from ..node_ports import LAUNCHED, MESH
from ..scalar.ports import Cause, pulse
from .packets import DESCRIPTOR, KIND_BITS, ROW_BITS, TRANSFER
from .transfer_check import FAULT_REPORT, TransferCheck, is_bad_list_address

QUEUE_ENTRY = data.StructLayout({"transfer": TRANSFER, "is_list": 1})
"""A transfer that has been checked, or a list whose checked address is in `transfer.local`."""
FETCHED = data.StructLayout({"descriptor": DESCRIPTOR, "uncorrectable": 1})
"""A descriptor from the SRAM, and whether ECC found it damaged."""


class ListParser(wiring.Component):
    """Queues transfers and lists, and gives their transfers in order, a list's in its place.

    A transfer is offered from a register, two cycles after it is queued. A list gives one every six cycles at
    best, as each descriptor is fetched into that register and checked in turn. A fault ends the list.
    """

    mesh: data.View
    """The `MESH`."""
    guard: data.View
    """The node's `GUARD`."""
    clear: Signal
    """Ends the list that is being followed, and leaves the queue alone."""
    i: stream.Interface
    """Of `QUEUE_ENTRY`. It stalls while `config.transfers` − 1 wait behind the one in hand."""
    o: stream.Interface
    """Of `TRANSFER`, all of them checked."""
    hold: Signal
    """Keeps the payload of `o` after it has been taken, until the next `fetched`."""
    fetch: stream.Interface
    """The address of a descriptor to read. One is outstanding at most."""
    fetched: stream.Interface
    """Of `FETCHED`: the answer, with no back-pressure."""
    fault: data.View
    """A `FAULT_REPORT`, for one cycle, about the descriptor whose address is `fetch.payload`."""
    launched: stream.Interface
    """A `LAUNCHED` event for each transfer, in the cycle in which `o` first offers it."""
    idle: Signal
    """The queue is empty, no transfer is in hand, and no list is being followed."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        super().__init__(
            {
                "mesh": In(MESH),
                "guard": In(GUARD),
                "clear": In(1),
                "i": In(stream.Signature(QUEUE_ENTRY)),
                "o": Out(stream.Signature(TRANSFER)),
                "hold": In(1),
                "fetch": Out(stream.Signature(ADDRESS_BITS)),
                "fetched": In(pulse(FETCHED)),
                "fault": Out(FAULT_REPORT),
                "launched": Out(pulse(LAUNCHED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.queue = queue = SyncFIFO(width=QUEUE_ENTRY.size, depth=config.transfers - 1)
        check = TransferCheck(sram_size=config.sram_size, semaphores=config.semaphores)
        m.submodules.check = shared(check)
        # A transfer from the queue is held as a descriptor at address 0, with no `next`.
        in_hand = Signal(FETCHED, reset_less=True)
        descriptor = in_hand.descriptor
        entry = data.View(QUEUE_ENTRY, queue.w_data).transfer
        m.d.comb += [
            queue.w_en.eq(self.i.valid),
            queue.w_data.eq(self.i.payload),
            # The check has found these bits to be 0. Saying so spares the queue their flip-flops.
            entry.rows[ROW_BITS:].eq(0),
            entry.kind[KIND_BITS:].eq(0),
            self.i.ready.eq(queue.w_rdy),
            check.mesh.eq(self.mesh),
            check.guard.eq(self.guard),
            check.transfer.eq(descriptor.transfer),
            self.o.payload.eq(descriptor.transfer),
            self.launched.payload.eq(Cat(descriptor.transfer, self.fetch.payload, descriptor.next == 0)),
        ]
        self._sequence(m, queue, check, in_hand)
        return m

    def _sequence(self, m: Module, queue: SyncFIFO, check: TransferCheck, in_hand: data.View) -> None:
        """The state machine."""
        head = data.View(QUEUE_ENTRY, queue.r_data)
        address = self.fetch.payload
        next_address = in_hand.descriptor.next
        # A fetch, a check or an offer cannot be withdrawn, so `clear` is remembered until the list can end.
        cancelled = Signal()
        with m.If(self.clear):
            m.d.sync += cancelled.eq(1)
        m.d.sync += self.launched.valid.eq(0)

        def launch() -> None:
            m.d.sync += self.launched.valid.eq(1)
            m.next = "OFFER"

        def abort(cause: ValueLike, value: Value) -> None:
            """Ends the list with a fault."""
            m.d.comb += self.fault.value.eq(value)
            with m.If(~cancelled):
                m.d.comb += self.fault.cause.eq(cause)
            m.next = "QUEUE"

        with m.FSM(name="state"):
            with m.State("QUEUE"):
                m.d.comb += [queue.r_en.eq(~self.hold), self.idle.eq(~queue.r_rdy)]
                with m.If(queue.r_rdy & ~self.hold):
                    m.d.sync += [in_hand.eq(head.transfer.as_value()), cancelled.eq(self.clear)]
                    with m.If(head.is_list):
                        m.d.sync += address.eq(head.transfer.local)
                        m.next = "FETCH"
                    with m.Else():
                        m.d.sync += address.eq(0)
                        launch()
            with m.State("FETCH"):
                m.d.comb += self.fetch.valid.eq(1)
                with m.If(self.fetch.ready):
                    m.next = "WAIT"
            with m.State("WAIT"), m.If(self.fetched.valid):
                m.d.sync += in_hand.eq(self.fetched.payload)
                m.next = "START_CHECK"
            with m.State("START_CHECK"):
                with m.If(in_hand.uncorrectable):
                    abort(Cause.UNCORRECTABLE, address)
                with m.Else():
                    m.d.comb += check.start.eq(1)
                    m.next = "CHECK"
            with m.State("CHECK"):
                with m.If(check.failed):
                    abort(check.fault.cause, check.fault.value)
                with m.Elif(check.passed & cancelled):
                    m.next = "QUEUE"
                with m.Elif(check.passed):
                    launch()
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    with m.If(cancelled | (next_address == 0)):
                        m.next = "QUEUE"
                    with m.Elif(is_bad_list_address(next_address, self._config.sram_size)):
                        m.next = "BAD_LINK"
                    with m.Else():
                        m.d.sync += address.eq(next_address)
                        m.next = "FETCH"
            with m.State("BAD_LINK"):
                abort(Cause.BAD_LIST_ADDRESS, next_address)
