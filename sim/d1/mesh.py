"""Runs a program on a mesh of `d1_node` blocks' RTL, in the native engine."""

from pathlib import Path

from ...hw.config import NodeConfig
from ..engine.native import Trace
from ..programs.elf import Executable
from ..runtime.arguments import check_limit
from ..runtime.errors import warn
from ..runtime.timeline import check_path
from .dram import Dram, dram_for
from .machine.base import DEFAULT_MAX_CYCLES, Watchers, check_program
from .machine.mesh import Mesh, mesh_places
from .machine.outcome import Outcome


def run(
    program: Executable,
    mesh: tuple[int, int] = (1, 1),
    config: NodeConfig = NodeConfig(),  # noqa: B008 - it is frozen
    *,
    dram: Dram | None = Dram(),  # noqa: B008
    threads: int = 1,
    max_cycles: int = DEFAULT_MAX_CYCLES,
    watchers: Watchers = Watchers(),  # noqa: B008
    waves: Trace | None = None,
    timeline: Path | None = None,
) -> Outcome:
    """Runs the same program on every node. Otherwise it is as `scalar.run`."""
    check_program(program, config, threads)
    check_limit(max_cycles)
    if timeline is not None:
        check_path(timeline)
    with Mesh(
        mesh, config, dram=dram_for(dram, mesh_places(mesh)[-1][1] + 1, config), waves=waves
    ) as machine:
        machine.load_program(program)
        outcome = machine.run(program, threads, max_cycles, watchers, timeline=timeline)
    warn(outcome.warnings)
    return outcome
