"""Tries blocks at random legal parameters."""

from dataclasses import fields
from pathlib import Path
from random import Random
from typing import Any

from ...hw.config import Config, ConfigError
from ...sim.catalogue import BLOCKS
from ...sim.tools.toolchain import VERILATOR
from ...sim.verilog.emit import Design
from ...sim.verilog.export import export
from ..harness import runner

MOST = {"columns": 3, "rows": 3}
"""An array is compiled whole."""
LONGEST_LIST = 5
_BYTE_COUNTS = 1024
"""A range that has more values than this is of sizes."""


def _draw_value(random: Random, name: str, legal: Any) -> Any:
    """Half of the values are at an end of their range. A size is mostly a few of some power of two."""
    legal = legal[: MOST.get(name)]
    if random.random() < 0.5:
        return random.choice((legal[0], legal[-1]))
    if len(legal) > _BYTE_COUNTS:
        return random.randint(1, 7) << random.randrange(legal[-1].bit_length())
    return random.choice(legal)


def draw(block: str, random: Random) -> Config:
    """One that is legal, and that the block's short test suits."""
    kind = BLOCKS[block].config
    while True:
        values = {}
        for entry in fields(kind):
            items = [_draw_value(random, entry.name, entry.metadata["legal"]) for _ in range(LONGEST_LIST)]
            is_list = isinstance(entry.default, tuple)
            values[entry.name] = tuple(items[: random.randint(1, LONGEST_LIST)]) if is_list else items[0]
        try:
            config = kind(**values)
        except ConfigError:
            continue
        if runner.SHORT_TEST in runner.cases(runner.testbench(block), config):
            return config


def lint(block: str, design: Design, folder: Path) -> None:
    """With every warning on but the emitted waivers. Any of them raises `ToolError`."""
    export({block: design}, folder)
    VERILATOR.run("verilator", "--lint-only", "-Wall", "dojix.vlt", "-F", f"{block}.f", cwd=folder)
