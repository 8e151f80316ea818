"""An address unit, or load-store unit: loads, stores and atomics, in order, through one 8-byte SRAM port."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram import protocol as sram
from ...common.stage import delayed
from ...config import ScalarConfig
from ...riscv.alu import load_lanes, store_lanes
from ...riscv.isa import Memory
from ..guard import GUARD, LINE_SHIFT, sum_is_below, sum_is_outside
from ..snoop import SNOOP
from .pipeline import DESTINATION, FAULT, ISSUED, OPERANDS, REGISTER_BITS, raise_first
from .ports import PC_BITS, THREAD_BITS, XLEN, Cause
from .shift_queue import ShiftQueue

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

REQUEST = data.StructLayout(
    {
        "thread": THREAD_BITS,
        "op": sram.Op,
        "address": PC_BITS,
        "mask": sram.WORD_BYTES,
        "data": XLEN,
        "atomic_size": sram.AtomicSize,
    }
)
"""An access that the SRAM has yet to take."""

REQUEST_CONTEXT = data.StructLayout(
    {
        "thread": THREAD_BITS,
        "pc": PC_BITS,
        "address": PC_BITS,
        "function": Memory,
        "log_size": _LOG_SIZE_BITS,  # The access has 1 << log_size bytes.
        "rd": REGISTER_BITS,
        "writes_rd": 1,
        "reserved": 1,  # It matched its thread's reservation, which matters to `sc`.
    }
)
"""What is kept of an outstanding access, to deal with its response."""

STORE = data.StructLayout({"valid": 1, "address": PC_BITS})
"""A write by an address unit."""

RESERVATION = data.StructLayout({"valid": 1, "address": PC_BITS, "log_size": _LOG_SIZE_BITS})
"""A thread's last `lr`."""


class AddressUnit(wiring.Component):
    """Adds and checks an address, and if the instruction commits, offers the access from the next cycle.

    A response is registered, and written back in the next cycle: at best three after `op`. The unit
    never stalls `op`: it lowers `ready` to stop further accesses from issuing.

    `lr` reserves the aligned 8 bytes, and a write to them by anyone ends the reservation. `sc` is then a
    compare-and-swap with what `lr` read, which catches a write that comes while it is on its way.

    The unit serves every `memory_ports`-th thread, and keeps state only for those.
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
    """A bit for each thread that it serves with no access outstanding. `op` shows from the next cycle."""
    next_writeback: data.View
    """The next cycle's `writeback`."""
    writeback: data.View
    """The `DESTINATION` of the last cycle's response."""
    value: Signal
    """Its value."""
    uncorrectable: data.View
    """The `ACCESS` whose response, in the cycle before, reported an ECC error that could not be corrected."""
    store: data.View
    """The `STORE` that committed in the cycle before."""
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
        self._thread_shift = exact_log2(config.memory_ports)
        self._threads = -(-config.threads // config.memory_ports)
        self._sram_size = config.sram_size
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "commit": In(1),
                "address": Out(PC_BITS),
                "fault": Out(FAULT),
                "ready": Out(1),
                "drained": Out(self._threads, init=(1 << self._threads) - 1),
                "next_writeback": Out(DESTINATION),
                "writeback": Out(DESTINATION),
                "value": Out(XLEN),
                "uncorrectable": Out(ACCESS),
                "store": Out(STORE),
                "stores": In(STORE).array(config.memory_ports),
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
        m.submodules.outstanding = outstanding = ShiftQueue(REQUEST_CONTEXT, depth=MAX_OUTSTANDING)
        oldest = outstanding.entries[0]
        log_size = entry.instruction.funct3[:_LOG_SIZE_BITS]
        lr_values = Array(
            Signal(XLEN, name=f"lr_value_{thread}", reset_less=True) for thread in range(self._threads)
        )

        self._generate_address(m, log_size)
        reserved = self._keep_reservations(m, log_size)
        self._request(m, log_size, reserved, lr_values[self._local(self.requester)])
        self._write_back(m, oldest, lr_values)

        present = outstanding.present
        context = outstanding.new
        m.d.comb += [
            context.thread.eq(op.thread),
            context.pc.eq(entry.pc),
            context.address.eq(self.address),
            context.function.eq(entry.control.function),
            context.log_size.eq(log_size),
            context.rd.eq(entry.instruction.rd),
            context.writes_rd.eq(entry.control.writes_rd),
            context.reserved.eq(reserved),
            outstanding.offer.eq(op.valid),
            outstanding.push.eq(self.commit),
            outstanding.pop.eq(response.valid),
            response.ready.eq(1),
            # The access that is executing will take an entry, and the one that is answered frees its own.
            self.ready.eq(response.valid | ~(present[-1] | (present[-2] & op.valid))),
            self.next_writeback.eq(Cat(response.valid & oldest.writes_rd, oldest.thread, oldest.rd)),
        ]
        unanswered = Cat(present[0] & ~response.valid, present[1:], op.valid)
        for thread in range(self._threads):
            is_ours = Cat(self._local(each.thread) == thread for each in (*outstanding.entries, op))
            m.d.sync += self.drained[thread].eq(~(unanswered & is_ours).any())
        return m

    def _local(self, thread: Value) -> Value:
        """A thread's number among those that this unit serves."""
        return thread[self._thread_shift :]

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
        m.d.comb += reserved.eq(Value.cast(reservations[self._local(op.thread)]) == requested)

        # `commit` and the address come late, so the reservations change in the cycle after.
        always_writes = Cat(function == kind for kind in WRITE_OPS).any()
        writes = always_writes | ((function == Memory.SC) & reserved)
        committed_lr = Signal()
        committed_sc = Signal()
        committed_thread = Signal.like(op.thread)
        committed_log_size = Signal.like(log_size)
        m.d.sync += [
            self.store.valid.eq(self.commit & writes),
            committed_lr.eq(self.commit & (function == Memory.LR)),
            committed_sc.eq(self.commit & (function == Memory.SC)),
        ]
        with m.If(op.valid):
            m.d.sync += [
                self.store.address.eq(self.address),
                committed_thread.eq(op.thread),
                committed_log_size.eq(log_size),
            ]

        for thread, reservation in enumerate(reservations):
            is_ours = self._local(committed_thread) == thread
            with m.If(self._is_written(reservation.address) | (committed_sc & is_ours)):
                m.d.sync += reservation.valid.eq(0)
            with m.If(committed_lr & is_ours):
                m.d.sync += reservation.eq(Cat(1, self.store.address, committed_log_size))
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
        m.submodules.requests = requests = ShiftQueue(REQUEST, depth=MAX_OUTSTANDING, speculative=True)
        request = requests.new
        m.d.comb += [
            request.thread.eq(self.op.thread),
            request.op.eq(op),
            request.address.eq(Cat(Const(0, _HALF_BIT), upper_half, self.address[OFFSET_BITS:])),
            request.data.eq(lanes),
            request.mask.eq(mask),
            request.atomic_size.eq(log_size == OFFSET_BITS),
            requests.offer.eq(self.op.valid),
            requests.push.eq(self.commit),
        ]

        port = self.memory.request
        offered = requests.entries[0]
        m.d.comb += [port.payload[name].eq(offered[name]) for name in REQUEST.members if name != "thread"]
        m.d.comb += [
            port.valid.eq(requests.present[0]),
            # An `sc` issues only once its `lr` has been answered, so this value holds still.
            port.payload.compare.eq(Mux(offered.op == sram.Op.COMPARE_SWAP, lr_value, 0)),
            self.requester.eq(offered.thread),
            requests.pop.eq(port.valid & port.ready),
        ]

    def _write_back(self, m: Module, oldest: data.View, lr_values: Array) -> None:
        """Registers the response to the oldest access, which comes late, and then aligns and extends it."""
        response = self.memory.response
        answered = Signal()
        failed = Signal()
        m.d.sync += [
            answered.eq(response.valid),
            # Range and alignment were checked before the request, so any fault is ECC's.
            failed.eq(response.valid & (response.payload.fault != sram.Fault.NONE)),
        ]
        access = REQUEST_CONTEXT(delayed(m, oldest, 1, name="answered_access", enable=response.valid))
        word = delayed(m, response.payload.data, 1, name="answered_word", enable=response.valid)

        function = access.function
        lr_value = lr_values[self._local(access.thread)]
        # An atomic's value comes back in the low bits already, and at 32 bits only those count.
        is_load = Cat(function == kind for kind in LOADS).any()
        offset = Mux(is_load, access.address[:OFFSET_BITS], 0)
        is_signed = function != Memory.LOAD_UNSIGNED
        changed = word ^ lr_value
        is_double = access.log_size == OFFSET_BITS
        sc_failed = ~access.reserved | changed[: XLEN // 2].any() | (is_double & changed[XLEN // 2 :].any())
        loaded = Signal(XLEN)
        m.d.comb += [
            loaded.eq(load_lanes(m, word, offset, access.log_size, is_signed)),
            self.value.eq(Mux(function == Memory.SC, sc_failed, loaded)),
            self.writeback.eq(Cat(answered & access.writes_rd, access.thread, access.rd)),
            self.uncorrectable.eq(Cat(failed, access.thread, access.pc, access.address)),
        ]
        with m.If(answered & (function == Memory.LR)):
            m.d.sync += lr_value.eq(loaded)
