"""Proves that each module's Verilog equals the RTLIL that Amaranth wrote, by equivalence checking on a miter.

Registers, arrays and instances are cut points, matched by name. From any state and any inputs, the two must
agree on every output, every named wire, every instance's inputs and the next state. They must also agree on
the initial state. A module that is proved with its children cut out is proved in any hierarchy.
"""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ..tools.cache import cached, say
from ..tools.process import in_parallel
from ..tools.toolchain import YOSYS, version
from .emit import Design, Module, Origin

_INITIAL_STATE = r"""
// While its clock is inactive a register is given its initial value, so one proof covers that and the clock.
module \$dff (CLK, D, Q);
  parameter WIDTH = 1, CLK_POLARITY = 1'b1;
  parameter [WIDTH-1:0] _TECHMAP_WIREINIT_Q_ = 0;
  wire [WIDTH-1:0] _TECHMAP_REMOVEINIT_Q_ = {WIDTH{1'b1}};
  input CLK;
  input [WIDTH-1:0] D;
  output [WIDTH-1:0] Q;
  \$dff #(.WIDTH(WIDTH), .CLK_POLARITY(1'b1)) _TECHMAP_REPLACE_ (
    .CLK(CLK), .D(CLK == CLK_POLARITY[0] ? D : _TECHMAP_WIREINIT_Q_), .Q(Q)
  );
endmodule
"""
_ONE_ROW = r"""
// Stands for a RAM with one read port by one row of it, which may be any and may hold anything.
module \$mem_v2 (RD_CLK, RD_EN, RD_ARST, RD_SRST, RD_ADDR, RD_DATA, WR_CLK, WR_EN, WR_ADDR, WR_DATA);
  parameter MEMID = "", SIZE = 1, OFFSET = 0, ABITS = 1, WIDTH = 1, INIT = 0, RD_PORTS = 1, WR_PORTS = 1;
  parameter RD_CLK_ENABLE = 0, RD_CLK_POLARITY = 0, RD_TRANSPARENCY_MASK = 0, RD_COLLISION_X_MASK = 0;
  parameter RD_WIDE_CONTINUATION = 0, RD_CE_OVER_SRST = 0;
  parameter RD_ARST_VALUE = 0, RD_SRST_VALUE = 0, RD_INIT_VALUE = 0;
  parameter WR_CLK_ENABLE = 0, WR_CLK_POLARITY = 0, WR_PRIORITY_MASK = 0, WR_WIDE_CONTINUATION = 0;
  input RD_CLK, RD_EN, RD_ARST, RD_SRST;
  input [ABITS-1:0] RD_ADDR;
  output [WIDTH-1:0] RD_DATA;
  input [WR_PORTS-1:0] WR_CLK;
  input [WR_PORTS*ABITS-1:0] WR_ADDR;
  input [WR_PORTS*WIDTH-1:0] WR_EN, WR_DATA;
  wire [ABITS-1:0] any_row;
  wire [WIDTH-1:0] any_contents, any_data;
  wire [31:0] same_size = SIZE;
  wire [ABITS-1:0] same_address = RD_ADDR;
  wire [WIDTH-1:0] same_contents = port[WR_PORTS-1].after;
  assign RD_DATA = any_data;
  genvar n;
  for (n = 0; n < WR_PORTS; n = n + 1) begin : port
    wire writes = WR_CLK[n] == WR_CLK_POLARITY[n] && WR_ADDR[n*ABITS+:ABITS] == any_row;
    wire [WIDTH-1:0] mask = WR_EN[n*WIDTH+:WIDTH] & {WIDTH{writes}};
    wire [WIDTH-1:0] earlier, after = earlier & ~mask | WR_DATA[n*WIDTH+:WIDTH] & mask;
    if (n) assign earlier = port[n-1].after;
    else assign earlier = any_contents;
  end
endmodule
"""
_SIDES = "rtlil verilog"
# SAT sweeping merges the two sides' equal nodes, which as a rule leaves nothing. A register with no name to
# match it by would still be in the miter, so what is left gets a sequential proof.
_SOLVE = "&read miter.aig; &st; &fraig -x -C 1000; &put; dprove; print_status"


def _script(module: Module) -> list[str]:
    script = ["read_verilog -lib boxes.v", "read_rtlil module.il", "read_verilog module.v", "proc -norom"]
    script += [f"setattr -set keep 1 {_SIDES} %% w:* w:$* %d %i", "opt_reduce", "opt_clean"]
    script += ["memory_collect", "memory_nordff"]
    for memory in module.memories:
        inner = f"w:{memory}.* w:{memory}.any_* %d w:{memory}.same_* %d"
        script += [f"techmap -map one_row.v c:{memory} r:RD_PORTS=1 %i", f"rename -hide {inner}"]
        script.append(f"expose -input w:{memory}.any_*")
    script += ["memory_map", "dffunmap", "techmap -max_iter 1 -map initial_state.v t:$dff"]
    script += [f"expose -shared -evert -evert-dff {_SIDES}", "setattr -unset keep", "setundef -zero"]
    # The same arithmetic on both sides becomes one cell here, which spares the solver a multiplier.
    # Yosys 0.69 changes the value of a signed `$shift` when it narrows one.
    script += [
        "opt_clean -purge",
        "wreduce -keepdc t:$shift r:A_SIGNED=1 %i %n",
        f"miter -equiv -flatten {_SIDES} miter",
    ]
    script += ["hierarchy -top miter", "opt -keepdc -fast -share_all -nodffe -nosdff -purge"]
    return [*script, "techmap", "aigmap", "setundef -zero -init", "write_aiger -zinit miter.aig"]


def _renamed(origin: Origin) -> str:
    """The RTLIL, with the names that its wires, memories and instances have in the Verilog."""
    names = {old.removeprefix("\\"): new for old, new in origin.names.items()}
    return re.sub(r'(?<=\\)[^\s"\\]+', lambda name: names.get(name[0], name[0]), origin.rtlil)


def _is_proved(design: Design, origins: Mapping[str, Origin], module: Module) -> bool:
    # Modules go by their digests, so that designs share the work.
    files = design.standalone_files(module)
    files["module.v"] = files["module.v"].replace(f"module {design.digests[module.name]}", "module verilog")
    rtlil = re.sub(r"(?m)^module \S+$", r"module \\rtlil", _renamed(origins[module.name]))
    files["module.il"] = re.sub(r"(?m)(?<=^  cell \\)\w+", lambda child: design.digests[child[0]], rtlil)
    files |= {
        "initial_state.v": _INITIAL_STATE,
        "one_row.v": _ONE_ROW,
        "script.ys": "\n".join(_script(module)),
    }

    def make(folder: Path) -> None:
        say(f"Proving {module.name}")
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        YOSYS.run("yosys", "-q", "-q", "script.ys", cwd=folder)
        printed = YOSYS.run("yosys-abc", "-q", _SOLVE, cwd=folder)
        for name in (*files, "miter.aig"):
            (folder / name).unlink()
        (folder / "verdict").write_text(printed, encoding="utf-8")

    verdict = cached("proofs", (version(YOSYS), _SOLVE, files), "verdict", make).read_text(encoding="utf-8")
    return "Status = 1 " in verdict


def unproved(design: Design, origins: Mapping[str, Origin]) -> list[str]:
    """The names of the modules whose Verilog is not proved to equal their RTLIL."""
    verdicts = in_parallel(partial(_is_proved, design, origins), design.modules.values())
    return [name for name, is_proved in zip(design.modules, verdicts, strict=True) if not is_proved]
