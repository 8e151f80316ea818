"""Random instructions for the vector unit. Results are seen only through stores, so there are many."""

from collections.abc import Iterable, Sequence
from random import Random

from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Format, Opcode, Place, Setting, Unit
from . import words

GENERAL = range(isa.GENERAL_REGISTERS)
OPERAND_ROWS = 2 * words.TILE_ROWS
"""Tiles 0 and 1 hold operands, and tiles 2 and 3 take results."""
COMPUTING = (
    Opcode.SFPLOADI,
    *(opcode for unit in (Unit.SIMPLE, Unit.MAD, Unit.ROUND) for opcode in isa.UNIT_OPCODES[unit]),
)
FLAGGING = (
    *(Opcode.SFPPUSHC, Opcode.SFPPOPC, Opcode.SFPCOMPC, Opcode.SFPENCC, Opcode.SFPSETCC),
    *(Opcode.SFPGT, Opcode.SFPLE, Opcode.SFPIADD, Opcode.SFPLZ, Opcode.SFPEXEXP),
)
STEADY = tuple(opcode for opcode in COMPUTING if opcode not in (*FLAGGING, Opcode.SFPCONFIG))
"""They leave the lanes enabled."""


def with_register(word: int, vd: int, mod: int | None = None) -> int:
    """`word` with that `vd`, and that mode if one is given."""
    is_high = word >> 24 in (Opcode.SFPLOAD, Opcode.SFPLOADI, Opcode.SFPSTORE, Opcode.SFPLUT)
    low = 16 if is_high else 0
    mod = word >> low & 15 if mod is None else mod
    return word & ~(0xFF << low) | (16 * vd + mod) << low


class Programs:
    def __init__(self, random: Random) -> None:
        self.random = random

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def register(self, registers: Sequence[int] = GENERAL, *, constants: float = 0.15) -> int:
        return self.random.randrange(8, 16) if self.chance(constants) else self.random.choice(registers)

    def instruction(self, opcode: int, mod: int | None = None, registers: Sequence[int] = GENERAL) -> int:
        """Every other bit is random, the unused ones too."""
        va, vb, vc = (self.register(registers) for _ in range(3))
        word = opcode << 24 | self.random.getrandbits(4) << 20 | va << 16 | vb << 12 | vc << 8
        if self.chance(0.3):
            word ^= self.random.getrandbits(12) << 12
        if opcode in (Opcode.SFPADDI, Opcode.SFPMULI) and self.chance(0.7):
            word = (
                opcode << 24 | (self.random.getrandbits(1) << 15 | self.random.randrange(0x3D00, 0x4300)) << 8
            )
        vd = (
            self.random.randrange(16)
            if opcode == Opcode.SFPCONFIG
            else self.register(registers, constants=0.04)
        )
        word |= self.random.getrandbits(8)
        return with_register(word, vd, self.random.getrandbits(4) if mod is None else mod)

    def refill(self, registers: Iterable[int] = GENERAL) -> list[int]:
        """Loads every lane. Half of the time, two loads in a row take words that are `near` each other."""
        rows = [self.random.randrange(0, OPERAND_ROWS, 2)]
        program = []
        for register in registers:
            program.append(words.load(register, rows[-1], Format.INT32_ALL))
            rows.append(
                rows[-1] ^ words.TILE_ROWS if self.chance(0.5) else self.random.randrange(0, OPERAND_ROWS, 2)
            )
        return program

    def show(self, registers: Iterable[int] = GENERAL, format: int = Format.INT32_ALL) -> list[int]:
        return [
            words.store(each, OPERAND_ROWS + self.random.randrange(OPERAND_ROWS), format)
            for each in registers
        ]

    def show_flags(self) -> list[int]:
        """A store's mask of lanes shows which are enabled."""
        return self.show([words.ONE], Format.INT32)

    def disable_some(self) -> list[int]:
        """About a quarter of the lanes, by their numbers and by register 0."""
        test = words.simple(
            Opcode.SFPSETCC, vc=self.random.choice(GENERAL), mod=self.random.choice((0, 2, 4, 4))
        )
        return [words.ENABLE_ALL, test]

    def access(self, registers: Sequence[int] = GENERAL) -> int:
        """A load or a store in any format, among a few vectors, so that they often meet."""
        address = OPERAND_ROWS + self.random.choice((0, 1, 2, 4, 8, 16, 32, 64, 256, 512))
        format = self.random.choice((Format.INT32, self.random.randrange(16)))
        return self.random.choice((words.load, words.store))(
            self.register(registers, constants=0.05), address, format
        )

    def other_word(self) -> int:
        """One that is not a vector instruction, and changes nothing."""
        known = set(Opcode) - {Opcode.NOP}
        return self.random.choice(
            [top for top in range(256) if top not in known]
        ) << 24 | self.random.getrandbits(24)

    def counter_word(self) -> int:
        random = self.random
        modifier = random.getrandbits(10) | random.choice((0, 0, 1, 4, random.getrandbits(6))) << 10
        indices = (Setting.DST_OFFSET, Setting.ADDRESS_MODIFIER + random.randrange(isa.ADDRESS_MODIFIERS))
        near_miss = random.choice(indices) ^ 1 << random.randrange(8)
        choices = (
            *(opcode << 24 | random.getrandbits(24) for opcode in (Opcode.INCRWC, Opcode.SETRWC)),
            *(words.setting(index, modifier) for index in (*indices, near_miss)),
            self.other_word() & 0xFF00_FFFF | random.choice(indices) << 16,
        )
        return random.choice(choices)

    def template(self, unit: Unit, opcodes: Sequence[int]) -> int:
        fitting = [opcode for opcode in isa.UNIT_OPCODES[unit] if opcode in opcodes] or [Opcode.SFPSTORE]
        return self.instruction(self.random.choice(fitting))

    def macros(self, opcodes: Sequence[int]) -> list[int]:
        """Configures all the load macros. Each sub-unit has a template, and mostly uses its own."""
        random = self.random
        program = [words.ENABLE_ALL, words.configure_lanes()]
        order = random.sample(list(Unit), len(Unit))
        for number, unit in enumerate(order):
            template = self.template(unit, opcodes)
            if template >> 24 == Opcode.SFPCONFIG or self.chance(0.5):
                program += words.configure_word(Place.TEMPLATE + number, template)
            else:
                program.append(with_register(template, isa.BACKDOOR + number))
        for macro in range(isa.MACROS):
            steps = {}
            for unit in Unit:
                own = 4 + order.index(unit)
                source = random.choice(
                    (own, own, own, 3 if unit == Unit.STORE else own, 0, random.randrange(8))
                )
                delay = random.choice((random.randrange(3), random.randrange(8)))
                steps[unit.name] = {
                    "source": source,
                    "delay": delay,
                    "staging": self.chance(0.3),
                    "as_b": self.chance(0.5),
                }
            program += words.configure_word(Place.SEQUENCE + macro, words.sequence(**steps))
        options = random.getrandbits(8) | random.choice((0, 15, 1 << random.randrange(4))) << 8
        return [*program, words.configure(Place.MACRO_OPTIONS, 1, options)]

    def macro_call(self) -> int:
        format = self.random.choice((Format.INT32, Format.INT32, self.random.randrange(16)))
        address = self.random.randrange(0, OPERAND_ROWS, 2) | self.random.getrandbits(2) << 8
        return words.load_macro(
            self.random.randrange(isa.MACROS), self.random.choice(GENERAL), address, format
        )
