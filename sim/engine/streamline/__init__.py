"""An optimising compiler from emitted Verilog to C that simulates it, cycle for cycle.

It evaluates logic only in the cycles in which an input has changed and the result is used, and runs the
repeated instances of a module as the lanes of vectors.

1. `flatten` parses each module and inlines the hierarchy into one dataflow graph (`bits`), whose nodes
   `operators`, `logic` and `lanes` build and simplify.
2. `plan` decides what is evaluated when. `updates` infers the enable of each register and memory, and
   `guards` and `isolation` the conditions in which each node is used. After `rebalance`, `partition`
   groups the nodes that are skipped together, and `schedule` orders each group.
3. `write` generates the C, with `layout`, `expressions`, `moves` and `statements`.
"""

import gc
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ...tools.cache import cached, say, source_digest
from ...verilog.emit import Design
from ...verilog.parse import UnsupportedError
from .flatten import Netlist
from .write import Program, Writer

__all__ = ["Program", "UnsupportedError", "combinational_paths", "streamline", "streamlined"]

_RECURSION_LIMIT = 30_000  # Python's frames. Each gate on a path takes several.


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Allows deep recursion, and stops the garbage collector, which would take most of the time."""
    limit = sys.getrecursionlimit()
    collects = gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    except RecursionError:
        raise UnsupportedError("a path through too many gates") from None
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


@_large_graphs()
def streamline(design: Design) -> Program:
    """Compiles `design` to C, or raises `UnsupportedError`."""
    return Writer(Netlist(design)).program()


@cache
def streamlined(design: Design) -> Program | None:
    """`streamline`, but kept in the user's cache; or None, if the design is outside what it takes."""

    def make(folder: Path) -> None:
        (folder / "program").write_bytes(pickle.dumps(streamline(design)))

    compiler = source_digest("sim/engine/streamline", "sim/verilog")
    try:
        return pickle.loads(cached("designs", (compiler, design.files), "program", make).read_bytes())
    except UnsupportedError as reason:
        say(f"{design.top.name} will run more slowly, as it cannot be streamlined: {reason}")
        return None


def combinational_paths(design: Design) -> dict[str, list[str]]:
    """For each output, the inputs that reach it with no register between. Empty if it is not streamlined."""
    program = streamlined(design)
    return dict(program.paths) if program else {}
