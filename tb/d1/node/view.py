"""What the waves of `d1_node` open on: thread 0, the link to the east, and the units between them."""

from ....hw.config import NodeConfig
from ....hw.d1.dma.packets import Kind
from ....hw.d1.vector.ports import Writer
from ...kit.view import Section, fp32, lane, name_in, row, signals
from ..view import active_units, packets, vector


def view(config: NodeConfig) -> list[Section]:
    thread = [
        row("start", lane("start", 0, 1)),
        row("state", "status_0_state"),
        row("waits for semaphore", "watch_0_semaphore", when="watch_0_armed"),
    ]
    network = [
        row("transfer", "launched_kind", text=name_in(Kind), hold=True),
        *packets("east_out", "east_out", word=fp32),
        *packets("east_in", "east_in", word=fp32),
    ]
    data = [
        *vector("load_0", f"written_{Writer.LOAD_0.value}"),
        *vector("load_1", f"written_{Writer.LOAD_1.value}"),
        *vector("simd", f"written_{Writer.SIMD.value}"),
        *vector("store", "stored"),
    ]
    return [
        ("Thread 0", thread),
        ("Network", network),
        ("Vector pipeline", data),
        ("Units at work", [*active_units(), *signals("idle")]),
    ]
