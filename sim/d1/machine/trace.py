"""Turns the core's `retire` and `complete` streams into each thread's instructions, with their results."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from ....hw.riscv.isa import WRITES_RD, Form, Instruction, Unit
from ...programs.disassembler import REGISTERS, disassemble, field, identify
from ...programs.elf import Executable
from ..types import Beats

_identify = cache(identify)
_disassemble = cache(disassemble)


@dataclass
class _Entry:
    cycle: int
    node: int
    thread: int
    pc: int
    word: int
    access: str
    rd: int
    result: int | None


class Tracer:
    """A line for each instruction, in order of retirement. One whose result comes later waits for it."""

    def __init__(self, program: Executable, labels: Mapping[int, str]) -> None:
        """`labels` has the nodes to trace, by number, and what goes before their threads' names."""
        self._labels = labels
        self._function = cache(program.function)
        self._entries: deque[_Entry] = deque()
        self._awaited: dict[tuple[int, int, int], deque[_Entry]] = {}

    def _merge(self, beats: Beats, *fields: str) -> list[tuple[int, ...]]:
        """The cycle, the node and those fields, in order."""
        rows = ((node, row) for node in self._labels for row in beats[node][["cycle", *fields]].tolist())
        return sorted((row[0], node, *row[1:]) for node, row in rows)

    def feed(self, retired: Beats, completed: Beats) -> Iterator[str]:
        fields = ("thread", "slot", "pc", "instruction", "value", "address")
        for cycle, node, thread, _, pc, word, value, address in self._merge(retired, *fields):
            row = _identify(word)
            rd = field(word, "rd") if row and row.form in WRITES_RD else 0
            entry = _Entry(cycle, node, thread, pc, word, _access(row, address, value), rd, value)
            if rd and row and row.unit not in (Unit.ALU, Unit.BRANCH, Unit.SYSTEM):
                entry.result = None
                self._awaited.setdefault((node, thread, rd), deque()).append(entry)
            self._entries.append(entry)
        for _, node, thread, rd, value in self._merge(completed, "thread", "rd", "value"):
            if waiting := self._awaited.get((node, thread, rd)):
                waiting.popleft().result = value
        while self._entries and self._entries[0].result is not None:
            yield self._line(self._entries.popleft())

    def finish(self) -> Iterator[str]:
        """The rest, when the run has ended, some perhaps without their results."""
        return map(self._line, self._entries)

    def _line(self, entry: _Entry) -> str:
        result = f"{REGISTERS[entry.rd]}={entry.result:#x} " if entry.rd and entry.result is not None else ""
        return (
            f"{entry.cycle:>8} {self._labels[entry.node]}t{entry.thread} {entry.pc:06x} "
            f"{self._function(entry.pc) or '':<16} "
            f"{entry.word:08x}  {_disassemble(entry.word, entry.pc):<28} {result}{entry.access}"
        ).rstrip()


def _access(row: Instruction | None, address: int, value: int) -> str:
    if row is None or row.unit != Unit.MEMORY:
        return ""
    return f"[{address:#x}]" + (f"={value % (1 << 8 * row.size):#x}" if row.form == Form.STORE else "")
