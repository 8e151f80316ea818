"""A vector context's mask, formats, window, seed and flags."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.formats import FORMATS, SEED_BITS, Rounding
from ..isa import FORMAT_ENTRIES, LANES, VECTOR_BYTES, Query, Setting, Store
from .decode import DECODED, OFFSET_BITS, does, field
from .elements import below
from .ports import ENTRY, ENTRY_TYPES, PAIR, VECTOR_FLAGS

STATE = data.StructLayout(
    {"mask": VECTOR_BYTES, "window": PAIR, "seed": SEED_BITS, "count": SEED_BITS, "flags": VECTOR_FLAGS}
)
ENTRIES = data.StructLayout({"a": ENTRY, "b": ENTRY})
"""What an instruction's `format` and `format_b` name."""

_TABLE = data.ArrayLayout(ENTRY, FORMAT_ENTRIES)
_FIRST_STATE: Any = {"mask": (1 << VECTOR_BYTES) - 1}
_FIRST_ENTRIES = [
    {"type": code, "bias": FORMATS[code].bias if FORMATS[code].configurable else 0} for code in ENTRY_TYPES
]


class VectorState(wiring.Component):
    """An instruction takes what it needs of `state` as it issues, so a later change cannot disturb it.

    `issued` has a bit for each place of the `window`. Only the first may set the state.
    """

    start: Signal
    window: Any
    issued: Signal
    raised: data.View
    state: data.View
    entries: Any

    def __init__(self) -> None:
        inputs = {"start": In(1), "window": In(DECODED).array(2), "issued": In(2), "raised": In(VECTOR_FLAGS)}
        state = Out(STATE, init=_FIRST_STATE)
        super().__init__({**inputs, "state": state, "entries": Out(ENTRIES).array(2)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        state, first = self.state, self.window[0]
        table = Signal(_TABLE, init=_FIRST_ENTRIES)
        for op, entries, issued in zip(self.window, self.entries, self.issued, strict=True):
            m.d.comb += [entries.a.eq(table[field(op, "format")]), entries.b.eq(table[field(op, "format_b")])]
            draws = op.units.store & op.control.format & (entries.a.rounding == Rounding.STOCHASTIC)
            with m.If(issued & draws):
                m.d.sync += state.count.eq(state.count + Mux(does(op, Store.MATRIX), LANES, 1))

        cleared = Mux(self.issued[0] & does(first, Query.FLAGS), first.scalar[: VECTOR_FLAGS.size], 0)
        m.d.sync += state.flags.eq(state.flags.as_value() & ~cleared | self.raised.as_value())
        with m.If(self.issued[0]):
            self._set(m, first, table)
        with m.If(self.start):
            m.d.sync += [state.eq(STATE.const(_FIRST_STATE)), table.eq(_TABLE.const(_FIRST_ENTRIES))]
        return m

    def _set(self, m: Module, op: Any, table: Any) -> None:
        state, value = self.state, op.scalar
        with m.If(does(op, Setting.MASK)):
            m.d.sync += state.mask.eq(value)
        with m.If(does(op, Setting.LENGTH)):
            some = Mux(value[OFFSET_BITS:].any(), -1, below(value[:OFFSET_BITS], VECTOR_BYTES))
            m.d.sync += state.mask.eq(Mux(value[-1], 0, some))
        with m.If(does(op, Setting.WINDOW)):
            m.d.sync += state.window.eq(value)
        with m.If(does(op, Setting.SEED)):
            m.d.sync += [state.seed.eq(value), state.count.eq(0)]
        with m.If(does(op, Setting.FORMAT)):
            m.d.sync += table[field(op, "format")].eq(value)
