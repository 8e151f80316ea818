"""Writes the tables of docs/isa.md. Run as a module, it renews those and the intrinsics in a checkout."""

from collections.abc import Iterable
from pathlib import Path

from ...hw.d1.isa import FIELDS, TABLE, Instruction, Load, Matrix, Network, Query, Setting, Simd, Store
from ..disassembler import mnemonic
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


def _cells(row: Instruction) -> tuple[str, ...]:
    name = mnemonic(row, {}) + "_N" * ("size" in row.operands) + "[_m]" * ("masked" in row.operands)
    call = f"{'rd = ' * ('rd' in row.operands)}{name}({', '.join(arguments(row))})"
    return f"`{call}`", f"`{row.match:08x}`", row.summary


def _page(present: str) -> str:
    parts = [present.partition(MARK)[0] + MARK]
    for heading, units in _SECTIONS.items():
        rows = (_cells(row) for row in TABLE.values() if isinstance(row.function, units))
        parts.append(_table(heading, ("Intrinsic", "Encoding", "Does"), rows))
    fields = (
        (
            f"`{name}`",
            f"{f.low}" + f"–{f.low + f.width - 1}" * (f.width > 1),
            f"0–{f.read(f.mask)}",
            f.meaning,
        )
        for name, f in FIELDS.items()
    )
    return "\n".join([*parts, _table("Fields", ("Field", "Bits", "Range", "Meaning"), fields)])


def generated(root: Path) -> dict[Path, str]:
    """What those files of the checkout at `root` should hold."""
    page = root / "docs/isa.md"
    return {page: _page(page.read_text(encoding="utf-8")), root / "sw/d1/include/d1_intrinsics.h": header()}


if __name__ == "__main__":
    for path, text in generated(Path(__file__).parents[2]).items():
        path.write_text(text, encoding="utf-8")
