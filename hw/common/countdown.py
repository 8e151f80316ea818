"""A one-shot timer."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Countdown(wiring.Component):
    """`running` is high for the `cycles` cycles that follow the latest `start`."""

    start: Signal
    """Starts it, or starts it again."""
    running: Signal
    """A register."""

    def __init__(self, *, cycles: int) -> None:
        if cycles < 1:
            raise ValueError(f"cycles must be at least 1, not {cycles}")
        self._cycles = cycles
        super().__init__({"start": In(1), "running": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        remaining = Signal(range(self._cycles + 1))
        with m.If(self.start):
            m.d.sync += [remaining.eq(self._cycles), self.running.eq(1)]
        with m.Elif(self.running):
            m.d.sync += [remaining.eq(remaining - 1), self.running.eq(remaining != 1)]
        return m
