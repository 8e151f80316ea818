"""Measures area and depth as an and-inverter graph. docs/reference/performance.md has the method."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..tools.cache import cached, say
from ..tools.errors import ToolError
from ..tools.process import in_parallel
from ..tools.toolchain import YOSYS, version
from ..verilog.emit import READ_ALONE, Design, Module
from . import aiger, blif
from .black_boxes import is_black_box, memory_bits

# ABC scripts. `strash` is structural hashing, `dc2` rewrites for area, and `if -g` is SOP balancing for
# depth.
AREA = "strash; dc2; dc2"
DEPTH = "strash; if -g; strash; if -g; strash; if -g; strash"

_SUBMODULES = "t:* t:$* %d"
# The pins of submodules become ports, which count as registers do. Then, deleting the flip-flops that no
# input reaches leaves just the paths that cross the module's boundary.
WRITE_GRAPHS = (
    *(
        "select -assert-none t:$_DLATCH* t:$_SR_*",
        "setundef -zero",
        "dffunmap",
        "aigmap",
        f"expose -evert {_SUBMODULES}",
        "opt_clean",
        "write_aiger -zinit -map graph.map graph.aig",
    ),
    "select -set reached i:* %co*:-$_DFF_P_[C,Q]",
    "setattr -set keep 1 @reached t:$_DFF_P_ %i",
    "delete t:$_DFF_P_ @reached %d",
    *("opt_clean -purge", "rename -enumerate -pattern _%", "write_blif -noalias crossing.blif"),
)


@dataclass(frozen=True)
class Report:
    """Technology-independent figures: area in two-input AND nodes, and logic depth in levels of them."""

    and_nodes: int
    levels: int
    flip_flops: int
    memory_bits: int
    worst_path: str = ""


def _statistics(folder: Path, graph: str, script: str) -> dict[str, int]:
    """Runs an ABC script on a graph. Returns its latches (`lat`), AND nodes (`and`) and levels (`lev`)."""
    printed = YOSYS.run("yosys-abc", "-q", f"read {graph}; {script}; print_stats", cwd=folder)
    found = {name: int(value) for name, value in re.findall(r"\b(lat|and|lev) *= *(\d+)", printed)}
    if len(found) < 3 or "non-driven" in printed:
        raise ToolError(f"ABC could not measure {folder / graph}:\n{printed[-2000:]}")
    return found


def _depth(folder: Path, graph: str, names: aiger.Names | None = None) -> dict[str, Any]:
    statistics = _statistics(folder, graph, f"{DEPTH}; write_aiger -s deep.aig")
    deep = folder / "deep.aig"
    path = aiger.deepest_path(deep.read_bytes(), names)
    deep.unlink()
    return statistics | {"path": path}


def _cached_figures(inputs: object, compute: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    def make(folder: Path) -> None:
        (folder / "figures").write_text(json.dumps(compute(folder)), encoding="utf-8")

    return json.loads(cached("synthesis", inputs, "figures", make).read_text(encoding="utf-8"))


def _synthesise(design: Design, module: Module) -> Path:
    """One module, with the others as black boxes. Returns the folder of its graphs."""
    script = [*READ_ALONE, f"synth -noabc -top {design.digests[module.name]}", *WRITE_GRAPHS]
    files = {**design.standalone_files(module), "script.ys": "\n".join(script)}

    def make(folder: Path) -> None:
        say(f"Synthesising {module.name}")
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        YOSYS.run("yosys", "-q", "-q", "script.ys", cwd=folder)

    return cached("synthesis", (version(YOSYS), files), "graph.aig", make).parent


def _synthesise_all(design: Design) -> dict[str, Path]:
    """Synthesises every module but the black boxes, in parallel. Returns each one's folder."""
    logic = {name: module for name, module in design.modules.items() if not is_black_box(module)}
    version(YOSYS)  # Fetches the tools before the threads need them.
    return dict(zip(logic, in_parallel(partial(_synthesise, design), logic.values()), strict=True))


def _size(folder: Path) -> dict[str, int]:
    return _cached_figures((folder.name, AREA), lambda _: _statistics(folder, "graph.aig", AREA))


def _depth_within(module: str, folder: Path) -> dict[str, Any]:
    """The depth and the critical path of one module."""
    names = aiger.names_in_map((folder / "graph.map").read_text(encoding="utf-8"))
    found = _cached_figures((folder.name, DEPTH), lambda _: _depth(folder, "graph.aig", names))
    return found | {"path": f"{module}: {found['path']}"}


def _depth_across(design: Design, folders: dict[str, Path]) -> dict[str, Any]:
    """The depth of the whole design, flattened, but with only the paths that cross a module's boundary."""
    instances = {path: module.name for path, module in design.instances.items() if module.name in folders}

    def compute(folder: Path) -> dict[str, Any]:
        say(f"Measuring the paths between the modules of {design.top.name}")
        netlists = {
            name: (made / "crossing.blif").read_text(encoding="utf-8") for name, made in folders.items()
        }
        flat = folder / "flat.blif"
        blif.flatten(instances, netlists, flat)
        statistics = _depth(folder, flat.name)
        flat.unlink()
        return statistics

    return _cached_figures(([(path, folders[name].name) for path, name in instances.items()], DEPTH), compute)


def area(design: Design) -> tuple[int, int]:
    """AND nodes and flip-flops, summed over the instances."""
    folders = _synthesise_all(design)
    sizes = dict(zip(folders, in_parallel(_size, folders.values()), strict=True))
    each = [sizes[module.name] for module in design.instances.values() if module.name in sizes]
    return sum(size["and"] for size in each), sum(size["lat"] for size in each)


def worst_path(design: Design) -> tuple[int, str]:
    """The logic depth and the ends of the critical path, within any module or across boundaries."""
    folders = _synthesise_all(design)
    jobs = [partial(_depth_across, design, folders)] if len(folders) > 1 else []
    jobs += [partial(_depth_within, name, folder) for name, folder in folders.items()]
    return max((found["lev"], found["path"]) for found in in_parallel(lambda job: job(), jobs))


def depth(design: Design) -> int:
    return worst_path(design)[0]


def measure(design: Design, sample: Design | None = None) -> Report:
    """Measures `design`. If a `sample` is given, the depth is measured on that instead."""
    and_nodes, flip_flops = area(design)
    bits = sum(map(memory_bits, design.instances.values()))
    levels, path = worst_path(sample or design)
    return Report(and_nodes, levels, flip_flops, bits, path)
