"""The vector unit's instructions, in Blackhole's encodings. Declarations only.

An instruction is a word with its `Opcode` in the top byte. A word with any other top byte does nothing.
"""

from amaranth.lib import data, enum


class Opcode(enum.IntEnum, shape=8):
    """Those that start with SFP go to the lanes. The others act on their own thread's front end."""

    NOP = 0x02
    REPLAY = 0x04
    SETRWC = 0x37
    INCRWC = 0x38
    SFPLOAD = 0x70
    SFPLOADI = 0x71
    SFPSTORE = 0x72
    SFPLUT = 0x73
    SFPMULI = 0x74
    SFPADDI = 0x75
    SFPDIVP2 = 0x76
    SFPEXEXP = 0x77
    SFPEXMAN = 0x78
    SFPIADD = 0x79
    SFPSHFT = 0x7A
    SFPSETCC = 0x7B
    SFPMOV = 0x7C
    SFPABS = 0x7D
    SFPAND = 0x7E
    SFPOR = 0x7F
    SFPNOT = 0x80
    SFPLZ = 0x81
    SFPSETEXP = 0x82
    SFPSETMAN = 0x83
    SFPMAD = 0x84
    SFPADD = 0x85
    SFPMUL = 0x86
    SFPPUSHC = 0x87
    SFPPOPC = 0x88
    SFPSETSGN = 0x89
    SFPENCC = 0x8A
    SFPCOMPC = 0x8B
    SFPTRANSP = 0x8C
    SFPXOR = 0x8D
    SFPSTOCHRND = 0x8E
    SFPNOP = 0x8F
    SFPCAST = 0x90
    SFPCONFIG = 0x91
    SFPSWAP = 0x92
    SFPLOADMACRO = 0x93
    SFPSHFT2 = 0x94
    SFPLUTFP32 = 0x95
    SFPLE = 0x96
    SFPGT = 0x97
    SFPMUL24 = 0x98
    SFPARECIP = 0x99
    SETC16 = 0xB2


VECTOR_OPCODES = tuple(opcode for opcode in Opcode if opcode.name.startswith("SFP"))
"""The 42 that go to the lanes. They are consecutive."""

IMMEDIATE = data.StructLayout({"mod": 4, "vd": 4, "vc": 4, "imm12": 12, "opcode": 8})
"""Most instructions. Where there is a `vb`, it is the low four bits of `imm12`."""
REGISTERS = data.StructLayout({"mod": 4, "vd": 4, "vc": 4, "vb": 4, "va": 4, "spare": 4, "opcode": 8})
"""SFPMAD, SFPADD, SFPMUL and SFPMUL24."""
LONG_IMMEDIATE = data.StructLayout({"mod": 4, "vd": 4, "imm16": 16, "opcode": 8})
"""SFPADDI, SFPMULI and SFPCONFIG."""
ROUNDING = data.StructLayout(
    {"mod": 4, "vd": 4, "vc": 4, "vb": 4, "shift": 5, "rounding": 2, "spare": 1, "opcode": 8}
)
"""SFPSTOCHRND."""
LOAD_IMMEDIATE = data.StructLayout({"imm16": 16, "mod": 4, "vd": 4, "opcode": 8})
"""SFPLOADI and SFPLUT."""
ADDRESS_BITS = 10
"""Of an address in Dst. It counts rows of a face, so a tile is 64. Bit 1 selects the odd columns."""
MEMORY = data.StructLayout(
    {"address": ADDRESS_BITS, "spare": 3, "modifier": 3, "mod": 4, "vd": 4, "opcode": 8}
)
"""SFPLOAD, SFPSTORE and SFPLOADMACRO.

In the last, the high two bits of `vd` select the macro, and bit 0 of the address is bit 2 of the register.
"""
REPLAY = data.StructLayout(
    {"record": 1, "execute": 1, "gap": 2, "count": 6, "spare": 4, "start": 5, "unused": 5, "opcode": 8}
)
"""Records the next `count` words from place `start`, or plays that many. A count of 0 means 64."""
COUNTER = data.StructLayout(
    {
        "src_mask": 2,
        "set_dst": 1,  # For SETRWC.
        "src": 11,
        "dst": 4,
        "src_returns": 2,
        "from_return": 1,  # Start from the counter's carriage return value.
        "from_counter": 1,  # For SETRWC: start from the counter itself.
        "spare": 2,
        "opcode": 8,
    }
)
"""INCRWC and SETRWC. Only the Dst counter exists, so the fields for Src A and Src B are ignored."""
SETTING = data.StructLayout({"value": 16, "index": 8, "opcode": 8})
"""SETC16. `index` is a `Setting`. Any other is ignored."""

REPLAY_WORDS = 32
ADDRESS_MODIFIERS = 8


class Setting(enum.IntEnum):
    """What SETC16 sets. The first two are Blackhole's, and each thread has its own."""

    DST_OFFSET = 1
    """Added to every address."""
    ADDRESS_MODIFIER = 28
    """The first of the 8 `ADDRESS_MODIFIER`s."""
    SEED_LOW = 254
    """Holds the low half of a seed. Blackhole takes its seed through a configuration register instead."""
    SEED_HIGH = 255
    """Gives the high half, and seeds every lane's random number generator. Later instructions wait."""


ADDRESS_MODIFIER = data.StructLayout({"step": ADDRESS_BITS, "from_return": 1, "clear": 1, "to_return": 1})
"""How a load or a store moves the Dst counter, after it has used it."""


class Register(enum.IntEnum):
    """The registers beyond the 8 general ones. 11 to 14 are constants that SFPCONFIG sets."""

    CONSTANT_0_8373 = 8
    ZERO = 9
    ONE = 10
    PROGRAMMABLE = 11
    LANE_ID = 15
    """Twice the lane's number."""
    STAGING = 16
    """Only a load macro's instructions write it, and only its store reads it."""


GENERAL_REGISTERS = 8
FIXED_CONSTANTS = (0x3F56_594B, 0, 0x3F80_0000)
"""Registers 8 to 10."""
DEFAULT_CONSTANTS = (0xBF80_0000, 0x3B00_0000, 0xBF2C_C4C7, 0xBEB0_8FF9)
"""Registers 11 to 14, after a reset or an SFPCONFIG with an immediate."""
FLAG_STACK_DEPTH = 8
ROW_LANES = 8
"""The lanes form 4 rows of 8."""


class Format(enum.IntEnum, shape=4):
    """The `mod` of a load or a store."""

    DEFAULT = 0
    FP16 = 1
    BF16 = 2
    FP32 = 3
    INT32 = 4
    INT8 = 5
    UINT16 = 6
    HI16 = 7
    INT16 = 8
    LO16 = 9
    INT32_ALL = 10
    ZERO = 11
    INT32_SM = 12
    INT8_COMP = 13
    LO16_ONLY = 14
    HI16_ONLY = 15


LANE_CONFIG = data.StructLayout(
    {
        "fp16_infinity": 1,  # A load makes infinity of the greatest FP16 value.
        "no_backdoor": 1,  # An instruction whose `vd` is 12 to 15 executes, and does not become a template.
        "track_index": 1,  # SFPSWAP also swaps the two registers that are 4 higher.
        "capture_index": 1,  # With `track_index`, a load puts the element's place in the register 4 higher.
        "block_store": 1,
        "block_load": 1,
        "load_odd": 1,
        "store_odd": 1,
        "reverse_swap": 1,
        "spare": 3,
        "row_mask": 4,  # Disables the lane of each row whose bit is set.
        "reserved": 2,
    }
)
"""What SFPCONFIG sets at place 15, for each of the 8 columns of lanes."""


class Place(enum.IntEnum):
    """What SFPCONFIG's `vd` sets, and SFPMOV's special `vc` reads. 11 to 14 set the constants."""

    TEMPLATE = 0
    SEQUENCE = 4
    MACRO_OPTIONS = 8
    RANDOM = 9
    LANE_CONFIG = 15


BACKDOOR = 12
"""An instruction whose `vd` is this or more becomes a template, and does not execute."""
MACROS = 4
TEMPLATES = 4


class Unit(enum.IntEnum, shape=2):
    """The sub-units for which a load macro schedules instructions, in the order of its sequence's bytes."""

    SIMPLE = 0
    MAD = 1
    ROUND = 2
    STORE = 3


MACRO_STEP = data.StructLayout(
    {
        "source": 3,  # 0 or 1 is nothing, 2 is SFPNOP, 3 is SFPSTORE, and 4 to 7 are the templates.
        "delay": 3,
        "staging": 1,  # The result goes to register 16, or the store takes that register.
        "as_b": 1,  # The loaded register replaces `vb`, and not `vc`. A store keeps its own register.
    }
)
"""A byte of a macro's sequence, which SFPCONFIG sets at places 4 to 7."""
MACRO_OPTIONS = data.StructLayout(
    {"store_format": 4, "store_as_loaded": MACROS, "counts_instructions": len(Unit)}
)
"""What SFPCONFIG sets at place 8."""

UNIT_OPCODES: dict[Unit, tuple[Opcode, ...]] = {
    Unit.MAD: (
        *(Opcode.SFPMAD, Opcode.SFPADD, Opcode.SFPMUL, Opcode.SFPMUL24),
        *(Opcode.SFPADDI, Opcode.SFPMULI, Opcode.SFPLUT, Opcode.SFPLUTFP32),
    ),
    Unit.ROUND: (Opcode.SFPSHFT2, Opcode.SFPSTOCHRND),
    Unit.STORE: (Opcode.SFPSTORE,),
}
"""What each sub-unit executes."""
LOAD_OPCODES = (Opcode.SFPLOAD, Opcode.SFPLOADI, Opcode.SFPLOADMACRO, Opcode.SFPNOP)
"""What the fifth sub-unit executes, for which nothing can be scheduled."""
UNIT_OPCODES[Unit.SIMPLE] = tuple(
    sorted(set(VECTOR_OPCODES).difference(LOAD_OPCODES, *UNIT_OPCODES.values()))
)
