"""An address unit, or load-store unit: loads, stores and atomics, in order, through one 8-byte SRAM port."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram import protocol as sram
from ...config import ScalarConfig
from ...riscv.alu import load_lanes, store_lanes
from ...riscv.isa import Memory
from ..guard import GUARD, LINE_SHIFT, sum_is_below, sum_is_outside
from ..snoop import SNOOP
from .pipeline import FAULT, ISSUED, OPERANDS, REGISTER_BITS, WRITEBACK, raise_first
from .ports import PC_BITS, THREAD_BITS, XLEN, Cause

MAX_OUTSTANDING = 3
"""Accesses that the SRAM has yet to answer."""
OFFSET_BITS = exact_log2(sram.WORD_BYTES)
"""The low bits of an address, which choose a byte of the port's word."""
_HALF_BIT = OFFSET_BITS - 1
"""The bit of an address that chooses a 32-bit half of that word."""
_IMMEDIATE_BITS = 12
_LOG_SIZE_BITS = 2

LOADS = (Memory.LOAD, Memory.LOAD_UNSIGNED, Memory.LR)
WRITE_OPS = {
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
"""The instructions that always write, and what each asks of the SRAM, which does the atomics itself."""

ACCESS = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "pc": PC_BITS, "address": PC_BITS})

REQUEST_CONTEXT = data.StructLayout(
    {
        "access": ACCESS,
        "function": Memory,
        "log_size": _LOG_SIZE_BITS,  # The access has 1 << log_size bytes.
        "rd": REGISTER_BITS,  # 0 if there is no result.
        "reserved": 1,  # It matched its thread's reservation, which matters to `sc`.
    }
)
"""What is kept of an outstanding access, to deal with its response."""

RESERVATION = data.StructLayout({"valid": 1, "address": PC_BITS, "log_size": _LOG_SIZE_BITS})
"""A thread's last `lr`."""


class AddressUnit(wiring.Component):
    """Adds and checks an address, and if the instruction commits, offers the access from the next cycle.

    A load is written back with its response, so at best two cycles later. The unit never stalls `op`: it
    lowers `ready` to stop further accesses from issuing.

    `lr` reserves the aligned 8 bytes, and a write to them by anyone ends the reservation. `sc` is then a
    compare-and-swap with what `lr` read, which catches a write that comes while it is on its way.
    """

    op: data.View
    """The lane's `ISSUED` instruction."""
    operands: data.View
    """Its `OPERANDS`: the base address, and the data to write."""
    commit: Signal
    """`op` retires, and so its access may go ahead."""
    address: Signal
    """The effective address of `op`."""
    fault: data.View
    """The `FAULT` of `op`, in the same cycle."""
    ready: Signal
    """Another access may issue."""
    drained: Signal
    """A bit for each thread with no access executing or outstanding here."""
    writeback: data.View
    """The `WRITEBACK` of a response."""
    value: Signal
    """Its value."""
    uncorrectable: data.View
    """The `ACCESS` whose response reports an ECC error that could not be corrected."""
    store: data.View
    """The `ACCESS` that commits in this cycle, if it writes."""
    stores: list[data.View]
    """The `store` of every address unit, this one included."""
    snoops: data.View
    """A `SNOOP` for each of the SRAM's other users: what it has written."""
    guard: data.View
    """The `GUARD` bounds."""
    memory: sram.SramInterface
    """The 8-byte port."""
    requester: Signal
    """The thread whose access `memory` offers."""

    def __init__(self, config: ScalarConfig, *, snoops: int) -> None:
        self._threads = config.threads
        self._sram_size = config.sram_size
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "commit": In(1),
                "address": Out(PC_BITS),
                "fault": Out(FAULT),
                "ready": Out(1),
                "drained": Out(config.threads),
                "writeback": Out(WRITEBACK),
                "value": Out(XLEN),
                "uncorrectable": Out(ACCESS),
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
        op = self.op
        entry = op.entry
        response = self.memory.response
        # Responses come in order, so a FIFO matches each to its request.
        m.submodules.outstanding = outstanding = SyncFIFO(width=REQUEST_CONTEXT.size, depth=MAX_OUTSTANDING)
        oldest = REQUEST_CONTEXT(outstanding.r_data)
        log_size = entry.instruction.funct3[:_LOG_SIZE_BITS]
        lr_values = Array(Signal(XLEN, name=f"lr_value_{thread}") for thread in range(self._threads))

        self._generate_address(m, log_size)
        reserved = self._keep_reservations(m, log_size)
        self._request(m, log_size, reserved, lr_values[op.thread])
        self._write_back(m, oldest, lr_values[oldest.access.thread])

        access = Cat(1, op.thread, entry.pc, self.address)
        rd = Mux(entry.control.writes_rd, entry.instruction.rd, 0)
        m.d.comb += [
            outstanding.w_en.eq(self.commit),
            outstanding.w_data.eq(Cat(access, entry.control.function, log_size, rd, reserved)),
            outstanding.r_en.eq(response.valid),
            response.ready.eq(1),
            # The access that is executing will take an entry, and the one that is answered frees its own.
            self.ready.eq(outstanding.r_level + op.valid < MAX_OUTSTANDING + response.valid),
        ]
        for thread in range(self._threads):
            count = Signal(range(MAX_OUTSTANDING + 1), name=f"outstanding_{thread}")
            is_ours = op.thread == thread
            answered = response.valid & (oldest.access.thread == thread)
            m.d.sync += count.eq(count + (self.commit & is_ours) - answered)
            m.d.comb += self.drained[thread].eq(~count.any() & ~(op.valid & is_ours))
        return m

    def _generate_address(self, m: Module, log_size: Value) -> None:
        """Drives `address` and `fault`. The bounds are checked beside the adder, and not after it."""
        entry = self.op.entry
        base = self.operands.a
        offset = entry.constant[:_IMMEDIATE_BITS].as_signed()
        full_address = Signal(XLEN)
        m.d.comb += [
            full_address.eq(base + offset),
            self.address.eq(full_address),
            self.fault.value.eq(full_address),
        ]
        below = {bound: sum_is_below(base, offset, self.guard[bound]) for bound in GUARD.members}
        writes = ~entry.control.function.matches(*LOADS)
        alignment_mask = (1 << log_size) - 1
        conditions = {
            Cause.MISALIGNED_ACCESS: (full_address[:OFFSET_BITS] & alignment_mask).any(),
            Cause.ACCESS_OUT_OF_RANGE: sum_is_outside(base, offset, self._sram_size),
            Cause.NULL_POINTER: below["null_end"],
            Cause.READ_ONLY: writes & ~below["read_only_start"] & below["read_only_end"],
        }
        with m.If(self.op.valid):
            raise_first(m, self.fault, conditions)

    def _keep_reservations(self, m: Module, log_size: Value) -> Signal:
        """Returns whether this access has the address and size that its thread has reserved."""
        op = self.op
        function = Memory(op.entry.control.function)
        threads = range(self._threads)
        reservations = Array(Signal(RESERVATION, name=f"reservation_{thread}") for thread in threads)
        # `lr` and `sc` have no offset, so their address is there without waiting for the adder.
        requested = Cat(1, self.operands.a[:PC_BITS], log_size)
        reserved = Signal()
        m.d.comb += reserved.eq(Value.cast(reservations[op.thread]) == requested)

        always_writes = Cat(function == kind for kind in WRITE_OPS).any()
        writes = always_writes | ((function == Memory.SC) & reserved)
        m.d.comb += self.store.eq(Cat(self.commit & writes, op.thread, op.entry.pc, self.address))

        for thread, reservation in enumerate(reservations):
            with m.If(self._is_written(reservation.address)):
                m.d.sync += reservation.valid.eq(0)
            with m.If(self.commit & (op.thread == thread)):
                with m.If(function == Memory.LR):
                    m.d.sync += reservation.eq(requested)
                with m.Elif(function == Memory.SC):
                    m.d.sync += reservation.valid.eq(0)
        return reserved

    def _is_written(self, address: Value) -> Value:
        """Whether an address unit, or another user of the SRAM, writes the aligned 8 bytes at `address`."""
        granule = address[OFFSET_BITS:]
        line = address[LINE_SHIFT:]
        word = address[OFFSET_BITS:LINE_SHIFT]
        stored = (store.valid & (store.address[OFFSET_BITS:] == granule) for store in self.stores)
        snooped = (seen.words.bit_select(word, 1) & (seen.line == line) for seen in self.snoops)
        return Cat(*stored, *snooped).any()

    def _request(self, m: Module, log_size: Value, reserved: Value, lr_value: Value) -> None:
        """Queues a committed access for the SRAM. `ready` keeps the queue from overflowing."""
        op = Signal(sram.Op)  # `READ`, unless it is assigned.
        with m.Switch(Memory(self.op.entry.control.function)):
            for kind, sram_op in WRITE_OPS.items():
                with m.Case(kind):
                    m.d.comb += op.eq(sram_op)
            with m.Case(Memory.SC), m.If(reserved):  # One that has failed already only reads.
                m.d.comb += op.eq(sram.Op.COMPARE_SWAP)

        # A read or a write addresses the whole word. An atomic may address its upper half.
        offset = self.address[:OFFSET_BITS]
        whole_word = (op == sram.Op.READ) | (op == sram.Op.WRITE)
        upper_half = offset[_HALF_BIT] & ~whole_word
        lanes, mask = store_lanes(self.operands.b, offset, log_size)
        request = Signal(sram.request_layout(sram.WORD_BYTES))
        m.d.comb += [
            request.op.eq(op),
            request.address.eq(Cat(Const(0, _HALF_BIT), upper_half, self.address[OFFSET_BITS:])),
            request.data.eq(lanes),
            request.mask.eq(mask),
            request.atomic_size.eq(log_size == OFFSET_BITS),
            request.compare.eq(lr_value),
        ]

        queued = Cat(request, self.op.thread)
        m.submodules.requests = requests = SyncFIFO(width=len(queued), depth=MAX_OUTSTANDING)
        port = self.memory.request
        m.d.comb += [
            requests.w_en.eq(self.commit),
            requests.w_data.eq(queued),
            port.valid.eq(requests.r_rdy),
            Cat(port.payload, self.requester).eq(requests.r_data),
            requests.r_en.eq(port.ready),
        ]

    def _write_back(self, m: Module, oldest: data.View, lr_value: Value) -> None:
        """Aligns and extends the response to the oldest access."""
        response = self.memory.response
        function = oldest.function
        # An atomic's value comes back in the low bits already.
        is_load = Cat(function == kind for kind in LOADS).any()
        offset = Mux(is_load, oldest.access.address[:OFFSET_BITS], 0)
        is_signed = function != Memory.LOAD_UNSIGNED
        loaded = Signal(XLEN)
        sc_failed = ~oldest.reserved | (loaded != lr_value)
        m.d.comb += [
            loaded.eq(load_lanes(m, response.payload.data, offset, oldest.log_size, is_signed)),
            self.value.eq(Mux(function == Memory.SC, sc_failed, loaded)),
            self.writeback.eq(Cat(response.valid & oldest.rd.any(), 1, oldest.access.thread, oldest.rd)),
            self.uncorrectable.eq(oldest.access),
            # Range and alignment were checked before the request, so any fault is ECC's.
            self.uncorrectable.valid.eq(response.valid & (response.payload.fault != sram.Fault.NONE)),
        ]
        with m.If(response.valid & (function == Memory.LR)):
            m.d.sync += lr_value.eq(loaded)
