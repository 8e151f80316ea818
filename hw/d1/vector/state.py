"""A vector context's architectural state, apart from its registers: mask, formats, window, seed and flags."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.formats import FORMATS, SEED_BITS, Rounding
from ..isa import FORMAT_ENTRIES, LANES, VECTOR_BYTES, Query, Setting, Store
from .decode import DECODED, OFFSET_BITS, field, is_op
from .elements import thermometer
from .ports import FORMAT_ENTRY, INITIAL_FORMATS, PAIR, VECTOR_FLAGS
from .queue import WINDOW

STATE = data.StructLayout(
    {
        "mask": VECTOR_BYTES,  # A bit for each element.
        "window": PAIR,  # The width and height that `vpadded` loads from.
        "seed": SEED_BITS,  # For stochastic rounding,
        "count": SEED_BITS,  # with how many draws have been made since it was set.
        "flags": VECTOR_FLAGS,  # Sticky.
    }
)
"""All but the format table."""

FORMAT_PAIR = data.StructLayout({"a": FORMAT_ENTRY, "b": FORMAT_ENTRY})
"""The entries of the format table that an instruction's `format` and `format_b` name."""

_TABLE = data.ArrayLayout(FORMAT_ENTRY, FORMAT_ENTRIES)
_INITIAL_STATE = STATE.const({"mask": (1 << VECTOR_BYTES) - 1})
_INITIAL_TABLE = [
    {"type": code, "bias": FORMATS[code].bias if FORMATS[code].configurable else 0}
    for code in INITIAL_FORMATS
]


class VectorState(wiring.Component):
    """Holds the state, and runs the instructions that set it. A change shows in the cycle after they issue.

    An instruction takes a copy of what it needs as it issues, so a later change need not wait for it.
    """

    start: Signal
    """Resets the state and the format table."""
    window: list[data.View]
    """The thread's oldest `DECODED` instructions, oldest first."""
    issued: Signal
    """A bit for each of them that issues. Only the first may be a setting."""
    raised: data.View
    """The `VECTOR_FLAGS` that the units raise for this thread."""
    state: data.View
    """The `STATE`."""
    formats: list[data.View]
    """The `FORMAT_PAIR` of each instruction in `window`. Combinational."""

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "window": In(DECODED).array(WINDOW),
                "issued": In(WINDOW),
                "raised": In(VECTOR_FLAGS),
                "state": Out(STATE, init=_INITIAL_STATE),
                "formats": Out(FORMAT_PAIR).array(WINDOW),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        state = self.state
        table = Signal(_TABLE, init=_INITIAL_TABLE)
        for op, formats, issued in zip(self.window, self.formats, self.issued, strict=True):
            m.d.comb += [
                formats.a.eq(table[field(op, "format")]),
                formats.b.eq(table[field(op, "format_b")]),
            ]
            # The generator is counter-based, so a store reserves its draws by adding to the count.
            stochastic = op.units.store & op.control.format & (formats.a.rounding == Rounding.STOCHASTIC)
            with m.If(issued & stochastic):
                m.d.sync += state.count.eq(state.count + Mux(is_op(op, Store.MATRIX), LANES, 1))

        # `vflags` clears the flags that its operand names.
        first = self.window[0]
        cleared = Mux(self.issued[0] & is_op(first, Query.FLAGS), first.scalar[: VECTOR_FLAGS.size], 0)
        m.d.sync += state.flags.eq((state.flags.as_value() & ~cleared) | self.raised.as_value())

        with m.If(self.issued[0]):
            self._apply_setting(m, first, table)
        with m.If(self.start):
            m.d.sync += [
                state.eq(_INITIAL_STATE),
                table.eq(_TABLE.const(_INITIAL_TABLE)),
            ]
        return m

    def _apply_setting(self, m: Module, op: data.View, table: data.View) -> None:
        state = self.state
        value = op.scalar
        with m.If(is_op(op, Setting.MASK)):
            m.d.sync += state.mask.eq(value)
        with m.If(is_op(op, Setting.LENGTH)):
            # The length is signed, and is clamped to none or all of the elements.
            negative = value[-1]
            too_long = value[OFFSET_BITS:].any()
            mask = Mux(too_long, -1, thermometer(value[:OFFSET_BITS], VECTOR_BYTES))
            m.d.sync += state.mask.eq(Mux(negative, 0, mask))
        with m.If(is_op(op, Setting.WINDOW)):
            m.d.sync += state.window.eq(value)
        with m.If(is_op(op, Setting.SEED)):
            m.d.sync += [state.seed.eq(value), state.count.eq(0)]
        with m.If(is_op(op, Setting.FORMAT)):
            m.d.sync += table[field(op, "format")].eq(value)
