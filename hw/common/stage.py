"""Writes a pipeline that never stalls, a stage at a time."""

from typing import Any

from amaranth import Module, Signal, Value


class Stage:
    """One stage's logic. A signal's prefix, `s1` and so on, is the stage that reads it.

    Registers load only while `valid`, so an idle pipeline is still.
    """

    def __init__(self, m: Module, valid: Value, number: int = 1) -> None:
        self.m, self.valid, self._number = m, valid, number

    def wire(self, name: str, value: Any, width: int | None = None) -> Signal:
        signal = Signal(width or len(value), name=f"s{self._number}_{name}")
        self.m.d.comb += signal.eq(value)
        return signal

    def keep(self, name: str, value: Any, width: int | None = None) -> Signal:
        """A register that holds `value` for the next stage."""
        signal = Signal(width or len(value), name=f"s{self._number + 1}_{name}", reset_less=True)
        self.load(signal, value)
        return signal

    def load(self, register: Any, value: Any) -> None:
        with self.m.If(self.valid):
            self.m.d.sync += register.eq(value)

    def next(self) -> "Stage":
        valid = Signal(name=f"s{self._number + 1}_valid")
        self.m.d.sync += valid.eq(self.valid)
        return Stage(self.m, valid, self._number + 1)
