"""Writes the ISA's and the registers' tables. Run as a module, it renews those and the intrinsics."""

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


def _cells(row: Instruction) -> tuple[str, ...]:
    name = mnemonic(row, {}) + "_N" * ("size" in row.operands) + "{_m}" * ("masked" in row.operands)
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


def _register_page(present: str) -> str:
    rows = (
        (
            f"{group.offset:#06x}" + f" + {THREAD_STRIDE:#x} × t" * group.per_thread,
            f"`{group.name}{'_<t>' * group.per_thread}`",
            ", ".join(f"`{field}`" for field in group.fields),
            group.meaning,
        )
        for group in GROUPS
    )
    columns = ("Offset", "Group", "Fields, a line each", "Meaning")
    return "\n".join([present.partition(MARK)[0] + MARK, _table("Register map", columns, rows)])


def generated(root: Path) -> dict[Path, str]:
    """What those files of the checkout at `root` should hold."""
    pages = {root / "docs/reference/isa.md": _page, root / "docs/blocks/d1_bridge.md": _register_page}
    texts = {page: renew(page.read_text(encoding="utf-8")) for page, renew in pages.items()}
    return texts | {root / "sw/d1/include/d1_intrinsics.h": header()}


if __name__ == "__main__":
    for path, text in generated(Path(__file__).parents[2]).items():
        path.write_text(text, encoding="utf-8")
