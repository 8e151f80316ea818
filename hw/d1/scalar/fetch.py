"""Fetch: 32 bytes a cycle for one thread, into that thread's buffer."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...common.sram.protocol import port_signature
from ...config import LINE_BYTES, ScalarConfig
from ...riscv.icache import InstructionCache
from ...riscv.isa import FIELDS
from .pipeline import BLOCK, FETCH_BYTES, RESOLUTION
from .ports import PC_BITS, THREAD_BITS
from .predictor import PLACE, Predictor

BUFFERED_BLOCKS = 3


def offer_layout(width: int) -> data.StructLayout:
    """A thread's next `count` instructions, from `pc` on. If `taken`, the last of them goes to `target`."""
    words = data.ArrayLayout(FIELDS.size, width)
    return data.StructLayout(
        {"words": words, "count": range(width + 1), "pc": PC_BITS, "taken": 1, "target": PC_BITS}
    )


class FetchBuffer(wiring.Component):
    """Queues a thread's blocks, and offers up to `width` instructions of the first, to `take` from."""

    block: data.View
    write: Signal
    level: Signal
    offer: data.View
    take: Signal
    flush: Signal

    def __init__(self, *, width: int) -> None:
        self._width = width
        super().__init__(
            {
                "block": In(BLOCK),
                "write": In(1),
                "level": Out(range(BUFFERED_BLOCKS + 1)),
                "offer": Out(offer_layout(width)),
                "take": In(range(width + 1)),
                "flush": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        blocks = SyncFIFO(width=BLOCK.size, depth=BUFFERED_BLOCKS)
        m.submodules.blocks = ResetInserter(self.flush)(blocks)
        head, place = BLOCK(blocks.r_data), PLACE(BLOCK(blocks.r_data).pc)
        used = Signal.like(head.last)
        word = Signal.like(head.last)
        left = Signal(len(head.last) + 1)
        m.d.comb += [
            blocks.w_data.eq(self.block),
            blocks.w_en.eq(self.write),
            self.level.eq(blocks.r_level),
            word.eq(place.word + used),
            left.eq(head.last - word + 1),
            self.offer.words.eq(head.words.as_value() >> Cat(Const(0, 5), word)),
            self.offer.count.eq(Mux(blocks.r_rdy, Mux(left < self._width, left, self._width), 0)),
            self.offer.pc.eq(Cat(place.byte, word, place.block)),
            self.offer.taken.eq(head.taken & (left <= self._width)),
            self.offer.target.eq(head.target),
            blocks.r_en.eq(blocks.r_rdy & (self.take == left)),
        ]
        m.d.sync += used.eq(Mux(self.flush | blocks.r_en, 0, used + self.take))
        return m


class Fetch(wiring.Component):
    """Follows each running thread's predicted path. A thread that misses the cache leaves it to the others.

    `flush` empties a thread's buffer and sends it to `restart`, which can be fetched in the next cycle.
    """

    running: Signal
    flush: Signal
    restart: Any
    resolved: data.View
    flush_cache: Signal
    offers: Any
    takes: Any
    missing: Signal
    idle: Signal
    memory: Any

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        threads, width = config.threads, config.decode_width // 2
        super().__init__(
            {
                "running": In(threads),
                "flush": In(threads),
                "restart": In(PC_BITS).array(threads),
                "resolved": In(RESOLUTION),
                "flush_cache": In(1),
                "offers": Out(offer_layout(width)).array(threads),
                "takes": In(range(width + 1)).array(threads),
                "missing": Out(threads),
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

        # This cycle's fetch. It counts only if its thread still runs and has room for the block.
        fetching = Signal(config.threads)
        thread = Signal(THREAD_BITS)
        pc = Signal(PC_BITS)
        wanted = Signal(config.threads)
        block = predictor.block
        halves = data.ArrayLayout(8 * FETCH_BYTES, LINE_BYTES // FETCH_BYTES)(cache.line)
        m.d.comb += [
            wanted.eq(fetching & self.running & Cat(buffer.level < BUFFERED_BLOCKS for buffer in buffers)),
            predictor.thread.eq(thread),
            predictor.pc.eq(pc),
            predictor.words.eq(Mux(PLACE(pc).block[0], halves[1], halves[0])),
            predictor.follow.eq(wanted.any() & cache.hit),
            predictor.resolved.eq(self.resolved),
            predictor.flush.eq(self.flush),
            cache.flush.eq(self.flush_cache),
            self.idle.eq(~cache.busy & ~fetching.any()),
        ]
        predicted = Signal(PC_BITS)
        m.d.comb += predicted.eq(Mux(block.taken, block.target, (PLACE(pc).block + 1) * FETCH_BYTES))

        next_pcs = []
        for number, buffer in enumerate(buffers):
            m.submodules[f"buffer_{number}"] = shared(buffer)
            own_pc, next_pc = Signal(PC_BITS, name=f"pc_{number}"), Signal(PC_BITS, name=f"next_pc_{number}")
            m.d.comb += [
                buffer.block.eq(block),
                buffer.write.eq(wanted[number] & cache.hit),
                buffer.take.eq(self.takes[number]),
                buffer.flush.eq(self.flush[number]),
                self.offers[number].eq(buffer.offer),
                next_pc.eq(
                    Mux(self.flush[number], self.restart[number], Mux(buffer.write, predicted, own_pc))
                ),
            ]
            m.d.sync += own_pc.eq(next_pc)
            next_pcs.append(next_pc)

        hungry = Cat(
            buffer.level + fetching[number] < BUFFERED_BLOCKS for number, buffer in enumerate(buffers)
        )
        chooser = self._choose(m, cache, wanted, hungry)
        m.d.comb += [
            cache.read.eq(chooser.grant.any()),
            cache.next_address.eq(Array(next_pcs)[chooser.winner]),
        ]
        m.d.sync += fetching.eq(chooser.grant)
        with m.If(cache.read):
            m.d.sync += [thread.eq(chooser.winner), pc.eq(cache.next_address)]
        return m

    def _choose(self, m: Module, cache: InstructionCache, wanted: Signal, hungry: Any) -> RoundRobin:
        """Handles a miss, and picks the thread to fetch for in the next cycle."""
        threads = self._config.threads
        owner = Signal(threads)
        served = Signal(threads)
        candidates = Signal(threads)
        missed = Mux(cache.hit, 0, wanted)
        m.d.comb += cache.refill.eq(missed.any() & ~cache.busy)
        with m.If(cache.refill):
            m.d.sync += owner.eq(missed)
        # Those that missed try again after a refill: its owner first, before the line can be evicted.
        m.d.sync += [
            self.missing.eq(Mux(cache.filled, 0, self.missing | missed)),
            served.eq(Mux(cache.filled, owner, 0)),
        ]

        # A thread with a full buffer is chosen if no other wants the turn, in case it is about to be flushed.
        m.submodules.chooser = chooser = RoundRobin(threads)
        m.d.comb += candidates.eq(Mux(cache.filled, 0, self.running & ~self.missing))
        first, second = candidates & served, candidates & hungry
        m.d.comb += chooser.requests.eq(Mux(first.any(), first, Mux(second.any(), second, candidates)))
        return chooser
