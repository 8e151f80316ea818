"""The signals that head a Tensix core's waveform. They feed nothing, so synthesis drops them."""

from collections.abc import Sequence
from typing import Protocol

from amaranth import Module, Signal, Value
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import Out

from ...common.interface import Interface
from ..circular_buffer.ports import PAGE_BITS, Need
from ..faults import BUFFER_BITS, Cause
from ..isa import DATA_MOVERS, Processor
from ..noc_ports import SEMAPHORE_WAITS
from .ports import ACTIVITY

USUAL_BUFFERS = (0, 1, 16)
"""By Metalium's convention, a kernel's two inputs and its output."""


class State(enum.Enum, shape=3):
    """What a processor is doing, or what it sleeps on."""

    STOPPED = 0
    RUNNING = 1
    HALTED = 2
    """By a fault anywhere in the core."""
    NEEDS_PAGES = 3
    NEEDS_SPACE = 4
    NEEDS_SEMAPHORE = 5
    NEEDS_NOC = 6
    NEEDS_ENGINE = 7


class CoreOutputs(Protocol):
    """The ports of `TensixCore` that the summary is drawn from."""

    fault: data.View
    activity: stream.Interface
    status: list[data.View]
    buffer_wait: list[data.View]
    noc_wait: list[data.View]
    levels: list[Signal]


def summarise(m: Module, core: CoreOutputs, *, waiting: Sequence[Value]) -> Interface:
    """Makes the signals, in the order shown. `waiting` says whether each processor's call sleeps."""
    shapes: dict[str, ShapeLike] = {}
    values: dict[str, ValueLike] = {}

    def show(name: str, shape: ShapeLike, value: ValueLike) -> None:
        shapes[name] = shape
        values[name] = value

    for processor in Processor:
        name = processor.name.lower()
        show(f"{name}_pc", 32, core.status[processor].pc)
        show(f"{name}_state", State, _state(m, core, processor, waiting[processor]))
        show(f"{name}_buffer", BUFFER_BITS, core.buffer_wait[processor].buffer)
    for number in USUAL_BUFFERS:
        if number < len(core.levels):
            show(f"level_{number}", PAGE_BITS, core.levels[number])
    for stage in ACTIVITY.members:
        show(f"{stage}_active", 1, core.activity.payload[stage])
    show("fault", Cause, core.fault.cause)

    summary = wiring.Signature({name: Out(shape) for name, shape in shapes.items()}).create(path=("shown",))
    m.d.comb += [getattr(summary, name).eq(value) for name, value in values.items()]
    return summary


def _state(m: Module, core: CoreOutputs, processor: Processor, waiting: Value) -> ValueLike:
    """The processor's `State`. Of the conditions that hold, the last wins."""
    conditions: dict[State, ValueLike] = {State.RUNNING: 1, State.NEEDS_ENGINE: waiting}
    if processor in DATA_MOVERS:
        wait = core.noc_wait[processor]
        conditions[State.NEEDS_NOC] = wait.blocked
        conditions[State.NEEDS_SEMAPHORE] = wait.op.as_value().matches(*SEMAPHORE_WAITS)
    need = core.buffer_wait[processor].need
    conditions[State.NEEDS_PAGES] = need == Need.DATA
    conditions[State.NEEDS_SPACE] = need == Need.SPACE
    conditions[State.HALTED] = core.fault.cause != Cause.NONE
    conditions[State.STOPPED] = ~core.status[processor].running

    state = Signal(State, name=f"{processor.name.lower()}_state")
    for value, condition in conditions.items():
        with m.If(condition):
            m.d.comb += state.eq(value)
    return state
