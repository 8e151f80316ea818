"""The RISC-V model, against Unicorn."""

from collections import Counter

import pytest
import unicorn
from unicorn import riscv_const

from dojix.hw.riscv.isa import instructions
from dojix.sim.disassembler import disassemble
from dojix.sim.golden.riscv import Hart
from dojix.tb.d1.generator import Recipe, generate

MEMORY_BYTES = 64 * 1024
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
