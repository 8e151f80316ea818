"""Uses of a NoC that hang a card, and that do no harm on this one."""

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ..build.tags import Tag, TransferFlag
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.calls import TRANSFERS, Call, Events, NocOp, as_calls, has_op
from ..machine.history import Batch, CoreHistory

_NOUNS = {NocOp.READ: "a read", NocOp.WRITE: "a write"}


def _noun(call: Call) -> str:
    """The kinds of transfer that a card counts apart."""
    return _NOUNS.get(call.op, "an atomic")  # pyright: ignore


class NocUseChecker:
    """Names two data movers that share a NoC's counters, and a linked multicast that is not followed up."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._users: dict[tuple[Place, int, str], tuple[Processor, int]] = {}
        """By core, NoC and kind of transfer, the first to make one, and its pc."""
        self._links: dict[tuple[Place, Processor, int], tuple[CoreHistory, Call]] = {}
        """By core, data mover and NoC, the linked multicast that is open."""

    def feed(self, history: CoreHistory, batch: Batch) -> None:
        firsts: list[tuple[Call, Processor]] = []
        for processor in DATA_MOVERS:
            if (events := batch.events.get(processor)) is None or not len(events):
                continue
            transfers = events[has_op(events, *TRANSFERS)]
            distinct = transfers[np.unique(transfers["pc"], return_index=True)[1]]
            firsts += [(call, processor) for call in as_calls(distinct)]
            tags = history.binaries[processor].tags[Tag.TRANSFER]
            if linked := {pc for pc, flags in tags.items() if flags & TransferFlag.LINKED}:
                self._check_links(history, processor, transfers, linked)
        self._check_sharing(history, sorted(firsts, key=lambda each: each[0].cycle))

    def finish(self) -> None:
        """Every kernel has returned."""
        for (_, processor, _), (history, link) in self._links.items():
            text = (
                "sends a linked multicast, and returns with no other after it. On a card its path stays "
                "reserved, and blocks the NoC: pass linked = false to the last multicast"
            )
            self._report(Rule.OPEN_LINK, history, processor, link, text)

    def _check_sharing(self, history: CoreHistory, calls: list[tuple[Call, Processor]]) -> None:
        for call, processor in calls:
            key = history.core, call.noc, _noun(call)
            first, pc = self._users.setdefault(key, (processor, call.pc))
            if first is not processor:
                text = (
                    f"sends {_noun(call)} on NoC {call.noc}, and so does {history.where(first, pc)}. On a "
                    "card each data mover counts only its own, and the NoC counts both, so a barrier ends "
                    "too soon or never: give each its own NoC, unless the host chooses DM_DYNAMIC_NOC"
                )
                self._report(Rule.SHARED_NOC, history, processor, call, text)

    def _check_links(
        self, history: CoreHistory, processor: Processor, transfers: Events, linked: set[int]
    ) -> None:
        for call in as_calls(transfers):
            key = history.core, processor, call.noc
            if call.pc in linked:
                self._links[key] = history, call
            elif (opened := self._links.pop(key, None)) and not call.has("multicast"):
                text = (
                    f"sends {_noun(call)} on NoC {call.noc}, while the linked multicast at "
                    f"{history.where(processor, opened[1].pc)} holds its path. On a card that can hang the "
                    "NoC: first end the chain, with a multicast that has linked = false"
                )
                self._report(Rule.OPEN_LINK, history, processor, call, text)

    def _report(self, rule: Rule, history: CoreHistory, processor: Processor, call: Call, text: str) -> None:
        self._warnings.report(Mistake(rule, history, processor, call.pc, call.cycle, text))
