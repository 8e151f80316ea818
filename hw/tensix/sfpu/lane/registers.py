"""A lane's register file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value

from ....common.select import one_hot_select
from ...tiles import WORD_BITS
from ..controls import WRITABLE


class Write(NamedTuple):
    """A write port. A register is written if `valid`, its bit of `targets`, and its `enables` are all high.

    The first two are the same in every lane. Keeping them apart lets a simulator skip the port.
    """

    valid: Value
    targets: Value
    enables: Sequence[Value]
    words: Sequence[Value]
    bits: slice = slice(None)

    @classmethod
    def of(
        cls, valid: Value, targets: Value, enable: Value, word: Value, bits: slice = slice(None)
    ) -> "Write":
        """A port that gives each of its targets the same word."""
        return cls(valid, targets, [enable] * len(targets), [word] * len(targets), bits)


class RegisterFile:
    """Flip-flops that are read in the cycle that uses them, so the next cycle needs no bypass."""

    def __init__(self, m: Module, constants: Sequence[Value]) -> None:
        self._m = m
        self.held = [Signal(WORD_BITS, name=f"register_{number}") for number in WRITABLE]
        self.general = self.held[:-1]
        self.named = [*self.general, *constants]
        """The 16 that an instruction can name."""

    def read(
        self, name: str, valid: Value, source: Value, extra: Mapping[int, Value] | None = None
    ) -> Signal:
        """The operand that `source` selected in the last cycle that was `valid`. `extra` are more sources."""
        m = self._m
        choices = dict(enumerate(self.named)) | dict(extra or {})
        selects = Signal(len(choices), name=f"{name}_selects", reset_less=True)
        operand = Signal(WORD_BITS, name=name)
        with m.If(valid):
            m.d.sync += [select.eq(source == number) for select, number in zip(selects, choices, strict=True)]
        m.d.comb += operand.eq(one_hot_select(selects, choices.values()))
        return operand

    def write(self, ports: Sequence[Write]) -> None:
        """Where two ports write one register, the later wins."""
        m = self._m
        for number, register in enumerate(self.held):
            reaching = [port for port in ports if number < len(port.targets)]
            with m.If(Cat(port.valid & port.targets[number] for port in reaching).any()):
                for port in reaching:
                    with m.If(port.valid), m.If(port.targets[number]), m.If(port.enables[number]):
                        m.d.sync += register[port.bits].eq(port.words[number][port.bits])
