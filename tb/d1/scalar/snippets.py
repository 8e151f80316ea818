"""The D1's additions to the random program generator in `tb/riscv`: atomics, CSRs and shared memory.

A "snippet" is a method that emits a short, self-contained sequence of instructions. `generator.py` chooses
among them by weight, and lays the program out.
"""

from ....hw.config import LINE_BYTES
from ....hw.d1.scalar.ports import Csr
from ....hw.riscv.isa import Form, Instruction, Unit
from ...riscv.generator import FlowWriter
from ...riscv.snippets import Recipe, interesting
from ..assembler import Assembler, encode

__all__ = ["CONTENDED", "COUNTER", "GUARDED", "LOCK", "SHARED", "Recipe", "Writer", "interesting"]

SHARED = range(LINE_BYTES, 2 * LINE_BYTES)
CONTENDED = {"d": (SHARED.start, SHARED.start + 8), "w": (SHARED.start + 16, SHARED.start + 20)}
COUNTER, LOCK, GUARDED = SHARED.start + 24, SHARED.start + 32, SHARED.start + 40


class Writer(FlowWriter):
    """The snippets that only the D1's core can run."""

    code: Assembler
    JUNK = (*FlowWriter.JUNK, "amoadd.w 1, 1, (0)", "exit 0", "csrrwi 0, console, 7")

    def __init__(self, recipe: Recipe, seed: int) -> None:
        super().__init__(recipe, seed, Assembler(recipe.xlen))

    def ordered(self, name: str, *operands: int) -> None:
        """Emits an atomic instruction with random `aq` and `rl` bits."""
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

    def close_comparison(self) -> None:
        """Compares two numbers that differ in one bit, which random ones hardly ever do."""
        random = self.random
        a = self.constant()
        self.op("addi", b := self.temporary(a), 0, 1)
        self.op("slli", b, b, random.randrange(self.recipe.xlen))
        self.op("xor", b, b, a)
        for name in ("slt", "sltu"):
            self.op(name, self.destination(a, b), *random.sample((a, b), 2))
        self.op(self.row(Unit.BRANCH, Form.BRANCH).name, *random.sample((a, b), 2), 8)
        self.integer()

    def nap(self) -> None:
        """Emits a wake of the thread itself and then a `wfi`, which therefore does not sleep for good."""
        self.op("csrrs", number := self.temporary(), Csr.MHARTID, 0)
        self.op("addi", bit := self.temporary(number), 0, 1)
        self.op("sll", bit, bit, number)
        self.op("csrrw", 0, Csr.WAKE, bit)
        self.op("wfi")

    def contend(self) -> None:
        """Emits an atomic on a word that all the threads share."""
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
