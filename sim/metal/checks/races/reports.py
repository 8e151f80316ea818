"""Puts races into words: both lines, what a card would do, and the call that mends it."""

from typing import Protocol

from .....hw.tensix.faults import Cause
from .....hw.tensix.grid.floorplan import Place
from ...diagnosis.mistakes import Mistake, Rule, Subject
from ...diagnosis.warnings import WarningLog
from ...diagnosis.words import name_cores
from . import remedies
from .accesses import READS, Access, Kind
from .buffers import BufferState, Handover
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
_NOC_READS = (Kind.READ_SOURCE, Kind.READ_TARGET)


class Site(Protocol):
    """A memory, as messages need it."""

    def describe(self, address: int, user: Thread) -> str: ...

    def is_flag(self, address: int) -> bool: ...

    def buffer_at(self, thread: Thread, address: int) -> BufferState | None: ...


def _wait_for(access: Access) -> str:
    """The call that finishes a transfer."""
    assert access.transfer
    noc, id, posted, *_ = access.transfer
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
        self._at_fault: set[Thread] = set()
        self._signals: dict[tuple[Place, Thread], Access] = {}
        """The last that each core has had from each thread."""

    def report(self, rule: Rule, thread: Thread, pc: int, text: str, subject: Subject | None = None) -> None:
        self._at_fault.add(thread)
        self._warnings.report(
            Mistake(rule, thread.history, thread.processor, pc, thread.cycle, text, subject)
        )

    def note_signal(self, receiver: Thread, signal: Access | None) -> None:
        if signal:
            self._signals[receiver.history.core, signal.moment.thread] = signal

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
            and not (is_flag and earlier.kind not in READS)
        ):
            is_twin = earlier.kind is later.kind and earlier.thread is thread and other_pc == pc
            otherwise = ", or advance the address between them" if is_twin else ""
            self.unfinished(earlier, thread, pc, doing, "it", subject, otherwise)
            return
        if earlier.modifies and later.kind not in READS:
            self.lost_update(site, later, earlier)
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
            if earlier.thread.history is thread.history:
                buffer = site.buffer_at(thread, address)
                remedy = remedies.for_race_within_core(buffer, address, earlier, later)
            else:
                signal = self._signals.get((thread.history.core, earlier.thread))
                remedy = remedies.for_race_between_cores(earlier, later, signal)
            self.report(Rule.DATA_RACE, thread, pc, f"{doing}. On a card either can come first: {remedy}")

    def unfinished(
        self,
        transfer: Access,
        thread: Thread,
        pc: int,
        doing: str,
        what: str,
        subject: Subject | None = None,
        otherwise: str = "",
    ) -> None:
        """`thread` is `doing` something to `what`, which a transfer in its own past may still use."""
        if not self._blame(transfer.thread, transfer.pc):
            return
        if transfer.kind in READS:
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
            text += f"call {_wait_for(transfer)} {when}{otherwise}"
        rule = Rule.UNFINISHED_READ if transfer.kind in _NOC_READS else Rule.UNFINISHED_WRITE
        self.report(rule, thread, pc, text, subject)

    def lost_update(self, site: Site, signal: Access, store: Access) -> None:
        """A signal can land between a load from a flag and the store that modifies it."""
        thread = store.thread
        if self._blame(thread, store.pc):
            text = (
                f"loads and then sets {site.describe(store.start, thread)}, in a race with "
                f"{self._name(signal, thread, signal.pc_at(store.start))}. That is not atomic, even as a "
                "Semaphore's up() or down(), so on a card a signal in between is lost: add with "
                "noc_semaphore_inc(), on this core too, and wait for the running total"
            )
            self.report(Rule.SEMAPHORE_RACE, thread, store.pc, text, Subject(word=store.start))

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
            buffer = site.buffer_at(thread, access.start)
            remedy = buffer and remedies.beyond_request(buffer, access, access.start)
            text = (
                f"{_ACTIONS[access.kind]} {site.describe(access.start, thread)} after the pop at "
                f"{thread.where(pop_pc)}. On a card the producer may have filled it again: "
                f"{remedy or 'call cb_pop_front() after the last use'}"
            )
            self.report(Rule.USE_AFTER_POP, thread, pc, text)

    def unwritten(self, site: Site, access: Access, address: int) -> None:
        thread = access.thread
        pc = access.pc_at(address)
        if not self._blame(thread, pc):
            return
        remedy = remedies.for_unwritten(site.buffer_at(thread, address), access, address)
        text = (
            f"{_ACTIONS[access.kind]} {site.describe(address, thread)}, which is uninitialised: it was never "
            f"written. On a card it holds what the last program left there: {remedy}"
        )
        self.report(Rule.UNWRITTEN_L1, thread, pc, text)

    def early_pop(self, thread: Thread, pc: int, index: int, pages: int, push: Handover) -> None:
        """The hardware gives the same warning if the push really is later."""
        if thread not in self._at_fault:
            text = (
                f"pops pages of cb {index} with no wait for the push at {push.moment.thread.where(push.pc)}. "
                "On a card the pop can come first, and the next wait then ends too soon: call "
                f"cb_wait_front({index}, {pages}) first"
            )
            place = thread.history, thread.processor, pc, thread.cycle
            self._warnings.report(Mistake(Cause.POP_OF_UNPUSHED, *place, text, Subject(buffer=index)), index)

    def stale_page(self, site: Site, send: Access, push: Handover) -> None:
        thread = send.thread
        if self._blame(thread, send.pc):
            text = (
                f"sends {site.describe(send.start, thread)} to DRAM, but the push at "
                f"{push.moment.thread.where(push.pc)} handed it over with a tile that was already sent. On a "
                "card too the result repeats that tile: call pack_tile() for every page that is pushed"
            )
            self.report(Rule.STALE_PAGE, thread, send.pc, text)

    def reserved(self, site: Site, access: Access) -> None:
        """The access is to the part of L1 that starts the processors, or holds their code."""
        thread = access.thread
        if self._blame(thread, access.pc):
            text = (
                f"{_ACTIONS[access.kind]} {site.describe(access.start, thread)}, in L1 that is not the "
                "kernels' to use. On a card the firmware is there: if that number is an id or an offset, "
                "take the address from get_semaphore() or get_write_ptr()"
            )
            self.report(Rule.RESERVED_L1, thread, access.pc, text)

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
        return f"the {access.noun} at {access.thread.where(pc)}{core}"

    def _overtaking(self, data: Access, receiver: Thread) -> str:
        """Why the signal that came after some data proves nothing, if that is because of its way."""
        signal = self._signals.get((receiver.history.core, data.thread))
        if not (signal and signal.transfer and data.transfer and data.kind is Kind.WRITE_TARGET):
            return ""
        if signal.moment.epoch < data.moment.epoch:
            return ""
        first, second = data.transfer, signal.transfer
        if first.noc != second.noc:
            way = "takes the other NoC"
        elif (first.multicast, first.own_channel) != (second.multicast, second.own_channel):
            way = "takes another virtual channel"
        else:
            way = "goes to another receiver"
        return f", as the signal at {signal.thread.where(signal.pc)} {way} and can overtake it"
