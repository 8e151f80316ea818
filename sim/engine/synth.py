"""Measures area and depth as an and-inverter graph, with Yosys and ABC. docs/performance.md has the method."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .cache import cached, say
from .emit import Design, Module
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
    boxes = "".join(_black_box(design.modules[child]) for child in module.children)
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


def measure(design: Design) -> Report:
    """Area is summed over the modules. Depth is the worst within any module or across their boundaries."""
    logic = {name: module for name, module in design.modules.items() if not module.memories}
    version(YOSYS)  # Fetches the tools before the threads need them.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        graphs = dict(zip(logic, pool.map(lambda m: _module_graph(design, m), logic.values()), strict=True))
        areas = {name: pool.submit(_statistics, graph, AREA) for name, graph in graphs.items()}
        depths = [pool.submit(_statistics, graph, DEPTH) for graph in graphs.values()]
        if len(logic) > 1:
            depths.append(pool.submit(_statistics, _crossing_graph(design, graphs), DEPTH))
    counts = design.instances()
    return Report(
        and_nodes=sum(area.result()["and"] * counts[name] for name, area in areas.items()),
        levels=max(depth.result()["lev"] for depth in depths),
        flip_flops=sum(area.result()["lat"] * counts[name] for name, area in areas.items()),
        memory_bits=sum(
            rows * width * counts[name]
            for name, module in design.modules.items()
            for rows, width in module.memories.values()
        ),
    )
