"""What the waves of `d1_vector` open on."""

from ....hw.config import VectorConfig
from ....hw.d1.scalar.ports import DISPATCH_WIDTH
from ....hw.d1.vector.ports import Writer
from ...kit.view import Section, hexadecimal, lane, row, signals
from ...riscv.view import mnemonic
from ..view import active_units, vector


def view(config: VectorConfig) -> list[Section]:
    dispatched = [
        row(f"dispatch_{n}", f"dispatch_{n}_instruction", text=mnemonic(64)) for n in range(DISPATCH_WIDTH)
    ]
    written = []
    for writer in (Writer.LOAD_0, Writer.LOAD_1, Writer.SIMD, Writer.MATRIX):
        label, stream = writer.name.lower(), f"written_{writer.value}"
        written += [row(f"{label} writes", f"{stream}_vd", text="v{}".format), vector(label, stream)[-1]]
    stored = [*vector("store", "stored"), row("address", "stored_address", text=hexadecimal, hold=True)]
    state = [
        row("thread 0 busy", lane("busy", 0, 1)),
        *active_units(),
        row("instructions issued", "counters_issued"),
        row("cycles of dependency", "counters_lost_dependency"),
        *signals("idle"),
    ]
    return [("Instructions", dispatched), ("Registers", written), ("Stores", stored), ("State", state)]
