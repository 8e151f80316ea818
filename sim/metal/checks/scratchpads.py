"""Finds a transfer that starts in one of its kernel's scratchpads and runs past the end."""

from ...runtime.words import count
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from .transfers import Transfers


def check_scratchpads(transfers: Transfers, log: WarningLog) -> None:
    first = transfers.local.address
    for name, span in transfers.kernel.scratchpads().items():
        excess = first + transfers.size - span.stop
        for index in transfers.by_instruction((first >= span.start) & (first < span.stop) & (excess > 0)):
            call = transfers.call(index)
            harm = "overwrites" if transfers.reads[index] else "sends"
            text = (
                f"{harm} {count(int(excess[index]), 'byte')} past the end of scratch::{name}, which has "
                f"{len(span):,}. A card would not stop it: give the scratchpad a greater size"
            )
            log.report(
                Mistake(
                    Rule.PAST_SCRATCHPAD, transfers.history, transfers.processor, call.pc, call.cycle, text
                )
            )
