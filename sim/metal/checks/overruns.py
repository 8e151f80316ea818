"""Finds, from their events, the stray transfers and stores that the kernel headers do not stop."""

from collections.abc import Iterator

import numpy as np

from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ..diagnosis.incidents import Incident, found_in
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.tensor_faults import past_end
from ..diagnosis.warnings import WarningLog
from ..machine.calls import Call
from ..machine.history import Batch, CoreHistory
from .transfers import NO_EXTENT, End, Flags, Transfers


def stray_stores(history: CoreHistory, batch: Batch) -> Iterator[Incident]:
    """For each tensor in L1, a data mover's first store past its end. The hardware faults beyond L1."""
    for processor, accesses in batch.accesses.items():
        if processor not in DATA_MOVERS:
            continue
        stores = accesses[accesses["write"] != 0]
        addresses = stores["address"]
        for extent in history.binaries[processor].kernel.extents if len(stores) else ():
            stop = min(extent.stop, history.machine.config.l1_size)
            past = (addresses >= extent.end) & (addresses < stop) & (not extent.is_dram)
            for cycle, pc in stores[past][["cycle", "pc"]][:1].tolist():
                message = f"stores {past_end(extent, history, processor)}"
                yield found_in(history, processor, Call(cycle, pc), Cause.WRITE_PAST_TENSOR, message)


class OverrunChecker:
    """Finds reads past a tensor's end, writes that run on into the next, and copies that overlap."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._filled: dict[tuple[Place, Processor, int, int], int] = {}
        """By core, processor, pc and extent, the cycle of the first write that reached that extent's end."""

    def feed(self, transfers: Transfers) -> Iterator[Incident]:
        history = transfers.history
        processor = transfers.processor
        self._note_overlaps(transfers)
        for source, target, chosen in (
            (transfers.remote, transfers.local, transfers.reads),
            (transfers.local, transfers.remote, ~transfers.reads),
        ):
            self._note_crossings(transfers, target, chosen)
            past = chosen & (source.extent != NO_EXTENT) & (transfers.size > source.room)
            for index in transfers.by_instruction(past):
                extent = transfers.kernel.extents[source.extent[index]]
                message = f"reads {past_end(extent, history, processor)}"
                yield found_in(history, processor, transfers.call(index), Cause.READ_PAST_TENSOR, message)

    def _note_overlaps(self, transfers: Transfers) -> None:
        distance = np.abs(transfers.local.address - transfers.remote.address)
        for index in transfers.by_instruction(
            transfers.to_itself & (distance > 0) & (distance < transfers.size)
        ):
            self._warn(
                transfers,
                index,
                Rule.OVERLAPPING_COPY,
                "copies between overlapping bytes of its own L1, which has no defined result",
            )

    def _note_crossings(self, transfers: Transfers, target: End, chosen: Flags) -> None:
        """Warns of an instruction that fills one tensor and goes on into the next.

        The kernel has both, so it may mean to.
        """
        extents = transfers.kernel.extents
        pcs = transfers.events["pc"]
        mover = transfers.history.core, transfers.processor
        for number in np.unique(target.extent[chosen & (target.extent != NO_EXTENT)]).tolist():
            extent = extents[number]
            inside = chosen & (target.extent == number)
            for index in transfers.by_instruction(inside & (transfers.size == target.room)):
                self._filled.setdefault((*mover, int(pcs[index]), number), transfers.call(index).cycle)
            for index in transfers.by_instruction(inside & (target.address == extent.start)):
                filled = self._filled.get((*mover, int(pcs[index]), number - 1))
                below = extents[number - 1]
                if filled is not None and filled < transfers.call(index).cycle and below.end == extent.start:
                    self._warn(
                        transfers,
                        index,
                        Rule.RUNS_INTO_NEXT_TENSOR,
                        f"writes to the end of {below.name}, and on into {extent.name}",
                    )

    def _warn(self, transfers: Transfers, index: int, rule: Rule, text: str) -> None:
        call = transfers.call(index)
        self._warnings.report(
            Mistake(rule, transfers.history, transfers.processor, call.pc, call.cycle, text), text
        )
