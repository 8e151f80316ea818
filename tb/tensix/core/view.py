"""What the waves of `tensix_core` open on: its processors, and tiles on their way through it."""

from ....hw.config import TensixCoreConfig
from ....hw.tensix.core.summary import State
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import WORD_BITS
from ...kit.view import Row, Section, fp32, lane, name_in, row, signals

_MATH = "core_engine_math"


def _state(state: int) -> str | None:
    return None if state == State.STOPPED.value else name_in(State)(state).removeprefix("NEEDS_")


def processor_states(core: str = "", label: str = "") -> list[Row]:
    """Each is running, or shows what it sleeps on. `core` is the path to a core that is not the top."""
    names = [processor.name.lower() for processor in Processor]
    return [row(f"{label}{name} state", f"{core}summary_{name}_state", text=_state) for name in names]


def _tiles(label: str, stream: str) -> list[Row]:
    return [
        row(f"{label} valid", f"{_MATH}.{stream}_valid"),
        row(f"{label} lane 0", lane(f"{_MATH}.{stream}_data", 0, WORD_BITS), text=fp32, hold=True),
    ]


def view(config: TensixCoreConfig) -> list[Section]:
    buffers = [row(f"pages in buffer {number}", f"levels_{number}") for number in range(3)]
    stages = [row(stage, f"summary_{stage}_active") for stage in ("unpack", "matrix", "vector", "pack")]
    return [
        ("Processors", [row("start", "start", text=lambda mask: mask or None), *processor_states()]),
        ("Tiles", [*_tiles("to Src A", "a"), *_tiles("to Src B", "b"), *_tiles("from Dst", "o")]),
        ("Circular buffers", buffers),
        ("Units at work", [*stages, row("NoC idle", "core_noc.idle"), *signals("idle")]),
    ]
