"""What every proof is made of."""

from abc import abstractmethod
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.back import rtlil  # pyright: ignore
from amaranth.hdl import Assert, Assume, ShapeLike, ValueLike  # pyright: ignore


class Harness:
    """Surrounds a design with free inputs, the rules that they keep, and what is claimed of it.

    Its docstring is the claim in words. It starts from the state that a reset gives.
    """

    def __init__(self) -> None:
        self.m = Module()
        self._inputs: list[Signal] = []
        self._claims: list[Signal] = []
        self._covered: list[Signal] = []

    @abstractmethod
    def build(self, m: Module) -> None: ...

    def free(self, name: str, shape: ShapeLike = 1) -> Any:
        """The solver chooses it anew in every cycle."""
        signal = Signal(shape, name=name)
        self._inputs.append(Value.cast(signal))  # pyright: ignore
        return signal

    def fixed(self, name: str, width: int) -> Value:
        """The solver chooses it once."""
        chosen, kept = Signal(name=f"{name}_is_chosen"), Signal(width, name=f"{name}_kept")
        value = Mux(chosen, kept, self.free(name, width))
        self.m.d.sync += [chosen.eq(1), kept.eq(value)]
        return value

    def assume(self, rule: ValueLike) -> None:
        self.m.d.comb += Assume(rule, None)

    def claim(self, name: str, holds: ValueLike) -> None:
        """Under `If`, it is made only there. A counterexample's waves have it as `holds_<name>`."""
        self._claims.append(signal := Signal(init=1, name=f"holds_{name}"))
        self.m.d.comb += signal.eq(Value.cast(holds).bool())

    def cover(self, name: str, happens: ValueLike) -> None:
        """One run must reach all of these, or the assumptions leave nothing worth proving."""
        self._covered.append(seen := Signal(name=f"seen_{name}"))
        with self.m.If(happens):
            self.m.d.sync += seen.eq(1)

    def convert(self, *, cover: bool) -> str:
        """As RTLIL. For the `cover`, the claim is that it is never reached."""
        m = self.m
        self.build(m)
        if not (self._claims and self._covered):
            raise ValueError(f"{type(self).__name__} needs a claim and a cover")
        m.d.comb += Assert(~Cat(self._covered).all() if cover else Cat(self._claims).all(), None)
        return rtlil.convert(m, ports=[*self._inputs, *self._claims], emit_src=False)
