"""Finds the signal that a deadlocked wait needed, if it went elsewhere or carried another value."""

from collections.abc import Iterator, Sequence

from ...diagnosis.waits import Wait
from ...diagnosis.words import name_cores
from .accesses import Access, Kind
from .memory import L1
from .network import Network


def stray_signals(network: Network, waits: Sequence[Wait]) -> Iterator[str]:
    """Hints for a deadlock's report, the likeliest first."""
    yield from _unheeded(network, waits)
    for wait in waits:
        if wait.subject and wait.subject.word:
            yield from _misdirected(network.l1(wait.core), wait.subject.word)


def _misdirected(memory: L1, address: int) -> Iterator[str]:
    """A copy of a flag that did not end the wait for it, or a multicast that left out the core that waits."""
    last = flag.last if (flag := memory.flags.get(address)) else None
    if last and last.kind is Kind.WRITE_TARGET and last.value is not None:
        yield (
            f"the last signal was a copy, which does not add: {_sender(last)} set "
            f"{memory.describe(address, last.thread)} to {last.value:,}. Set its source first, or count with "
            "noc_semaphore_inc()"
        )
    elif (own := memory.multicasts.get(address)) and not (last and last.transfer):
        yield (
            f"a multicast leaves out its sender: {_sender(own)} did not set its own "
            f"{memory.describe(address, own.thread)}. Use the _loopback_src form, or MCAST_INCL_SRC"
        )


def _sender(signal: Access) -> str:
    return f"{signal.thread.where(signal.pc)} on {name_cores(signal.thread.history.core)}"


def _unheeded(network: Network, waits: Sequence[Wait]) -> Iterator[str]:
    """Unicasts that nothing ever waited for, to the address or to the core of a wait that is stuck."""
    wanted = {(wait.core, wait.subject.word) for wait in waits if wait.subject and wait.subject.word}
    cores, words = {core for core, _ in wanted}, {word for _, word in wanted}
    for core, memory in network.memories.items():
        for address, flag in memory.flags.items():
            signal = flag.unheeded
            if not (signal and signal.transfer) or signal.transfer.multicast or (core, address) in wanted:
                continue
            if core in cores or address in words:
                suspect = "the semaphore's id" if core in cores else "the NoC coordinates"
                target = memory.describe(address, signal.thread)
                yield (
                    f"a signal may have gone astray: {_sender(signal)} signals {target}, which "
                    f"nothing has waited for. Check {suspect}"
                )
