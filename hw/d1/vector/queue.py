"""A thread's queue of decoded vector instructions."""

from amaranth import Array, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ..scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH
from .decode import DECODED, REGISTER_MASKS, register_masks

WINDOW = 2
"""How many of a thread's oldest instructions can issue in one cycle."""


class QueueBank(wiring.Component):
    """A FIFO of half of the queue's instructions: a ring buffer, and a register for the oldest.

    The register masks are decoded on the way from one to the other, so the ring need not store them.
    """

    push: Signal
    """Adds `i`. There must be room."""
    i: data.View
    """A `DECODED` instruction."""
    present: Signal
    """`oldest` holds an instruction."""
    oldest: data.View
    """The `DECODED` instruction that came first."""
    masks: data.View
    """Its `REGISTER_MASKS`."""
    pop: Signal
    """Removes it."""
    empty: Signal
    """It holds nothing, not even in the ring."""

    def __init__(self) -> None:
        outputs = {"present": Out(1), "oldest": Out(DECODED), "masks": Out(REGISTER_MASKS), "empty": Out(1)}
        super().__init__({"push": In(1), "i": In(DECODED), "pop": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = DISPATCH_CREDITS // WINDOW - 1
        ring = [Signal(DECODED.size, name=f"entry_{n}", reset_less=True) for n in range(depth)]
        head = Signal(range(depth))
        tail = Signal(range(depth))
        level = Signal(range(depth + 1))
        with m.If(self.push):
            m.d.sync += tail.eq(Mux(tail == depth - 1, 0, tail + 1))
        for n, entry in enumerate(ring):
            with m.If(self.push & (tail == n)):
                m.d.sync += entry.eq(self.i)

        following = Signal(DECODED)
        following_masks = register_masks(m, following)
        oldest = Signal(DECODED, name="oldest_op", reset_less=True)
        masks = Signal(REGISTER_MASKS, name="oldest_masks", reset_less=True)
        refill = Signal()
        m.d.comb += [
            following.eq(Array(ring)[head]),
            refill.eq(level.any() & (self.pop | ~self.present)),
            self.oldest.eq(oldest),
            self.masks.eq(masks),
            self.empty.eq(~self.present & ~level.any()),
        ]
        m.d.sync += [
            level.eq(Mux(refill, level - ~self.push, level + self.push)),
            self.present.eq(level.any() | (self.present & ~self.pop)),
        ]
        with m.If(refill):
            m.d.sync += [
                head.eq(Mux(head == depth - 1, 0, head + 1)),
                oldest.eq(following),
                masks.eq(following_masks),
            ]
        return m


class VectorQueue(wiring.Component):
    """A FIFO that gains and loses up to two instructions a cycle.

    It is two interleaved banks, each a FIFO with one port a side. An instruction reaches the window
    two cycles after it arrives, at best. There is no back-pressure: the sender's credits prevent overflow.
    """

    decoded: list[data.View]
    """The `DECODED` instruction of each dispatch lane."""
    arriving: Signal
    """A bit for each of those that is this thread's. Either may come alone."""
    window: list[data.View]
    """The oldest `DECODED` instructions, oldest first."""
    masks: list[data.View]
    """The `REGISTER_MASKS` of each."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction, as a thermometer code."""
    take: Signal
    """A bit for each slot to remove, as a thermometer code."""
    empty: Signal
    """It holds nothing, not even on the way to `window`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "decoded": In(DECODED).array(DISPATCH_WIDTH),
                "arriving": In(DISPATCH_WIDTH),
                "window": Out(DECODED).array(WINDOW),
                "masks": Out(REGISTER_MASKS).array(WINDOW),
                "present": Out(WINDOW),
                "take": In(WINDOW),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [QueueBank() for _ in range(WINDOW)]
        # The banks of the next write and of the oldest instruction. Each flips when an odd number moves.
        tail = Signal()
        head = Signal()
        m.d.sync += [
            tail.eq(tail ^ self.arriving.xor()),
            head.eq(head ^ self.take.xor()),
        ]
        for n, bank in enumerate(banks):
            m.submodules[f"bank_{n}"] = shared(bank)
            other = banks[1 - n]
            m.d.comb += [
                # The tail's bank takes the first instruction, whichever its lane, and the other the second.
                bank.push.eq(Mux(tail == n, self.arriving.any(), self.arriving.all())),
                bank.i.eq(Mux((tail == n) & self.arriving[0], self.decoded[0], self.decoded[1])),
                bank.pop.eq(Mux(head == n, self.take[0], self.take[1])),
                self.window[n].eq(Mux(head, other.oldest, bank.oldest)),
                self.masks[n].eq(Mux(head, other.masks, bank.masks)),
                self.present[n].eq(Mux(head, other.present, bank.present)),
            ]
        m.d.comb += self.empty.eq(banks[0].empty & banks[1].empty)
        return m
