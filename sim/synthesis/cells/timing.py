"""Static timing analysis of a mapped design, with OpenSTA."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...tools import process
from ...tools.cache import cached, say
from ...tools.errors import ToolError
from .library import Library
from .mapping import port_names
from .netlist import Netlist

ENDPOINTS = 4000
"""How many of the slowest endpoints are asked for. Most are further bits of a register already listed."""
_PERIOD_PS = 100
"""Any period gives the same answer, as every path is from one rising edge to the next."""


@dataclass(frozen=True)
class TimingPath:
    start: str
    end: str
    picoseconds: float
    """The shortest clock period that it allows."""

    def __str__(self) -> str:
        return f"{self.start} → {self.end}"


def find_opensta() -> str:
    if not (program := shutil.which("sta")):
        raise ToolError("timing needs OpenSTA's `sta` on PATH: on Debian or Ubuntu, `apt install opensta`")
    return program


def _script(top: str, library: Library) -> str:
    buffer = library.abc_constraints.read_text(encoding="utf-8").split()
    return "\n".join(
        [
            *(f"read_liberty {{{path}}}" for path in library.liberty_files),
            "read_verilog netlist.v",
            f"link_design {top}",
            "set_cmd_units -time ps -capacitance fF",
            # Or else OpenSTA credits a clock gate's delay to the paths behind it, though the clock is ideal.
            "set sta_crpr_enabled 0",
            f"create_clock -name clk -period {_PERIOD_PS} [get_ports clk]",
            "set_input_delay -clock clk 0 [get_ports p* -filter {direction == input}]",
            f"set_driving_cell -lib_cell {buffer[1]} [get_ports p* -filter {{direction == input}}]",
            "set_output_delay -clock clk 0 [all_outputs]",
            f"set_load {buffer[3]} [all_outputs]",
            "report_checks -fields {fanout} > worst.txt",
            f"foreach path [find_timing_paths -group_count {ENDPOINTS} -sort_by_slack] {{",
            "  set start [get_full_name [get_property $path startpoint]]",
            '  puts "PATH $start [get_full_name [[$path vertex] pin]] [$path slack]"',
            "}",
            "",
        ]
    )


def _name(pin: str, top: str, netlists: Mapping[str, Netlist]) -> str:
    """The designer's name for a pin of the structural Verilog, such as `c3/c120/D`."""
    netlist = netlists[top]
    *instances, last = pin.split("/")
    if not instances:
        return next(port for port, short in port_names(netlist).items() if short == last)
    names = []
    for instance in instances:
        cell = netlist.cells[int(instance[1:])]
        if cell.kind in netlists:
            netlist = netlists[cell.kind]
        elif not cell.name.endswith("@"):
            clocks = set(cell.outputs.values())
            gated = next(each for each in netlist.cells if clocks.intersection(each.inputs.values()))
            return ".".join([*names, gated.name.removesuffix("@")]) + " (enable)"
        names.append(cell.name.removesuffix("@"))
    return ".".join(names)


def slowest_paths(
    top: str, verilog: str, netlists: Mapping[str, Netlist], library: Library
) -> list[TimingPath]:
    """The worst path into each of the slowest registers and ports, the slowest first."""
    program = find_opensta()
    script = _script(top, library)

    def make(folder: Path) -> None:
        say(f"Timing {top}")
        (folder / "netlist.v").write_text(verilog, encoding="utf-8")
        (folder / "script.tcl").write_text(script, encoding="utf-8")
        lines: list[str] = []
        command = [program, "-no_init", "-no_splash", "-exit", "script.tcl"]
        status = process.run(command, cwd=folder, env=os.environ, on_line=lines.append)
        printed = "".join(lines)
        if status or "PATH " not in printed or re.search(r"(?m)^Error", printed):
            raise ToolError(f"OpenSTA could not time {top}:\n{printed[-2000:]}")
        (folder / "netlist.v").unlink()
        (folder / "paths").write_text(printed, encoding="utf-8")

    printed = cached("synthesis", (program, script, verilog), "paths", make).read_text(encoding="utf-8")
    found = [
        (float(slack), start, end)
        for start, end, slack in re.findall(r"(?m)^PATH (\S+) (\S+) (\S+)$", printed)
    ]
    paths: dict[str, TimingPath] = {}
    for slack, start, end in sorted(found):
        register = _name(end, top, netlists)
        family = re.sub(r"\d+", "", register)
        if family not in paths:
            paths[family] = TimingPath(_name(start, top, netlists), register, _PERIOD_PS - slack * 1e12)
    return list(paths.values())
