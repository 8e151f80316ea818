"""Show what the cache holds, or prune it."""

import argparse
import json
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..sim.tools.cache import cache_root, say
from ..sim.tools.cache_size import DOWNLOADS, KINDS, disk_usage, entries, prune, size_limit
from ..sim.tools.errors import UsageError
from ..sim.tools.sizes import spell_size
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prune",
        nargs="?",
        type=options.size,
        default=argparse.SUPPRESS,
        metavar="SIZE",
        help="remove the least recently used entries, down to SIZE: by default the limit, or 0 for all",
    )
    parser.add_argument("--json", action="store_true", help="print one object")


def _survey(root: Path) -> dict[str, Any]:
    seen: set[tuple[int, int]] = set()  # The tools are hard links to their packages.
    kinds = {}
    for kind in KINDS:
        sizes = [entry.nbytes for entry in entries(root / kind, seen)]
        kinds[kind] = {"entries": len(sizes), "bytes": sum(sizes)}
    return {
        "bytes": sum(kind["bytes"] for kind in kinds.values()),
        "kinds": kinds,
        "downloads": {name: disk_usage([root / name], seen) for name in DOWNLOADS},
        "other_bytes": disk_usage([root.resolve()], seen),
    }


def _as_text(report: dict[str, Any]) -> str:
    kinds = [
        (name, kind["entries"], spell_size(kind["bytes"]), KINDS[name])
        for name, kind in report["kinds"].items()
        if kind["entries"]
    ]
    kept = [(name, nbytes, DOWNLOADS[name]) for name, nbytes in report["downloads"].items()]
    kept.append(("other", report["other_bytes"], "Whatever else is in the folder"))
    tables = (
        (kinds, ("kind", "entries", "size", "what it is")),
        (
            [(name, spell_size(n), what) for name, n, what in kept if n],
            ("never pruned", "size", "what it is"),
        ),
    )
    title = f"{report['path']}: {spell_size(report['bytes'])} of a limit of {spell_size(report['limit'])}"
    return "\n\n".join([title, *(tabulate(rows, heads, intfmt=",") for rows, heads in tables if rows)])


def run(arguments: argparse.Namespace) -> int:
    root, limit = cache_root(), size_limit()
    if root.exists() and not root.is_dir():
        raise UsageError(f"the cache, {root}, is not a folder")
    report: dict[str, Any] = {"path": str(root), "limit": limit}
    if "prune" in arguments:
        target = limit if arguments.prune is None else arguments.prune
        if target < 0:
            raise UsageError(f"--prune must be 0 or more, not {target}")
        removed = prune(root, target)
        freed = sum(entry.nbytes for entry in removed)
        report |= {"removed": {"entries": len(removed), "bytes": freed}, **_survey(root)}
        say(f"Removed {len(removed):,} of the entries, which took {spell_size(freed)}")
        if report["bytes"] > target:
            say("The rest are in use, hold a file that Dojix did not write, or are not yours to remove")
    else:
        report |= _survey(root)
    print(json.dumps(report, indent=2) if arguments.json else _as_text(report))
    return 0
