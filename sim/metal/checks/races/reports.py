"""Puts races into words: both lines, what a card would do, and the call that mends it."""

from typing import Protocol

from ...diagnosis.mistakes import Mistake, Rule, Subject
from ...diagnosis.warnings import WarningLog
from ...diagnosis.words import name_cores
from .accesses import Access, Kind
from .clocks import Thread

_ACTIONS = {
    Kind.LOAD: "loads from",
    Kind.STORE: "stores to",
    Kind.ATOMIC: "updates",
    Kind.UNPACK: "unpacks",
    Kind.PACK: "packs into",
    Kind.READ_SOURCE: "reads from",
    Kind.READ_TARGET: "reads into",
    Kind.WRITE_SOURCE: "sends",
    Kind.WRITE_TARGET: "writes to",
}
_READS = (Kind.LOAD, Kind.UNPACK, Kind.READ_SOURCE, Kind.WRITE_SOURCE)
_NOC_READS = (Kind.READ_SOURCE, Kind.READ_TARGET)


class Site(Protocol):
    """A memory, as messages need it."""

    def describe(self, address: int, user: Thread) -> str: ...

    def is_flag(self, address: int) -> bool: ...

    def holds(self, thread: Thread, address: int) -> bool | None:
        """Whether it has reserved or waited for that page. None if it has no circular buffer there."""
        ...


def _noun(access: Access) -> str:
    if access.kind is not Kind.ATOMIC and access.transfer and access.transfer.multicast:
        return "multicast"
    return access.kind.name.lower().partition("_")[0]


def _wait_for(access: Access) -> str:
    """The call that finishes a transfer."""
    assert access.transfer
    noc, id, posted, _ = access.transfer
    thread = access.thread
    if access.kind in _NOC_READS:
        name = "read_barrier"
    elif access.kind is Kind.WRITE_SOURCE:
        name = "posted_writes_flushed" if posted else "writes_flushed"
    else:
        name = "atomic_barrier" if access.kind is Kind.ATOMIC else "write_barrier"
    is_default = noc == thread.history.binaries[thread.processor].kernel.noc
    call = f"noc_async_{name}({'' if is_default else noc})"
    return f"{call}, or its form for transaction id {id}," if id else call


class Reporter:
    """Reports each instruction once, and stays silent about what only follows from that."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._blamed: set[tuple[Thread, int]] = set()
        self._signals: dict[tuple[Thread, Thread], Access] = {}
        """The last that each thread has had from each other."""

    def report(self, rule: Rule, thread: Thread, pc: int, text: str, subject: Subject | None = None) -> None:
        self._warnings.report(
            Mistake(rule, thread.history, thread.processor, pc, thread.cycle, text, subject)
        )

    def note_signal(self, receiver: Thread, signal: Access | None) -> None:
        if signal:
            self._signals[receiver, signal.moment.thread] = signal

    def conflict(self, site: Site, earlier: Access, later: Access) -> None:
        """Two accesses to the same bytes, at least one of them a write, that nothing orders."""
        address = max(earlier.start, later.start)
        thread = later.thread
        pc = later.pc_at(address)
        other_pc = earlier.pc_at(address)
        if (earlier.thread, other_pc) in self._blamed or (thread, pc) in self._blamed:
            return
        is_flag = site.is_flag(address)
        action = "sets" if is_flag and later.kind is Kind.STORE else _ACTIONS[later.kind]
        doing = f"{action} {site.describe(address, thread)}"
        subject = Subject(word=address) if is_flag else None
        if (
            earlier.transfer
            and thread.follows(earlier.moment)
            and not (is_flag and earlier.kind not in _READS)
        ):
            self.unfinished(earlier, thread, pc, doing, "it", subject)
            return
        self._blamed.add((thread, pc))
        doing += f", in a race with {self._name(earlier, thread, other_pc)}"
        if is_flag:
            text = (
                f"{doing}. On a card either can come last and overwrite the other, so that a wait ends too "
                "soon or never: clear a semaphore after the wait that takes its signal, and before asking "
                "for the next"
            )
            self.report(Rule.SEMAPHORE_RACE, thread, pc, text, subject)
        else:
            remedy = _remedy(site, address, earlier, later)
            self.report(Rule.DATA_RACE, thread, pc, f"{doing}. On a card either can come first: {remedy}")

    def unfinished(
        self, transfer: Access, thread: Thread, pc: int, doing: str, what: str, subject: Subject | None = None
    ) -> None:
        """`thread` is `doing` something to `what`, which a transfer in its own past may still use."""
        if not self._blame(transfer.thread, transfer.pc):
            return
        if transfer.kind in _READS:
            state, outcome = "reading", "the transfer can carry the new bytes"
        else:
            state, outcome = "writing", "its data can arrive too late"
        text = f"{doing} while {self._name(transfer, thread, transfer.pc)} may still be {state} {what}"
        text += f"{self._overtaking(transfer, thread)}. On a card {outcome}: "
        assert transfer.transfer
        if transfer.transfer.posted and transfer.kind is Kind.WRITE_TARGET:
            text += "no barrier covers a posted write, so follow it with a semaphore on the same NoC"
        else:
            when = "first" if transfer.thread is thread else "after it, before signalling"
            text += f"call {_wait_for(transfer)} {when}"
        rule = Rule.UNFINISHED_READ if transfer.kind in _NOC_READS else Rule.UNFINISHED_WRITE
        self.report(rule, thread, pc, text, subject)

    def missed_value(self, site: Site, wait: Access, signal: Access) -> None:
        """A signal can change a word from the value that a wait needs, before that wait has seen it."""
        thread = wait.thread
        if (signal.thread, signal.pc) in self._blamed or not self._blame(thread, wait.pc):
            return
        remedy = (
            "call noc_semaphore_wait_min()"
            if signal.kind is Kind.ATOMIC
            else "answer one signal before the next"
        )
        text = (
            f"waits for {site.describe(wait.start, thread)} to be {wait.value:,}, in a race with "
            f"{self._name(signal, thread, signal.pc_at(wait.start))}, which changes it again. On a card the "
            f"wait can miss the value and never end: {remedy}"
        )
        self.report(Rule.SEMAPHORE_RACE, thread, wait.pc, text, Subject(word=wait.start))

    def after_pop(self, site: Site, access: Access, pop_pc: int) -> None:
        thread = access.thread
        if self._blame(thread, pc := access.pc_at(access.start)):
            text = (
                f"{_ACTIONS[access.kind]} {site.describe(access.start, thread)} after the pop at "
                f"{thread.where(pop_pc)}. On a card the producer may have filled it again: call "
                "cb_pop_front() after the last use"
            )
            self.report(Rule.USE_AFTER_POP, thread, pc, text)

    def unwritten(self, site: Site, access: Access, address: int) -> None:
        thread = access.thread
        pc = access.pc_at(address)
        if not self._blame(thread, pc):
            return
        remedy = (
            "create the semaphore on that core" if access.kind is Kind.ATOMIC else "fill or zero it first"
        )
        text = (
            f"{_ACTIONS[access.kind]} {site.describe(address, thread)}, which is uninitialised: it was never "
            f"written. On a card it holds what the last program left there: {remedy}"
        )
        self.report(Rule.UNWRITTEN_L1, thread, pc, text)

    def left_in_flight(self, transfer: Access) -> None:
        if (transfer.thread, transfer.pc) not in self._blamed:
            noun = (
                "an atomic"
                if transfer.kind is Kind.ATOMIC
                else "a read"
                if transfer.kind in _NOC_READS
                else "a write"
            )
            text = (
                f"leaves {noun} in flight at exit. It completes here, but on a card it can outlast the "
                f"program: call {_wait_for(transfer)} before returning"
            )
            self.report(Rule.IN_FLIGHT_AT_EXIT, transfer.thread, transfer.pc, text)

    def _blame(self, thread: Thread, pc: int) -> bool:
        """Whether this is the first time."""
        is_new = (thread, pc) not in self._blamed
        self._blamed.add((thread, pc))
        return is_new

    def _name(self, access: Access, reader: Thread, pc: int) -> str:
        """As `the write at send.cpp:9 on (1,0)`, with the core only if it is not that of `reader`."""
        history = access.thread.history
        core = "" if history is reader.history else f" on {name_cores(history.core)}"
        return f"the {_noun(access)} at {access.thread.where(pc)}{core}"

    def _overtaking(self, data: Access, receiver: Thread) -> str:
        """Why the signal that came after some data proves nothing, if that is because of its way."""
        signal = self._signals.get((receiver, data.thread))
        if not (signal and signal.transfer and data.transfer and data.kind is Kind.WRITE_TARGET):
            return ""
        if signal.moment.epoch < data.moment.epoch:
            return ""
        way = "the other NoC" if signal.transfer.noc != data.transfer.noc else "another virtual channel"
        return f", as the signal at {signal.thread.where(signal.pc)} takes {way} and can overtake it"


def _remedy(site: Site, address: int, earlier: Access, later: Access) -> str:
    """Within a circular buffer, the one at fault is the one that does not hold the page."""
    if earlier.thread.history is not later.thread.history:
        return "order them with noc_semaphore_inc() and noc_semaphore_wait()"
    holds = site.holds(later.thread, address)
    if holds is None:
        return "order them with a circular buffer's push and wait, or with a semaphore"
    culprit = earlier if holds else later
    calls = (
        "cb_wait_front() and cb_pop_front()"
        if culprit.kind in _READS
        else "cb_reserve_back() and cb_push_back()"
    )
    return f"keep the {_noun(culprit)} between {calls}"
