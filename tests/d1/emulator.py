"""Runs a D1 program's `main` on one thread in Unicorn, which is thousands of times quicker than the RTL."""

import io
import struct

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import riscv_const as registers

from dojix.hw.d1.scalar.ports import Csr
from dojix.sim.programs.disassembler import field

MEMORY = 1 << 22
THREAD_POINTER = MEMORY - 0x10000
RETURN = MEMORY - 4
X0, PC = registers.UC_RISCV_REG_X0, registers.UC_RISCV_REG_PC
RA, SP, TP, A0, A1, A2 = (X0 + number for number in (1, 2, 4, 10, 11, 12))


def emulate(program):
    """What it prints. It must return 0."""
    cpu, output = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV64), bytearray()
    cpu.mem_map(0, MEMORY)
    for address, content, _ in program.segments:
        cpu.mem_write(address, content)
    for segment in ELFFile(io.BytesIO(program.content)).iter_segments("PT_TLS"):
        cpu.mem_write(THREAD_POINTER, segment.data())

    def trap(*_):
        """Stands in for the CSRs that Unicorn lacks."""
        pc = cpu.reg_read(PC) - 4
        (word,) = struct.unpack("<I", cpu.mem_read(pc, 4))
        match word >> 20:
            case Csr.CONSOLE:
                output.append(cpu.reg_read(X0 + field(word, "rs1")) & 255)
            case Csr.THREADS | Csr.MHARTID as csr:
                cpu.reg_write(X0 + field(word, "rd"), int(csr == Csr.THREADS))
            case _:
                raise AssertionError(f"trap in {program.function(pc)}, after {bytes(output[-200:])}")

    def fwrite(*_):
        """A trap for each byte would take most of the time."""
        output.extend(cpu.mem_read(cpu.reg_read(A0), cpu.reg_read(A1) * cpu.reg_read(A2)))
        cpu.reg_write(A0, cpu.reg_read(A2))
        cpu.reg_write(PC, cpu.reg_read(RA))

    def call(function):
        for register, value in ((RA, RETURN), (SP, THREAD_POINTER), (TP, THREAD_POINTER)):
            cpu.reg_write(register, value)
        cpu.emu_start(function, RETURN, timeout=600 * unicorn.UC_SECOND_SCALE)
        assert cpu.reg_read(PC) == RETURN, f"still in {program.function(cpu.reg_read(PC))}"

    cpu.hook_add(unicorn.UC_HOOK_INTR, trap)
    if address := program.symbol("fwrite"):
        cpu.hook_add(unicorn.UC_HOOK_CODE, fwrite, begin=address, end=address)
    for entry in range(program.address("__init_array_start"), program.address("__init_array_end"), 8):
        call(*struct.unpack("<Q", cpu.mem_read(entry, 8)))
    call(program.address("main"))
    assert cpu.reg_read(A0) == 0
    return bytes(output)
