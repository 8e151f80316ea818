"""The MAD sub-unit: multiply-adds, piecewise linear tables and 23-bit integer products."""

import numpy as np

from .....hw.tensix.sfpu.isa import GENERAL_REGISTERS, Opcode
from .arithmetic import FRACTION, MAGNITUDE, ONE, SIGN, Words, multiply_add, widen_table_fp8, widen_table_fp16
from .state import LANE, Instruction, Lateness, Step, splat


def execute(step: Step, instruction: Instruction) -> None:
    is_table = instruction.opcode in (Opcode.SFPLUT, Opcode.SFPLUTFP32)
    result = _look_up(step, instruction) if is_table else _multiply(step, instruction)
    if instruction.mod & 8 and not instruction.staging:
        for register in range(GENERAL_REGISTERS):
            lanes = step.enabled & (step.registers[7] & 15 == register)
            step.write(register, result, lanes, lateness=Lateness.MAD)
    else:
        step.write(instruction.target, result, lateness=Lateness.MAD)


def _multiply(step: Step, instruction: Instruction) -> Words:
    mod = instruction.mod
    registers = step.registers
    a = registers[registers[7] & 15, LANE] if mod & 4 else registers[instruction.word >> 16 & 15]
    b = registers[instruction.vb]
    c = registers[instruction.vc] ^ (SIGN if mod & 2 else 0)
    immediate = splat(instruction.imm16 << 16)
    match instruction.opcode:
        case Opcode.SFPMUL24:
            return (a & FRACTION) * (b & FRACTION) >> (23 if mod & 1 else 0) & FRACTION
        case Opcode.SFPADDI:
            return multiply_add(immediate, splat(ONE), c)
        case Opcode.SFPMULI:
            return multiply_add(immediate, c, splat(0))
        case _:
            return multiply_add(a ^ (SIGN if mod & 1 else 0), b, c)


def _look_up(step: Step, instruction: Instruction) -> Words:
    """Slope × |register 3| + intercept, from one of three or six segments."""
    mod = instruction.mod
    x = step.registers[3] & MAGNITUDE
    edges = np.array([0.5, 1, 1.5, 2, 4 if mod & 1 else 3], np.float32).view(np.uint32)
    entry, half = np.divmod(np.searchsorted(edges, x, side="right"), 2)
    first = step.registers[entry, LANE]
    second = step.registers[4 + entry, LANE]
    if instruction.opcode == Opcode.SFPLUT:
        slope, intercept = map(widen_table_fp8, (first >> 8, first))
    elif not mod & 2:
        slope, intercept = first, second
    elif mod & 8:
        slope, intercept = map(widen_table_fp16, (first >> 16, first))
    else:
        slope, intercept = map(widen_table_fp16, (first >> 16 * half, second >> 16 * half))
    result = multiply_add(slope, x, intercept)
    return result & MAGNITUDE | step.registers[3] & SIGN if mod & 4 else result
