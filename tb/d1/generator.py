"""Seeded random programs. Each thread has its own code and data, and they share functions and a few words.

A program is a tree of snippets. A snippet leaves the reserved registers as it found them, and control
leaves it only at its end, so every program finishes.
"""

from collections.abc import Callable

from ...hw.config import LINE_BYTES
from ...hw.riscv.isa import Form, Unit
from .assembler import Program, encode
from .snippets import CONSTANTS, COUNTER, DATA_BYTES, LINKS, SHARED, STACK_BYTES, Recipe, Writer, interesting

FUNCTIONS = 5
DEEPEST_RECURSION = 20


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
        self._body(thread)
        code.text(f"addi {self.passes}, {self.passes}, -1; beq {self.passes}, 0, 8; j {top}")
        for register in range(1, 32):
            self.op(self.store_word, register, -self.bytes * register, self.stack)
        code.text(f"end_{thread}: exit {self.source()}")

    def _body(self, thread: int) -> None:
        end = self.code.here + 4 * self.recipe.length
        while self.code.here < end:
            self._choose_mix()
            self.block(24)


def generate(recipe: Recipe, seed: int) -> Program:
    return Generator(recipe, seed).program()
