"""Finds a kernel that counts its compile-time arguments as v0.67 did, whose `accessor_args` were shorter."""

from ..build.tags import Tag
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.history import CoreHistory


def check_accessor_words(history: CoreHistory, log: WarningLog) -> None:
    for processor, binary in history.binaries.items():
        for index in binary.tags[Tag.ACCESSOR_WORD]:
            text = (
                f"reads compile-time argument {index}, which is one of a tensor's accessor_args. Those are a "
                "word longer than in v0.67: count on from next_compile_time_args_offset(), or open the "
                'device with release="0.67"'
            )
            entry = binary.executable.address("kernel_main")
            log.report(Mistake(Rule.OLD_ACCESSOR_LAYOUT, history, processor, entry, 0, text), index)
