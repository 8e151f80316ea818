"""Measures area and depth as an and-inverter graph. docs/performance.md has the method."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .cache import cached, say
from .emit import Design, Module
from .process import in_parallel
from .toolchain import YOSYS, version

AREA = "strash; dc2; dc2"
DEPTH = "strash; if -g; strash; if -g; strash; if -g; strash"

# Deleting the flip-flops that no input or submodule reaches leaves just the paths that cross a boundary.
KEEP_CROSSING_PATHS = (
    "select -set reached i:* t:* t:$* %d %u %co*:-$_DFF_P_[C,Q]",
    "setattr -set keep 1 @reached t:$_DFF_P_ %i",
    "delete t:$_DFF_P_ @reached %d",
    "opt_clean -purge",
)
# The pins of what is still a black box become ports, which count as registers do.
WRITE_GRAPH = ("expose -evert t:* t:$* %d", "opt_clean", "write_aiger -zinit graph.aig")


@dataclass(frozen=True)
class Report:
    and_nodes: int
    levels: int
    flip_flops: int
    memory_bits: int


def _graph(title: str, files: dict[str, str], script: Sequence[str]) -> Path:
    def make(folder: Path) -> None:
        say(f"Synthesising {title}")
        for name, text in {**files, "script.ys": "\n".join(script)}.items():
            (folder / name).write_text(text)
        YOSYS.run("yosys", "-q", "-q", "script.ys", cwd=folder)

    return cached("synthesis", (version(YOSYS), files, script), "graph.aig", make)


def _statistics(graph: Path, script: str) -> dict[str, int]:
    def make(folder: Path) -> None:
        printed = YOSYS.run("yosys-abc", "-q", f"read {graph.name}; {script}; print_stats", cwd=graph.parent)
        (folder / "statistics").write_text(printed)

    printed = cached("synthesis", (graph.parent.name, script), "statistics", make).read_text()
    return {name: int(value) for name, value in re.findall(r"\b(lat|and|lev) *= *(\d+)", printed)}


def _logic(module: Module) -> str:
    """The module without its header, so that a parameter that leaves it alone does not measure it again."""
    return module.text[module.text.index("\nmodule ") :]


def _black_box(module: Module) -> str:
    return _logic(module).split("\n);\n")[0] + "\n);\nendmodule\n"


def _module_graph(design: Design, module: Module) -> Path:
    """One module, with the others as black boxes. Beside the graph is `crossing.il`."""
    boxes = "".join(_black_box(design.modules[child]) for child in dict.fromkeys(module.children.values()))
    script = [
        "read_verilog -lib boxes.v",
        "read_verilog module.v",
        f"synth -flatten -noabc -top {module.name}",
        *("dffunmap", "aigmap", "opt_clean", "design -save whole"),
        *WRITE_GRAPH,
        "design -load whole",
        *KEEP_CROSSING_PATHS,
        f"select {module.name}",
        "write_rtlil -selected crossing.il",
    ]
    return _graph(module.name, {"boxes.v": boxes, "module.v": _logic(module)}, script)


def _crossing_graph(design: Design, graphs: dict[str, Path]) -> Path:
    """The whole design, flattened, but with only the paths that cross a module's boundary."""
    files = {f"{name}.il": graph.with_name("crossing.il").read_text() for name, graph in graphs.items()}
    script = ["read_verilog -lib boxes.v", *(f"read_rtlil {name}" for name in files)]
    script += [f"hierarchy -top {design.top.name}", "flatten -noscopeinfo", *WRITE_GRAPH]
    boxes = "".join(_black_box(module) for module in design.modules.values() if module.memories)
    return _graph(f"the paths between the modules of {design.top.name}", {"boxes.v": boxes, **files}, script)


def _module_graphs(design: Design) -> dict[str, Path]:
    logic = {name: module for name, module in design.modules.items() if not module.memories}
    version(YOSYS)  # Fetches the tools before the threads need them.
    return dict(zip(logic, in_parallel(partial(_module_graph, design), logic.values()), strict=True))


def _all_statistics(graphs: Iterable[Path], script: str) -> list[dict[str, int]]:
    return list(in_parallel(partial(_statistics, script=script), graphs))


def area(design: Design) -> tuple[int, int]:
    """AND nodes and flip-flops, summed over the instances."""
    graphs = _module_graphs(design)
    sizes = dict(zip(graphs, _all_statistics(graphs.values(), AREA), strict=True))
    each = [sizes[module.name] for module in design.instances.values() if module.name in sizes]
    return sum(size["and"] for size in each), sum(size["lat"] for size in each)


def depth(design: Design) -> int:
    """The levels of the worst path, within any module or across their boundaries."""
    graphs = _module_graphs(design)
    crossing = [_crossing_graph(design, graphs)] if len(graphs) > 1 else []
    return max(statistics["lev"] for statistics in _all_statistics([*crossing, *graphs.values()], DEPTH))


def measure(design: Design) -> Report:
    and_nodes, flip_flops = area(design)
    memory_bits = sum(rows * width for rows, width in design.memories.values())
    return Report(and_nodes, depth(design), flip_flops, memory_bits)
