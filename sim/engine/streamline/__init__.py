"""An optimising compiler from emitted Verilog to one equivalent module that Verilator runs faster.

The main gain is activity gating: logic is evaluated only in the cycles in which its result is used.

`flatten` parses each module and inlines the hierarchy into one dataflow graph (`bits`), whose nodes
`operators` and `logic` build and simplify. `updates` infers the enable of each register and memory.
`schedule` orders the nodes and nests them under conditions. `statements`, `edge` and `write` generate the
Verilog.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...tools.cache import cached, say, source_digest
from ...verilog.emit import Design
from ...verilog.parse import UnsupportedError
from .flatten import Netlist, flat_name
from .write import Writer

__all__ = ["UnsupportedError", "combinational_paths", "flat_name", "streamline", "streamlined"]

_RECURSION_LIMIT = 100_000  # Python's frames. Each gate on a path takes several.


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@_deep_recursion()
def _rewrite(design: Design) -> tuple[Design, dict[str, list[str]]]:
    """Returns the streamlined design and its `combinational_paths`."""
    netlist = Netlist(design)
    memories = {flat_name(path): size for path, size in design.memories.items()}
    text = Writer(netlist, list(memories)).text()
    top = replace(design.top, probes=(), children={}, memories=memories, text=text)
    return Design({top.name: top}), netlist.combinational_paths()


def streamline(design: Design) -> Design:
    """Rewrites `design` as one module, or raises `UnsupportedError`.

    The top keeps its ports, and each macro's memory is called the `flat_name` of its path.
    """
    return _rewrite(design)[0]


@cache
def _rewritten(design: Design) -> tuple[Design, dict[str, list[str]]]:
    """`_rewrite` through the cache, keyed by the design and by the rewriter's own source."""

    def make(folder: Path) -> None:
        (folder / "design").write_bytes(pickle.dumps(_rewrite(design)))

    rewriter = source_digest("sim/engine/streamline", "sim/verilog")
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
