"""The base of the constrained-random RISC-V program generator: straight-line code, and its operands.

A "snippet" is a method that emits a short, self-contained sequence of instructions. Operands are biased
towards recently written registers, to make hazards, and towards corner values. `generator.py` adds control
flow.
"""

from collections import deque
from dataclasses import dataclass
from itertools import count
from random import Random

from ...hw.riscv.isa import Form, Instruction, Unit
from .assembler import OPERANDS, Assembler, encode

LINKS = (1, 5)
DATA_BYTES, CONSTANTS, STACK_BYTES = 128, 48, 512


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The parameters of a random program."""

    threads: int = 1
    length: int = 500
    """Roughly how many instructions each thread's code has."""
    passes: int = 2
    """How often each thread runs its code."""
    xlen: int = 64
    custom: bool = True
    portable: bool = False
    """Keep to what every RISC-V machine does alike."""


def interesting(random: Random, xlen: int) -> int:
    """A number from the corners of arithmetic, or of any magnitude."""
    corner = random.choice((0, 0, 2**7, 2**15, 2**31, 2**31, 2**32, 2 ** (xlen - 1), 2 ** (xlen - 1)))
    sized = random.getrandbits(random.randint(1, xlen))
    kinds = (corner, corner - 1, -corner, corner + 1, sized, -sized, *(random.getrandbits(xlen),) * 2)
    return random.choice(kinds) % 2**xlen


class Writer:
    """Emits straight-line snippets into `code`.

    Six random registers are reserved: the data pointer `base`, `stack`, the recursion `depth`, `passes`, and
    two loop `counters`. Random results go only to the others, in `free`.
    """

    def __init__(self, recipe: Recipe, seed: int, code: Assembler) -> None:
        self.recipe, self.random, self.code = recipe, Random(seed), code
        self.op, self.bytes = self.code.op, recipe.xlen // 8
        self.load_word, self.store_word = ("ld", "sd") if recipe.xlen == 64 else ("lw", "sw")
        reserved = self.random.sample([r for r in range(1, 32) if r not in LINKS], 6)
        self.base, self.stack, self.depth, self.passes, *self.counters = reserved
        self.free = [register for register in range(1, 32) if register not in reserved]
        self._recent = deque(self.free[:4], maxlen=4)
        self._decks: dict[tuple[object, ...], list[Instruction]] = {}
        self._labels = count()

    def new_label(self) -> str:
        return f"_{next(self._labels)}"

    def row(self, unit: Unit, *forms: Form) -> Instruction:
        """Deals instructions from a shuffled deck, so that even a short program has them all."""
        deck = self._decks.setdefault((unit, *forms), [])
        if not deck:
            deck += (r for r in self.code.rows.values() if r.unit == unit and (not forms or r.form in forms))
            deck[:] = [row for row in self.random.sample(deck, len(deck)) if row.name != "jalr"]
        return deck.pop()

    def source(self) -> int:
        """A register to read, which is often one that was written just now."""
        return self.random.choice(self._recent) if self.random.random() < 0.6 else self.random.randrange(32)

    def temporary(self, *taken: int) -> int:
        """A register to write, which is often one that was written just now."""
        while (rd := self.random.choice(self._recent if self.random.random() < 0.3 else self.free)) in taken:
            pass
        self._recent.append(rd)
        return rd

    def destination(self, *taken: int) -> int:
        """A register to write, other than those `taken`. It is occasionally x0."""
        return 0 if self.random.random() < 0.04 else self.temporary(*taken)

    def computation(self, row: Instruction, *taken: int) -> int:
        """The word for `row` with random operands, and noise in any bits that are left."""
        random = self.random
        immediate = {
            Form.SHIFT: random.randrange(32 if row.name.endswith("w") else self.recipe.xlen),
            Form.UPPER: interesting(random, 20),
        }.get(row.form, interesting(random, 12) - 2048 * random.randrange(2))
        operands = {"rs1": self.source(), "rs2": self.source()}
        operands["immediate"] = immediate if row.form in (Form.SHIFT, Form.UPPER) else immediate % 4096 - 2048
        names = OPERANDS[row.form].split()
        word = encode(row, *(self.destination(*taken) if name == "rd" else operands[name] for name in names))
        if row.unit == Unit.CUSTOM:
            used = encode(row, *[31] * len(names)) | row.mask
            word |= random.getrandbits(32) & ~used
        return word

    def integer(self, *taken: int) -> None:
        self.code.word(self.computation(self.row(Unit.ALU), *taken))

    def constant(self, *taken: int) -> int:
        """Emits a load of one of the corner-case constants, and returns its register."""
        rd = self.temporary(*taken)
        self.op(self.load_word, rd, DATA_BYTES + self.bytes * self.random.randrange(CONSTANTS), self.base)
        return rd

    def multiply(self) -> None:
        for _ in range(self.random.choice((1, 1, 3))):
            self.code.word(self.computation(self.row(Unit.MULTIPLY)))

    def divide(self) -> None:
        a, b = self.constant(), self.source()
        if self.random.random() < 0.3:  # With the most negative number, -1 overflows.
            self.op("addi", b := self.temporary(a), 0, self.random.choice((-1, -1, 0, 1, 3)))
            self.op("slli", a, b, self.random.choice((31, self.recipe.xlen - 1)))
        elif self.random.random() < 0.6:
            b = self.constant(a)
        self.op(self.row(Unit.DIVIDE).name, self.destination(), a, b)

    def pointer(self, size: int) -> int:
        """A register that points into the first half of the data, perhaps by way of a load or a product."""
        pointer, kind = self.temporary(), self.random.randrange(4)
        if kind == 0:
            self.op("andi", pointer, self.source(), DATA_BYTES // 2 - size)
            self.op("add", pointer, pointer, self.base)
        else:
            self.op("addi", pointer, self.base, self.random.randrange(0, 16, size))
        if kind == 1:
            self.op(self.store_word, pointer, -self.bytes, self.stack)
            self.op(self.load_word, pointer := self.temporary(), -self.bytes, self.stack)
        return pointer

    def access(self) -> None:
        """Loads and stores of all sizes, mostly within 16 bytes."""
        base = self.pointer(8) if self.random.random() < 0.4 else self.base
        for _ in range(self.random.randint(1, 3)):
            row = self.row(Unit.MEMORY, Form.OFFSET, Form.STORE)
            offset = self.random.randrange(0, self.random.choice((16, 16, DATA_BYTES // 2)), row.size)
            self.op(
                row.name, self.source() if row.form == Form.STORE else self.destination(base), offset, base
            )

    def far_access(self) -> None:
        """Emits a load or store whose offset may use every bit of its field."""
        row, offset = self.row(Unit.MEMORY, Form.OFFSET, Form.STORE), self.random.randrange(-2000, 2048)
        self.op("addi", base := self.temporary(), self.base, self.random.randrange(0, 32, row.size) - offset)
        self.op(row.name, self.source() if row.form == Form.STORE else self.destination(), offset, base)

    def fence(self) -> None:
        self.code.word(self.code.rows["fence"].match | self.random.randrange(256) << 20)

    def custom(self) -> None:
        for _ in range(self.random.choice((1, 2, 3, 12))):
            self.code.word(self.computation(self.row(Unit.CUSTOM)))
