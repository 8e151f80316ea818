"""A thread's queue of decoded vector instructions."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ..scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH
from .decode import DECODED, REGISTER_MASKS, register_masks

WINDOW = 2
"""How many of a thread's oldest instructions can issue in one cycle."""


def by_age(head: Value, bits: Value) -> Value:
    """Turns a bit for each bank into a bit for each slot of the window, oldest first. Or the other way."""
    return Mux(head, bits[::-1], bits)


def oldest_of(head: Value, banks: Value) -> Value:
    """The number of the bank with the older instruction, among those whose bits are set in `banks`."""
    return Mux(banks.all(), head, banks[1])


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
        # The pointers are one-hot, with a bit that flips at each lap to tell full from empty.
        pointer = data.StructLayout({"entry": depth, "lap": 1})
        head = Signal(pointer, init={"entry": 1})
        tail = Signal(pointer, init={"entry": 1})
        waiting = Signal()  # The ring is not empty.
        m.d.comb += waiting.eq(head != tail)

        def advance(pointer: data.View) -> None:
            m.d.sync += pointer.eq(Cat(pointer.entry.rotate_left(1), pointer.lap ^ pointer.entry[-1]))

        with m.If(self.push):
            advance(tail)
        for entry, is_tail in zip(ring, tail.entry, strict=True):
            with m.If(self.push & is_tail):
                m.d.sync += entry.eq(self.i)

        following = Signal(DECODED)
        following_masks = register_masks(m, following)
        oldest = Signal(DECODED, name="oldest_op", reset_less=True)
        masks = Signal(REGISTER_MASKS, name="oldest_masks", reset_less=True)
        m.d.comb += [
            following.eq(one_hot_select(head.entry, ring)),
            self.oldest.eq(oldest),
            self.masks.eq(masks),
            self.empty.eq(~self.present & ~waiting),
        ]
        m.d.sync += self.present.eq(waiting | (self.present & ~self.pop))
        with m.If(waiting & (self.pop | ~self.present)):
            advance(head)
            m.d.sync += [oldest.eq(following), masks.eq(following_masks)]
        return m


class VectorQueue(wiring.Component):
    """A FIFO that gains and loses up to two instructions a cycle.

    It is two interleaved banks, each a FIFO with one port a side. The window is their oldest instructions,
    straight from their registers. An instruction reaches it two cycles after it arrives, at best. There is no
    back-pressure: the sender's credits prevent overflow.
    """

    decoded: list[data.View]
    """The `DECODED` instruction of each dispatch lane."""
    arriving: Signal
    """A bit for each of those that is this thread's. Either may come alone."""
    window: list[data.View]
    """The oldest `DECODED` instruction of each bank."""
    masks: list[data.View]
    """The `REGISTER_MASKS` of each."""
    present: Signal
    """A bit for each bank that has one."""
    head: Signal
    """The bank with the older of the two."""
    take: Signal
    """A bit for each bank whose instruction is removed. The younger never goes without the older."""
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
                "head": Out(1),
                "take": In(WINDOW),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [QueueBank() for _ in range(WINDOW)]
        # The bank of the next write. Like `head`, it flips when an odd number of instructions move.
        tail = Signal()
        m.d.sync += [
            tail.eq(tail ^ self.arriving.xor()),
            self.head.eq(self.head ^ self.take.xor()),
        ]
        for n, bank in enumerate(banks):
            m.submodules[f"bank_{n}"] = shared(bank)
            m.d.comb += [
                # The tail's bank takes the first instruction, whichever its lane, and the other the second.
                bank.push.eq(Mux(tail == n, self.arriving.any(), self.arriving.all())),
                bank.i.eq(Mux((tail == n) & self.arriving[0], self.decoded[0], self.decoded[1])),
                bank.pop.eq(self.take[n]),
                self.window[n].eq(bank.oldest),
                self.masks[n].eq(bank.masks),
                self.present[n].eq(bank.present),
            ]
        m.d.comb += self.empty.eq(banks[0].empty & banks[1].empty)
        return m
