"""The core with every block in it stubbed out, which leaves its glue, and the names of the stubs' pins."""

from typing import Any

from ....hw.tensix.circular_buffer.top import CircularBuffers
from ....hw.tensix.isa import Processor
from ....hw.tensix.math.top import TileMath
from ....hw.tensix.noc.top import TensixNoc
from ....hw.tensix.pack.top import Packer
from ....hw.tensix.riscv.top import TensixRiscv
from ....hw.tensix.unpack.top import Unpacker
from ...kit import case
from ...kit.shell import Shell
from .bench import CoreRig

GLUE = Shell(TensixNoc, CircularBuffers, Unpacker, TileMath, Packer, TensixRiscv)
UNPACKERS = ("engine_unpacker_a__", "engine_unpacker_b__")
MATH = "engine_math__"
PACKER = "engine_packer__"


def glue_case(*, cycles: int) -> Any:
    return case(cycles=cycles, top=GLUE)


def riscv(processor: Processor) -> str:
    return f"{processor.name.lower()}_processor_riscv__"


def idle_pins(rig: CoreRig) -> list[str]:
    return [port.name for port in rig.ports if port.name.endswith("__idle")]


def put_at_rest(rig: CoreRig) -> None:
    """Every stub says that it is idle."""
    for pin in idle_pins(rig):
        rig.write(pin, 1)
