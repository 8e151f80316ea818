"""Finds the signal that a deadlocked wait needed, if it went to another core or another semaphore."""

from collections.abc import Iterator, Sequence

from ...diagnosis.waits import Wait
from ...diagnosis.words import name_cores
from .network import Network


def stray_signals(network: Network, waits: Sequence[Wait]) -> Iterator[str]:
    """Unicasts that nothing ever waited for, to the address or to the core of a wait that is stuck."""
    wanted = {(wait.core, wait.subject.word) for wait in waits if wait.subject and wait.subject.word}
    cores, words = {core for core, _ in wanted}, {word for _, word in wanted}
    for core, memory in network.memories.items():
        for address, flag in memory.flags.items():
            signal = flag.unheeded
            if not (signal and signal.transfer) or signal.transfer.multicast or (core, address) in wanted:
                continue
            if core in cores or address in words:
                sender = signal.thread
                suspect = "the semaphore's id" if core in cores else "the NoC coordinates"
                yield (
                    f"a signal may have gone astray: {sender.where(signal.pc)} on "
                    f"{name_cores(sender.history.core)} signals {memory.describe(address, sender)}, which "
                    f"nothing has waited for. Check {suspect}"
                )
