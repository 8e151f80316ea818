"""A router's record of the first flit that it dropped."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ..link.flit import COORDINATE, RECTANGLE
from ..topology import Direction


class Cause(enum.Enum, shape=2):
    """Why a flit was dropped."""

    NONE = 0
    OUTSIDE = 1  # Its rectangle is not wholly in the mesh, or has its corners swapped.
    ASTRAY = 2  # It is misrouted: there is no way on from the port at which it came.
    OVERFLOW = 3  # It was sent without a credit.


FAULT = data.StructLayout({"cause": Cause, "port": Direction, "source": COORDINATE, "dest": RECTANGLE})
"""A dropped flit: why, the input at which it came, and its own `source` and `dest`."""

VERDICT = data.StructLayout(
    {"source": COORDINATE, "dest": RECTANGLE, "outside": 1, "astray": 1, "overflow": 1}
)
"""An arriving flit, and a bit for each `Cause` for which it is dropped."""


class FaultRecord(wiring.Component):
    """A sticky register, which keeps the first dropped flit.

    A verdict comes at the very end of a hop's cycle. So each input's is only registered then, and the choice
    among them is made in the next cycle, on the way out.
    """

    verdicts: list[stream.Interface]
    """Of `VERDICT`, for each input, with no back-pressure. The lowest input wins a tie."""
    clear: Signal
    """Clears `fault`. A flit that is dropped in the same cycle is kept."""
    fault: data.View
    """The `FAULT`, from the cycle after its verdict. It depends on registers alone."""

    def __init__(self) -> None:
        verdict = stream.Signature(VERDICT, always_ready=True)
        super().__init__({"verdicts": In(verdict).array(len(Direction)), "clear": In(1), "fault": Out(FAULT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        newest = Signal(FAULT)
        for side in reversed(Direction):  # The last assignment wins.
            verdict = self.verdicts[side]
            arrived = Signal(name=f"{side.label}_arrived")
            latest = Signal(VERDICT, name=f"{side.label}_latest", reset_less=True)
            m.d.sync += arrived.eq(verdict.valid)
            with m.If(verdict.valid):
                m.d.sync += latest.eq(verdict.payload)
            with m.If(arrived & (latest.outside | latest.astray | latest.overflow)):
                routing_cause = Mux(latest.outside, Cause.OUTSIDE, Cause.ASTRAY)
                m.d.comb += [
                    newest.cause.eq(Mux(latest.overflow, Cause.OVERFLOW, routing_cause)),
                    newest.port.eq(side),
                    newest.source.eq(latest.source),
                    newest.dest.eq(latest.dest),
                ]

        is_kept = Signal()
        kept = Signal(FAULT, reset_less=True)
        m.d.comb += self.fault.eq(Mux(is_kept, kept, newest))
        with m.If(~is_kept & (newest.cause != Cause.NONE)):
            m.d.sync += kept.eq(newest)
        m.d.sync += is_kept.eq((self.fault.cause != Cause.NONE) & ~self.clear)
        return m
