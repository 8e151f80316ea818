"""Turns each Verilog module into gates, flip-flops and clock gates with Yosys, and ungroups small ones."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ...tools.cache import cached, say
from ...tools.errors import ToolError, UsageError
from ...tools.process import in_parallel
from ...tools.toolchain import YOSYS, version
from ...verilog.emit import READ_ALONE, Design, Module
from ..black_boxes import is_black_box
from .library import Library
from .netlist import Netlist, parse

FEWEST_GATED = 8
"""Flip-flops that share an enable get a clock gate if there are this many."""
MOST_UNGROUPED = 20_000
"""A submodule is merged into its parent if all its instances there have no more than this many gates.

The mapper cannot see past a boundary, and arbiters and scoreboards are on their parents' critical paths.
"""


def _script(top: str, library: Library) -> list[str]:
    return [
        *READ_ALONE,
        f"synth -top {top} -run :fine",
        *("opt -fast -full", "memory_map", "opt -full"),
        "techmap -map +/choices/han-carlson.v -map +/techmap.v",
        *("opt -fast", "setattr -unset init"),
        "select -assert-none t:$_DLATCH* t:$_SR_*",
        # A synchronous reset becomes logic, and joins the enable, so that a reset opens the clock gate.
        *("dfflegalize -cell $_DFF_P_ x -cell $_DFFE_PP_ x", "opt_merge", "opt_clean"),
        "rename -wire -suffix @ t:$_DFF*",
        f"clockgate {library.yosys_options} -min_net_size {FEWEST_GATED}",
        f"dfflibmap {library.yosys_options}",
        *("setundef -zero -undriven", "opt_clean -purge", "rename -enumerate -pattern _%"),
        "write_blif -cname -noalias gates.blif",
    ]


def _timing_model(module: Module) -> str:
    """Verilog that stands for a RAM: a register on every pin, each kept alive by an output."""
    inputs = [port for port in module.ports if not port.output and port.name != "clk"]
    declarations = [
        f"{'output reg' if port.output else 'input'} [{port.width - 1}:0] {port.name}"
        for port in module.ports
    ]
    body = [f"(* keep *) reg [{port.width - 1}:0] {port.name}_pin;" for port in inputs]
    body += [f"(* keep *) always @(posedge clk) {port.name}_pin <= {port.name};" for port in inputs]
    body += [
        f"(* keep *) always @(posedge clk) {port.name} <= ~{port.name};"
        for port in module.ports
        if port.output
    ]
    return "\n".join([f"module ram({', '.join(declarations)});", *body, "endmodule"])


def _gates(design: Design, library: Library, module: Module) -> str:
    """One module as BLIF, with its submodules as black boxes."""
    if is_black_box(module):
        top, sources = "ram", {"boxes.v": "", "module.v": _timing_model(module)}
    else:
        top, sources = design.digests[module.name], design.standalone_files(module)
    files = {**sources, "script.ys": "\n".join(_script(top, library))}

    def make(folder: Path) -> None:
        say(f"Synthesising {module.name}")
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        try:
            YOSYS.run("yosys", "-q", "-q", "script.ys", cwd=folder)
        except ToolError as error:
            if "cannot be legalized" in str(error):
                raise UsageError(
                    "the Liberty files have no D flip-flop: give every file of the library"
                ) from None
            raise

    return cached("synthesis", (version(YOSYS), files), "gates.blif", make).read_text(encoding="utf-8")


def _ungroup_small(netlist: Netlist, submodules: Mapping[str, Netlist]) -> None:
    counts = Counter(cell.kind for cell in netlist.cells if cell.kind in submodules)
    small = {kind for kind, count in counts.items() if count * len(submodules[kind].gates) <= MOST_UNGROUPED}
    instances = [cell for cell in netlist.cells if cell.kind in small]
    netlist.cells = [cell for cell in netlist.cells if cell.kind not in small]
    for instance in instances:
        netlist.ungroup(instance, submodules[instance.kind])


def netlists(design: Design, library: Library) -> dict[str, Netlist]:
    """Every module by its name, each ahead of those that use it. Some may have no instance left."""
    found: dict[str, Netlist] = {}
    logic: dict[str, Netlist] = {}
    texts = in_parallel(partial(_gates, design, library), design.modules.values())
    for (name, module), text in zip(design.modules.items(), texts, strict=True):
        for child in set(module.children.values()):
            text = text.replace(design.digests[child], child)
        netlist = found[name] = parse(text, library, found)
        if not is_black_box(module):
            _ungroup_small(netlist, logic)
            netlist.sweep()
            logic[name] = netlist
    return found
