"""Names a `_with_state` call whose command buffer is not as a `_set_state` left it.

The kernel keeps that state, and sends a note before such a call: see dojix/dataflow/command_buffers.h.
"""

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Control, Group, Processor
from ..build.notes import Note, Prepared
from ..build.tags import Tag, TransferFlag
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.calls import TRANSFERS, Call, Events, NocOp, as_calls, has_op
from ..machine.history import Batch, CoreHistory

_NOUNS = {
    Prepared.READ: "a read",
    Prepared.WRITE: "an acknowledged write",
    Prepared.POSTED_WRITE: "a posted write",
    Prepared.MULTICAST: "a multicast",
    Prepared.ATOMIC: "an atomic",
    Prepared.INLINE_WRITE: "an acknowledged inline write",
    Prepared.POSTED_INLINE_WRITE: "a posted inline write",
}
_OPS = {Prepared.READ: NocOp.READ, Prepared.ATOMIC: NocOp.INCREMENT}
"""Every other kind is a write."""


class CommandBufferChecker:
    """Does nothing for a kernel that has no `_with_state` call."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._ordinary: dict[tuple[Place, Processor], Events] = {}
        """For each data mover, the last ordinary transfer of each op on each NoC to each remote core."""

    def feed(self, history: CoreHistory, batch: Batch) -> None:
        for processor in batch.events.keys() & DATA_MOVERS:
            tags = history.binaries[processor].tags[Tag.TRANSFER]
            if stateful := [pc for pc, flags in tags.items() if flags & TransferFlag.WITH_STATE]:
                self._feed(history, processor, batch.events[processor], stateful)

    def _feed(self, history: CoreHistory, processor: Processor, events: Events, stateful: list[int]) -> None:
        key = (history.core, processor)
        ordinary = events[has_op(events, *TRANSFERS) & ~np.isin(events["pc"], stateful)]
        ordinary = np.concatenate([self._ordinary.get(key, ordinary[:0]), ordinary])
        notes = events[has_op(events, Control.NOTE) & (events["a"] & 0xFF == Note.SPOILT_STATE)]
        for note in as_calls(notes[np.unique(notes["pc"], return_index=True)[1]]):
            text = _explain(history, processor, note, ordinary[ordinary["cycle"] < note.cycle])
            self._warnings.report(
                Mistake(Rule.STALE_NOC_STATE, history, processor, note.pc, note.cycle, text)
            )
        kinds = ordinary["held"] >> 32 << 16 | ordinary["group"].astype(np.uint64) << 8 | ordinary["function"]
        latest = len(ordinary) - 1 - np.unique(kinds[::-1], return_index=True)[1]
        self._ordinary[key] = ordinary[np.sort(latest)]


def _explain(history: CoreHistory, processor: Processor, note: Call, earlier: Events) -> str:
    _, bits, needed, held = note.a.to_bytes(4, "little")
    noc, lacks_size, overwritten = (bits >> bit & 1 for bit in range(3))
    start = f"sends {_NOUNS[Prepared(needed)]} with the state of a command buffer on NoC {noc}"
    if held == Prepared.NOTHING or (held == needed and lacks_size):
        missing = "its size" if held else "that state"
        form = "the one-packet form of " if held else ""
        return (
            f"{start}, but nothing has set {missing}. A card would use what an earlier program left there. "
            f"Call {form}the matching _set_state first"
        )
    suspects = earlier[
        has_op(earlier, _OPS.get(Prepared(held), NocOp.WRITE))
        & (earlier["group"] == Group.NOC_0.value + noc)
        & (earlier["held"] >> 32 == note.b)
    ]
    if not overwritten or not len(suspects):
        return (
            f"{start}, which was set for {_NOUNS[Prepared(held)]}. A card would send that, and count the "
            "other, so a barrier may never return. Give the _set_state and the _with_state the same options"
        )
    other = history.where(processor, int(suspects["pc"][-1]))
    return (
        f"{start}, which {other} has since overwritten with {_NOUNS[Prepared(held)]}. A card would take "
        "that transfer's kind, remote core and size. Call _set_state again after it"
    )
