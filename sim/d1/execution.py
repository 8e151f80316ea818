"""The launch of a whole program that `Launcher.execute` makes: quick, because it watches almost nothing."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..programs.elf import Executable
from ..runtime.errors import DeviceError
from .machine.failure import raise_if_failed
from .machine.mesh import Mesh
from .report import Execution
from .types import Place

Loads = Mapping[Place, Sequence[tuple[int, bytes]]]
"""For each node, the addresses in its SRAM and the bytes to put there."""


def check_below(program: Executable, floor: int) -> None:
    """Refuses a program that would reach the buffers, which start at `floor`."""
    end = max(segment.address + segment.size for segment in program.segments)
    if end > floor:
        raise DeviceError(
            f"{program.name} needs {end:,} bytes of SRAM with its stacks, but the buffers leave {floor:,}"
        )
    if program.symbol("malloc") and (program.symbol("__heap_end") or 0) > floor:
        raise DeviceError(f"{program.name}'s heap runs into the buffers: build it with memory={floor}")


def check_loads(loads: Loads, nodes: Collection[Place], floor: int) -> None:
    if strangers := [place for place in loads if place not in nodes]:
        raise DeviceError(f"loads names {strangers[0]!r}, which is not one of `nodes`")
    for place, parts in loads.items():
        for address, content in parts:
            size = memoryview(content).nbytes
            if not 0 <= address <= floor - size:
                raise DeviceError(
                    f"a load of {size:,} bytes at {address:#x} in node {place} is not within "
                    f"the SRAM below the buffers, which ends at {floor:#x}"
                )


def execute_on(
    mesh: Mesh,
    program: Executable,
    loads: Loads,
    *,
    threads: int,
    max_cycles: int,
    expected_cycles: int | None,
) -> Execution:
    """Loads a mesh that is just out of reset, and runs it to the end."""
    mesh.load_program(program)
    for node, place in enumerate(mesh.places):
        for address, content in loads.get(place, ()):
            mesh.load(node, int(address), bytes(content))
    start = mesh.engine.cycle
    outcome = mesh.run_unchecked(program, threads, max_cycles, expected_cycles)
    raise_if_failed(outcome, None)
    places = mesh.ranks.all_gather(mesh.places)
    printed = zip(places, mesh.ranks.all_gather(mesh.drain("console")), strict=True)
    return Execution(
        start=start,
        end=outcome.end,
        seconds=mesh.seconds,
        counters=dict(zip(places, mesh.counters(), strict=True)),
        dram_bytes=mesh.engine.axi_bytes,
        marks={
            (place, thread): beats["cycle"][beats["thread"] == thread].astype(np.int64)
            for place, beats in printed
            for thread in range(threads)
        },
    )
