"""Turns the queue of transfers and lists into transfers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import ADDRESS_BITS
from ...config import NodeConfig
from ..guard import GUARD
from ..node_ports import LAUNCHED, MESH_SIZE
from ..scalar.ports import Cause, pulse
from .packets import DESCRIPTOR, TRANSFER
from .transfer_check import VERDICT, TransferCheck, is_bad_list_address

ORDER = data.StructLayout({"transfer": TRANSFER, "is_list": 1})
"""A transfer that has been checked, or a list whose checked address is in `local`."""
FETCHED = data.StructLayout({"descriptor": DESCRIPTOR, "damaged": 1})


class ListParser(wiring.Component):
    """Passes a transfer on from the cycle after it is queued. A list gives one every six cycles at best.

    `fault` is high for one cycle, and concerns the descriptor that `fetch` names.
    """

    mesh: data.View
    guard: data.View
    clear: Signal
    i: Any
    o: Any
    fetch: Any
    fetched: Any
    fault: data.View
    launched: Any
    """Each transfer, in the cycle after `o` first offers it."""
    idle: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        super().__init__(
            {
                "mesh": In(MESH_SIZE),
                "guard": In(GUARD),
                "clear": In(1),
                "i": In(stream.Signature(ORDER)),
                "o": Out(stream.Signature(TRANSFER)),
                "fetch": Out(stream.Signature(ADDRESS_BITS)),
                "fetched": In(pulse(FETCHED)),
                "fault": Out(VERDICT),
                "launched": Out(pulse(LAUNCHED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, address = self._config, self.fetch.payload
        m.submodules.queue = queue = SyncFIFO(width=ORDER.size, depth=config.transfers)
        check = TransferCheck(sram_size=config.sram_size, semaphores=config.semaphores)
        m.submodules.check = shared(check)
        order = data.View(ORDER, queue.r_data)
        fetched = Signal(FETCHED)
        cancelled = Signal()
        following = fetched.descriptor.next
        m.d.comb += [
            queue.w_en.eq(self.i.valid),
            queue.w_data.eq(self.i.payload),
            self.i.ready.eq(queue.w_rdy),
            check.mesh.eq(self.mesh),
            check.guard.eq(self.guard),
            check.transfer.eq(fetched.descriptor.transfer),
        ]
        with m.If(self.clear):
            m.d.sync += cancelled.eq(1)

        with m.FSM(name="state") as states:
            with m.State("QUEUE"):
                m.d.comb += [
                    self.o.valid.eq(queue.r_rdy & ~order.is_list),
                    queue.r_en.eq(order.is_list | self.o.ready),
                    self.idle.eq(~queue.r_rdy & ~self.launched.valid),
                ]
                with m.If(queue.r_rdy & order.is_list):
                    m.d.sync += [address.eq(order.transfer.local), cancelled.eq(self.clear)]
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.d.comb += self.fetch.valid.eq(1)
                with m.If(self.fetch.ready):
                    m.next = "WAIT"
            with m.State("WAIT"):
                m.d.sync += fetched.eq(self.fetched.payload)
                with m.If(self.fetched.valid):
                    m.next = "CHECK"
            with m.State("CHECK"):
                m.d.comb += check.load.eq(1)
                m.next = "JUDGE"
            with m.State("JUDGE"):
                with m.If(cancelled):
                    m.next = "QUEUE"
                with m.Elif(fetched.damaged):
                    self._fail(m, Cause.UNCORRECTABLE, address)
                with m.Elif(check.verdict.cause != Cause.NONE):
                    self._fail(m, check.verdict.cause, check.verdict.value)
                with m.Else():
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    with m.If(cancelled | (following == 0)):
                        m.next = "QUEUE"
                    with m.Elif(is_bad_list_address(following, config.sram_size)):
                        self._fail(m, Cause.BAD_LIST_ADDRESS, following)
                    with m.Else():
                        m.d.sync += address.eq(following)
                        m.next = "FETCH"
        listed = ~states.ongoing("QUEUE")
        m.d.comb += self.o.payload.eq(Mux(listed, check.transfer, order.transfer))

        waiting = Signal()
        m.d.sync += [
            waiting.eq(self.o.valid & ~self.o.ready),
            self.launched.valid.eq(self.o.valid & ~waiting),
        ]
        with m.If(self.o.valid & ~waiting):
            launched = Cat(self.o.payload, Mux(listed, address, 0), ~listed | (following == 0))
            m.d.sync += self.launched.payload.eq(launched)
        return m

    def _fail(self, m: Module, cause: Any, value: Any) -> None:
        m.d.comb += [self.fault.cause.eq(cause), self.fault.value.eq(value)]
        m.next = "QUEUE"
