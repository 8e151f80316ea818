"""The fetch stage: 32 bytes a cycle for one thread, into that thread's buffer."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.select import rotate
from ...common.shared import shared
from ...common.sram.protocol import SramInterface, port_signature
from ...config import LINE_BYTES, ScalarConfig
from ...riscv.icache import InstructionCache
from ...riscv.isa import FIELDS
from .pipeline import FETCH_BLOCK, FETCH_BYTES, FETCH_WORDS, PC_FIELDS, RESOLUTION
from .ports import PC_BITS, THREAD_BITS
from .predictor import Predictor
from .shift_queue import ShiftQueue

BUFFERED_BLOCKS = 2

_CACHE_LINE = data.ArrayLayout(8 * FETCH_BYTES, LINE_BYTES // FETCH_BYTES)
"""A line holds two fetch blocks."""


def bundle_layout(width: int) -> data.StructLayout:
    """Up to `width` consecutive instructions of one thread, on their way to decode."""
    return data.StructLayout(
        {
            "words": data.ArrayLayout(FIELDS.size, width),  # Rotated: the first is at `rotation`.
            "rotation": range(width),
            "valid": width,  # A thermometer code. This and `taken` are in program order.
            "pc": PC_BITS,  # Of the first.
            "taken": width,  # A bit for the word that is predicted to jump, which is the last valid one,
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
    """Queues `block`. The writer checks `queued` for room."""
    queued: Signal
    """A bit for each block that is queued and is not being flushed, as a thermometer code."""
    bundle: data.View
    """The next instructions, as a `bundle_layout`."""
    rotation: Signal
    """Where among the bundle's words the first is to be. One rotator so serves the issue queue too."""
    consumed: Signal
    """A bit for each of them that decode takes, as a thermometer code."""
    flush: Signal
    """Drops the queued blocks, but not one that is written in this cycle."""

    def __init__(self, *, width: int) -> None:
        self._width = width
        super().__init__(
            {
                "block": In(FETCH_BLOCK),
                "write": In(1),
                "queued": Out(BUFFERED_BLOCKS),
                "bundle": Out(bundle_layout(width)),
                "rotation": In(range(width)),
                "consumed": In(width),
                "flush": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = self._width
        m.submodules.blocks = blocks = ShiftQueue(FETCH_BLOCK, depth=BUFFERED_BLOCKS)
        m.d.comb += [
            blocks.new.eq(self.block),
            blocks.offer.eq(self.write),
            blocks.push.eq(self.write),
            blocks.clear.eq(self.flush),
            self.queued.eq(Mux(self.flush, 0, blocks.present)),
        ]

        head = blocks.entries[0]
        head_pc = PC_FIELDS(head.pc)
        next_word = Signal.like(head.last)  # The first word of the head that decode has not taken.
        is_last = Signal(width)
        # The words lie in `width` columns, and each column has one of the next `width`.
        columns = []
        for column in range(width):
            row = (next_word + (width - 1 - column))[exact_log2(width) : len(next_word)]
            columns.append(Value.cast(Array(head.words[n] for n in range(column, FETCH_WORDS, width))[row]))
        words = rotate(m, columns, next_word - self.rotation, name="words")
        m.d.comb += [
            is_last.eq((1 << head.last) >> next_word),
            self.bundle.words.eq(Cat(words)),
            self.bundle.rotation.eq(self.rotation),
            self.bundle.valid.eq(Mux(blocks.present[0], Cat(~is_last[:n].any() for n in range(width)), 0)),
            self.bundle.pc.eq(Cat(head_pc.byte, next_word, head_pc.block)),
            self.bundle.taken.eq(Mux(head.taken, is_last, 0)),
            self.bundle.target.eq(head.target),
            blocks.pop.eq((self.consumed & is_last).any()),
        ]
        for number, consumed in enumerate(self.consumed):
            with m.If(consumed):
                m.d.sync += next_word.eq(next_word + number + 1)
        with m.If(blocks.pop | ~self.queued[0]):
            m.d.sync += next_word.eq(PC_FIELDS(Mux(self.queued[1], blocks.entries[1].pc, self.block.pc)).word)
        return m


class Fetch(wiring.Component):
    """Follows each running thread's predicted path, for one thread a cycle.

    In one cycle a thread is chosen and its PC goes to the instruction cache. In the next, the words are
    predicted and buffered. A thread that misses waits for its refill, and the others go on fetching.
    """

    running: Signal
    """A bit for each thread that may fetch."""
    starting: Signal
    """A bit for each thread that will run from `entry`."""
    entry: Signal
    """A PC."""
    resolved: data.View
    """A `RESOLUTION`, for the predictor."""
    redirect: Signal
    """Sends `resolved.thread` to `redirect_pc`, which can be fetched in the next cycle."""
    redirect_pc: Signal
    """A PC."""
    flush: Signal
    """A bit for each thread whose buffer is emptied. It follows a redirect by a cycle."""
    flush_cache: Signal
    """Invalidates the instruction cache."""
    bundles: list[data.View]
    """For each thread, its next instructions, as a `bundle_layout`."""
    rotations: list[Signal]
    """For each thread, the rotation that its bundle is to have."""
    consumed: list[Signal]
    """For each thread, a bit for each of those that decode takes."""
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
                "starting": In(threads),
                "entry": In(PC_BITS),
                "resolved": In(RESOLUTION),
                "redirect": In(1),
                "redirect_pc": In(PC_BITS),
                "flush": In(threads),
                "flush_cache": In(1),
                "bundles": Out(bundle_layout(width)).array(threads),
                "rotations": In(range(width)).array(threads),
                "consumed": In(width).array(threads),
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
        block_number = PC_FIELDS(pc).block
        line = _CACHE_LINE(cache.line)
        block = predictor.block
        m.d.comb += [
            wanted.eq(fetching & self.running & ~Cat(buffer.queued[-1] for buffer in buffers)),
            predictor.thread.eq(thread),
            predictor.pc.eq(pc),
            predictor.words.eq(Mux(block_number[0], line[1], line[0])),
            predictor.follow.eq(wanted.any() & cache.hit),
            predictor.resolved.eq(self.resolved),
            predictor.redirect.eq(self.redirect),
            predictor.starting.eq(self.starting),
            cache.flush.eq(self.flush_cache),
            self.idle.eq(~cache.busy & ~fetching.any()),
        ]

        pcs = Array(Signal(PC_BITS, name=f"pc_{number}") for number in range(config.threads))

        def next_pc(number: Value | int) -> Value:
            """A redirect and a prediction both reach the cache in the cycle in which they are made."""
            followed = Mux(predictor.follow & (thread == number), block.target, pcs[number])
            return Mux(self.redirect & (self.resolved.thread == number), self.redirect_pc, followed)

        has_room = []
        for number, buffer in enumerate(buffers):
            m.submodules[f"buffer_{number}"] = shared(buffer)
            m.d.comb += [
                buffer.block.eq(block),
                buffer.write.eq(wanted[number] & cache.hit),
                buffer.rotation.eq(self.rotations[number]),
                buffer.consumed.eq(self.consumed[number]),
                buffer.flush.eq(self.flush[number]),
                self.bundles[number].eq(buffer.bundle),
            ]
            m.d.sync += pcs[number].eq(Mux(self.starting[number], self.entry, next_pc(number)))
            has_room.append(~Mux(fetching[number], buffer.queued[-2], buffer.queued[-1]))

        # The next cycle's fetch.
        retrying = self._handle_misses(m, cache, wanted)
        arbiter = self._choose_thread(m, cache, retrying, Cat(has_room))
        m.d.comb += [
            cache.read.eq(arbiter.requests.any()),
            cache.next_address.eq(next_pc(arbiter.winner)),
            predictor.read.eq(cache.read),
            predictor.next_thread.eq(arbiter.winner),
            predictor.next_pc.eq(cache.next_address),
        ]
        m.d.sync += fetching.eq(arbiter.grant)
        with m.If(cache.read):
            m.d.sync += [
                thread.eq(arbiter.winner),
                pc.eq(cache.next_address),
            ]
        return m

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
        # A thread with a full buffer is chosen if no other wants the turn, in case it is about to have room.
        m.d.comb += arbiter.requests.eq(Mux(first.any(), first, Mux(second.any(), second, candidates)))
        return arbiter
