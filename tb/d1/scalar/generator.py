"""The constrained-random program generator for the D1's scalar core.

It lays out a multithreaded program from the snippets in `snippets.py` and `tb/riscv`. Each thread has its own
code and data, and they share functions and a few words. `regression.py` and `soak.py` run the programs, and
the `d1_node` testbench extends the generator.
"""

from ....hw.config import LINE_BYTES
from ...riscv.generator import Mix
from ...riscv.snippets import STACK_BYTES
from ..assembler import Program
from .snippets import COUNTER, SHARED, Recipe, Writer


class Generator(Writer):
    """Lays out a program: the entry jump table, the shared words, the functions, and then each thread."""

    def program(self, origin: int = 0) -> Program:
        """It starts at `origin`. The shared words stay low in memory, where an immediate reaches them."""
        code = self.code
        code.here = origin
        code.fork(self.recipe.threads)
        code.here = SHARED.start
        for address in SHARED[::4]:
            code.word(0 if address >= COUNTER else self.random.getrandbits(32))
        code.here += origin
        self._library()
        for thread in range(self.recipe.threads):
            self._thread(thread)
        return code.program(SHARED)

    def _usual_mix(self) -> Mix:
        recipe, own = self.recipe, not self._in_function
        weights: Mix = {self.integer: 36, self.constant: 7, self.access: 12, self.far_access: 2}
        weights |= {self.multiply: 4, self.divide: 2, self.close_comparison: 2}
        weights |= {self.atomic: 4, self.csr: 2, self.fence: 0.6, self.contend: 1.5}
        weights |= {self.count: 0.7, self.branch: 9, self.jump: 2, self.switch: 1, self.call: 1.5}
        weights |= {self.loop: 2 * own, self.recurse: 0.2 * own, self.rewrite: 0.8 * own}
        return weights | {
            self.custom: 2 * recipe.custom * (not recipe.portable),
            self.nap: 0.4 * (not recipe.portable),
        }

    def _thread(self, thread: int) -> None:
        """Emits a thread's stack, data and code. The code ends by storing every register."""
        code, top = self.code, self.new_label()
        code.here += -code.here % LINE_BYTES
        for _ in range(STACK_BYTES // 4):
            code.word(0)
        code.label(data := f"data_{thread}")
        self._data()

        code.label(f"thread_{thread}")
        code.text(f"li {self.base}, {data}; li {self.passes}, {self.recipe.passes}; li {self.stack}, {data}")
        self._fill_registers()
        code.text(f"csrrw 0, mscratch, {self.source()}")
        self._repeat(thread, top)
        for register in range(1, 32):
            self.op(self.store_word, register, -self.bytes * register, self.stack)
        code.text(f"end_{thread}: exit {self.source()}")


def generate(recipe: Recipe, seed: int, origin: int = 0) -> Program:
    return Generator(recipe, seed).program(origin)
