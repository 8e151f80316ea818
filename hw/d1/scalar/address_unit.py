"""An address unit: loads, stores and atomics, in order, through one 8-byte port of the SRAM."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.sram import protocol as sram
from ...config import ScalarConfig
from ...riscv.alu import load_lanes, store_lanes
from ...riscv.isa import Memory
from ..guard import GUARD, LINE_SHIFT, sum_is_below, sum_is_outside
from ..snoop import SNOOP
from .pipeline import FAULT, ISSUED, OPERANDS, WRITE, raise_first
from .ports import PC_BITS, THREAD_BITS, XLEN, Cause

IN_FLIGHT = 3
OFFSET_BITS = 3

LOADS = (Memory.LOAD, Memory.LOAD_UNSIGNED, Memory.LR)
SRAM_OPS = {
    Memory.STORE: sram.Op.WRITE,
    Memory.SWAP: sram.Op.SWAP,
    Memory.ADD: sram.Op.ADD,
    Memory.XOR: sram.Op.XOR,
    Memory.AND: sram.Op.AND,
    Memory.OR: sram.Op.OR,
    Memory.MIN: sram.Op.MIN,
    Memory.MAX: sram.Op.MAX,
    Memory.MINU: sram.Op.MIN_UNSIGNED,
    Memory.MAXU: sram.Op.MAX_UNSIGNED,
}

ACCESS = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "pc": PC_BITS, "address": PC_BITS})
PENDING = data.StructLayout({"access": ACCESS, "function": Memory, "log_size": 2, "rd": 5, "reserved": 1})
"""An access that awaits its response."""
RESERVATION = data.StructLayout({"valid": 1, "address": PC_BITS, "log_size": 2})


class AddressUnit(wiring.Component):
    """Adds and checks an address, and if the instruction commits, offers the access from the next cycle.

    `room` lets another issue. A load's `completion` comes with the response, so at best two cycles later.
    `drained` marks the threads with no access under way. `damaged` reports an uncorrectable error.

    `lr` reserves the aligned 8 bytes. A store to them by any unit, which `stores` shows, ends that, and so
    does a write by the SRAM's other users, which `snoops` shows. `sc` is then a compare-and-swap with what
    `lr` read, which catches a write that comes while it is on its way.
    """

    op: data.View
    operands: data.View
    commit: Signal
    address: Signal
    fault: data.View
    room: Signal
    drained: Signal
    completion: data.View
    value: Signal
    damaged: data.View
    store: data.View
    stores: Any
    snoops: data.View
    guard: data.View
    memory: Any
    requester: Signal
    """The thread whose access `memory` offers."""

    def __init__(self, config: ScalarConfig, *, snoops: int) -> None:
        self._threads, self._size = config.threads, config.sram_size
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "commit": In(1),
                "address": Out(PC_BITS),
                "fault": Out(FAULT),
                "room": Out(1),
                "drained": Out(config.threads),
                "completion": Out(WRITE),
                "value": Out(XLEN),
                "damaged": Out(ACCESS),
                "store": Out(ACCESS),
                "stores": In(ACCESS).array(config.memory_ports),
                "snoops": In(data.ArrayLayout(SNOOP, snoops)),
                "guard": In(GUARD),
                "memory": Out(sram.port_signature(sram.WORD_BYTES)),
                "requester": Out(THREAD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, response = self.op, self.memory.response
        m.submodules.pending = pending = SyncFIFO(width=PENDING.size, depth=IN_FLIGHT)
        entry, oldest = op.entry, PENDING(pending.r_data)
        log_size = entry.instruction.funct3[:2]
        found = Array(Signal(XLEN, name=f"reserved_value_{thread}") for thread in range(self._threads))

        self._check(m, log_size)
        reserved = self._reserve(m, log_size)
        self._request(m, log_size, reserved, found[op.thread])
        access = Cat(1, op.thread, entry.pc, self.address)
        rd = Mux(entry.control.writes_rd, entry.instruction.rd, 0)
        self._respond(m, oldest, found[oldest.access.thread])
        m.d.comb += [
            pending.w_en.eq(self.commit),
            pending.w_data.eq(Cat(access, entry.control.function, log_size, rd, reserved)),
            pending.r_en.eq(response.valid),
            response.ready.eq(1),
            self.room.eq(pending.r_level + op.valid < IN_FLIGHT + response.valid),
        ]
        for thread in range(self._threads):
            count, here = Signal(range(IN_FLIGHT + 1), name=f"under_way_{thread}"), op.thread == thread
            m.d.sync += count.eq(
                count + (self.commit & here) - (response.valid & (oldest.access.thread == thread))
            )
            m.d.comb += self.drained[thread].eq(~count.any() & ~(op.valid & here))
        return m

    def _check(self, m: Module, log_size: Value) -> None:
        op, entry = self.op, self.op.entry
        base, offset = self.operands.a, entry.constant[:12].as_signed()
        address = Signal(XLEN, name="full_address")
        m.d.comb += [
            address.eq(base + offset),
            self.address.eq(address),
            self.fault.value.eq(address),
        ]
        below = {bound: sum_is_below(base, offset, self.guard[bound]) for bound in GUARD.members}
        writes = ~entry.control.function.matches(*LOADS)
        conditions = {
            Cause.MISALIGNED_ACCESS: (address[:OFFSET_BITS] & (1 << log_size) - 1).any(),
            Cause.ACCESS_OUT_OF_RANGE: sum_is_outside(base, offset, self._size),
            Cause.NULL_POINTER: below["null_end"],
            Cause.READ_ONLY: writes & ~below["read_only_start"] & below["read_only_end"],
        }
        with m.If(op.valid):
            raise_first(m, self.fault, conditions)

    def _reserve(self, m: Module, log_size: Value) -> Signal:
        """Keeps the reservations. Returns whether this access is the one that its thread has reserved."""
        op, function = self.op, Memory(self.op.entry.control.function)
        held = Array(Signal(RESERVATION, name=f"reservation_{thread}") for thread in range(self._threads))
        # `lr` and `sc` have no offset, so their address is there without waiting for the adder.
        asked = Cat(1, self.operands.a[:PC_BITS], log_size)
        reserved = Signal()
        m.d.comb += reserved.eq(Value.cast(held[op.thread]) == asked)
        writes = Cat(function == kind for kind in SRAM_OPS).any() | (function == Memory.SC) & reserved
        m.d.comb += self.store.eq(Cat(self.commit & writes, op.thread, op.entry.pc, self.address))
        for thread, reservation in enumerate(held):
            granule = reservation.address[OFFSET_BITS:]
            line, word = reservation.address[LINE_SHIFT:], reservation.address[OFFSET_BITS:LINE_SHIFT]
            stored = (store.valid & (store.address[OFFSET_BITS:] == granule) for store in self.stores)
            snooped = (seen.words.bit_select(word, 1) & (seen.line == line) for seen in self.snoops)
            with m.If(Cat(*stored, *snooped).any()):
                m.d.sync += reservation.valid.eq(0)
            with m.If(self.commit & (op.thread == thread)):
                with m.If(function == Memory.LR):
                    m.d.sync += reservation.eq(asked)
                with m.Elif(function == Memory.SC):
                    m.d.sync += reservation.valid.eq(0)
        return reserved

    def _request(self, m: Module, log_size: Value, reserved: Signal, found: Any) -> None:
        port = self.memory.request
        request = Signal(sram.request_layout(sram.WORD_BYTES))
        m.submodules.requests = requests = SyncFIFO(
            width=len(request.as_value()) + THREAD_BITS, depth=IN_FLIGHT
        )
        offset, function = self.address[:OFFSET_BITS], Memory(self.op.entry.control.function)
        op = Signal(sram.Op)
        with m.Switch(function):
            for kind, sram_op in SRAM_OPS.items():
                with m.Case(kind):
                    m.d.comb += op.eq(sram_op)
            with m.Case(Memory.SC), m.If(reserved):  # One that has failed already only reads.
                m.d.comb += op.eq(sram.Op.COMPARE_SWAP)
        whole_word = (op == sram.Op.READ) | (op == sram.Op.WRITE)
        lanes, mask = store_lanes(self.operands.b, offset, log_size)
        m.d.comb += [
            requests.w_en.eq(self.commit),
            requests.w_data.eq(Cat(request, self.op.thread)),
            port.valid.eq(requests.r_rdy),
            Cat(port.payload, self.requester).eq(requests.r_data),
            requests.r_en.eq(port.ready),
            request.op.eq(op),
            request.address.eq(Cat(Const(0, 2), offset[2] & ~whole_word, self.address[OFFSET_BITS:])),
            request.data.eq(lanes),
            request.mask.eq(mask),
            request.atomic_size.eq(log_size == OFFSET_BITS),
            request.compare.eq(found),
        ]

    def _respond(self, m: Module, oldest: Any, found: Any) -> None:
        response = self.memory.response
        function = oldest.function
        loaded = Signal(XLEN)
        in_lanes = Cat(function == kind for kind in LOADS).any()
        offset = Mux(in_lanes, oldest.access.address[:OFFSET_BITS], 0)
        m.d.comb += [
            loaded.eq(
                load_lanes(
                    m, response.payload.data, offset, oldest.log_size, function != Memory.LOAD_UNSIGNED
                )
            ),
            self.value.eq(Mux(function == Memory.SC, ~oldest.reserved | (loaded != found), loaded)),
            self.completion.eq(Cat(response.valid & oldest.rd.any(), 1, oldest.access.thread, oldest.rd)),
            self.damaged.eq(oldest.access),
            self.damaged.valid.eq(response.valid & (response.payload.fault != sram.Fault.NONE)),
        ]
        with m.If(response.valid & (function == Memory.LR)):
            m.d.sync += found.eq(loaded)
