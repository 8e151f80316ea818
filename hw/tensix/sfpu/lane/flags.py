"""A lane's flag, which enables it, and the stack on which nested conditions keep theirs."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..controls import FLAGS, Condition, Stack
from ..isa import FLAG_STACK_DEPTH

_TRUTH_TABLES = (
    0b1100,
    0b0011,
    0b1000,
    0b1110,
    0b0010,
    0b1011,
    0b0100,
    0b1101,
    0b0001,
    0b0111,
    0b0110,
    0b1001,
)
"""For modes 1 to 12 of SFPPUSHC and SFPPOPC, by the flag that changes plus twice the other."""
_INVERT = 13
_SET = 14
_CLEAR = 15


def _combine(mod: Value, changing: Value, other: Value) -> Value:
    rows = (
        mod.matches(*(n for n, table in enumerate(_TRUTH_TABLES, 1) if table >> row & 1)) for row in range(4)
    )
    neither, only_changing, only_other, both = rows
    return Mux(other, Mux(changing, both, only_other), Mux(changing, only_changing, neither))


class Flags(wiring.Component):
    """Executes an instruction's `FLAGS`. The stack is a ring, which overflows as the card's does."""

    valid: Signal
    control: data.View
    enabled: Signal
    """The lane is enabled, by its row as well as by its flag."""
    negative: Signal
    nonzero: Signal
    greater: Signal
    """The `Condition`s."""
    enables: Signal
    """The flag is set, or is not in use."""

    def __init__(self) -> None:
        inputs = dict.fromkeys(("valid", "enabled", "negative", "nonzero", "greater"), In(1))
        super().__init__({**inputs, "control": In(FLAGS), "enables": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control = self.control
        mod = control.mod
        flag = Signal()
        predicated = Signal()
        m.d.comb += self.enables.eq(flag | ~predicated)

        stack = Array(Signal(2, name=f"stack_{place}") for place in range(FLAG_STACK_DEPTH))
        depth = Signal(range(2 * FLAG_STACK_DEPTH))
        top_place = (depth - 1)[: len(depth) - 1]
        top = Signal(2)
        m.d.comb += top.eq(Mux(depth.any(), stack[top_place], 0))
        top_flag, top_predicated = top

        condition = Signal()
        holds = condition ^ control.invert
        sources = {
            Condition.FLAG: flag,
            Condition.NEGATIVE: self.negative,
            Condition.NONZERO: self.nonzero,
            Condition.GREATER: self.greater,
        }
        with m.Switch(control.condition):
            for kind, source in sources.items():
                with m.Case(kind):
                    m.d.comb += condition.eq(source)

        with m.If(self.valid):
            with m.If(control.sets), m.If(self.enabled):
                m.d.sync += flag.eq(holds & (predicated | ~control.if_predicated))
            with m.Switch(control.stack):
                with m.Case(Stack.PUSH), m.Switch(mod):
                    with m.Case(0):
                        m.d.sync += [stack[depth[:-1]].eq(Cat(flag, predicated)), depth.eq(depth + 1)]
                    with m.Case(_INVERT):
                        m.d.sync += [stack[top_place].eq(Cat(~flag, predicated)), flag.eq(~flag)]
                    with m.Case(_SET, _CLEAR):
                        m.d.sync += stack[top_place].eq(Cat(mod == _SET, 1))
                    with m.Default():
                        m.d.sync += stack[top_place].eq(Cat(_combine(mod, top_flag, flag), predicated))
                with m.Case(Stack.POP), m.Switch(mod):
                    with m.Case(0):
                        m.d.sync += [Cat(flag, predicated).eq(top), depth.eq(depth - 1)]
                    with m.Case(_INVERT):
                        m.d.sync += flag.eq(~flag)
                    with m.Case(_SET, _CLEAR):
                        m.d.sync += [flag.eq(mod == _SET), predicated.eq(1)]
                    with m.Default():
                        m.d.sync += [flag.eq(_combine(mod, flag, top_flag)), predicated.eq(top_predicated)]
                with m.Case(Stack.COMPLEMENT):
                    m.d.sync += flag.eq((top.all() | ~depth.any()) & predicated & ~flag)
                with m.Case(Stack.ENABLE):
                    m.d.sync += predicated.eq(Mux(mod[1], control.immediate[0], predicated ^ mod[0]))
                    m.d.sync += flag.eq(control.immediate[1] | ~mod[3])
                with m.Case(Stack.AND_TOP, Stack.OR_TOP), m.If(depth.any()):
                    is_or = control.stack == Stack.OR_TOP
                    with m.If(self.greater == is_or ^ control.invert):
                        m.d.sync += stack[top_place].eq(Cat(is_or, top_predicated))
        return m
