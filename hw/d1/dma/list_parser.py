"""The transfer queue, and scatter-gather DMA: follows linked lists of descriptors in the SRAM."""

from amaranth import Cat, Module, Mux, Signal, Value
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
from .packets import DESCRIPTOR, TRANSFER
from .transfer_check import FAULT_REPORT, TransferCheck, is_bad_list_address

QUEUE_ENTRY = data.StructLayout({"transfer": TRANSFER, "is_list": 1})
"""A transfer that has been checked, or a list whose checked address is in `transfer.local`."""
FETCHED = data.StructLayout({"descriptor": DESCRIPTOR, "uncorrectable": 1})
"""A descriptor from the SRAM, and whether ECC found it damaged."""


class ListParser(wiring.Component):
    """Queues transfers and lists, and gives their transfers in order, a list's in its place.

    A transfer is offered from the cycle after it is queued. A list gives one every six cycles at best, as
    each descriptor is fetched and checked in turn. A fault ends the list.
    """

    mesh: data.View
    """The `MESH`."""
    guard: data.View
    """The node's `GUARD`."""
    clear: Signal
    """Ends the list that is being followed, and leaves the queue alone."""
    i: stream.Interface
    """Of `QUEUE_ENTRY`. It stalls while `config.transfers` are queued."""
    o: stream.Interface
    """Of `TRANSFER`, all of them checked."""
    fetch: stream.Interface
    """The address of a descriptor to read. One is outstanding at most."""
    fetched: stream.Interface
    """Of `FETCHED`: the answer, with no back-pressure."""
    fault: data.View
    """A `FAULT_REPORT`, for one cycle, about the descriptor whose address is `fetch.payload`."""
    launched: stream.Interface
    """A `LAUNCHED` event for each transfer, in the cycle after `o` first offers it."""
    idle: Signal
    """The queue is empty, no list is being followed, and every transfer has been reported."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        super().__init__(
            {
                "mesh": In(MESH),
                "guard": In(GUARD),
                "clear": In(1),
                "i": In(stream.Signature(QUEUE_ENTRY)),
                "o": Out(stream.Signature(TRANSFER)),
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
        m.submodules.queue = queue = SyncFIFO(width=QUEUE_ENTRY.size, depth=config.transfers)
        check = TransferCheck(sram_size=config.sram_size, semaphores=config.semaphores)
        m.submodules.check = shared(check)
        fetched = Signal(FETCHED)
        m.d.comb += [
            queue.w_en.eq(self.i.valid),
            queue.w_data.eq(self.i.payload),
            self.i.ready.eq(queue.w_rdy),
            check.mesh.eq(self.mesh),
            check.guard.eq(self.guard),
            check.transfer.eq(fetched.descriptor.transfer),
        ]
        head = data.View(QUEUE_ENTRY, queue.r_data)
        in_list = self._sequence(m, queue, head, check, fetched)
        m.d.comb += self.o.payload.eq(Mux(in_list, check.transfer, head.transfer))
        self._report_launch(m, in_list, fetched.descriptor.next)
        return m

    def _sequence(
        self, m: Module, queue: SyncFIFO, head: data.View, check: TransferCheck, fetched: data.View
    ) -> Value:
        """The state machine. Returns whether it is following a list, rather than reading the queue."""
        address = self.fetch.payload
        next_address = fetched.descriptor.next
        # A fetch or an offer cannot be withdrawn, so `clear` is remembered until the list can end.
        cancelled = Signal()
        with m.If(self.clear):
            m.d.sync += cancelled.eq(1)

        with m.FSM(name="state") as fsm:
            with m.State("QUEUE"):
                m.d.comb += [
                    self.o.valid.eq(queue.r_rdy & ~head.is_list),
                    queue.r_en.eq(head.is_list | self.o.ready),
                    self.idle.eq(~queue.r_rdy & ~self.launched.valid),
                ]
                with m.If(queue.r_rdy & head.is_list):
                    m.d.sync += [address.eq(head.transfer.local), cancelled.eq(self.clear)]
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.d.comb += self.fetch.valid.eq(1)
                with m.If(self.fetch.ready):
                    m.next = "WAIT"
            with m.State("WAIT"):
                m.d.sync += fetched.eq(self.fetched.payload)
                with m.If(self.fetched.valid):
                    m.next = "START_CHECK"
            with m.State("START_CHECK"):
                m.d.comb += check.start.eq(1)
                m.next = "FINISH_CHECK"
            with m.State("FINISH_CHECK"):
                with m.If(cancelled):
                    m.next = "QUEUE"
                with m.Elif(fetched.uncorrectable):
                    self._abort(m, Cause.UNCORRECTABLE, address)
                with m.Elif(check.fault.cause != Cause.NONE):
                    self._abort(m, check.fault.cause, check.fault.value)
                with m.Else():
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    with m.If(cancelled | (next_address == 0)):
                        m.next = "QUEUE"
                    with m.Elif(is_bad_list_address(next_address, self._config.sram_size)):
                        self._abort(m, Cause.BAD_LIST_ADDRESS, next_address)
                    with m.Else():
                        m.d.sync += address.eq(next_address)
                        m.next = "FETCH"
        return ~fsm.ongoing("QUEUE")

    def _abort(self, m: Module, cause: ValueLike, value: Value) -> None:
        """Ends the list with a fault."""
        m.d.comb += [self.fault.cause.eq(cause), self.fault.value.eq(value)]
        m.next = "QUEUE"

    def _report_launch(self, m: Module, in_list: Value, next_address: Value) -> None:
        """Reports each transfer once, however long `o` stalls."""
        already_offered = Signal()
        first_offer = self.o.valid & ~already_offered
        m.d.sync += [
            already_offered.eq(self.o.valid & ~self.o.ready),
            self.launched.valid.eq(first_offer),
        ]
        descriptor = Mux(in_list, self.fetch.payload, 0)
        last = ~in_list | (next_address == 0)
        with m.If(first_offer):
            m.d.sync += self.launched.payload.eq(Cat(self.o.payload, descriptor, last))
