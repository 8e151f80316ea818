"""The control flow of the constrained-random RISC-V program generator: branches, jumps, loops and calls.

A program is a tree of "snippets", short sequences that each come from one method. A snippet leaves the
reserved registers as it found them, and control leaves it only at its end, so every program finishes.
`snippets.py` has the straight-line ones. The `d1_scalar` and `tensix_riscv` testbenches each subclass
`FlowWriter`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ...hw.riscv.isa import Form, Unit
from .assembler import Assembler, encode
from .snippets import CONSTANTS, DATA_BYTES, LINKS, Recipe, Writer, interesting

Mix = dict[Callable[[], object], float]
"""How often each snippet is chosen."""

FUNCTIONS = 5
DEEPEST_RECURSION = 20


class FlowWriter(Writer, ABC):
    """Emits random control flow. A subclass adds its core's own snippets, and lays the program out."""

    JUNK: tuple[str, ...] = ("ecall", "sw 1, 0(0)", "lw 1, 1(0)")

    def __init__(self, recipe: Recipe, seed: int, code: Assembler) -> None:
        super().__init__(recipe, seed, code)
        self._functions: list[tuple[str, int]] = []
        self._nesting = 0
        self._in_function = False
        self._weights: Mix = {}

    @abstractmethod
    def _usual_mix(self) -> Mix:
        """The weight of each snippet. Inside a function, `loop`, `recurse` and `rewrite` must have none."""

    def _choose_mix(self) -> None:
        """Each stretch of code favours some snippets, so that units fill up as well as take turns."""
        self._weights = {
            snippet: weight * self.random.choice((0.2, 1, 1, 3))
            for snippet, weight in self._usual_mix().items()
        }

    def block(self, most: int) -> None:
        """Emits from one to `most` snippets, chosen by weight."""
        self._nesting += 1
        for _ in range(self.random.randint(1, most)):
            snippet = self.random.choices(list(self._weights), list(self._weights.values()))[0]
            (snippet if self._nesting < 5 else self.integer)()
        self._nesting -= 1

    def _junk(self) -> None:
        """Emits code that must never run: faults, stores over the entry point, and random words."""
        for _ in range(self.random.randrange(3)):
            self.code.text(self.random.choice((*self.JUNK, f".word {self.random.getrandbits(32)}")))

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
        """Emits a computed jump to one of four places, chosen by a register's value."""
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
        """Emits self-modifying code: it swaps a fetched instruction with a spare, perhaps a jump."""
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
        """Emits the functions that `call` and `recurse` use."""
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

    def _data(self) -> None:
        """Emits the random data and constants that the register `base` points at."""
        for _ in range(DATA_BYTES // self.bytes + CONSTANTS):
            value = interesting(self.random, self.recipe.xlen)
            for shift in range(0, self.recipe.xlen, 32):
                self.code.word((value >> shift) % 2**32)

    def _fill_registers(self) -> None:
        for register in (*self.free, self.depth, *self.counters):
            self.op(
                self.load_word,
                register,
                DATA_BYTES + self.bytes * self.random.randrange(CONSTANTS),
                self.base,
            )

    def _repeat(self, thread: int, top: str) -> None:
        """Emits a thread's body in a loop, counted down in the register `passes`."""
        self.code.label(top)
        self._body(thread)
        self.code.text(f"addi {self.passes}, {self.passes}, -1; beq {self.passes}, 0, 8; j {top}")

    def _body(self, thread: int) -> None:
        end = self.code.here + 4 * self.recipe.length
        while self.code.here < end:
            self._choose_mix()
            self.block(24)
