"""The round sub-unit: narrowing conversions, shifts, and moves between lanes."""

import numpy as np

from .....hw.tensix.sfpu.isa import ROW_LANES, Opcode
from . import arithmetic
from .arithmetic import FRACTION, MAGNITUDE, SIGN
from .state import COLUMN, Instruction, Lateness, Step, splat

_LIMITS = {2: 255, 3: 127, 4: 255, 5: 127, 6: 65535, 7: 32767}
"""Of SFPSTOCHRND's modes that give an integer. The odd ones keep the sign."""


def execute(step: Step, instruction: Instruction) -> None:
    (_round if instruction.opcode == Opcode.SFPSTOCHRND else _shift)(step, instruction)


def _round(step: Step, instruction: Instruction) -> None:
    mode = instruction.mod & 7
    b, c = step.registers[[instruction.vb, instruction.vc]]
    random = step.draw() & FRACTION
    threshold = {0: splat(1 << 22), 2: splat(FRACTION)}.get(instruction.word >> 21 & 3, random)
    if mode < 2:
        step.write(instruction.target, arithmetic.round_fraction(c, 16 if mode else 13, threshold))
        return
    signed = bool(mode & 1)
    if mode in (4, 5):
        fixed = (c & MAGNITUDE) << 23 >> ((instruction.word >> 16 if instruction.mod & 8 else b) & 31)
        result = arithmetic.round_integer(c & SIGN * signed, fixed, threshold, _LIMITS[mode])
    else:
        result = arithmetic.float_to_integer(c, threshold, _LIMITS[mode], signed=signed)
    step.write(instruction.target, result, lateness=Lateness.SECOND_CYCLE)


def _shift(step: Step, instruction: Instruction) -> None:
    registers = step.registers
    b, c = registers[[instruction.vb, instruction.vc]]
    rotated = np.roll(c.reshape(-1, ROW_LANES), 1, axis=1).ravel()
    if instruction.mod <= 2:
        for register in range(3):
            step.write(register, registers[register + 1])
    match instruction.mod:
        case 0:
            step.write(3, 0)
        case 1:
            step.write(3, np.pad(registers[0][ROW_LANES:], (0, ROW_LANES)))
        case 2:
            step.write(3, rotated, lateness=Lateness.SECOND_CYCLE)
        case 3:
            step.write(instruction.target, rotated, lateness=Lateness.SECOND_CYCLE)
        case 4:
            step.write(instruction.target, np.where(COLUMN, rotated, 0), lateness=Lateness.SECOND_CYCLE)
        case 6:
            step.write(instruction.target, arithmetic.shift(b, splat(instruction.imm12)))
        case _:
            step.write(instruction.target, arithmetic.shift(b, c))
