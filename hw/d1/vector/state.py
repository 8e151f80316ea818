"""A vector context's architectural state, apart from its registers: mask, formats, window, seed and flags."""

from amaranth import Array, Cat, Const, Module, Mux, ResetSignal, Signal, Value, unsigned
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.formats import FORMATS, SEED_BITS, Rounding
from ..isa import LANES, VECTOR_BYTES, Query, Setting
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

_INITIAL_TABLE = [
    FORMAT_ENTRY.const({"type": code, "bias": FORMATS[code].bias if FORMATS[code].configurable else 0})
    for code in INITIAL_FORMATS
]


class VectorState(wiring.Component):
    """Holds the state, and runs the instructions that set it. A change shows in the cycle after they issue.

    An instruction takes a copy of what it needs as it issues, so a later change need not wait for it.
    """

    start: Signal
    """Resets the state and the format table."""
    window: list[data.View]
    """The thread's two oldest `DECODED` instructions, in either order."""
    oldest: data.View
    """The older of them. Only that may be a setting or a query."""
    issued: Signal
    """A bit for each instruction of `window` that issues."""
    oldest_issues: Signal
    """`oldest` is among them."""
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
                "oldest": In(DECODED),
                "issued": In(WINDOW),
                "oldest_issues": In(1),
                "raised": In(VECTOR_FLAGS),
                "state": Out(STATE),
                "formats": Out(FORMAT_PAIR).array(WINDOW),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op = self.oldest
        value = op.scalar

        def sets(setting: Setting) -> Value:
            return self.oldest_issues & is_op(op, setting)

        table = [
            self._register(m, f"format_{n}", entry, sets(Setting.FORMAT) & (field(op, "format") == n), value)
            for n, entry in enumerate(_INITIAL_TABLE)
        ]
        for each, formats in zip(self.window, self.formats, strict=True):
            m.d.comb += [
                formats.a.eq(Array(table)[field(each, "format")]),
                formats.b.eq(Array(table)[field(each, "format_b")]),
            ]

        # The length is signed, and is clamped to none or all of the elements.
        too_long = value[OFFSET_BITS:].any()
        length_mask = Mux(value[-1], 0, Mux(too_long, -1, thermometer(value[:OFFSET_BITS], VECTOR_BYTES)))
        mask = Mux(is_op(op, Setting.MASK), value, length_mask)
        sets_mask = sets(Setting.MASK) | sets(Setting.LENGTH)
        m.d.comb += [
            self.state.mask.eq(self._register(m, "mask", Const(-1, unsigned(VECTOR_BYTES)), sets_mask, mask)),
            self.state.window.eq(
                self._register(m, "image", Const(0, PAIR.size), sets(Setting.WINDOW), value)
            ),
            self.state.seed.eq(self._register(m, "seed", Const(0, SEED_BITS), sets(Setting.SEED), value)),
        ]
        self._count_draws(m, reseeds=sets(Setting.SEED))

        # `vflags` clears the flags that its operand names.
        flags = Signal(VECTOR_FLAGS.size)
        cleared = Mux(self.oldest_issues & is_op(op, Query.FLAGS), value[: len(flags)], 0)
        m.d.sync += flags.eq(Mux(self.start, 0, (flags & ~cleared) | self.raised.as_value()))
        m.d.comb += self.state.flags.eq(flags)
        return m

    def _register(self, m: Module, name: str, initial: ValueLike, enable: Value, value: Value) -> Signal:
        """A start or a reset initialises it through its enable, so that a clock gate can serve for that."""
        register = Signal(len(Value.cast(initial)), name=name, reset_less=True)
        restart = self.start | ResetSignal()
        with m.If(enable | restart):
            m.d.sync += register.eq(Mux(restart, initial, value))
        return register

    def _count_draws(self, m: Module, *, reseeds: Value) -> None:
        """The generator is counter-based, so a stochastic store reserves its draws by adding to the count."""
        draws = Cat(
            op.units.store & op.control.format & (formats.a.rounding == Rounding.STOCHASTIC)
            for op, formats in zip(self.window, self.formats, strict=True)
        )
        # Of two stores, only the older can issue. Only an `mstore` needs the matrix unit too.
        is_mstore = Cat(op.units.store & op.units.matrix for op in self.window)
        many = Mux(self.oldest.units.store, self.oldest.units.matrix, is_mstore.any())
        count = Mux(is_op(self.oldest, Setting.SEED), 0, self.state.count + Mux(many, LANES, 1))
        enable = reseeds | (self.issued & draws).any()
        m.d.comb += self.state.count.eq(self._register(m, "count", Const(0, SEED_BITS), enable, count))
