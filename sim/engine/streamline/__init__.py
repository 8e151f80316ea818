"""Rewrites a design's Verilog as one module that does the same, in the form that Verilator runs fastest."""

import pickle
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..cache import cached, say
from ..emit import Design
from .flatten import Netlist, flat_name
from .parse import UnsupportedError
from .write import Writer

__all__ = ["UnsupportedError", "flat_name", "streamline", "streamlined"]

_DEEPEST = 100_000  # Python's frames. Each gate on a path takes several.


def streamline(design: Design) -> Design:
    """The top keeps its ports, and each macro's memory is called the `flat_name` of its path."""
    memories = {flat_name(path): size for path, size in design.memories.items()}
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _DEEPEST))
    try:
        text = Writer(Netlist(design), list(memories)).text()
    finally:
        sys.setrecursionlimit(limit)
    top = replace(design.top, probes=(), children={}, memories=memories, text=text)
    return Design({top.name: top})


@cache
def streamlined(design: Design) -> Design:
    """The same, but kept in the user's cache; or `design` itself, if it cannot be rewritten."""

    def make(folder: Path) -> None:
        (folder / "design").write_bytes(pickle.dumps(streamline(design)))

    rewriter = [path.read_text() for path in sorted(Path(__file__).parent.glob("*.py"))]
    try:
        return pickle.loads(cached("designs", (rewriter, design.files), "design", make).read_bytes())
    except UnsupportedError as reason:
        say(f"{design.top.name} will run more slowly, as it cannot be streamlined: {reason}")
        return design
