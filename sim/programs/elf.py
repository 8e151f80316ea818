"""Reads a RISC-V executable: what to load, and where in the source an address is."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from elftools.elf.constants import E_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from ..tools.errors import UsageError
from . import dwarf

MAGIC = b"\x7fELF"
LARGEST_FILE = 256 << 20


class Segment(NamedTuple):
    """What to load at `address`: `content`, and then zeros up to `size`."""

    address: int
    content: bytes
    size: int


class Span(NamedTuple):
    """The addresses that belong to one function, or to one line of source."""

    start: int
    end: int
    name: str


def _find(spans: list[Span], address: int) -> Span | None:
    index = bisect_right(spans, address, key=lambda span: span.start)
    return spans[index - 1] if index and address < spans[index - 1].end else None


def global_functions(path: Path) -> set[str]:
    """The names of the global functions that an object file defines."""
    with path.open("rb") as file:
        tables: Any = ELFFile(file).iter_sections("SHT_SYMTAB")
        symbols = (t.get_symbol(n) for t in tables for n in range(t["sh_info"], t.num_symbols()))
        defined = (symbol for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF")
        return {symbol.name for symbol in defined if symbol["st_info"]["type"] in ("STT_FUNC", "STT_NOTYPE")}


class Executable:
    """A static program for a soft-float core without compressed instructions. Any other file is refused."""

    def __init__(self, content: bytes, name: str, xlen: int) -> None:
        self.content = content
        self.name = name
        if not content.startswith(MAGIC):
            raise UsageError(f"{name} is not an ELF file")
        try:
            self._elf: Any = ELFFile(io.BytesIO(content))
            self.entry: int = self._elf["e_entry"]
            reason = self._unsuitable(xlen)
            self.segments = [] if reason else list(self._segments())
        except Exception as error:  # The parser raises all kinds on a damaged file.
            raise UsageError(f"{name} is a damaged ELF file: {error}") from None
        if reason:
            raise UsageError(f"{name} {reason}")
        if self.entry % 4 or not any(0 <= self.entry - s.address < len(s.content) for s in self.segments):
            raise UsageError(f"{name} has no instruction at its entry point, {self.entry:#x}")

    @classmethod
    def read(cls, path: Path, xlen: int) -> Self:
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is too large: an ELF file may have {LARGEST_FILE >> 20} MiB")
        return cls(path.read_bytes(), str(path), xlen)

    def _unsuitable(self, xlen: int) -> str | None:
        elf = self._elf
        if elf["e_machine"] != "EM_RISCV":
            return f"is for another machine: {elf.get_machine_arch()}, not RISC-V"
        if elf.elfclass != xlen or not elf.little_endian:
            order = "" if elf.little_endian else "big-endian "
            return f"is for another machine: {order}{elf.elfclass}-bit RISC-V, not RV{xlen}"
        if elf["e_flags"] & E_FLAGS.EF_RISCV_RVC:
            return "has compressed instructions, which the core lacks: build it without the C extension"
        if elf["e_flags"] & E_FLAGS.EF_RISCV_FLOAT_ABI:
            return "uses floating-point registers, which the core lacks: build it for soft float"
        if elf["e_type"] != "ET_EXEC" or any(elf.iter_segments("PT_INTERP")):
            return "is not a statically linked executable at a fixed address"
        return None

    def _segments(self) -> Iterator[Segment]:
        for segment in self._elf.iter_segments("PT_LOAD"):
            content = self.content[segment["p_offset"] :][: segment["p_filesz"]]
            if not len(content) == segment["p_filesz"] <= segment["p_memsz"]:
                raise ValueError("a segment is cut short")
            if segment["p_memsz"]:
                yield Segment(segment["p_paddr"], content, segment["p_memsz"])

    def check_fits(self, memory_size: int) -> None:
        for address, _, size in self.segments:
            if address + size > memory_size:
                raise UsageError(
                    f"{self.name} is too large for the SRAM, whose {memory_size:,} bytes end at "
                    f"{memory_size:#x}: its segment of {size:,} bytes at {address:#x} ends above that"
                )

    @cached_property
    def code(self) -> list[bytes]:
        """The executable sections, or all that is loaded if the file does not say which those are."""
        with suppress(Exception):
            sections = self._elf.iter_sections()
            if code := [part.data() for part in sections if part["sh_flags"] & SH_FLAGS.SHF_EXECINSTR]:
                return code
        return [segment.content for segment in self.segments]

    def bytes_at(self, start: int, end: int) -> bytes:
        """What is loaded between two addresses, as far as one segment has it."""
        holders = (each for each in self.segments if 0 <= start - each.address < len(each.content))
        return next((each.content[start - each.address : end - each.address] for each in holders), b"")

    def section(self, name: str) -> bytes:
        """A section's content, which is empty if there is no such section."""
        section = self._elf.get_section_by_name(name)
        return section.data() if section else b""

    @cached_property
    def _symbols(self) -> list[Any]:
        with suppress(Exception):  # A program runs as well with no symbols, or with damaged ones.
            return list(self._elf.get_section_by_name(".symtab").iter_symbols())
        return []

    def symbol(self, name: str) -> int | None:
        """A symbol's value, or None if there is no such symbol."""
        return next((symbol["st_value"] for symbol in self._symbols if symbol.name == name), None)

    def address(self, name: str) -> int:
        """The value of a global symbol that must be there."""
        named = (symbol for symbol in self._symbols if symbol.name == name)
        return next(symbol["st_value"] for symbol in named if symbol["st_info"]["bind"] != "STB_LOCAL")

    @cached_property
    def functions(self) -> list[Span]:
        return sorted(
            Span(symbol["st_value"], symbol["st_value"] + symbol["st_size"], symbol.name)
            for symbol in self._symbols
            if symbol["st_info"]["type"] == "STT_FUNC"
        )

    @cached_property
    def _dwarf(self) -> Any:
        return self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    @cached_property
    def _lines(self) -> list[Span]:
        spans: list[Span] = []
        with suppress(Exception):  # Likewise for debugging information.
            for unit in self._dwarf.iter_CUs():
                spans += self._unit_lines(self._dwarf.line_program_for_CU(unit))
        return sorted(spans)

    def _unit_lines(self, program: Any) -> Iterator[Span]:
        files = dwarf.file_names(program)
        states = [entry.state for entry in program.get_entries() if entry.state]
        first = None
        name = ""
        for state, following in pairwise(states):
            first = None if state.end_sequence else state.address if first is None else first
            if state.line:  # Code of no single line keeps the one before.
                name = f"{files[state.file]}:{state.line}"
            # The linker leaves the lines of the code that it discarded at address 0.
            if (first or (first == 0 == self.entry)) and state.address < following.address:
                yield Span(state.address, following.address, name)

    def function(self, address: int) -> str | None:
        return span.name if (span := _find(self.functions, address)) else None

    def line(self, address: int) -> str | None:
        """Where the address is in the source, as `file:line`."""
        return span.name if (span := _find(self._lines, address)) else None

    def inlined_calls(self, address: int) -> list[tuple[str, str]]:
        with suppress(Exception):
            return dwarf.inlined_calls(self._dwarf, address)
        return []

    def parameters(self, address: int) -> list[tuple[str, dwarf.Type]] | None:
        return dwarf.parameters(self._dwarf, address)
