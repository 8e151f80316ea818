"""The D1's own instructions. The decoders, disassembler, intrinsics and ISA page come from this table.

They use RISC-V's four custom opcodes, and the opcode tells the scalar core which registers it must supply:
`custom0` has none, `custom1` reads rs1, `custom2` reads rs1 and rs2, and `custom3` also writes rd.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from amaranth.lib import enum

from ..riscv.isa import Opcode

VECTOR_BYTES = 64
REGISTERS = 32
"""Vector registers of one thread."""
LANES = 16
"""FP32 values in a register, and the rows and columns of an accumulator set."""
FORMAT_ENTRIES = 16
"""Entries in a thread's format table, each a type with its bias and rounding."""


@dataclass(frozen=True)
class Field:
    """`width` bits of an instruction word, from bit `low` up."""

    low: int
    width: int
    meaning: str

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.low

    @property
    def bits(self) -> slice:
        """For indexing an Amaranth value."""
        return slice(self.low, self.low + self.width)

    def read(self, word: int) -> int:
        return (word & self.mask) >> self.low


FIELDS: Mapping[str, Field] = {
    "opcode": Field(0, 7, "One of RISC-V's four custom opcodes"),
    "rd": Field(7, 5, "The scalar register that is written"),
    "rs1": Field(15, 5, "A scalar register that is read"),
    "rs2": Field(20, 5, "Another"),
    "vd": Field(7, 5, "The vector register that is written"),
    "vs": Field(7, 5, "The vector register that is stored"),
    "va": Field(15, 5, "A vector register that is read"),
    "vb": Field(20, 5, "Another"),
    "size": Field(12, 2, "Elements have 8 << size bits"),
    "masked": Field(14, 1, "Only the elements whose bits are set in the mask take part"),
    "amount": Field(20, 5, "A constant"),
    "lines": Field(20, 5, "64 times this is added to the address"),
    "format": Field(25, 4, "An entry of the format table"),
    "format_b": Field(7, 4, "Another, for B"),
    "set": Field(12, 3, "An accumulator set"),
    "row": Field(25, 4, "A row of it"),
    "function": Field(25, 7, "Chooses among the SIMD instructions"),
    "group": Field(29, 3, "Chooses among the others"),
    "minor": Field(25, 4, "Chooses within a group"),
    "access": Field(12, 2, "Chooses among the loads and stores that convert"),
    "clear": Field(11, 1, "Tells `mclear` from `mput`"),
    "masked_rows": Field(11, 1, "Tells `mma_m` from `mma`"),
}


# What an instruction does. The class of its function is the unit that runs it.
class Simd(enum.Enum, shape=6):
    """Each value is also the instruction's `function` field. Those below 64 that are not listed are free."""

    FADD, FSUB, FMUL, FMADD, FNMADD, FHORNER, FMIN, FMAX, FEQ, FLT, FLE = range(11)
    FREDSUM, FREDMIN, FREDMAX = range(12, 15)
    ADD, SUB, MUL, MIN, MINU, MAX, MAXU, EQ, LT, LTU = range(16, 26)
    AND, OR, XOR, ANDN, SELECT, MOVE = range(26, 32)
    SLL, SRL, SRA = range(32, 35)
    SLLI, SRLI, SRAI = range(36, 39)
    ITOF, UTOF = range(40, 42)
    FTOI, FTOU, FTOIZ, FTOUZ = range(44, 48)
    SHUFFLE, LANE, TRANSPOSE, ZIPLO, ZIPHI, EVENS, ODDS, JOINLO, JOINHI, IOTA, SPLAT = range(48, 59)


class Load(enum.Enum, shape=3):
    """A vector load's addressing mode."""

    PLAIN, BROADCAST, STRIDED, GATHER, PADDED = range(5)


class Store(enum.Enum, shape=1):
    """What is stored: a vector register, or an accumulator set."""

    VECTOR, MATRIX = range(2)


class Matrix(enum.Enum, shape=3):
    """An operation on an accumulator set."""

    MULTIPLY_ADD, MULTIPLY, CLEAR, PUT, GET, MULTIPLY_ADD_MASKED = range(6)


class Setting(enum.Enum, shape=3):
    """Which part of a thread's vector state is set from rs1."""

    MASK, LENGTH, FORMAT, SEED, WINDOW = range(5)


class Query(enum.Enum, shape=1):
    """What is read back into a scalar register: an element, or the flags."""

    READ, FLAGS = range(2)


class Network(enum.Enum, shape=4):
    """The network interface runs these, so they need no vector context. Each value is the `minor` field."""

    DMA_SET, DMA_START, DMA_LIST, SEM_TAKE, SEM_READ, SEM_ADD, MESH_SIZE, DMA_PEERS, DMA_PORTS = range(9)


Function = Simd | Load | Store | Matrix | Setting | Query | Network

PRODUCTS = (Matrix.MULTIPLY_ADD, Matrix.MULTIPLY_ADD_MASKED, Matrix.MULTIPLY)
REDUCTIONS = (Simd.FREDSUM, Simd.FREDMIN, Simd.FREDMAX)
REDUCTION_STEPS = 4
"""A reduction combines the `LANES` in pairs, so it takes log2 of them in steps."""
READS_VD = (Simd.FMADD, Simd.FNMADD, Simd.FHORNER, Simd.SELECT)
"""The instructions for which vd is also a source. So it is for any SIMD instruction that is masked."""
NETWORK_GROUP = 7
"""With `custom3`, the group that goes to the network interface and not to the vector pipeline."""


@dataclass(frozen=True)
class Instruction:
    """A word is this instruction if `word & mask == match`. Every bit outside its operands is fixed."""

    name: str
    function: Function
    operands: tuple[str, ...]
    """Names in `FIELDS`, in the order in which they are written."""
    match: int
    summary: str

    @property
    def mask(self) -> int:
        return 0xFFFFFFFF & ~sum(FIELDS[name].mask for name in self.operands)

    @property
    def pattern(self) -> str:
        """As Amaranth's `Case` takes it: the highest bit first, with "-" for each bit of an operand."""
        bits = zip(f"{self.match:032b}", f"{self.mask:032b}", strict=True)
        return "".join(bit if fixed == "1" else "-" for bit, fixed in bits)

    def encode(self, **operands: int) -> int:
        """The instruction word with these operands."""
        if set(operands) != set(self.operands):
            raise ValueError(f"{self.name} takes {', '.join(self.operands)}, not {', '.join(operands)}")
        return self.match | _pack(operands)

    def fields(self, word: int) -> dict[str, int]:
        """The operands of an instruction word."""
        return {name: FIELDS[name].read(word) for name in self.operands}


def _pack(values: Mapping[str, int]) -> int:
    """A word with these values in their `FIELDS`."""
    for name, value in values.items():
        if value not in range(1 << FIELDS[name].width):
            raise ValueError(f"{name} must be 0 to {(1 << FIELDS[name].width) - 1}, not {value}")
    return sum(value << FIELDS[name].low for name, value in values.items())


def _row(name: str, function: Function, operands: str, summary: str, /, **fixed: int) -> Instruction:
    """A row of the table. `fixed` gives the fields that identify it, and its operands decide its opcode."""
    names = tuple(operands.split())
    scalar_sources = ("rs1" in names) + ("rs2" in names)
    custom = 3 if "rd" in names else scalar_sources
    opcode = int(Opcode[f"CUSTOM_{custom}"])
    return Instruction(name, function, names, _pack({"opcode": opcode, **fixed}), summary)


def _simd() -> list[Instruction]:
    def rows(operands: str, summaries: Mapping[Simd, str], **fixed: int) -> list[Instruction]:
        return [
            _row(f"v{function.name.lower()}", function, operands, text, function=function.value, **fixed)
            for function, text in summaries.items()
        ]

    floats = {
        Simd.FADD: "a + b",
        Simd.FSUB: "a − b",
        Simd.FMUL: "a × b",
        Simd.FMADD: "a × b + d, rounded once",
        Simd.FNMADD: "−(a × b) + d, rounded once",
        Simd.FHORNER: "d × a + b, rounded once",
        Simd.FMIN: "The lesser",
        Simd.FMAX: "The greater",
        Simd.FEQ: "All ones if a = b, or else 0",
        Simd.FLT: "All ones if a < b, or else 0",
        Simd.FLE: "All ones if a ≤ b, or else 0",
    }
    reductions = {
        Simd.FREDSUM: "The sum of a's 16 elements, in every element",
        Simd.FREDMIN: "The least of them, in every element",
        Simd.FREDMAX: "The greatest of them, in every element",
    }
    binary = {
        Simd.ADD: "a + b, wrapping",
        Simd.SUB: "a − b, wrapping",
        Simd.MUL: "The low half of a × b",
        Simd.MIN: "The lesser, signed",
        Simd.MINU: "The lesser, unsigned",
        Simd.MAX: "The greater, signed",
        Simd.MAXU: "The greater, unsigned",
        Simd.EQ: "All ones if a = b, or else 0",
        Simd.LT: "All ones if a < b, signed, or else 0",
        Simd.LTU: "All ones if a < b, unsigned, or else 0",
        Simd.AND: "a and b",
        Simd.OR: "a or b",
        Simd.XOR: "a exclusive-or b",
        Simd.ANDN: "a and not b",
        Simd.SELECT: "Bit by bit, a where d is 1 and b where it is 0",
        Simd.SLL: "a shifted left by b, modulo its bits",
        Simd.SRL: "a shifted right by b, modulo its bits",
        Simd.SRA: "The same, keeping the sign",
        Simd.SHUFFLE: "Element i is a[b[i] mod n]",
        Simd.ZIPLO: "a[0], b[0], a[1], b[1] and so on",
        Simd.ZIPHI: "a[n/2], b[n/2], a[n/2 + 1] and so on",
        Simd.EVENS: "a's even elements, then b's",
        Simd.ODDS: "a's odd elements, then b's",
        Simd.JOINLO: "a's low 32 bytes, then b's",
        Simd.JOINHI: "a's high 32 bytes, then b's",
    }
    constant = {
        Simd.SLLI: "a shifted left by `amount`, modulo its bits",
        Simd.SRLI: "a shifted right by `amount`, modulo its bits",
        Simd.SRAI: "The same, keeping the sign",
        Simd.LANE: "a[amount mod n], in every element",
    }
    unary = {
        Simd.MOVE: "a",
        Simd.TRANSPOSE: "Transposes a row-major 8×8 of 8 bits, 4×8 of 16, 4×4 of 32 or 2×4 of 64",
    }
    conversions = {
        Simd.ITOF: "a's first signed integers as FP32",
        Simd.UTOF: "a's first unsigned integers as FP32",
        Simd.FTOI: "a's FP32 values as the nearest signed integers",
        Simd.FTOU: "a's FP32 values as the nearest unsigned integers",
        Simd.FTOIZ: "a's FP32 values as signed integers, rounded towards 0",
        Simd.FTOUZ: "a's FP32 values as unsigned integers, rounded towards 0",
    }
    return [
        *rows("vd va vb masked", floats, size=2),
        *rows("vd va", reductions, size=2),
        *rows("vd va vb size masked", binary),
        *rows("vd va amount size masked", constant),
        *rows("vd va size masked", unary),
        *rows("vd va size", conversions),
        *rows("vd size masked", {Simd.IOTA: "Element i is i"}),
        *rows("vd rs1 size masked", {Simd.SPLAT: "rs1's low bits, in every element"}),
    ]


def _memory() -> list[Instruction]:
    """Each comes twice: for elements that are copied as they are, and with an `f`, for those converted."""
    accesses = (
        ("vload", Load.PLAIN, "vd rs1 lines", 0, "Loads consecutive elements from address rs1"),
        ("vstore", Store.VECTOR, "vs rs1 lines", 1, "Stores consecutive elements at address rs1"),
        ("vbroadcast", Load.BROADCAST, "vd rs1 lines", 2, "Loads one element into all"),
        ("vgather", Load.GATHER, "vd rs1 vb", 3, "Loads element i < 16 from rs1 + vb's 32-bit element i"),
        ("vstrided", Load.STRIDED, "vd rs1 rs2", 0, "Loads element i from rs1 + i × rs2"),
        ("vpadded", Load.PADDED, "vd rs1 rs2", 1, "As `vload`, but zero outside the window. rs2 is x, y"),
    )
    rows = []
    for name, function, operands, number, summary in accesses:
        converted = f"As `{name}`, for 16 FP32 values that are in `format` in memory"
        rows += [
            _row(name, function, f"{operands} size masked", summary, group=4, minor=number),
            _row(f"{name}f", function, f"{operands} format masked", converted, group=5, access=number),
        ]
    return rows


def _matrix() -> list[Instruction]:
    product = "set va vb format format_b"
    masked = "The same, in only the rows whose bits are set in the mask"
    stored = "Stores C at rs1 in `format`. rs2 is the stride in bytes, the rows and the columns"
    return [
        _row("mma", Matrix.MULTIPLY_ADD, product, "C += A·B, where A is 16×4 and B is 4×16", group=4),
        _row("mma_m", Matrix.MULTIPLY_ADD_MASKED, product, masked, group=4, masked_rows=1),
        _row("mmul", Matrix.MULTIPLY, product, "C = A·B", group=5),
        _row("mget", Matrix.GET, "vd set row", "Copies a row of C to vd", group=6),
        _row("mput", Matrix.PUT, "set row va", "Copies va to a row of C", group=7),
        _row("mclear", Matrix.CLEAR, "set", "C = +0", group=7, clear=1),
        _row("mstore", Store.MATRIX, "set rs1 rs2 format", stored, group=6),
    ]


def _state() -> list[Instruction]:
    return [
        _row("vmask", Setting.MASK, "rs1", "Sets the mask: bit i is for element i", group=6, minor=0),
        _row("vlength", Setting.LENGTH, "rs1", "Sets the mask to the first rs1 elements", group=6, minor=1),
        _row("vseed", Setting.SEED, "rs1", "Seeds stochastic rounding", group=6, minor=2),
        _row("vwindow", Setting.WINDOW, "rs1", "Sets the window's width and height", group=6, minor=3),
        _row("vformat", Setting.FORMAT, "format rs1", "Sets an entry's type, bias and rounding", group=7),
        _row("vread", Query.READ, "rd vb rs1", "Gives vb's 64-bit element rs1 mod 8", group=4, minor=0),
        _row("vflags", Query.FLAGS, "rd rs1", "Gives the flags, then clears those in rs1", group=4, minor=1),
    ]


def _network() -> list[Instruction]:
    summaries = {
        Network.DMA_SET: ("rd rs1 rs2", "Holds the first half of a descriptor"),
        Network.DMA_START: ("rd rs1 rs2", "Takes the second half, and starts the transfer"),
        Network.DMA_LIST: ("rd rs1", "Starts the list of descriptors at address rs1"),
        Network.SEM_TAKE: (
            "rd rs1 rs2",
            "Takes rs2 from semaphore rs1 and gives 1, or gives 0 and watches it",
        ),
        Network.SEM_READ: ("rd rs1", "Gives semaphore rs1"),
        Network.SEM_ADD: ("rd rs1 rs2", "Adds rs2 to this node's semaphore rs1"),
        Network.MESH_SIZE: ("rd", "Gives the mesh's columns + 256 × its rows"),
        Network.DMA_PEERS: (
            "rd",
            "Gives two rectangles that hold the other ends of its transfers, and empties them",
        ),
        Network.DMA_PORTS: (
            "rd",
            "Gives the DRAM ports that its transfers have used, which it forgets, and those that exist",
        ),
    }
    return [
        _row(function.name.lower(), function, operands, summary, group=NETWORK_GROUP, minor=function.value)
        for function, (operands, summary) in summaries.items()
    ]


VECTOR_TABLE = (*_simd(), *_memory(), *_matrix(), *_state())
NETWORK_TABLE = tuple(_network())
TABLE: Mapping[str, Instruction] = {row.name: row for row in (*VECTOR_TABLE, *NETWORK_TABLE)}


def lookup(word: int) -> Instruction | None:
    """The row that a word matches, if any does."""
    return next((row for row in TABLE.values() if word & row.mask == row.match), None)
