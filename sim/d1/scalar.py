"""Runs a program on the `d1_scalar` block's RTL, in the native engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.config import ScalarConfig
from ...hw.d1.scalar_ports import Cause, Stall, State
from ..banks import Banks
from ..catalogue import BLOCKS
from ..elf import Executable
from ..engine.native import Engine, Topology, Trace
from ..errors import UsageError
from .build import check_threads
from .calls import CallStacks
from .outcome import Outcome, Thread

DEFAULT_MAX_CYCLES = 5_000_000
MOST_CYCLES = 10**12
SLICE_CYCLES = 1000
"""How often the host looks. It is fixed, so that a run that a fault cuts short is the same every time."""
NODE = 0


@dataclass(frozen=True)
class Watchers:
    """What to call as the program runs."""

    output: Callable[[bytes], object] | None = None
    trace: Callable[[NDArray[Any], NDArray[Any]], object] | None = None
    """Takes a slice's beats of all the `retire` streams, and of all the `complete` streams."""


def check_limit(max_cycles: int) -> None:
    if not 1 <= max_cycles <= MOST_CYCLES:
        raise UsageError(f"the cycle limit must be 1 to {MOST_CYCLES:,}, not {max_cycles}")


def run(
    program: Executable,
    config: ScalarConfig = ScalarConfig(),  # noqa: B008 - it is frozen
    *,
    threads: int = 1,
    max_cycles: int = DEFAULT_MAX_CYCLES,
    watchers: Watchers = Watchers(),
    waves: Trace | None = None,
) -> Outcome:
    """Starts `threads` at the entry point, and ends when none can go on, at a fault, or at the limit."""
    check_threads(config, threads)
    check_limit(max_cycles)
    program.check_fits(config.sram_size)
    if threads > (stacks := program.symbol("__stack_count") or threads):
        raise UsageError(f"{program.name} has stacks for {stacks} of {threads} threads: build it again")
    design, topology = BLOCKS["d1_scalar"].design(config), Topology()
    topology.add(design, entry=program.entry)
    streams = [port.group for port in design.top.ports if port.field == "valid"]
    retires = [stream for stream in streams if stream.startswith("retire")]
    completes = [stream for stream in streams if stream.startswith("complete") and watchers.trace]
    with Engine(topology, trace=waves) as engine:
        engine.run_until_idle(config.sram_size)  # With ECC, the SRAM first clears itself.
        sram = Banks(engine, NODE, config.sram, "sram.crossbar_bank")
        for address, content, size in program.segments:
            sram.load(address, content.ljust(size, b"\0"))
        for stream in ("console", *retires, *completes):
            engine.record(NODE, stream)
        engine.set(NODE, "start", (1 << threads) - 1)
        engine.run(1)
        engine.set(NODE, "start", 0)

        output, calls = bytearray(), CallStacks(threads)
        for _ in engine.slices(max_cycles, SLICE_CYCLES):
            output += (printed := engine.drain(NODE, "console")["byte"].tobytes())
            if printed and watchers.output:
                watchers.output(printed)
            calls.follow(retired := _drain(engine, retires))
            if watchers.trace:
                watchers.trace(retired, _drain(engine, completes))
            if any(State(engine.get(NODE, f"status_{n}_state")) == State.FAULTED for n in range(threads)):
                break
        return Outcome(
            program,
            tuple(_thread(engine, number, calls) for number in range(threads)),
            bytes(output),
            engine.get(NODE, "counters_cycles"),
            {stall: engine.get(NODE, f"counters_lost_{stall.name.lower()}") for stall in Stall},
            max_cycles,
            engine.cycle,
        )


def _drain(engine: Engine, streams: list[str]) -> NDArray[Any]:
    return np.concatenate([engine.drain(NODE, stream) for stream in streams])


def _thread(engine: Engine, number: int, calls: CallStacks) -> Thread:
    state, cause, pc, value, retired = (
        engine.get(NODE, f"status_{number}_{field}") for field in ("state", "cause", "pc", "value", "retired")
    )
    return Thread(number, State(state), Cause(cause), pc, value, retired, calls.of(number))
