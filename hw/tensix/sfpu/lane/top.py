"""A lane: its registers and flags, and its part of each of the five sub-units."""

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...tiles import LANES, WORD_BITS
from .. import isa
from ..controls import CONSTANT, CONTROLS, SEED
from ..issue import STAGED_CYCLES
from .bits import advance_random
from .context import Context
from .flags import Flags
from .mad import multiply_add
from .memory import load, store
from .registers import RegisterFile
from .rounding import RoundUnit
from .simple import SimpleUnit


class Lane(wiring.Component):
    """Executes `controls` in the cycle after it is given them. Every output comes from registers."""

    number: Signal
    controls: data.View
    seed: data.View
    config: data.View
    constant: data.View
    takes_constant: Signal
    from_top: Signal
    """Register 0 of the first lane in its column, which is the new constant."""
    loaded: Signal
    """The word of Dst, for the load in `controls`."""
    transposed: list[Signal]
    """What SFPTRANSP would put in each register."""
    from_below: Signal
    """Register 0 of the lane in the next row."""
    from_left: Signal
    """`to_right` of the lane before it in its row, or of the last."""
    to_right: Signal
    registers: list[Signal]
    flag_enables: Signal
    stored: Signal
    stores: Signal
    """Whether this lane takes part in the last store, whose word is `stored`."""

    def __init__(self, *, mad_cycles: int) -> None:
        self._mad_cycles = mad_cycles
        super().__init__(
            {
                "number": In(range(LANES)),
                "controls": In(CONTROLS),
                "seed": In(SEED),
                "config": In(isa.LANE_CONFIG),
                "constant": In(CONSTANT),
                "takes_constant": In(1),
                "from_top": In(WORD_BITS),
                "loaded": In(WORD_BITS),
                "transposed": In(WORD_BITS).array(isa.GENERAL_REGISTERS),
                "from_below": In(WORD_BITS),
                "from_left": In(WORD_BITS),
                "to_right": Out(WORD_BITS),
                "registers": Out(WORD_BITS).array(isa.GENERAL_REGISTERS),
                "flag_enables": Out(1),
                "stored": Out(WORD_BITS),
                "stores": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.flags = flags = Flags()
        fixed = [C(value, WORD_BITS) for value in isa.FIXED_CONSTANTS]
        file = RegisterFile(m, [*fixed, *self._constants(m), Cat(0, self.number)])
        generator = Signal(WORD_BITS)
        enabled = Signal()
        lane = Context(m, file, self.number, self.config, enabled, advance_random(generator))
        m.d.comb += enabled.eq(flags.enables & ~self.config.row_mask.bit_select(lane.row, 1))

        controls = self.controls
        loads = load(lane, controls.load, self.loaded)
        simple = SimpleUnit(lane, controls.simple, flags, self.transposed)
        mad = multiply_add(lane, controls.mad, always_staged=self._mad_cycles == STAGED_CYCLES)
        round = RoundUnit(lane, controls.round, from_left=self.from_left, from_below=self.from_below)
        store(lane, controls.store, stored=self.stored, stores=self.stores)
        # The scoreboard keeps different steps from writing one register at once. This order is within a step.
        early = [simple.swap_write, simple.late_write, round.late_write, *loads]
        file.write([*early, *simple.writes, *round.writes, mad])

        with m.If(self.seed.valid), m.If(self.seed.lane == self.number):
            m.d.sync += generator.eq(self.seed.state)
        with m.If(simple.draws | round.draws), m.If(enabled):
            m.d.sync += generator.eq(lane.random)

        m.d.comb += [
            self.to_right.eq(round.to_right),
            self.flag_enables.eq(flags.enables),
            *(port.eq(register) for port, register in zip(self.registers, file.general, strict=True)),
        ]
        return m

    def _constants(self, m: Module) -> list[Signal]:
        """Registers 11 to 14. A column's are all the same, but one copy would be slow to drive four lanes."""
        constants = []
        for number, default in enumerate(isa.DEFAULT_CONSTANTS):
            constant = Signal(WORD_BITS, init=default, name=f"register_{isa.Register.PROGRAMMABLE + number}")
            with m.If(self.constant.valid & (self.constant.number == number)), m.If(self.takes_constant):
                m.d.sync += constant.eq(Mux(self.constant.to_default, default, self.from_top))
            constants.append(constant)
        return constants
