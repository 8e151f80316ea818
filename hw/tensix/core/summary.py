"""The signals that head a Tensix core's waveform. They feed nothing, so synthesis drops them."""

from typing import Any

from amaranth import Module
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import Out

from ..circular_buffer.ports import PAGE_BITS, Need
from ..faults import BUFFER_BITS, Cause
from ..isa import DATA_MOVERS, Processor
from ..noc_ports import SEMAPHORE_WAITS
from .ports import ACTIVITY

USUAL_BUFFERS = (0, 1, 16)
"""By Metalium's habit, a kernel's two inputs and its output."""


class State(enum.Enum, shape=3):
    """What a processor is doing, or what it sleeps on."""

    STOPPED, RUNNING, HALTED, NEEDS_PAGES, NEEDS_SPACE, NEEDS_SEMAPHORE, NEEDS_NOC, NEEDS_ENGINE = range(8)


def summarise(m: Module, core: Any, *, waiting: list[Any]) -> Any:
    """An interface that is drawn from the core's outputs, and from whether each processor's call sleeps."""
    buffers = [number for number in USUAL_BUFFERS if number < len(core.levels)]
    shapes: dict[str, Any] = {}
    for name in (processor.name.lower() for processor in Processor):
        shapes |= {f"{name}_pc": 32, f"{name}_state": State, f"{name}_buffer": BUFFER_BITS}
    shapes |= {f"level_{number}": PAGE_BITS for number in buffers}
    shapes |= {f"{stage}_active": 1 for stage in ACTIVITY.members} | {"fault": Cause}
    summary = wiring.Signature({name: Out(shape) for name, shape in shapes.items()}).create(path=("shown",))

    values = {f"level_{number}": core.levels[number] for number in buffers} | {"fault": core.fault.cause}
    values |= {f"{stage}_active": core.activity.payload[stage] for stage in ACTIVITY.members}
    for processor in Processor:
        name = processor.name.lower()
        values |= {
            f"{name}_pc": core.status[processor].pc,
            f"{name}_buffer": core.buffer_wait[processor].buffer,
        }
        _classify(m, getattr(summary, f"{name}_state"), core, processor, waiting[processor])
    m.d.comb += [getattr(summary, name).eq(value) for name, value in values.items()]
    return summary


def _classify(m: Module, state: Any, core: Any, processor: Processor, waiting: Any) -> None:
    need = core.buffer_wait[processor].need
    conditions = {State.RUNNING: 1, State.NEEDS_ENGINE: waiting}
    if processor in DATA_MOVERS:
        wait = core.noc_wait[processor]
        conditions[State.NEEDS_NOC] = wait.blocked
        conditions[State.NEEDS_SEMAPHORE] = wait.op.as_value().matches(*SEMAPHORE_WAITS)
    conditions |= {
        State.NEEDS_PAGES: need == Need.DATA,
        State.NEEDS_SPACE: need == Need.SPACE,
        State.HALTED: core.fault.cause != Cause.NONE,
        State.STOPPED: ~core.status[processor].running,
    }
    for value, condition in conditions.items():  # The last that holds wins.
        with m.If(condition):
            m.d.comb += state.eq(value)
