"""The RISC-V model, against Unicorn, and its check of shared words."""

from collections import Counter
from contextlib import nullcontext
from random import Random

import pytest
import unicorn
from unicorn import riscv_const

from dojix.hw.riscv.isa import Unit, instructions
from dojix.sim.golden.d1.scalar import SharedWords
from dojix.sim.golden.riscv.hart import Hart
from dojix.sim.programs.disassembler import disassemble
from dojix.tb.d1.scalar.generator import generate
from dojix.tb.d1.scalar.snippets import Recipe

MEMORY_BYTES = 64 * 1024
ILLEGAL_INSTRUCTION = 2
REGISTERS = [riscv_const.UC_RISCV_REG_X0 + number for number in range(32)]


def emulator(xlen, memory):
    machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, getattr(unicorn, f"UC_MODE_RISCV{xlen}"))
    machine.mem_map(0, len(memory))
    machine.mem_write(0, bytes(memory))
    return machine


def run_in_step(xlen, seed, length):
    """Compares the PC and every register before each instruction, and memory at the end."""
    program = generate(Recipe(xlen=xlen, length=length, portable=True), seed)
    hart, names = Hart(instructions(xlen), xlen, program.image(MEMORY_BYTES)), Counter()
    machine = emulator(xlen, hart.memory)

    def compare(machine, pc, size, _):
        got = (pc, *machine.reg_read_batch(REGISTERS))
        assert got == (hart.pc, *hart.registers), f"seed {seed}, after {disassemble(hart.word, 0)}"
        names[hart.step().row.name] += 1

    machine.hook_add(unicorn.UC_HOOK_CODE, compare)
    machine.emu_start(0, program.labels["end_0"])
    assert hart.pc == program.labels["end_0"]
    assert machine.mem_read(0, MEMORY_BYTES) == hart.memory
    return names


@pytest.mark.parametrize("xlen", [32, 64])
@pytest.mark.parametrize("programs", [4, pytest.param(100, marks=pytest.mark.soak)])
def test_the_model_agrees_with_unicorn_on_random_programs(xlen, programs):
    names = sum((run_in_step(xlen, seed, 3000) for seed in range(programs)), Counter())
    unportable = {"ecall", "ebreak", "wfi", "custom0", "custom1", "custom2", "custom3"}
    assert {row.name for row in instructions(xlen)} - names.keys() == unportable


@pytest.mark.parametrize("xlen", [32, 64])
def test_unicorn_refuses_the_neighbours_that_the_table_refuses(xlen):
    """Each fixed bit of each instruction in turn, other than those that lead to other extensions."""
    table, random = instructions(xlen), Random(xlen)
    decode, machine, traps = Hart(table, xlen, bytearray()).decode, emulator(xlen, bytes(MEMORY_BYTES)), []
    machine.hook_add(
        unicorn.UC_HOOK_INTR, lambda machine, cause, _: (traps.append(cause), machine.emu_stop())
    )
    words = [
        (row.match | random.getrandbits(32) & ~row.mask) ^ 1 << bit
        for row in table
        for bit in range(7, 32)
        if row.mask >> bit & 1 and row.unit != Unit.SYSTEM
    ]
    refused = [word for word in words if decode(word) is None]
    assert len(refused) > 200
    for number, word in enumerate(refused):
        traps.clear()
        machine.mem_write(4 * number, word.to_bytes(4, "little"))
        machine.emu_start(4 * number, 4 * number + 4)
        assert traps == [ILLEGAL_INSTRUCTION], f"Unicorn runs {word:#010x}"


@pytest.mark.parametrize(
    ("changes", "read", "last", "complaint"),
    [
        ([(1, 2), (0, 1), (2, 1), (1, 1)], 2, 1, None),
        ([(0, 1), (0, 1)], 0, 1, "more often"),  # An update was lost.
        ([(0, 1)], 0, 2, "more often"),
        ([(0, 1)], 7, 1, "never held 0x7"),
        ([(0, 1), (5, 6), (6, 5)], 0, 1, "never held 0x5"),
        ([(0, 1)], 0, 1 + 2**32, "nothing accessed"),
    ],
)
def test_shared_words_need_one_history(changes, read, last, complaint):
    shared, word = SharedWords(range(8, 16)), (8, 4)
    shared.read(word, read)
    for old, new in changes:
        shared.change(word, old, new)
    with pytest.raises(AssertionError, match=complaint) if complaint else nullcontext():
        shared.check(bytes(8), last.to_bytes(8, "little"))
