"""Takes the power-up values out of emitted Verilog. An FPGA can use them, and a chip has none."""

import re
from dataclasses import replace

from .emit import Design
from .syntax import WAKE

_REGISTER = re.compile(r"(?m)^(  (?:output )?reg .*?) = \d+'[bh][0-9a-f]+")
_CONTENTS = re.compile(r"(?m)^\n  initial begin\n    (\w+)\[.*\n(?:    .*\n)*  end\n")


def _stripped(text: str) -> str:
    written = set(re.findall(r"(?m)^ +(\w+)\[.*\] <=", text))
    text = _CONTENTS.sub(lambda block: "" if block[1] in written else block[0], text)
    return _REGISTER.sub(r"\1", text).replace(f"reg {WAKE} = 0;", f"wire {WAKE} = 0;")


def without_initial_values(design: Design) -> Design:
    """Every register and RAM then powers up unknown. An array that is never written is a ROM, and stays.

    Arrays' contents come last in a module, so its logic keeps its line numbers.
    """
    modules = {name: replace(module, text=_stripped(module.text)) for name, module in design.modules.items()}
    return Design(modules)
