"""Seeded random programs. Each thread has its own code and data, and they share functions and a few words.

A program is a tree of snippets. A snippet leaves the reserved registers as it found them, and control
leaves it only at its end, so every program finishes.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from random import Random

from ...hw.config import LINE_BYTES
from ...hw.d1.scalar_ports import Csr
from ...hw.riscv.isa import Form, Instruction, Unit
from .assembler import OPERANDS, Assembler, Program, encode

LINKS = (1, 5)
DATA_BYTES, CONSTANTS, STACK_BYTES = 128, 48, 512
FUNCTIONS = 5
DEEPEST_RECURSION = 20

SHARED = range(LINE_BYTES, 2 * LINE_BYTES)
CONTENDED = {"d": (SHARED.start, SHARED.start + 8), "w": (SHARED.start + 16, SHARED.start + 20)}
COUNTER, LOCK, GUARDED = SHARED.start + 24, SHARED.start + 32, SHARED.start + 40


@dataclass(frozen=True, kw_only=True)
class Recipe:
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
    """The choice of operands, and the snippets that run straight through."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe, self.random, self.code = recipe, Random(seed), Assembler(recipe.xlen)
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
        return self.random.choice(self._recent) if self.random.random() < 0.6 else self.random.randrange(32)

    def temporary(self, *taken: int) -> int:
        """A register to write, which is often one that was written just now."""
        while (rd := self.random.choice(self._recent if self.random.random() < 0.3 else self.free)) in taken:
            pass
        self._recent.append(rd)
        return rd

    def destination(self, *taken: int) -> int:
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
        """Uses every bit of the offset."""
        row, offset = self.row(Unit.MEMORY, Form.OFFSET, Form.STORE), self.random.randrange(-2000, 2048)
        self.op("addi", base := self.temporary(), self.base, self.random.randrange(0, 32, row.size) - offset)
        self.op(row.name, self.source() if row.form == Form.STORE else self.destination(), offset, base)

    def ordered(self, name: str, *operands: int) -> None:
        """An atomic, with any aq and rl."""
        self.code.word(encode(self.code.rows[name], *operands) | self.random.randrange(4) << 25)

    def atomic(self) -> None:
        row = self.row(Unit.MEMORY, Form.ATOMIC)
        pointer = self.pointer(row.size)
        if row.name.startswith("sc"):
            pointer = self._reserve(row, pointer)
        self.ordered(row.name, self.destination(), self.source(), pointer)

    def _reserve(self, row: Instruction, pointer: int) -> int:
        """An `lr`, and perhaps something that spoils it. Returns the register for the `sc`."""
        random, kind = self.random, self.random.randrange(4 if self.recipe.portable else 7)
        size = "w" if kind == 4 else row.name[-1]
        self.ordered(f"lr.{size}", self.destination(pointer), pointer)
        if kind == 1:
            self.integer(pointer)
        elif kind == 2:
            self.op("addi", pointer, pointer, row.size)
        elif kind == 3:
            self.ordered(row.name, self.destination(pointer), self.source(), pointer)
        elif kind >= 5:
            self.op("sb", self.source(), random.randrange(12), pointer)
        return pointer

    def csr(self) -> None:
        row, random = self.row(Unit.SYSTEM, Form.CSR, Form.CSR_IMMEDIATE), self.random
        number = Csr.MSCRATCH if self.recipe.portable else random.choice((Csr.MSCRATCH,) * 3 + (Csr.CONSOLE,))
        source = self.source()
        self.op(row.name, self.destination(), number, source)
        if random.random() < 0.5:
            number = Csr.MHARTID if self.recipe.portable else random.choice(list(Csr))
            self.op(random.choice(("csrrs", "csrrc", "csrrsi", "csrrci")), self.destination(), number, 0)

    def fence(self) -> None:
        self.code.word(self.code.rows["fence"].match | self.random.randrange(256) << 20)

    def custom(self) -> None:
        for _ in range(self.random.choice((1, 2, 3, 12))):
            self.code.word(self.computation(self.row(Unit.CUSTOM)))

    def nap(self) -> None:
        """Wakes itself, and then waits."""
        self.op("csrrs", number := self.temporary(), Csr.MHARTID, 0)
        self.op("addi", bit := self.temporary(number), 0, 1)
        self.op("sll", bit, bit, number)
        self.op("csrrw", 0, Csr.WAKE, bit)
        self.op("wfi")

    def contend(self) -> None:
        while (row := self.row(Unit.MEMORY, Form.ATOMIC)).name.startswith("sc"):
            pass
        self.op("addi", pointer := self.temporary(), 0, self.random.choice(CONTENDED[row.name[-1]]))
        source = self.source()
        self.ordered(row.name, self.temporary(), source, pointer)

    def count(self) -> None:
        """Adds to a shared counter with `lr` and `sc`, or to another under a lock."""
        pointer, again = self.temporary(), self.new_label()
        value, locking = self.temporary(pointer), self.random.random() < 0.5
        self.op("addi", pointer, 0, LOCK if locking else COUNTER)
        self.code.label(again)
        if locking:
            self.code.text(
                f"""addi {value}, 0, 1; amoswap.w {value}, {value}, ({pointer}); bne {value}, 0, {again}
                lw {value}, {GUARDED}(0); addi {value}, {value}, 1
                sw {value}, {GUARDED}(0); sw 0, {LOCK}(0)"""
            )
        else:
            self.code.text(
                f"""lr.w {value}, ({pointer}); addi {value}, {value}, 1
                sc.w {value}, {value}, ({pointer}); bne {value}, 0, {again}"""
            )


class Generator(Writer):
    """Adds the snippets that change the flow of control, and lays the program out."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        super().__init__(recipe, seed)
        self._functions: list[tuple[str, int]] = []
        self._nesting = 0
        self._in_function = False
        self._weights: dict[Callable[[], object], float] = {}

    def program(self) -> Program:
        code = self.code
        code.fork(self.recipe.threads)
        code.here = SHARED.start
        for address in SHARED[::4]:
            code.word(0 if address >= COUNTER else self.random.getrandbits(32))
        self._library()
        for thread in range(self.recipe.threads):
            self._thread(thread)
        return code.program(SHARED)

    def _choose_mix(self) -> None:
        """Each stretch of code favours some snippets, so that units fill up as well as take turns."""
        recipe, own = self.recipe, not self._in_function
        weights = {self.integer: 36, self.constant: 7, self.access: 12, self.far_access: 2, self.multiply: 4}
        weights |= {self.divide: 2, self.atomic: 4, self.csr: 2, self.fence: 0.6, self.contend: 1.5}
        weights |= {self.count: 0.7, self.branch: 9, self.jump: 2, self.switch: 1, self.call: 1.5}
        weights |= {self.loop: 2 * own, self.recurse: 0.2 * own, self.rewrite: 0.8 * own}
        weights |= {
            self.custom: 2 * recipe.custom * (not recipe.portable),
            self.nap: 0.4 * (not recipe.portable),
        }
        self._weights = {
            snippet: weight * self.random.choice((0.2, 1, 1, 3)) for snippet, weight in weights.items()
        }

    def block(self, most: int) -> None:
        self._nesting += 1
        for _ in range(self.random.randint(1, most)):
            snippet = self.random.choices(list(self._weights), list(self._weights.values()))[0]
            (snippet if self._nesting < 5 else self.integer)()
        self._nesting -= 1

    def _junk(self) -> None:
        """What must never run: faults, stores over the entry point, and noise."""
        sources = (
            "ecall",
            "sw 1, 0(0)",
            "lw 1, 1(0)",
            "amoadd.w 1, 1, (0)",
            "exit 0",
            "csrrwi 0, console, 7",
        )
        for _ in range(self.random.randrange(3)):
            self.code.text(self.random.choice((*sources, f".word {self.random.getrandbits(32)}")))

    def branch(self) -> None:
        over, a = self.new_label(), self.source()
        self.op(
            self.row(Unit.BRANCH, Form.BRANCH).name, a, self.random.choice((a, 0, *[self.source()] * 6)), over
        )
        self.block(3)
        self.code.label(over)

    def jump(self) -> None:
        over, kind = self.new_label(), self.random.randrange(3)
        if kind == 0:
            self.op("jal", self.destination(), over)
        elif kind == 1:
            self.op(self.random.choice(("beq", "bge", "bgeu")), *[self.source()] * 2, over)
        else:
            self.code.constant(target := self.temporary(), over)
            self.op("addi", target, target, offset := self.random.randrange(-2000, 2000))
            self.op("jalr", self.destination(), self.random.randrange(2) - offset, target)
        self._junk()
        self.code.label(over)

    def switch(self) -> None:
        """Jumps to one of four places, by the data."""
        self.op("andi", index := self.temporary(), self.source(), 12)
        self.op("auipc", target := self.temporary(index), 0)
        self.op("add", target, target, index)
        self.op("jalr", self.destination(), 12, target)
        for _ in range(3):
            self.integer()

    def loop(self) -> None:
        if not self.counters:
            return
        counter, top = self.counters.pop(), self.new_label()
        self.op("addi", counter, 0, self.random.choice((1, 2, 3, 4, 9)))
        self.code.label(top)
        self.block(6)
        self.op("addi", counter, counter, -1)
        self.op(*self.random.choice((("bne", counter, 0), ("blt", 0, counter), ("bltu", 0, counter))), top)
        self.counters.append(counter)

    def call(self) -> None:
        if not self._functions:
            return
        name, link = self.random.choice(self._functions)
        if self.random.random() < 0.7:
            self.op("jal", link, name)
        else:
            self.code.constant(target := self.temporary(), name)
            self.op("jalr", link, 0, target)

    def recurse(self) -> None:
        self.op("addi", self.depth, 0, self.random.randint(1, DEEPEST_RECURSION))
        self.op("jal", 1, "recursive")

    def rewrite(self) -> None:
        """Swaps an instruction just ahead, which has been fetched, with a spare: perhaps a jump."""
        spare, slot, over = (self.new_label() for _ in range(3))
        self.code.constant(pointer := self.temporary(), spare)
        old = self.temporary(pointer)
        new, gap = self.temporary(pointer, old), self.random.randrange(3)
        distance = 4 * (gap + 6)
        self.code.text(
            f"""j {over}; {spare}: .word {self._replaceable()}
            {over}: lw {old}, {distance}({pointer}); lw {new}, 0({pointer})
            sw {old}, 0({pointer}); sw {new}, {distance}({pointer}); fence.i"""
        )
        for _ in range(gap):
            self.integer()
        self.code.label(slot)
        self.code.word(self._replaceable())
        self.integer()

    def _replaceable(self) -> int:
        if self.random.random() < 0.4:
            return encode(self.code.rows["jal"], self.random.choice((0, *LINKS)), 8)
        return self.computation(self.row(Unit.ALU))

    def _function(self, name: str, link: int, body: Callable[[], None]) -> None:
        self.code.text(
            f"{name}: addi {self.stack}, {self.stack}, -8; {self.store_word} {link}, 0({self.stack})"
        )
        body()
        self.code.text(f"{self.load_word} {link}, 0({self.stack}); addi {self.stack}, {self.stack}, 8")
        self.op("jalr", 0, 0, link)
        self._junk()

    def _library(self) -> None:
        self._in_function = True
        self.code.text("empty: ret")
        self._functions.append(("empty", 1))
        for number in range(FUNCTIONS):
            self._choose_mix()
            name, link = f"function_{number}", self.random.choice(LINKS)
            self._function(name, link, lambda: self.block(5))
            self._functions.append((name, link))
        descend = f"addi {self.depth}, {self.depth}, -1; beq {self.depth}, 0, 8; jal 1, recursive"
        self._function("recursive", 1, lambda: self.code.text(descend))
        self._in_function = False

    def _thread(self, thread: int) -> None:
        code, random, top = self.code, self.random, self.new_label()
        code.here += -code.here % LINE_BYTES
        for _ in range(STACK_BYTES // 4):
            code.word(0)
        code.label(data := f"data_{thread}")
        for _ in range(DATA_BYTES // self.bytes + CONSTANTS):
            value = interesting(random, self.recipe.xlen)
            for shift in range(0, self.recipe.xlen, 32):
                code.word((value >> shift) % 2**32)

        code.label(f"thread_{thread}")
        code.text(f"li {self.base}, {data}; li {self.passes}, {self.recipe.passes}; li {self.stack}, {data}")
        for register in (*self.free, self.depth, *self.counters):
            self.op(
                self.load_word, register, DATA_BYTES + self.bytes * random.randrange(CONSTANTS), self.base
            )
        code.text(f"csrrw 0, mscratch, {self.source()}; {top}:")
        end = code.here + 4 * self.recipe.length
        while code.here < end:
            self._choose_mix()
            self.block(24)
        code.text(f"addi {self.passes}, {self.passes}, -1; beq {self.passes}, 0, 8; j {top}")
        for register in range(1, 32):
            self.op(self.store_word, register, -self.bytes * register, self.stack)
        code.text(f"end_{thread}: exit {self.source()}")


def generate(recipe: Recipe, seed: int) -> Program:
    return Generator(recipe, seed).program()
