"""What SFPCONFIG sets, and the seeding of the lanes' random number generators."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..tiles import LANES, WORD_BITS
from . import isa
from .controls import CONFIGURE, CONSTANT, SEED
from .hold import hold
from .isa import ROW_LANES, Place
from .lane.bits import advance_random

MACRO_CONFIG = data.StructLayout(
    {
        "templates": data.ArrayLayout(WORD_BITS, isa.TEMPLATES),
        "sequences": data.ArrayLayout(WORD_BITS, isa.MACROS),
        "options": isa.MACRO_OPTIONS,
    }
)
TEMPLATE = data.StructLayout({"valid": 1, "number": range(isa.TEMPLATES), "word": WORD_BITS})

_IMMEDIATE_BITS = 16
_SEED_STEPS = 97


def steers_front_end(place: Value) -> Value:
    """Whether SFPCONFIG of that place may change how later instructions are scheduled or decoded."""
    return (place <= Place.MACRO_OPTIONS) | (place == Place.LANE_CONFIG)


def macro_words(config: data.View) -> list[Value]:
    """By `Place`."""
    return [*config.templates, *config.sequences, config.options.as_value()]


class Settings(wiring.Component):
    """Executes SFPCONFIG. It holds each column's lane configuration, and that of the load macros."""

    configure: data.View
    """An SFPCONFIG, a cycle before it executes."""
    values: list[Signal]
    """Register 0 of the first row of lanes."""
    enabled: Signal
    """Those lanes' flags enable them."""
    template: data.View
    """An instruction that becomes a template."""
    done: Signal
    """An SFPCONFIG that `steers_front_end` executes in this cycle."""
    constant: data.View
    """For the lanes, each of which keeps a copy of its column's constants."""
    columns: Signal
    """Those that this cycle's SFPCONFIG applies to."""
    lane_config: list[data.View]
    macros: data.View

    def __init__(self) -> None:
        super().__init__(
            {
                "configure": In(CONFIGURE),
                "values": In(WORD_BITS).array(ROW_LANES),
                "enabled": In(ROW_LANES),
                "template": In(TEMPLATE),
                "done": Out(1),
                "constant": Out(CONSTANT),
                "columns": Out(ROW_LANES),
                "lane_config": Out(isa.LANE_CONFIG).array(ROW_LANES),
                "macros": Out(MACRO_CONFIG),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        x = hold(m, "executing", self.configure, self.configure.valid)
        m.d.comb += self.done.eq(x.valid & steers_front_end(x.place))
        is_immediate = x.mod[0]
        m.d.comb += [
            self.constant.valid.eq(
                x.valid & (x.place >= isa.Register.PROGRAMMABLE) & (x.place != Place.LANE_CONFIG)
            ),
            self.constant.number.eq(x.place - isa.Register.PROGRAMMABLE),
            self.constant.to_default.eq(is_immediate),
        ]

        def merged(old: Value, new: Value) -> Value:
            return Mux(x.mod[2], Mux(x.mod[1], old ^ new, old & new), Mux(x.mod[1], old | new, new))

        for number, template in enumerate(self.macros.templates):
            with m.If(self.template.valid & (self.template.number == number)):
                m.d.sync += template.eq(self.template.word)

        for column, register in enumerate(self.values):
            value = Mux(is_immediate, x.immediate, register)
            config = self.lane_config[column].as_value()
            m.d.comb += self.columns[column].eq(self.enabled[column] & (~x.mod[3] | x.immediate[2 * column]))
            with m.If(x.valid), m.If(self.columns[column]):
                with m.If(x.place == Place.LANE_CONFIG):
                    beyond_immediate = Cat(C(0, _IMMEDIATE_BITS), config[_IMMEDIATE_BITS:])
                    m.d.sync += config.eq(merged(config, value) | Mux(is_immediate, beyond_immediate, 0))
                if column == 0:
                    options = merged(self.macros.options.as_value(), value)
                    sources = [*[register] * isa.TEMPLATES, *[value] * isa.MACROS, options]
                    for place, word in enumerate(macro_words(self.macros)):
                        with m.If(x.place == place):
                            m.d.sync += word.eq(sources[place])
        return m


class Seeder(wiring.Component):
    """Runs a generator on from the seed, and gives lane n its state after 97 − 2n steps, as the card does.

    The first lane gets its state 35 cycles after the seed, by when every earlier instruction has executed.
    """

    word: Signal
    valid: Signal
    """An instruction is taken. All but those that give the seed are ignored."""
    busy: Signal
    seed: data.View

    def __init__(self) -> None:
        super().__init__({"word": In(WORD_BITS), "valid": In(1), "busy": Out(1), "seed": Out(SEED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        setting = isa.SETTING(self.word)
        low = Signal.like(setting.value)
        steps_left = Signal(range(_SEED_STEPS + 1))
        m.d.comb += [
            self.seed.valid.eq(self.busy & ~steps_left[0] & (steps_left < 2 * LANES)),
            self.seed.lane.eq(steps_left[1:]),
        ]
        with m.If(self.busy):
            m.d.sync += [self.seed.state.eq(advance_random(self.seed.state)), steps_left.eq(steps_left - 1)]
            m.d.sync += self.busy.eq(steps_left != 0)
        with m.Elif(self.valid & (setting.opcode == isa.Opcode.SETC16)):
            with m.If(setting.index == isa.Setting.SEED_LOW):
                m.d.sync += low.eq(setting.value)
            with m.If(setting.index == isa.Setting.SEED_HIGH):
                m.d.sync += [self.seed.state.eq(Cat(low, setting.value)), steps_left.eq(_SEED_STEPS)]
                m.d.sync += self.busy.eq(1)
        return m
