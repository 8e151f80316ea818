"""Writes the figures of docs/figures.json into the README and the docs. `make tables` runs this module.

A page takes figures in two ways. A whole table is generated between `<!-- figures: NAME -->` and
`<!-- /figures -->`. In a table whose first two columns are Figure and Value, the page's author names a
benchmark's figure in the first column and explains it in the third, and only the value is generated.
"""

import re
from pathlib import Path

from . import store
from .store import Figures
from .tables import TABLES, benchmarks, spell

FILE = "docs/figures.json"
_GENERATED = re.compile(r"(?s)(<!-- figures: (?P<name>[\w-]+) -->\n).*?(<!-- /figures -->)")
_VALUES = re.compile(r"(?m)^\| Figure \| Value \|.*\n(?:\|.*\n)+")
_VALUE_ROW = re.compile(r"(?m)^\| `(?P<name>\w+)` \|[^|]*\|")


def renewed(page: str, figures: Figures) -> str:
    measured = benchmarks(figures)

    def value_row(row: re.Match[str]) -> str:
        return f"| `{row['name']}` | {spell(measured[row['name']])} |"

    def generated(marks: re.Match[str]) -> str:
        return f"{marks[1]}\n{TABLES[marks['name']](figures)}\n\n{marks[3]}"

    page = _VALUES.sub(lambda table: _VALUE_ROW.sub(value_row, table[0]), page)
    return _GENERATED.sub(generated, page)


def pages(root: Path) -> dict[Path, str]:
    """What each page of the checkout at `root` should hold."""
    figures = store.read(root / FILE)
    paths = [root / "README.md", *sorted((root / "docs").rglob("*.md"))]
    return {path: renewed(path.read_text(encoding="utf-8"), figures) for path in paths}


if __name__ == "__main__":
    for path, text in pages(Path(__file__).parents[2]).items():
        if text != path.read_text(encoding="utf-8"):
            path.write_text(text, encoding="utf-8")
            print(f"Renewed {path}")
