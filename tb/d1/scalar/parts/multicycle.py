"""The multiplier, the divider and the coprocessor's results: each value, its cycle, and who has the port."""

from random import Random

from .....hw.config import ScalarConfig
from .....hw.d1.scalar.ports import XLEN
from .....hw.riscv.isa import Divide, Multiply, Unit
from .....sim.golden.riscv.hart import signed
from ....kit import Rig, case
from ....riscv.snippets import interesting
from ..bench import on_core
from ..wires import Fields, Wires
from .top import Parts


def product(function: Multiply, word: bool, a: int, b: int) -> int:
    if function == Multiply.MUL:
        return signed(a * b % (1 << 32), 32) if word else a * b
    a = a if function == Multiply.MULHU else signed(a, XLEN)
    b = signed(b, XLEN) if function == Multiply.MULH else b
    return a * b >> XLEN


def division(function: Divide, word: bool, a: int, b: int) -> tuple[int, int]:
    """The result, and the cycles until it asks for the port."""
    bits = 32 if word else XLEN
    a, b = (each % (1 << bits) for each in (a, b))
    if function in (Divide.DIV, Divide.REM):
        a, b = (signed(each, bits) for each in (a, b))
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1) if b else -1
    result = quotient if function in (Divide.DIV, Divide.DIVU) else a - quotient * b
    size = max(1, (abs(a).bit_length() + 7) // 8)
    return signed(result % (1 << bits), bits), 2 + 4 * size


def operand(random: Random) -> int:
    """A corner of arithmetic, a number of any size, or a single bit."""
    return 1 << random.randrange(XLEN) if random.random() < 0.2 else interesting(random, XLEN)


class Model:
    """Plays the lane and the coprocessor, for the unit from its reset."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._product: Fields | None = None
        self._dropped: Unit | None = None
        """The unit that started an instruction which did not commit."""
        self._written: Fields | None = None
        self._quotient: Fields | None = None
        self._cycles_left = 0
        self._waited = False
        self._divider_ready = True
        self._offered: Fields | None = None
        self._held: Fields | None = None

    def cycle(self) -> None:
        wires = self._wires
        dividing = self._quotient is not None or self._dropped == Unit.DIVIDE
        busy = self._product or self._dropped or dividing or self._held or self._written
        wires.expect("multicycle_", idle=not busy)
        wires.expect("multicycle_writeback_", valid=bool(self._written))
        if self._written:
            wires.expect("multicycle_writeback_", thread=self._written["thread"], rd=self._written["rd"])
            wires.expect("multicycle_", value=self._written["value"])
        wires.expect("multicycle_result_", ready=not self._held)
        self._offered = self._offered or (
            wires.noise("multicycle_result_", valid=1) if wires.chance(0.1) else None
        )
        wires.drive("multicycle_result_", valid=bool(self._offered))
        taken = None if self._held else self._offered

        self._cycles_left -= 1
        finished = self._product
        quotient = self._quotient if self._cycles_left <= 0 else None
        wires.expect("multicycle_", multiplier_ready=not self._waited)
        self._waited = bool(finished and (quotient or self._held))
        result = self._written = finished or quotient or self._held
        wires.expect("multicycle_next_writeback_", valid=bool(result))
        if result:
            wires.expect("multicycle_next_writeback_", thread=result["thread"], rd=result["rd"])
        if result is self._quotient:
            self._quotient = None
        if result is self._held:
            self._held = None
        if taken:
            self._held = taken if taken["rd"] else None
            self._offered = None
        self._play_op(dividing)

    def _play_op(self, dividing: bool) -> None:
        wires = self._wires
        random = wires.random
        unit = Unit.MULTIPLY if dividing or wires.chance(0.3) else Unit.DIVIDE
        function = random.choice(list(Multiply) if unit == Unit.MULTIPLY else list(Divide))
        word = wires.chance(0.3) and (unit == Unit.DIVIDE or function == Multiply.MUL)
        valid = wires.chance(0.5)
        commit = valid and wires.chance(0.9)
        writes = wires.chance(0.9)
        a, b = (operand(random) for _ in range(2))
        wires.drive("multicycle_", op_valid=valid, commit=commit, operands_a=a, operands_b=b)
        wires.drive("multicycle_op_entry_control_", unit=unit, function=function, word=word, writes_rd=writes)
        wires.expect("multicycle_", divider_ready=self._divider_ready)
        issues = wires.chance(0.3)
        wires.drive("multicycle_", division_issues=issues)
        self._divider_ready = not (dividing or issues or (valid and writes and unit == Unit.DIVIDE))
        tag = {
            "thread": wires.word("multicycle_op_thread"),
            "rd": wires.word("multicycle_op_entry_instruction_rd"),
        }
        self._product = None
        self._dropped = unit if valid and writes and not commit else None
        if commit and writes and isinstance(function, Multiply):
            self._product = tag | {"value": product(function, word, a, b)}
        elif commit and writes and isinstance(function, Divide):
            value, self._cycles_left = division(function, word, a, b)
            self._quotient = tag | {"value": value}


@case(cycles=16_000, when=on_core, top=Parts)
async def late_results_are_right_and_on_time(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    for _ in range(30):
        model = Model(wires)
        for _ in range(500):
            model.cycle()
            await wires.step()
        wires.drive("multicycle_result_", valid=0)
        await rig.reset()
