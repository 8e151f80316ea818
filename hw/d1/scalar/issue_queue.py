"""One thread's queue of decoded instructions."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select, thermometer_select, thermometer_to_one_hot
from ...riscv.decoder import decode_immediate
from .pipeline import DECODED, QUEUED
from .ports import PC_BITS


def upcoming_entries(width: int, decode_width: int) -> int:
    """How many entries can be in the next cycle's window."""
    return width + min(width, decode_width)


class IssueQueue(wiring.Component):
    """A shifting queue, which gains and loses several instructions a cycle. Counts are thermometer codes.

    It shifts down as instructions issue, so the oldest `width` come straight from fixed registers, with no
    read multiplexer. An instruction can be in that window in the cycle after it is decoded. An entry keeps
    neither its immediate nor its PC, which is the target of the entry before it.
    """

    decoded: list[data.View]
    """`QUEUED` instructions, in program order from number `rotation`, and round."""
    rotation: Signal
    """The first free entry, modulo the number of `decoded`. So each entry loads from only one of them."""
    decoded_pc: Signal
    """The PC of the first."""
    enqueue: Signal
    """A bit for each that is taken, in program order. They are among `free`."""
    free: Signal
    """A bit for each of them that there is room for, whatever issues in this cycle."""
    window: list[data.View]
    """The oldest instructions, oldest first, as `DECODED`."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction."""
    upcoming: list[data.View]
    """The `QUEUED` instructions that the next cycle's window would start with, if none issued."""
    take: Signal
    """A bit for each slot that issues."""
    flush: Signal
    """Empties the queue. Nothing is `present`, and nothing is enqueued."""

    def __init__(self, *, width: int, decode_width: int) -> None:
        super().__init__(
            {
                "decoded": In(QUEUED).array(decode_width),
                "rotation": Out(range(decode_width)),
                "decoded_pc": In(PC_BITS),
                "enqueue": In(decode_width),
                "free": Out(decode_width),
                "window": Out(DECODED).array(width),
                "present": Out(width),
                "upcoming": Out(QUEUED).array(upcoming_entries(width, decode_width)),
                "take": In(width),
                "flush": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.window)
        depth = width + len(self.decoded)
        entries = [Signal(QUEUED.size, name=f"entry_{slot}", reset_less=True) for slot in range(depth)]
        first_pc = Signal(PC_BITS, reset_less=True)
        occupied = Signal(depth)

        # First append the new instructions, as if nothing issued. Those that are not taken do no harm.
        count = Signal(depth + 1)  # One-hot.
        filled = Signal(depth)
        m.d.comb += [
            count.eq(thermometer_to_one_hot(occupied)),
            filled.eq(occupied | one_hot_select(count[:depth], (self.enqueue << n for n in range(depth)))),
        ]
        appended = [Signal(QUEUED.size, name=f"appended_{slot}") for slot in range(depth)]
        for slot, entry in enumerate(entries):
            m.d.comb += appended[slot].eq(Mux(occupied[slot], entry, self.decoded[slot % len(self.decoded)]))
        pcs = [Mux(occupied[0], first_pc, self.decoded_pc), *(QUEUED(each).target for each in appended)]

        # Then shift. `take` arrives late, so it drives only this last multiplexer.
        for slot, entry in enumerate(entries):
            m.d.sync += entry.eq(thermometer_select(self.take, appended[slot : slot + width + 1]))
        enqueued = thermometer_select(self.enqueue, [Const(n) for n in range(len(self.decoded) + 1)])
        rotations = [self.rotation + enqueued - n for n in range(width + 1)]
        left = thermometer_select(self.take, [filled >> n for n in range(width + 1)])
        m.d.sync += [
            first_pc.eq(thermometer_select(self.take, pcs[: width + 1])),
            occupied.eq(Mux(self.flush, 0, left)),
            self.rotation.eq(Mux(self.flush, 0, thermometer_select(self.take, rotations))),
        ]

        pc = first_pc
        for slot, entry in zip(self.window, map(QUEUED, entries), strict=False):
            m.d.comb += [slot[name].eq(entry[name]) for name in QUEUED.members]
            m.d.comb += slot.pc.eq(pc)
            decode_immediate(m, entry.instruction, constant=slot.constant)
            pc = entry.target
        m.d.comb += [port.eq(entry) for port, entry in zip(self.upcoming, appended, strict=False)]
        m.d.comb += [
            self.present.eq(Mux(self.flush, 0, occupied)),
            self.free.eq(~Cat(reversed(occupied[width:]))),
        ]
        return m
