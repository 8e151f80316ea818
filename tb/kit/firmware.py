"""Runs a peripheral's bare-metal driver against its RTL.

The files that `dojix verilog` gives a user are compiled, unchanged, for RV64. The golden hart runs them, and
each of its loads and stores in the peripheral's addresses becomes a transaction on the block's port.
"""

from pathlib import Path
from typing import Any

from cocotbext.axi import AxiResp

from ...hw.riscv.isa import instructions
from ...sim import drivers
from ...sim.golden.riscv.hart import Hart, signed
from ...sim.programs import compiler
from ...sim.programs.elf import Executable
from ...sim.tools.cache import cached
from .rig import Rig

XLEN = 64
BASE = 1 << 48
"""Where the peripheral is in the hart's addresses."""
_CODE = 0x100
_HEAP = 0x4000
_MEMORY_BYTES = 0x8000
_RETURN_ADDRESS, _STACK_POINTER, _FIRST_ARGUMENT = 1, 2, 10
_FLAGS = ("-O2", "-std=c99", "-ffreestanding", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror")
_SCRIPT = f"SECTIONS {{ . = {_CODE}; .text : {{ *(.text*) }} .rodata : {{ *(.rodata* .srodata*) }} }}\n"
_MOST_INSTRUCTIONS = 1_000_000


def build(block: str) -> Executable:
    """The driver is linked with no library, so it cannot have come to need one."""
    files = drivers.files(block) | {"script.ld": _SCRIPT}

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        objects = compiler.Target(XLEN, "m").compile([folder / f"{block}_driver.c"], _FLAGS, folder)
        options = ("--no-gc-sections", f"--entry={_CODE}")
        compiler.link(objects, folder / "script.ld", {}, folder / "driver.elf", *options)

    return Executable.read(cached("runtimes", (compiler.VERSION, _FLAGS, files), "driver.elf", make), XLEN)


class _BusAccessError(Exception):
    """An instruction needs the bus, and has changed nothing. `value` is None for a load."""

    def __init__(self, offset: int, size: int, value: int | None) -> None:
        super().__init__(offset)
        self.offset, self.size, self.value = offset, size, value


class _Host(Hart):
    """Stops at an access to the peripheral, and runs that instruction again once it has its `answer`."""

    answer: int | None = None

    def locate(self, address: int, size: int) -> int:
        return address if address >= BASE and not address % size else super().locate(address, size)

    def load(self, address: int, size: int) -> int:
        return self._over_the_bus(address, size, None) if address >= BASE else super().load(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        if address >= BASE:
            self._over_the_bus(address, size, value)
        else:
            super().store(address, size, value)

    def _over_the_bus(self, address: int, size: int, value: int | None) -> int:
        if self.answer is None:
            raise _BusAccessError(address - BASE, size, value)
        answer, self.answer = self.answer, None
        return answer


class Firmware:
    """Calls the functions of `block`'s driver. `master` is cocotbext-axi's, for AXI4 or AXI4-Lite.

    A response other than OKAY fails the test, as it would trap a processor.
    """

    def __init__(self, rig: Rig[Any], block: str, master: Any) -> None:
        self._rig, self._block, self._master = rig, block, master
        self._program = build(block)
        self.memory = bytearray(_MEMORY_BYTES)
        for address, content, _ in self._program.segments:
            self.memory[address : address + len(content)] = content
        self._hart = _Host(instructions(XLEN), XLEN, self.memory)
        self._free = _HEAP

    def place(self, content: bytes) -> int:
        """Puts an object in the hart's memory, and returns a pointer to it."""
        address = self._free
        self.memory[address : address + len(content)] = content
        self._free += len(content) + -len(content) % 8
        return address

    async def call(self, function: str, *arguments: int) -> int:
        """Runs `<block>_<function>`, and returns its result as a signed number."""
        hart = self._hart
        hart.pc = self._program.address(f"{self._block}_{function}")
        hart.registers[_RETURN_ADDRESS], hart.registers[_STACK_POINTER] = 0, _HEAP
        hart.registers[_FIRST_ARGUMENT : _FIRST_ARGUMENT + len(arguments)] = arguments
        for _ in range(_MOST_INSTRUCTIONS):
            if not hart.pc:
                return signed(hart.registers[_FIRST_ARGUMENT], XLEN)
            try:
                hart.step()
            except _BusAccessError as access:
                hart.answer = await self._transact(access)
        raise AssertionError(f"{function} does not return")

    async def _transact(self, access: _BusAccessError) -> int:
        if access.value is None:
            event = self._master.init_read(access.offset, access.size)
        else:
            event = self._master.init_write(access.offset, access.value.to_bytes(access.size, "little"))
        await self._rig.until(event.is_set)
        assert event.data.resp == AxiResp.OKAY, f"the driver got {event.data.resp!r} at {access.offset:#x}"
        return int.from_bytes(event.data.data, "little") if access.value is None else 0
