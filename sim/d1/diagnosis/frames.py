"""Finds a PC in the source, looking through the library's inline functions to the line that used them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...programs.elf import Executable

HEADERS = "sw/d1/include/"
LIBRARIES = ("sw/d1/libc/", "sw/d1/runtime/", "sw/d1/lib/")
"""As the debugging information spells them. Saved programs of format version 1 have the last."""


@dataclass(frozen=True)
class Frame:
    pc: int
    function: str | None
    line: str | None
    functions: tuple[str, ...]
    """All that the PC is in, inlined or not, with the innermost first."""

    @property
    def in_library(self) -> bool:
        return (self.line or "").startswith((HEADERS, *LIBRARIES))

    def __str__(self) -> str:
        """As `PC 0x1f0 in main at hello.c:7`, or as much of that as is known."""
        function = f" in {self.function}" if self.function else ""
        return f"PC {self.pc:#x}{function}" + (f" at {self.line}" if self.line else "")


def locate(program: Executable, pc: int) -> Frame:
    inlined = program.inlined_calls(pc)
    functions = [*(name for name, _ in inlined), program.function(pc)]
    lines = [program.line(pc), *(line for _, line in inlined)]
    depth = next((n for n, line in enumerate(lines) if not (line or "").startswith(HEADERS)), 0)
    return Frame(pc, functions[depth], lines[depth], tuple(filter(None, functions)))


def locate_in_program(program: Executable, path: Sequence[int]) -> str:
    """Describes the first PC of a backtrace that is in the user's code, and what it called."""
    called = None
    for pc in path:
        frame = locate(program, pc)
        if frame.line and not frame.in_library:
            return f"{called}, called from {frame}" if called else str(frame)
        called = frame.function
    return str(locate(program, path[0]))
