"""Rewrites a design's Verilog as one module that does the same, in the form that Verilator runs fastest."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...tools.cache import cached, say, source_digest
from ...verilog.emit import Design
from .flatten import Netlist, flat_name
from .parse import UnsupportedError
from .write import Writer

__all__ = ["UnsupportedError", "combinational_paths", "flat_name", "streamline", "streamlined"]

_DEEPEST = 100_000  # Python's frames. Each gate on a path takes several.


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _DEEPEST))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@_deep_recursion()
def _rewrite(design: Design) -> tuple[Design, dict[str, list[str]]]:
    netlist = Netlist(design)
    memories = {flat_name(path): size for path, size in design.memories.items()}
    text = Writer(netlist, list(memories)).text()
    top = replace(design.top, probes=(), children={}, memories=memories, text=text)
    return Design({top.name: top}), netlist.combinational_paths()


def streamline(design: Design) -> Design:
    """The top keeps its ports, and each macro's memory is called the `flat_name` of its path."""
    return _rewrite(design)[0]


@cache
def _rewritten(design: Design) -> tuple[Design, dict[str, list[str]]]:
    def make(folder: Path) -> None:
        (folder / "design").write_bytes(pickle.dumps(_rewrite(design)))

    rewriter = source_digest("sim/engine/streamline")
    try:
        return pickle.loads(cached("designs", (rewriter, design.files), "design", make).read_bytes())
    except UnsupportedError as reason:
        say(f"{design.top.name} will run more slowly, as it cannot be streamlined: {reason}")
        return design, {}


def streamlined(design: Design) -> Design:
    """`streamline`, but kept in the user's cache; or `design` itself, if it cannot be rewritten."""
    return _rewritten(design)[0]


def combinational_paths(design: Design) -> dict[str, list[str]]:
    """For each output, the inputs that reach it with no register between. Empty if it cannot be rewritten."""
    return _rewritten(design)[1]
