"""Runs a program on the `d1_scalar` block's RTL, in the native engine."""

from ...hw.config import ScalarConfig
from ..catalogue import BLOCKS
from ..engine.native import Topology, Trace
from ..programs.elf import Executable
from ..runtime.arguments import check_limit
from .machine.base import DEFAULT_MAX_CYCLES, Machine, Watchers, check_program
from .machine.outcome import Outcome


def run(
    program: Executable,
    config: ScalarConfig = ScalarConfig(),  # noqa: B008 - it is frozen
    *,
    threads: int = 1,
    max_cycles: int = DEFAULT_MAX_CYCLES,
    watchers: Watchers = Watchers(),  # noqa: B008
    waves: Trace | None = None,
) -> Outcome:
    """Starts `threads` at the entry point, and ends when none can go on, at a fault, or at the limit."""
    check_program(program, config, threads)
    check_limit(max_cycles)
    topology = Topology()
    topology.add(BLOCKS["d1_scalar"].design(config))
    with Machine(topology, [(0, 0)], config, waves) as machine:
        machine.load_program(program)
        return machine.run(program, threads, max_cycles, watchers)
