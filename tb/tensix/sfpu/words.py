"""An assembler for the vector unit's instructions."""

from amaranth.lib import data

from ....hw.tensix.sfpu import isa
from ....hw.tensix.sfpu.isa import Format, Opcode, Place, Register, Setting, Unit

NOP = Opcode.SFPNOP << 24
TILE_ROWS = 64
"""A tile's extent in Dst's addresses. A vector's is 2."""


def fields(layout: data.StructLayout, **values: int) -> int:
    """Each value is cut to its field. Those left out are 0."""
    return sum(
        int(value) % (1 << layout[name].width) << layout[name].offset for name, value in values.items()
    )


def simple(opcode: Opcode, vd: int = 0, vc: int = 0, mod: int = 0, imm12: int = 0) -> int:
    return fields(isa.IMMEDIATE, opcode=opcode, vd=vd, vc=vc, mod=mod, imm12=imm12)


def mad(vd: int, va: int, vb: int, vc: int, mod: int = 0, opcode: Opcode = Opcode.SFPMAD) -> int:
    return fields(isa.REGISTERS, opcode=opcode, vd=vd, va=va, vb=vb, vc=vc, mod=mod)


def _access(opcode: Opcode, vd: int, address: int, format: int, modifier: int) -> int:
    return fields(isa.MEMORY, opcode=opcode, vd=vd, address=address, mod=format, modifier=modifier)


def load(vd: int, address: int, format: int = Format.INT32, modifier: int = 0) -> int:
    return _access(Opcode.SFPLOAD, vd, address, format, modifier)


def store(vd: int, address: int, format: int = Format.INT32, modifier: int = 0) -> int:
    return _access(Opcode.SFPSTORE, vd, address, format, modifier)


def load_macro(macro: int, vd: int, address: int, format: int = Format.INT32, modifier: int = 0) -> int:
    return _access(Opcode.SFPLOADMACRO, 4 * macro + vd % 4, address | vd // 4, format, modifier)


def load_word(vd: int, word: int) -> list[int]:
    halves = {8: word >> 16, 10: word}
    return [
        fields(isa.LOAD_IMMEDIATE, opcode=Opcode.SFPLOADI, vd=vd, mod=mod, imm16=half)
        for mod, half in halves.items()
    ]


def configure(place: int, mod: int = 0, imm16: int = 0) -> int:
    return fields(isa.LONG_IMMEDIATE, opcode=Opcode.SFPCONFIG, vd=place, mod=mod, imm16=imm16)


def configure_lanes(**values: int) -> int:
    return configure(Place.LANE_CONFIG, 1, fields(isa.LANE_CONFIG, **values))


def configure_word(place: int, word: int) -> list[int]:
    """Through register 0."""
    return [*load_word(0, word), configure(place)]


def sequence(**steps: dict[str, int]) -> int:
    """A macro's, from the `MACRO_STEP` fields of each sub-unit that it uses."""
    return sum(fields(isa.MACRO_STEP, **step) << 8 * Unit[name.upper()] for name, step in steps.items())


def setting(index: int, value: int) -> int:
    return fields(isa.SETTING, opcode=Opcode.SETC16, index=index, value=value)


def address_modifier(number: int, **values: int) -> int:
    return setting(Setting.ADDRESS_MODIFIER + number, fields(isa.ADDRESS_MODIFIER, **values))


def seed(value: int) -> list[int]:
    return [setting(Setting.SEED_LOW, value), setting(Setting.SEED_HIGH, value >> 16)]


def replay(start: int, count: int, *, record: int = 0, execute: int = 0) -> int:
    return fields(isa.REPLAY, opcode=Opcode.REPLAY, start=start, count=count, record=record, execute=execute)


ENABLE_ALL = simple(Opcode.SFPENCC, mod=10, imm12=3)
"""Every lane's flag is in use, and set."""
ZERO = Register.ZERO
ONE = Register.ONE
