"""Helpers for writing a pipeline that never stalls, one stage at a time."""

from itertools import pairwise

from amaranth import Module, Signal, Value
from amaranth.hdl import ValueLike


def delayed(m: Module, value: ValueLike, cycles: int, *, name: str, enable: ValueLike = 1) -> Signal:
    """`value` after a shift register, with no reset, whose first stage loads only on `enable`."""
    stages = [
        Signal(len(Value.cast(value)), name=name + (f"_s{n}" if n < cycles else ""), reset_less=True)
        for n in range(1, cycles + 1)
    ]
    with m.If(enable):
        m.d.sync += stages[0].eq(value)
    m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]
    return stages[-1]


class Stage:
    """Makes one stage's wires, and the pipeline registers that follow it.

    Each signal's name starts with the stage that reads it: `s1_`, `s2_` and so on. The registers have
    `valid` as their enable, so nothing toggles in an idle pipeline.
    """

    def __init__(self, m: Module, valid: Value, number: int = 1) -> None:
        self.m = m
        self.valid = valid
        self._number = number

    def wire(self, name: str, value: ValueLike, width: int | None = None) -> Signal:
        """`value` as a named, unsigned signal of this stage, cut or extended to `width` if that is given."""
        signal = Signal(width or len(Value.cast(value)), name=f"s{self._number}_{name}")
        self.m.d.comb += signal.eq(value)
        return signal

    def register(self, name: str, value: ValueLike, width: int | None = None) -> Signal:
        """A pipeline register, with no reset, that holds `value` for the next stage."""
        signal = Signal(width or len(Value.cast(value)), name=f"s{self._number + 1}_{name}", reset_less=True)
        self.load(signal, value)
        return signal

    def load(self, register: ValueLike, value: ValueLike) -> None:
        """Loads a register that exists already, such as an output port, whenever this stage is valid."""
        with self.m.If(self.valid):
            self.m.d.sync += Value.cast(register).eq(value)

    def next(self) -> "Stage":
        """The stage after this one, which is valid a cycle later."""
        valid = Signal(name=f"s{self._number + 1}_valid")
        self.m.d.sync += valid.eq(self.valid)
        return Stage(self.m, valid, self._number + 1)
