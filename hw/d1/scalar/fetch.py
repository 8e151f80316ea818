"""The fetch stage: 32 bytes a cycle for one thread, into that thread's buffer."""

from amaranth import Array, Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...common.sram.protocol import SramInterface, port_signature
from ...config import LINE_BYTES, ScalarConfig
from ...riscv.icache import InstructionCache
from ...riscv.isa import FIELDS
from .pipeline import FETCH_BLOCK, FETCH_BYTES, PC_FIELDS, RESOLUTION
from .ports import PC_BITS, THREAD_BITS
from .predictor import Predictor

BUFFERED_BLOCKS = 3

_CACHE_LINE = data.ArrayLayout(8 * FETCH_BYTES, LINE_BYTES // FETCH_BYTES)
"""A line holds two fetch blocks."""


def bundle_layout(width: int) -> data.StructLayout:
    """Up to `width` consecutive instructions of one thread, on their way to decode."""
    return data.StructLayout(
        {
            "words": data.ArrayLayout(FIELDS.size, width),
            "count": range(width + 1),  # How many of the words are valid.
            "pc": PC_BITS,  # Of the first.
            "taken": 1,  # The last valid one is predicted to jump,
            "target": PC_BITS,  # to here.
        }
    )


class FetchBuffer(wiring.Component):
    """Queues a thread's fetch blocks, and offers up to `width` instructions of the oldest.

    A block can be offered in the cycle after it is written. A bundle never spans two blocks.
    """

    block: data.View
    """A `FETCH_BLOCK`."""
    write: Signal
    """Queues `block`. The writer checks `level` for room."""
    level: Signal
    """How many blocks are queued."""
    bundle: data.View
    """The next instructions, as a `bundle_layout`."""
    consumed: Signal
    """How many of them decode takes."""
    flush: Signal
    """Empties the buffer."""

    def __init__(self, *, width: int) -> None:
        self._width = width
        super().__init__(
            {
                "block": In(FETCH_BLOCK),
                "write": In(1),
                "level": Out(range(BUFFERED_BLOCKS + 1)),
                "bundle": Out(bundle_layout(width)),
                "consumed": In(range(width + 1)),
                "flush": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        blocks = SyncFIFO(width=FETCH_BLOCK.size, depth=BUFFERED_BLOCKS)
        m.submodules.blocks = ResetInserter(self.flush)(blocks)
        m.d.comb += [
            blocks.w_data.eq(self.block),
            blocks.w_en.eq(self.write),
            self.level.eq(blocks.r_level),
        ]

        head = FETCH_BLOCK(blocks.r_data)
        head_pc = PC_FIELDS(head.pc)
        used = Signal.like(head.last)  # Words of the head that decode has taken already.
        next_word = Signal.like(head.last)
        remaining = Signal(len(head.last) + 1)
        next_bit = Cat(Const(0, exact_log2(FIELDS.size)), next_word)
        count = Mux(remaining < self._width, remaining, self._width)
        m.d.comb += [
            next_word.eq(head_pc.word + used),
            remaining.eq(head.last - next_word + 1),
            self.bundle.words.eq(head.words.as_value() >> next_bit),
            self.bundle.count.eq(Mux(blocks.r_rdy, count, 0)),
            self.bundle.pc.eq(Cat(head_pc.byte, next_word, head_pc.block)),
            self.bundle.taken.eq(head.taken & (remaining <= self._width)),
            self.bundle.target.eq(head.target),
            blocks.r_en.eq(blocks.r_rdy & (self.consumed == remaining)),
        ]
        m.d.sync += used.eq(Mux(self.flush | blocks.r_en, 0, used + self.consumed))
        return m


class Fetch(wiring.Component):
    """Follows each running thread's predicted path, for one thread a cycle.

    In one cycle a thread is chosen and its PC goes to the instruction cache. In the next, the words are
    predicted and buffered. A thread that misses waits for its refill, and the others go on fetching.
    """

    running: Signal
    """A bit for each thread that may fetch."""
    flush: Signal
    """A bit for each thread whose buffer is emptied, and whose fetch is redirected."""
    restart_pcs: list[Signal]
    """For each thread, where a flush sends it. That can be fetched in the next cycle."""
    resolved: data.View
    """A `RESOLUTION`, for the predictor."""
    flush_cache: Signal
    """Invalidates the instruction cache."""
    bundles: list[data.View]
    """For each thread, its next instructions, as a `bundle_layout`."""
    consumed: list[Signal]
    """For each thread, how many of those decode takes."""
    icache_miss: Signal
    """A bit for each thread that waits for a refill."""
    idle: Signal
    """No fetch or refill is under way."""
    memory: SramInterface
    """The cache's refill port."""

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        threads = config.threads
        width = config.decode_width // 2
        super().__init__(
            {
                "running": In(threads),
                "flush": In(threads),
                "restart_pcs": In(PC_BITS).array(threads),
                "resolved": In(RESOLUTION),
                "flush_cache": In(1),
                "bundles": Out(bundle_layout(width)).array(threads),
                "consumed": In(range(width + 1)).array(threads),
                "icache_miss": Out(threads),
                "idle": Out(1),
                "memory": Out(port_signature(LINE_BYTES)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.cache = cache = InstructionCache(size=config.icache_size, address_bits=PC_BITS)
        predictor = Predictor(config)
        m.submodules.predictor = shared(predictor)
        wiring.connect(m, cache.memory, wiring.flipped(self.memory))
        buffers = [FetchBuffer(width=config.decode_width // 2) for _ in range(config.threads)]

        # This cycle's fetch. It is wanted only if its thread still runs and has room for the block.
        fetching = Signal(config.threads)  # One-hot, or 0.
        thread = Signal(THREAD_BITS)
        pc = Signal(PC_BITS)
        wanted = Signal(config.threads)
        predicted_pc = Signal(PC_BITS)
        block_number = PC_FIELDS(pc).block
        line = _CACHE_LINE(cache.line)
        block = predictor.block
        m.d.comb += [
            wanted.eq(fetching & self.running & Cat(buffer.level < BUFFERED_BLOCKS for buffer in buffers)),
            predictor.thread.eq(thread),
            predictor.pc.eq(pc),
            predictor.words.eq(Mux(block_number[0], line[1], line[0])),
            predictor.follow.eq(wanted.any() & cache.hit),
            predictor.resolved.eq(self.resolved),
            predictor.flush.eq(self.flush),
            predicted_pc.eq(Mux(block.taken, block.target, (block_number + 1) * FETCH_BYTES)),
            cache.flush.eq(self.flush_cache),
            self.idle.eq(~cache.busy & ~fetching.any()),
        ]

        next_pcs = []
        has_room = []
        for number, buffer in enumerate(buffers):
            m.submodules[f"buffer_{number}"] = shared(buffer)
            m.d.comb += [
                buffer.block.eq(block),
                buffer.write.eq(wanted[number] & cache.hit),
                buffer.consumed.eq(self.consumed[number]),
                buffer.flush.eq(self.flush[number]),
                self.bundles[number].eq(buffer.bundle),
            ]
            next_pcs.append(self._next_pc(m, number, buffer.write, predicted_pc))
            has_room.append(buffer.level + fetching[number] < BUFFERED_BLOCKS)

        # The next cycle's fetch.
        retrying = self._handle_misses(m, cache, wanted)
        arbiter = self._choose_thread(m, cache, retrying, Cat(has_room))
        m.d.comb += [
            cache.read.eq(arbiter.grant.any()),
            cache.next_address.eq(Array(next_pcs)[arbiter.winner]),
        ]
        m.d.sync += fetching.eq(arbiter.grant)
        with m.If(cache.read):
            m.d.sync += [
                thread.eq(arbiter.winner),
                pc.eq(cache.next_address),
            ]
        return m

    def _next_pc(self, m: Module, thread: int, fetched: Value, predicted_pc: Value) -> Signal:
        """Keeps a thread's PC. Returns its next value, so that a redirect reaches the cache at once."""
        pc = Signal(PC_BITS, name=f"pc_{thread}")
        next_pc = Signal(PC_BITS, name=f"next_pc_{thread}")
        unless_flushed = Mux(fetched, predicted_pc, pc)
        m.d.comb += next_pc.eq(Mux(self.flush[thread], self.restart_pcs[thread], unless_flushed))
        m.d.sync += pc.eq(next_pc)
        return next_pc

    def _handle_misses(self, m: Module, cache: InstructionCache, wanted: Signal) -> Signal:
        """Starts one refill at a time. Returns a bit for the thread whose line has just arrived."""
        refill_owner = Signal.like(wanted, name="refill_owner")
        retrying = Signal.like(wanted, name="retrying")
        missed = Mux(cache.hit, 0, wanted)
        m.d.comb += cache.refill.eq(missed.any() & ~cache.busy)
        with m.If(cache.refill):
            m.d.sync += refill_owner.eq(missed)
        # Every thread that missed tries again after a refill, even if the line was not its own.
        m.d.sync += [
            self.icache_miss.eq(Mux(cache.filled, 0, self.icache_miss | missed)),
            retrying.eq(Mux(cache.filled, refill_owner, 0)),
        ]
        return retrying

    def _choose_thread(
        self, m: Module, cache: InstructionCache, retrying: Value, has_room: Value
    ) -> RoundRobin:
        """Arbitrates round robin, within the first of three priority classes that is not empty."""
        m.submodules.arbiter = arbiter = RoundRobin(self._config.threads)
        candidates = Signal(self._config.threads)
        m.d.comb += candidates.eq(Mux(cache.filled, 0, self.running & ~self.icache_miss))
        # A refill's owner goes first, before its line can be evicted.
        first = candidates & retrying
        second = candidates & has_room
        # A thread with a full buffer is chosen if no other wants the turn, in case it is about to be flushed.
        m.d.comb += arbiter.requests.eq(Mux(first.any(), first, Mux(second.any(), second, candidates)))
        return arbiter
