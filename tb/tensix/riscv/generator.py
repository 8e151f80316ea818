"""The constrained-random program generator for `tensix_riscv`, which `regression.py` uses.

It extends the generator in `tb/riscv` with bursts of stores, atomics, vector instructions and deliberate
traps. The stack is in the processor's private RAM, and there is data both there and in L1.
"""

from ....hw.config import LINE_BYTES
from ....hw.riscv.isa import Form, Opcode, Unit
from ....hw.tensix.isa import RAM_BASE
from ....hw.tensix.riscv.isa import VECTOR_ROWS, identify_vector, in_program
from ....sim.golden.tensix.riscv import LARGEST_L1
from ...riscv.assembler import Assembler, Program
from ...riscv.generator import FlowWriter, Mix
from ...riscv.snippets import CONSTANTS, DATA_BYTES, Recipe
from .bench import L1_BYTES

L1_DATA = LINE_BYTES
ALL_DATA = DATA_BYTES + 4 * CONSTANTS
SFPNOP = f".word {in_program(0x8F00_0000)}"


class Generator(FlowWriter):
    """Generates one RV32 program. With `traps`, it finishes only if every trap is tolerated."""

    JUNK = (*FlowWriter.JUNK, "wfi", "ebreak", "custom3 1, 2, 3", "div 1, 2, 3", "fence.i", SFPNOP)

    def __init__(self, seed: int, *, length: int, ram_size: int, traps: bool) -> None:
        super().__init__(Recipe(xlen=32, length=length), seed, Assembler(32))
        absent = ("custom0", "custom1", "custom2", "lr.w", "sc.w")
        self.code.rows = {name: row for name, row in self.code.rows.items() if name not in absent}
        self._ram_end, self._traps = RAM_BASE + ram_size, traps
        self._ram_data = self._ram_end - ALL_DATA

    def program(self) -> Program:
        code = self.code
        code.text(f"j main; .org {L1_DATA}")
        self._data()
        self._library()
        code.text(f"main: li {self.base}, {L1_DATA}; li {self.stack}, {self._ram_data + ALL_DATA}")
        self._copy_data()
        code.text(f"li {self.passes}, {self.recipe.passes}")
        self._fill_registers()
        self._repeat(0, "top")
        for register in range(1, 32):
            self.op("sw", register, 4 * register, self.base)
        code.text("wfi; end:")
        return code.program()

    def _copy_data(self) -> None:
        """From L1 to the top of the RAM, which leaves the stack just below it."""
        self.code.text(f"addi 1, {self.base}, {ALL_DATA}; copy: addi {self.stack}, {self.stack}, -8")
        for offset in (4, 0):
            self.code.text(f"lw 5, {offset - 8}(1); sw 5, {offset}({self.stack})")
        self.code.text(f"addi 1, 1, -8; bne 1, {self.base}, copy")

    def _usual_mix(self) -> Mix:
        own = not self._in_function
        weights: Mix = {self.integer: 30, self.constant: 6, self.access: 14, self.far_access: 2}
        weights |= {self.multiply: 4, self.divide: 2}
        weights |= {self.fence: 1, self.branch: 9, self.jump: 2, self.switch: 1, self.call: 1}
        weights |= {self.loop: 2 * own, self.recurse: 0.1 * own, self.rewrite: 0.8 * own}
        return weights | {
            self.custom: 3,
            self.vector: 3,
            self.move: 4,
            self.stores: 1.5,
            self.atomic: 5,
            self.trap: 5 * self._traps,
        }

    def vector(self) -> None:
        """Emits a run of the vector unit's instructions."""
        for row in self.random.choices(VECTOR_ROWS, k=self.random.choice((1, 2, 3, 12))):
            self.code.word(row.match | self.random.getrandbits(32) & ~row.mask)

    def move(self) -> None:
        """Emits code that switches the data pointer between the copy in L1 and the copy in the RAM."""
        self.code.constant(difference := self.temporary(), L1_DATA ^ self._ram_data)
        self.op("xor", self.base, self.base, difference)

    def stores(self) -> None:
        """Emits a burst of stores, enough to fill the path to L1."""
        for _ in range(self.random.randint(2, 7)):
            row = self.row(Unit.MEMORY, Form.STORE)
            self.op(row.name, self.source(), self.random.randrange(0, 32, row.size), self.base)

    def atomic(self) -> None:
        """Emits a few atomics on the data in L1, mostly within 16 bytes."""
        offset = self.random.randrange(0, self.random.choice((16, 16, DATA_BYTES // 2)), 4)
        self.op("addi", pointer := self.temporary(), 0, L1_DATA + offset)
        for _ in range(self.random.randint(1, 3)):
            self.op(
                self.row(Unit.MEMORY, Form.ATOMIC).name, self.destination(pointer), self.source(), pointer
            )

    def trap(self) -> None:
        """Emits a bad access, a misaligned jump or branch, or an instruction that traps."""
        self.random.choice((self._bad_access, self._bad_access, self._bad_jump, self._bad_instruction))()

    def _bad_access(self) -> None:
        row, random = self.row(Unit.MEMORY, Form.OFFSET, Form.STORE, Form.ATOMIC), self.random
        places = [L1_BYTES, LARGEST_L1 - 4, LARGEST_L1, RAM_BASE - 4, self._ram_end]
        places += [random.randrange(L1_BYTES, LARGEST_L1, row.size)] * 3
        places += [
            place + random.randrange(1, row.size) for place in (0, L1_BYTES, self._ram_data) if row.size > 1
        ]
        places += [self._ram_data] * (row.form == Form.ATOMIC)
        self.code.constant(pointer := self.temporary(), random.choice(places))
        first = self.source() if row.form == Form.STORE else self.destination()
        self.op(row.name, first, self.source() if row.form == Form.ATOMIC else 0, pointer)

    def _bad_jump(self) -> None:
        match self.random.randrange(3):
            case 0:
                self.op("jal", self.destination(), 6)
            case 1:
                self.op("jalr", self.destination(), self.random.choice((2, 3)), self.base)
            case _:
                self.op(self.row(Unit.BRANCH, Form.BRANCH).name, self.source(), self.source(), -2)

    def _bad_instruction(self) -> None:
        random = self.random
        opcodes = (0, Opcode.OP_32, Opcode.CUSTOM_0, Opcode.CUSTOM_1, Opcode.CUSTOM_2)
        word = random.getrandbits(20) << 12 | self.temporary() << 7 | random.choice(opcodes)
        noise = f".word {0 if identify_vector(word) else word}"
        self.code.text(
            random.choice(("ecall", "ebreak", f"csrrs {self.temporary()}, 0x340, 0", noise, noise))
        )
