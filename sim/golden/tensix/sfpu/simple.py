"""The simple sub-unit: integers, fields, flags, moves and configuration."""

import numpy as np

from .....hw.tensix.sfpu.isa import (
    DEFAULT_CONSTANTS,
    FLAG_STACK_DEPTH,
    GENERAL_REGISTERS,
    ROW_LANES,
    Opcode,
    Place,
    Register,
)
from . import arithmetic
from .arithmetic import FRACTION, HIDDEN, INFINITY, MAGNITUDE, SIGN, WORD, Mask, Words, exponent, negative
from .state import ALL, COLUMN, ROW, Instruction, Lateness, State, Step, splat

_MINIMUM_ROWS = {1: (0, 1, 2, 3), 2: (0, 1), 3: (0, 2), 4: (0, 3), 5: (0,), 6: (1,), 7: (2,), 8: (3,)}
"""For each mode of SFPSWAP, the rows of lanes in which `vd` gets the lesser value."""


def execute(step: Step, instruction: Instruction) -> None:
    match instruction.opcode:
        case Opcode.SFPPUSHC | Opcode.SFPPOPC | Opcode.SFPCOMPC | Opcode.SFPENCC:
            _change_flags(step.state, instruction)
        case Opcode.SFPSETCC:
            _test(step, instruction)
        case Opcode.SFPGT | Opcode.SFPLE:
            _compare(step, instruction)
        case Opcode.SFPIADD | Opcode.SFPEXEXP | Opcode.SFPLZ:
            _compute_and_test(step, instruction)
        case Opcode.SFPSWAP:
            _swap(step, instruction)
        case Opcode.SFPTRANSP:
            grid = step.registers[:GENERAL_REGISTERS].reshape(2, 4, 4, ROW_LANES)
            for register, words in enumerate(grid.swapaxes(1, 2).reshape(GENERAL_REGISTERS, -1)):
                step.write(register, words)
        case Opcode.SFPMOV:
            step.write(instruction.target, _move(step, instruction), ALL if instruction.mod == 2 else None)
        case Opcode.SFPCONFIG:
            _configure(step, instruction)
        case Opcode.SFPCAST if not instruction.mod & 2:
            random = step.draw() if instruction.mod & 1 else None
            words = arithmetic.integer_to_float(step.registers[instruction.vc], random)
            step.write(instruction.target, words, lateness=Lateness.SECOND_CYCLE)
        case _:
            b, c = step.registers[[instruction.vb, instruction.vc]]
            step.write(instruction.target, _compute(instruction, b, c))


def _with_exponent(x: Words, field: Words | int) -> Words:
    return x & ~INFINITY | (field & 0xFF) << 23


def _compute(instruction: Instruction, b: Words, c: Words) -> Words:
    """The instructions that are only a function of two registers."""
    mod = instruction.mod
    immediate = instruction.imm12
    match instruction.opcode:
        case Opcode.SFPAND:
            return b & c
        case Opcode.SFPOR:
            return b | c
        case Opcode.SFPXOR:
            return b ^ c
        case Opcode.SFPNOT:
            return ~c
        case Opcode.SFPSHFT:
            amount = splat(immediate) if mod & 1 else c
            return arithmetic.shift(c if mod & 5 == 5 else b, amount, arithmetic=bool(mod & 2))
        case Opcode.SFPABS if mod & 1:
            return np.where(c & MAGNITUDE > INFINITY, c, c & MAGNITUDE)
        case Opcode.SFPCAST if mod & 1:
            return np.where(negative(c), -c | SIGN, c)
        case Opcode.SFPABS | Opcode.SFPCAST:
            return np.where(negative(c), -c, c)
        case Opcode.SFPDIVP2 if mod & 1:
            return np.where(exponent(c) == 255, c, _with_exponent(c, exponent(c) + immediate))
        case Opcode.SFPDIVP2:
            return _with_exponent(c, immediate)
        case Opcode.SFPSETEXP:
            return _with_exponent(c, immediate if mod & 1 else exponent(b) if mod & 2 else b)
        case Opcode.SFPSETMAN:
            return c & ~FRACTION | (immediate << 11 if mod & 1 else b) & FRACTION
        case Opcode.SFPSETSGN:
            return c & MAGNITUDE | (immediate << 31 if mod & 1 else b) & SIGN
        case Opcode.SFPEXMAN:
            return c & FRACTION | (0 if mod & 1 else HIDDEN)
        case Opcode.SFPARECIP if mod == 0:
            return c & SIGN | arithmetic.approximate_reciprocal(c & MAGNITUDE)
        case Opcode.SFPARECIP if mod == 1:
            return np.where(negative(b), arithmetic.approximate_reciprocal(c & MAGNITUDE), c)
        case _:
            assert instruction.opcode == Opcode.SFPARECIP
            return c & SIGN | arithmetic.approximate_exponential(c & MAGNITUDE)


def _set_flag(step: Step, flag: Mask) -> None:
    step.state.flag = np.where(step.enabled, flag, step.state.flag)


def _compute_and_test(step: Step, instruction: Instruction) -> None:
    mod = instruction.mod
    b, c = step.registers[[instruction.vb, instruction.vc]]
    if instruction.opcode == Opcode.SFPIADD:
        result = c + (instruction.imm12 if mod & 1 else -b if mod & 2 else b) & WORD
        flag = step.state.flag if mod & 4 else negative(result)
    elif instruction.opcode == Opcode.SFPEXEXP:
        result = exponent(c) - (0 if mod & 1 else 127)
        flag = result < 0 if mod & 2 else step.state.flag
    else:
        result = 32 - arithmetic.bit_length(c & MAGNITUDE if mod & 4 else c)
        flag = result != 32 if mod & 2 else step.state.flag
    step.write(instruction.target, result)
    if instruction.vd < GENERAL_REGISTERS:
        _set_flag(step, flag ^ bool(mod & 8))


def _test(step: Step, instruction: Instruction) -> None:
    mod = instruction.mod
    c = step.registers[instruction.vc]
    if mod & 8:
        flag = ~ALL
    elif mod & 1:
        flag = ALL & bool(instruction.imm12 & 1)
    else:
        flag = (c != 0 if mod & 2 else negative(c)) ^ bool(mod & 4)
    _set_flag(step, flag & step.state.predicated)


def _compare(step: Step, instruction: Instruction) -> None:
    state = step.state
    b, c = arithmetic.total_order(step.registers[[instruction.vb, instruction.vc]])
    holds = b > c if instruction.opcode == Opcode.SFPGT else b <= c
    if instruction.mod & 8:
        step.write(instruction.target, np.where(holds, WORD, 0))
    if instruction.mod & 1:
        _set_flag(step, holds)
    if instruction.mod & 2 and state.depth:
        top = (state.depth - 1) % FLAG_STACK_DEPTH
        flag, predicated = state.stack[top]
        state.stack[top] = (flag | holds if instruction.mod & 4 else flag & holds, predicated)


def _combine(mod: int, a: Mask, b: Mask) -> Mask:
    """Modes 1 to 12 of SFPPUSHC and SFPPOPC. `a` is the flag that changes."""
    return (b, ~b, a & b, a | b, a & ~b, a | ~b, ~a & b, ~a | b, ~a & ~b, ~a | ~b, a != b, a == b)[mod - 1]


def _change_flags(state: State, instruction: Instruction) -> None:
    mod = instruction.mod
    top = (state.depth - 1) % FLAG_STACK_DEPTH
    top_flag, top_predicated = state.stack[top] if state.depth else (~ALL, ~ALL)
    match instruction.opcode, mod:
        case Opcode.SFPENCC, _:
            inverted = state.predicated ^ bool(mod & 1)
            state.predicated = ALL & bool(instruction.imm12 & 1) if mod & 2 else inverted
            state.flag = ALL & bool(instruction.imm12 & 2 or not mod & 8)
        case Opcode.SFPCOMPC, _:
            outer = top_flag & top_predicated if state.depth else ALL
            state.flag = outer & state.predicated & ~state.flag
        case Opcode.SFPPUSHC, 0:
            state.stack[state.depth % FLAG_STACK_DEPTH] = (state.flag, state.predicated)
            state.depth = (state.depth + 1) % 16
        case Opcode.SFPPUSHC, 13:
            state.flag = ~state.flag
            state.stack[top] = (state.flag, state.predicated)
        case Opcode.SFPPUSHC, 14 | 15:
            state.stack[top] = (ALL & (mod == 14), ALL)
        case Opcode.SFPPUSHC, _:
            state.stack[top] = (_combine(mod, top_flag, state.flag), state.predicated)
        case _, 0:
            state.flag = top_flag
            state.predicated = top_predicated
            state.depth = (state.depth - 1) % 16
        case _, 13:
            state.flag = ~state.flag
        case _, 14 | 15:
            state.flag = ALL & (mod == 14)
            state.predicated = ALL
        case _:
            state.flag = _combine(mod, state.flag, top_flag)
            state.predicated = top_predicated


def _swap(step: Step, instruction: Instruction) -> None:
    vc = instruction.vc
    vd = instruction.vd
    b, c = step.registers[[instruction.vb, vc]]
    swaps = ALL
    if instruction.mod:
        lesser = (arithmetic.total_order(c) < arithmetic.total_order(b)) | ((b == c) & negative(c))
        swaps = (lesser == np.isin(ROW, _MINIMUM_ROWS.get(instruction.mod, ()))) ^ step.is_set("reverse_swap")
    tracks = step.is_set("track_index")
    for register, words in ((instruction.target, np.where(swaps, c, b)), (vc, np.where(swaps, b, c))):
        step.write(register, words, step.enabled & ~(tracks & (4 <= register < 8)), lateness=Lateness.SWAP)
    indexed = step.enabled & tracks & swaps
    step.write(4 + vc % 4, step.registers[4 + vd % 4], indexed, lateness=Lateness.SWAP)
    if vd < GENERAL_REGISTERS:
        step.write(4 + vd % 4, step.registers[4 + vc % 4], indexed, lateness=Lateness.SWAP)


def _move(step: Step, instruction: Instruction) -> Words:
    vc = instruction.vc
    if not instruction.mod & 8:
        return step.registers[vc] ^ SIGN * (instruction.mod & 1)
    if vc == Place.RANDOM:
        return step.draw()
    if vc == Place.LANE_CONFIG:
        return step.lane_config
    return splat(step.state.macro_config[vc] if vc <= Place.MACRO_OPTIONS else 0)


def _configure(step: Step, instruction: Instruction) -> None:
    """The first row of lanes sets all four. The load macros have one configuration, which lane 0 sets."""
    state = step.state
    mod = instruction.mod
    place = instruction.vd
    lanes = step.flag_enabled[COLUMN] & (instruction.imm16 >> 2 * COLUMN & 1 == 1 if mod & 8 else ALL)
    value = splat(instruction.imm16) if mod & 1 and place >= Place.SEQUENCE else step.registers[0][COLUMN]

    def merged(old: Words | int, bits: int) -> Words:
        return (value, old | value, old & value, old ^ value)[mod >> 1 & 3] & (1 << bits) - 1

    if place == Place.LANE_CONFIG:
        kept = step.lane_config & ~0xFFFF if mod & 1 else 0
        state.lane_config = np.where(lanes, merged(step.lane_config, 18) | kept, step.lane_config)
    elif place >= Register.PROGRAMMABLE:
        default = splat(DEFAULT_CONSTANTS[place - Register.PROGRAMMABLE])
        state.registers[place, lanes] = (default if mod & 1 else value)[lanes]
    elif place <= Place.MACRO_OPTIONS and lanes[0]:
        words = merged(state.macro_config[place], 12) if place == Place.MACRO_OPTIONS else value
        state.macro_config[place] = int(words[0])
