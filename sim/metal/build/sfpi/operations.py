"""The form in which the passes hold a function: blocks of operations on vectors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import count
from typing import Any, NamedTuple

from .....hw.tensix.sfpu.isa import GENERAL_REGISTERS, IMMEDIATE, Opcode


class Constant(NamedTuple):
    """The same word in every lane, as an operand that has no register yet."""

    bits: int | str
    """Or the IR's name for a scalar that is known only at run time."""


Value = str | int | Constant
"""A variable in SSA form, a register's number, or a constant."""


class Kind(StrEnum):
    """The first group are placeholders' names, which <dojix/sfpi/placeholders.h> describes."""

    PURE = auto()
    ORDERED = auto()
    LOAD = auto()
    STORE = auto()
    STEP = auto()
    RAW = auto()
    LAUNCH = auto()
    CONSTANT = auto()
    UNDEFINED = auto()
    ADD = auto()
    MULTIPLY = auto()
    MAD = auto()
    NEGATE = auto()
    IADD = auto()
    ISUB = auto()
    XOR = auto()
    ASSIGN = auto()
    PART = auto()
    READ = auto()
    WRITE = auto()
    CONFIGURE = auto()
    GREATER = auto()
    EQUAL = auto()
    AND = auto()
    NOT = auto()
    IF = auto()
    ELSE = auto()
    CHAIN = auto()
    TEST = auto()
    END = auto()

    PHI = auto()
    SELECT = auto()
    """Of two vectors, by a scalar."""
    CALL = auto()
    """Of a function that uses the vector unit."""
    FENCE = auto()
    """Any other call or `asm` statement."""
    EXIT = auto()
    """The end of a block."""
    FLAGS = auto()
    """An instruction that changes the lanes' flags."""
    COPY = auto()
    """Of all lanes, whatever their flags."""


@dataclass(eq=False)
class Operation:
    """A *place* is where an instruction has an operand: a field of `FIELDS`, or a digit for a fixed register.

    An operand that has the place of a result is *tied* to it: the instruction overwrites it.
    """

    kind: Kind
    line: int
    """Of the IR. Its instructions go before that line, or later."""
    debug: str = ""
    """The IR's name for its place in the source."""
    results: list[Value] = field(default_factory=list)
    operands: list[Value] = field(default_factory=list)
    result_places: str = ""
    operand_places: str = ""
    word: int = 0
    """The instruction, with 0 for its registers."""
    addends: tuple[str, ...] = ()
    """Scalars that are added to `word` at run time."""
    old: Value | None = None
    """What the result keeps in the lanes that are disabled."""
    commutes: bool = False
    branch: int = 0
    """Which outermost `v_if` it is in, or 0."""
    region: int = 0
    """Operations with the same number run on the same lanes."""
    sources: tuple[str, ...] = ()
    """For a PHI, the block that each operand comes from."""

    @property
    def opcode(self) -> int:
        return self.word >> IMMEDIATE["opcode"].offset

    @property
    def inputs(self) -> list[Value]:
        return self.operands if self.old is None else [*self.operands, self.old]

    def beside(self, kind: Kind, **fields: Any) -> "Operation":
        """Another operation, at the same place in the program."""
        return Operation(kind, self.line, self.debug, branch=self.branch, region=self.region, **fields)

    def become(self, word: int, places: str, *operands: Value, kind: Kind = Kind.PURE) -> "Operation":
        """Makes it an instruction. `places` is those of the results, a colon, and those of the operands."""
        self.kind = kind
        self.word = word
        self.result_places, self.operand_places = places.split(":")
        self.operands = list(operands)
        return self


@dataclass(eq=False)
class Block:
    name: str
    operations: list[Operation] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)


@dataclass
class Function:
    blocks: list[Block]
    """In reverse postorder, so that a value's definition comes before its uses, other than by a PHI."""
    scalars: dict[str, tuple[Block, int]]
    """The block and the line that define each scalar, other than the arguments."""

    def __iter__(self) -> Iterator[Operation]:
        return (operation for block in self.blocks for operation in block.operations)

    def definitions(self) -> dict[Value, Operation]:
        return {result: operation for operation in self for result in operation.results}

    def uses(self) -> Counter[Value]:
        return Counter(value for operation in self for value in operation.inputs)

    def replace(self, values: dict[Value, Value]) -> None:
        def final(value: Value) -> Value:
            while value in values:
                value = values[value]
            return value

        for operation in self:
            operation.operands = list(map(final, operation.operands))
            operation.old = None if operation.old is None else final(operation.old)


class SfpiError(Exception):
    """A program that the vector unit cannot run."""

    def __init__(self, message: str, debug: str) -> None:
        super().__init__(message)
        self.debug = debug


class NotInlinedError(SfpiError):
    """One that inlining may mend."""


_numbers = count()


def variable() -> str:
    """A new one."""
    return f"v{next(_numbers)}"


def needs_register(value: Value) -> bool:
    """Whether it occupies one of the general registers."""
    return isinstance(value, str) or (isinstance(value, int) and value < GENERAL_REGISTERS)


def encode(opcode: Opcode, mod: int = 0, immediate: int = 0) -> int:
    """An instruction of the commonest layout, with 0 for its registers."""
    imm12 = IMMEDIATE["imm12"]
    return opcode << IMMEDIATE["opcode"].offset | immediate % (1 << imm12.width) << imm12.offset | mod


def signed(word: int) -> int:
    return (word + 2**31) % 2**32 - 2**31
