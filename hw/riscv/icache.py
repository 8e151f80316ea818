"""The instruction cache."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..common.sram.protocol import Fault, Op, port_signature
from ..config import LINE_BYTES


class Refill(enum.Enum, shape=2):
    IDLE, ASKING, WAITING = range(3)


class InstructionCache(wiring.Component):
    """Direct-mapped, with 64-byte lines in one single-ported bank. It does not see stores until `flush`.

    `read` and `next_address` start a lookup, and `hit` and `line` answer it in the next cycle. `refill`,
    in that cycle and only while not `busy`, fetches the line that missed. Other lookups go on meanwhile,
    except in the cycle in which the line arrives: that is `filled`, and its lookup gets no answer.
    A line that memory refuses reads as zeros, which are illegal instructions.
    """

    read: Signal
    next_address: Signal
    hit: Signal
    line: Signal
    refill: Signal
    busy: Signal
    filled: Signal
    flush: Signal
    memory: Any

    def __init__(self, *, size: int, address_bits: int) -> None:
        self._lines = size // LINE_BYTES
        super().__init__(
            {
                "read": In(1),
                "next_address": In(address_bits),
                "hit": Out(1),
                "line": Out(8 * LINE_BYTES),
                "refill": In(1),
                "busy": Out(1),
                "filled": Out(1),
                "flush": In(1),
                "memory": Out(port_signature(LINE_BYTES)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte_bits, index_bits = exact_log2(LINE_BYTES), exact_log2(self._lines)
        tag_bits = len(self.next_address) - byte_bits - index_bits
        place = data.StructLayout({"byte": byte_bits, "index": index_bits, "tag": tag_bits})
        row = data.StructLayout({"line": len(self.line), "tag": tag_bits})
        bank = Bank(rows=self._lines, width=row.size, mask_bits=1)
        m.submodules.lines = shared(bank)
        request, response = self.memory.request, self.memory.response

        looked_up = Signal(place)
        missed = Signal(place)
        valid = Signal(self._lines)
        state = Signal(Refill)
        stale = Signal()
        with m.If(self.read):
            m.d.sync += looked_up.eq(self.next_address)
        m.d.comb += [
            self.filled.eq(response.valid),
            self.busy.eq(state != Refill.IDLE),
            bank.enable.eq(self.read | self.filled),
            bank.write.eq(self.filled),
            bank.mask.eq(1),
            bank.row.eq(Mux(self.filled, missed.index, place(self.next_address).index)),
            bank.write_data.eq(
                Cat(Mux(response.payload.fault == Fault.NONE, response.payload.data, 0), missed.tag)
            ),
            self.line.eq(row(bank.read_data).line),
            self.hit.eq(valid.bit_select(looked_up.index, 1) & (row(bank.read_data).tag == looked_up.tag)),
            request.valid.eq(state == Refill.ASKING),
            request.payload.op.eq(Op.READ),
            request.payload.address.eq(Cat(Const(0, byte_bits), missed.index, missed.tag)),
            response.ready.eq(1),
        ]

        with m.If(self.refill):
            m.d.sync += [missed.eq(looked_up), state.eq(Refill.ASKING), stale.eq(0)]
        with m.If(request.valid & request.ready):
            m.d.sync += state.eq(Refill.WAITING)
        with m.If(self.filled):
            m.d.sync += [state.eq(Refill.IDLE), valid.bit_select(missed.index, 1).eq(~stale)]
        # A line on its way may have been read before the stores that the flush is for.
        with m.If(self.flush):
            m.d.sync += [valid.eq(0), stale.eq(1)]
        return m
