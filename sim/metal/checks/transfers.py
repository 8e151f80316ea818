"""A data mover's reads and writes in one batch, with the tensors at their ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.noc_ports import NOC_ADDRESS
from ..build.plan import Extent, KernelPlan
from ..machine.calls import Call, Events, NocOp, as_calls, has_flag, has_op
from ..machine.history import Batch, CoreHistory

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]
NO_EXTENT = -1


class End(NamedTuple):
    """One end of each transfer."""

    address: Numbers
    extent: Numbers
    """The number of the kernel's extent that it starts in or just past, or `NO_EXTENT`."""
    room: Numbers
    """The bytes from `address` to the end of that extent."""


@dataclass(frozen=True)
class Transfers:
    """One data mover's transfers, as arrays that have an element for each of `events`."""

    history: CoreHistory
    processor: Processor
    events: Events
    reads: Flags
    size: Numbers
    local: End
    remote: End
    to_itself: Flags
    """Whether it is a unicast whose remote end is on its own core."""

    @property
    def kernel(self) -> KernelPlan:
        return self.history.binaries[self.processor].kernel

    def by_instruction(self, chosen: Flags) -> list[int]:
        """Of the chosen transfers, the index of the first that each instruction made."""
        return np.flatnonzero(chosen)[np.unique(self.events["pc"][chosen], return_index=True)[1]].tolist()

    def call(self, index: int) -> Call:
        return as_calls(self.events[index : index + 1])[0]


def find_transfers(history: CoreHistory, batch: Batch) -> Iterator[Transfers]:
    """A `Transfers` for each of the core's data movers that made any."""
    plan = history.machine.floorplan
    for processor in DATA_MOVERS:
        if (events := batch.events.get(processor)) is None:
            continue
        if not len(events := events[has_op(events, NocOp.READ, NocOp.WRITE) & (events["b"] > 0)]):
            continue
        extents = history.binaries[processor].kernel.extents
        x, y, address = (_field(events, name) for name in ("x", "y", "address"))
        unicast = ~has_flag(events, "multicast")
        in_dram = unicast & np.isin(x, [column for column, _ in plan.banks])
        own_x, own_y = plan.cores[history.core]
        yield Transfers(
            history,
            processor,
            events,
            reads=has_op(events, NocOp.READ),
            size=events["b"].astype(np.int64),
            local=_end(extents, events["a"].astype(np.int64), np.zeros_like(in_dram)),
            remote=_end(extents, address, in_dram),
            to_itself=unicast & (x == own_x) & (y == own_y),
        )


def _field(events: Events, name: str) -> Numbers:
    field = NOC_ADDRESS[name]
    return (events["held"] >> field.offset & (1 << field.width) - 1).astype(np.int64)


def _end(extents: tuple[Extent, ...], address: Numbers, in_dram: Flags) -> End:
    """Finds each address's extent by binary search. They are sorted, if DRAM is taken to lie above L1."""
    dram_base = 1 << NOC_ADDRESS["address"].width
    spans = [
        [each.is_dram * dram_base + edge for edge in (each.start, each.end, each.stop)] for each in extents
    ]
    starts, ends, stops = np.array([*spans, [0, 0, 0]], np.int64).T  # The last is for `NO_EXTENT`.
    place = address + in_dram * dram_base
    number = np.searchsorted(starts[:-1], place, side="right") - 1
    return End(address, np.where(place < stops[number], number, NO_EXTENT), ends[number] - place)
