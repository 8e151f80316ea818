"""One thread's queue of decoded instructions."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .pipeline import DECODED


class IssueQueue(wiring.Component):
    """A shifting queue, which gains and loses several instructions a cycle.

    It shifts down as instructions issue, so the oldest `width` come straight from fixed registers, with no
    read multiplexer. An instruction can be in that window in the cycle after it is decoded.
    """

    decoded: list[data.View]
    """`DECODED` instructions, in program order."""
    enqueue_count: Signal
    """How many of them to take, from the first. It is at most `free_entries`."""
    free_entries: Signal
    """How many there is room for, whatever issues in this cycle."""
    window: list[data.View]
    """The oldest `DECODED` instructions, oldest first."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction, as a thermometer code."""
    take: Signal
    """A bit for each slot that issues, as a thermometer code."""
    flush: Signal
    """Empties the queue."""

    def __init__(self, *, width: int, decode_width: int) -> None:
        count = range(decode_width + 1)
        super().__init__(
            {
                "decoded": In(DECODED).array(decode_width),
                "enqueue_count": In(count),
                "free_entries": Out(count),
                "window": Out(DECODED).array(width),
                "present": Out(width),
                "take": In(width),
                "flush": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.window)
        depth = width + len(self.decoded)
        entries = [Signal(DECODED.size, name=f"entry_{slot}", reset_less=True) for slot in range(depth)]
        count = Signal(range(depth + 1))

        # First append the new instructions, as if nothing issued.
        appended = [Signal(DECODED.size, name=f"appended_{slot}") for slot in range(depth)]
        for slot in range(depth):
            m.d.comb += appended[slot].eq(entries[slot])
            for number, decoded in enumerate(self.decoded[: slot + 1]):
                with m.If((count == slot - number) & (self.enqueue_count > number)):
                    m.d.comb += appended[slot].eq(decoded)

        # Then shift. `take` arrives late, so it drives only this last multiplexer. The longest shift wins.
        for issued in range(width + 1):
            with m.If(self.take[issued - 1] if issued else 1):
                for entry, shifted in zip(entries, appended[issued:], strict=False):
                    m.d.sync += entry.eq(shifted)
                m.d.sync += count.eq(count + self.enqueue_count - issued)
        with m.If(self.flush):
            m.d.sync += count.eq(0)

        for slot in range(width):
            m.d.comb += self.window[slot].eq(entries[slot])
        m.d.comb += [
            self.present.eq(Cat(count > slot for slot in range(width))),
            self.free_entries.eq(Mux(count > width, depth - count, len(self.decoded))),
        ]
        return m
