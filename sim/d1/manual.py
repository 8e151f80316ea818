"""Generates the manual's tables of instructions and registers.

Run as a module, it rewrites those pages and the header of intrinsics.
"""

from collections.abc import Iterable
from pathlib import Path

from ...hw.d1.isa import FIELDS, TABLE, Instruction, Load, Matrix, Network, Query, Setting, Simd, Store
from ...hw.d1.registers import GROUPS, THREAD_STRIDE
from ..programs.disassembler import mnemonic
from .intrinsics import arguments, header

MARK = "<!-- The rest of this page is generated. -->\n"
_SECTIONS = {
    "SIMD": (Simd,),
    "Loads and stores": (Load, Store),
    "Matrix units": (Matrix,),
    "A thread's state": (Setting, Query),
    "DMA and semaphores": (Network,),
}


def _table(heading: str, columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    columns = list(columns)
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *rows)]
    return "\n".join([f"## {heading}", "", lines[0], "|---" * len(columns) + "|", *lines[1:], ""])


def _instruction_cells(row: Instruction) -> tuple[str, ...]:
    name = mnemonic(row, {})
    if "size" in row.operands:
        name += "_N"
    if "masked" in row.operands:
        name += "{_m}"
    result = "rd = " if "rd" in row.operands else ""
    return f"`{result}{name}({', '.join(arguments(row))})`", f"`{row.match:08x}`", row.summary


def _isa_page(present: str) -> str:
    """The page's own text up to `MARK`, and then the tables of instructions and of their fields."""
    parts = [present.partition(MARK)[0] + MARK]
    for heading, units in _SECTIONS.items():
        rows = (_instruction_cells(row) for row in TABLE.values() if isinstance(row.function, units))
        parts.append(_table(heading, ("Intrinsic", "Encoding", "Does"), rows))
    fields = []
    for name, field in FIELDS.items():
        bits = f"{field.low}–{field.low + field.width - 1}" if field.width > 1 else f"{field.low}"
        fields.append((f"`{name}`", bits, f"0–{field.read(field.mask)}", field.meaning))
    return "\n".join([*parts, _table("Fields", ("Field", "Bits", "Range", "Meaning"), fields)])


def _register_page(present: str) -> str:
    """The page's own text up to `MARK`, and then the register map."""
    rows = []
    for group in GROUPS:
        offset = f"{group.offset:#06x}"
        name = group.name
        if group.per_thread:
            offset += f" + {THREAD_STRIDE:#x} × t"
            name += "_<t>"
        rows.append((offset, f"`{name}`", ", ".join(f"`{field}`" for field in group.fields), group.meaning))
    columns = ("Offset", "Group", "Fields, a line each", "Meaning")
    return "\n".join([present.partition(MARK)[0] + MARK, _table("Register map", columns, rows)])


def generated(root: Path) -> dict[Path, str]:
    """What those files of the checkout at `root` should hold."""
    pages = {root / "docs/reference/isa.md": _isa_page, root / "docs/blocks/d1_bridge.md": _register_page}
    texts = {page: renew(page.read_text(encoding="utf-8")) for page, renew in pages.items()}
    return texts | {root / "sw/d1/include/d1_intrinsics.h": header()}


if __name__ == "__main__":
    for path, text in generated(Path(__file__).parents[2]).items():
        path.write_text(text, encoding="utf-8")
