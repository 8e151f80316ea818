"""The lanes' state, and the view of it that one instruction has."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .....hw.tensix.sfpu.isa import (
    DEFAULT_CONSTANTS,
    FIXED_CONSTANTS,
    FLAG_STACK_DEPTH,
    GENERAL_REGISTERS,
    LANE_CONFIG,
    ROW_LANES,
    UNIT_OPCODES,
    Opcode,
    Place,
    Register,
    Unit,
)
from .....hw.tensix.tiles import LANES
from .arithmetic import WORD, Mask, Words, advance_random

LANE = np.arange(LANES, dtype=np.int64)
ROW = LANE // ROW_LANES
COLUMN = LANE % ROW_LANES
ALL = np.ones(LANES, bool)

_VD_AT_20 = (Opcode.SFPLOAD, Opcode.SFPLOADI, Opcode.SFPSTORE, Opcode.SFPLUT, Opcode.SFPLOADMACRO)


def splat(value: ArrayLike) -> Words:
    return np.zeros(LANES, np.int64) + np.asarray(value, np.int64) & WORD


class Instruction(NamedTuple):
    """A word, with the registers that it names. A load macro replaces some of those."""

    word: int
    mod: int
    vb: int
    vc: int
    vd: int
    staging: bool = False
    """The result goes to the staging register, and not to `vd`."""

    @classmethod
    def parse(cls, word: int) -> "Instruction":
        """An instruction that has no field for `vb` or `vc` reads `vd` in its place."""
        opcode = word >> 24
        vd, mod = divmod((word >> 16 if opcode in _VD_AT_20 else word) & 0xFF, 16)
        has_vb = (opcode in (*UNIT_OPCODES[Unit.MAD], *UNIT_OPCODES[Unit.ROUND], Opcode.SFPARECIP)) or (
            opcode in (Opcode.SFPAND, Opcode.SFPOR) and mod & 1
        )
        has_vc = opcode not in (Opcode.SFPADDI, Opcode.SFPMULI)
        return cls(word, mod, word >> 12 & 15 if has_vb else vd, word >> 8 & 15 if has_vc else vd, vd)

    @property
    def opcode(self) -> int:
        return self.word >> 24

    @property
    def imm12(self) -> int:
        """Sign-extended."""
        return ((self.word >> 12 & 0xFFF) ^ 0x800) - 0x800

    @property
    def imm16(self) -> int:
        return self.word >> 8 & 0xFFFF

    @property
    def target(self) -> int:
        return Register.STAGING if self.staging else self.vd


class Lateness(IntEnum):
    """Of the writes that one step makes to one register, the latest stays."""

    SWAP = 0
    PROMPT = 1
    SECOND_CYCLE = 2
    MAD = 3


class Write(NamedTuple):
    lateness: Lateness
    register: int
    words: Words
    lanes: Mask
    bits: int


def _initial_registers() -> Words:
    constants = [*FIXED_CONSTANTS, *DEFAULT_CONSTANTS, 2 * LANE]
    return np.array([splat(value) for value in [0] * GENERAL_REGISTERS + constants + [0]])


@dataclass
class State:
    """Everything that the two threads share. A flag's arrays are replaced, and never changed in place."""

    registers: Words = field(default_factory=_initial_registers)
    flag: Mask = field(default_factory=lambda: ~ALL)
    predicated: Mask = field(default_factory=lambda: ~ALL)
    """Whether `flag` enables the lane."""
    stack: list[tuple[Mask, Mask]] = field(default_factory=lambda: [(~ALL, ~ALL)] * FLAG_STACK_DEPTH)
    """A ring of (`flag`, `predicated`)."""
    depth: int = 0
    """Modulo 16."""
    random: Words = field(default_factory=lambda: splat(0))
    lane_config: Words = field(default_factory=lambda: splat(0))
    macro_config: list[int] = field(default_factory=lambda: [0] * (Place.MACRO_OPTIONS + 1))
    """By `Place`: the templates, the sequences and the options."""

    def seed(self, seed: int) -> None:
        """Lane n starts 97 − 2n steps after the seed."""
        states = [np.array([seed])]
        while len(states) <= 97:
            states.append(advance_random(states[-1]))
        self.random = np.concatenate(states)[97 - 2 * LANE]


class Step:
    """One of the card's cycles. Its instructions all see the state as it was before any of them."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.registers = state.registers.copy()
        self.lane_config = state.lane_config
        self._random = state.random
        self.flag_enabled = state.flag | ~state.predicated
        self.enabled = self.flag_enabled & (self.configured("row_mask") >> ROW & 1 == 0)
        self._writes: list[Write] = []

    def configured(self, name: str) -> Words:
        """A field of each lane's `LANE_CONFIG`."""
        where = LANE_CONFIG[name]
        return self.lane_config >> where.offset & (1 << where.width) - 1

    def is_set(self, name: str) -> Mask:
        return self.configured(name) != 0

    def draw(self) -> Words:
        """Random bits. An enabled lane advances its generator, but only once in a step."""
        drawn = advance_random(self._random)
        self.state.random = np.where(self.enabled, drawn, self._random)
        return drawn

    def write(
        self,
        register: int,
        words: ArrayLike,
        lanes: Mask | None = None,
        *,
        lateness: Lateness = Lateness.PROMPT,
        bits: int = WORD,
    ) -> None:
        """Of the enabled lanes, unless `lanes` is given. A write to a constant does nothing."""
        if register < GENERAL_REGISTERS or register == Register.STAGING:
            written = self.enabled if lanes is None else lanes
            self._writes.append(Write(lateness, register, splat(words), written, bits))

    def commit(self) -> None:
        for write in sorted(self._writes, key=lambda write: write.lateness):
            row = self.state.registers[write.register]
            row[write.lanes] = (row & ~write.bits | write.words & write.bits)[write.lanes]
