"""The JSON file that `--record` keeps figures in: by section, then by benchmark or block, then by name."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...sim.tools.cache import cache_root, exclusive
from ...sim.tools.errors import UsageError
from ...sim.tools.outputs import scratch

Figures = dict[str, dict[str, dict[str, Any]]]
SECTIONS = ("bench", "project", "gates", "cells", "ecp5", "coverage", "mutation")
SIGNIFICANT_DIGITS = 6
NEARLY_ONE = 0.9995
"""A figure between this and 1, such as a cosine, keeps six decimals, as it would otherwise read as 1."""


def read(path: Path) -> Figures:
    """A file that does not exist yet has no figures. One that holds anything else is refused."""
    empty: Figures = {section: {} for section in SECTIONS}
    if not path.exists():
        return empty
    try:
        figures = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read figures from {path}: {error}") from None
    sections = figures if isinstance(figures, dict) else {}
    is_ours = sections.keys() <= empty.keys() and all(isinstance(each, dict) for each in sections.values())
    if not (sections and is_ours):
        raise UsageError(f"{path} is not a file of figures, which has the sections {', '.join(SECTIONS)}")
    return empty | sections


def rounded(value: object) -> object:
    """As it is kept. The last digits of a float would differ between machines."""
    if isinstance(value, float) and NEARLY_ONE < value < 1:
        return round(value, 6)
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value


def record(path: Path, section: str, name: str, values: Mapping[str, object]) -> None:
    """Replaces one benchmark's or one block's figures, and keeps the rest. Runs may share the file."""
    path = path.resolve()
    with exclusive(cache_root() / "figures.lock", f"with {path}"), scratch(path.parent) as staging:
        figures = read(path)
        figures[section][name] = {key: rounded(value) for key, value in values.items()}
        figures[section] = dict(sorted(figures[section].items()))
        (staging / path.name).write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
        (staging / path.name).replace(path)
