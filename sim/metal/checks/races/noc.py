"""A data mover's NoC calls, with only the order that Blackhole promises.

A barrier covers one processor's transfers of one kind on one NoC, and perhaps only some transaction ids.
Writes and atomics keep their order if they have the same sender, NoC, virtual channel and receiver. Unicasts
and multicasts use different channels. Nothing orders reads.
"""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum, auto

import numpy as np

from .....hw.tensix.noc_ports import Op as NocOp
from ...build.memory_map import CODE_BASE, DRAM_ALIGNMENT, SCRATCH_BASE, USER_BASE
from ...build.tags import Tag, TransferFlag
from ...machine.calls import Call
from ...machine.written import State
from .accesses import Access, Kind, Transfer
from .clocks import Moment, Queue, Thread, Ticket
from .flags import WORD_BYTES, Flag
from .memory import L1, Memory
from .network import Network, local_address
from .reports import Reporter

_POLL_BYTES = 64
"""A read of no more than this, from a flag, is a poll of that flag."""
_POSTED = TransferFlag.POSTED.value
_INTERNAL = TransferFlag.INTERNAL.value
_OWN_CHANNEL = TransferFlag.OWN_CHANNEL.value
_WRITTEN = State.WRITTEN.value


class _Stage(Enum):
    """What a barrier can wait for."""

    READ = auto()
    SENT = auto()
    SENT_POSTED = auto()
    WRITTEN = auto()
    UPDATED = auto()


_COVERS = {
    NocOp.READ_BARRIER: (_Stage.READ,),
    NocOp.WRITES_FLUSHED: (_Stage.SENT,),
    NocOp.WRITE_BARRIER: (_Stage.SENT, _Stage.WRITTEN),
    NocOp.ATOMIC_BARRIER: (_Stage.UPDATED,),
}


class Mover:
    """Turns one data mover's calls into accesses, and its waits into finished tickets."""

    def __init__(self, thread: Thread, own: L1, network: Network, reporter: Reporter) -> None:
        self._thread = thread
        self._own = own
        self._network = network
        self._reporter = reporter
        self._binary = thread.history.binaries[thread.processor]
        self._flags = self._binary.tags[Tag.TRANSFER]
        self._ids = [0] * 4
        """The transaction id, by the detail of the note that sets it."""
        self._counters: dict[tuple[int, _Stage], dict[int, Queue]] = defaultdict(lambda: defaultdict(Queue))
        """By NoC, stage and transaction id."""
        self._routes: dict[Hashable, Queue] = defaultdict(Queue)
        self._acknowledged: dict[tuple[int, _Stage], dict[Queue, int]] = defaultdict(dict)
        """What a barrier proves beyond its own transfers: those that they were ordered behind."""
        self._polled: list[Flag] = []
        self._last: dict[Hashable, Access] = {}
        """The last transfer on each counter and route."""

    def set_transaction(self, call: Call) -> None:
        self._ids[call.a >> 8 & 3] = call.b

    def read(self, call: Call) -> None:
        source = self._network.memory_at(call.held)
        if source is None or not call.b:
            return
        start = local_address(call.held)
        moment = self._thread.release()
        transfer = Transfer(call.noc, self._ids[call.noc], False, False)
        tickets = (self._issue(transfer, _Stage.READ),)
        if isinstance(source, L1) and call.b <= _POLL_BYTES and source.is_flag(start):
            self._polled.append(source.flag(start))
        else:
            source.read(
                Access(Kind.READ_SOURCE, moment, call.pc, start, start + call.b, None, transfer, tickets)
            )
        target = Access(
            Kind.READ_TARGET, moment, call.pc, call.a, call.a + call.b, None, transfer, tickets, tickets
        )
        target.origin = source, start - call.a
        self._check_address(self._own, target)
        self._own.write(target)
        if isinstance(source, L1):
            self._own.written.merge(call.a, source.written.words(start, start + call.b))
        else:
            self._own.written.mark(call.a, call.a + call.b)
        self._last[tickets[0][0]] = target

    def write(self, call: Call) -> None:
        if not call.b:
            return
        own = self._own
        transfer = self._outgoing(call, self._ids[2 | call.noc])
        flag = own.flags.get(call.a) if call.b == WORD_BYTES else None
        value = flag.latest if flag else None
        moment = self._thread.release()
        departure = self._depart(transfer)
        if not self._flags.get(call.pc, 0) & _INTERNAL:
            sent = self._issue(transfer, _Stage.SENT_POSTED if transfer.posted else _Stage.SENT)
            end = call.a + call.b
            source = Access(
                Kind.WRITE_SOURCE, moment, call.pc, call.a, end, value, transfer, (sent, departure)
            )
            own.read_own(source)
            if transfer.posted:
                self._last[departure[0], sent[0]] = source
            if flag and transfer.multicast and not call.has("loopback"):
                own.multicasts[local_address(call.held)] = source
        states = own.written.words(call.a, call.a + call.b)
        acknowledged = () if transfer.posted else (self._issue(transfer, _Stage.WRITTEN),)
        for memory in self._network.receivers(self._thread, call):
            target = self._arrival(Kind.WRITE_TARGET, call, moment, transfer, memory, departure, acknowledged)
            target.end = target.start + call.b
            target.value = value
            if value is None and call.b > WORD_BYTES:
                target.origin = own, call.a - target.start
            memory.write(target)
            if isinstance(memory, L1):
                self._check_address(memory, target)
                memory.written.merge(target.start, states)
            elif states.min(initial=_WRITTEN) != _WRITTEN:
                self._check_padding(call, moment, target.start)
            elif call.a in own.stale:
                self._check_stale(call, moment)

    def update(self, call: Call) -> None:
        """An atomic."""
        transfer = self._outgoing(call, id=0)
        moment = self._thread.release()
        departure = self._depart(transfer)
        acknowledged = () if transfer.posted else (self._issue(transfer, _Stage.UPDATED),)
        for memory in self._network.receivers(self._thread, call):
            if isinstance(memory, L1):
                access = self._arrival(Kind.ATOMIC, call, moment, transfer, memory, departure, acknowledged)
                access.value = call.b if call.op is NocOp.INCREMENT else None
                self._check_address(memory, access)
                memory.update(access)
                if call.has("fetch"):
                    memory.flag(access.start).wait(self._thread, None)

    def barrier(self, call: Call) -> None:
        """Operand `a` has a bit for each transaction id that it is for, or none if it is for all."""
        flags = self._flags.get(call.pc, 0)
        if flags & _INTERNAL or self._binary.is_exit(call.pc):
            return
        thread = self._thread
        for stage in (_Stage.SENT_POSTED,) if flags & _POSTED else _COVERS[call.op]:  # pyright: ignore
            for id, queue in self._counters[call.noc, stage].items():
                if not call.a or call.a >> id & 1:
                    queue.finish(queue.issued, thread)
            if not call.a and (behind := self._acknowledged.pop((call.noc, stage), None)):
                for queue, number in behind.items():
                    queue.finish(number, thread)
        if call.op is NocOp.READ_BARRIER:
            while self._polled:
                self._polled.pop().wait(thread, None)

    def set_semaphore(self, call: Call) -> None:
        store = Access(Kind.STORE, self._thread.release(), call.pc, call.a, call.a + WORD_BYTES, call.b)
        self._check_address(self._own, store)
        self._own.set_flag(store)

    def await_semaphore(self, call: Call) -> None:
        wait = Access(Kind.LOAD, self._thread.release(), call.pc, call.a, call.a + WORD_BYTES, call.b)
        self._own.wait(wait, or_more=call.op is NocOp.SEMAPHORE_WAIT_MIN)

    def finish(self) -> None:
        """Names the transfers that the kernel returned without waiting for."""
        for access in self._last.values():
            if not access.has_finished(self._thread):
                self._reporter.left_in_flight(access)

    def _outgoing(self, call: Call, id: int) -> Transfer:
        """A write's or an atomic's."""
        flags = self._flags.get(call.pc, 0)
        return Transfer(
            call.noc, id, bool(flags & _POSTED), call.has("multicast"), bool(flags & _OWN_CHANNEL)
        )

    def _issue(self, transfer: Transfer, stage: _Stage) -> Ticket:
        return self._counters[transfer.noc, stage][transfer.id].issue()

    def _depart(self, transfer: Transfer) -> Ticket:
        """A place among the packets that leave on one virtual channel."""
        return self._routes[transfer.noc, transfer.multicast, transfer.own_channel].issue()

    def _arrival(
        self,
        kind: Kind,
        call: Call,
        moment: Moment,
        transfer: Transfer,
        memory: Memory,
        departure: Ticket,
        acknowledged: tuple[Ticket, ...],
    ) -> Access:
        """The word at one receiver of a write or an atomic."""
        route = self._routes[departure[0], memory]
        arrival = route.issue()
        start = local_address(call.held)
        tickets = (*acknowledged, arrival)
        access = Access(
            kind,
            moment,
            call.pc,
            start,
            start + WORD_BYTES,
            None,
            transfer,
            tickets,
            (arrival, departure),
            route,
        )
        if acknowledged:
            stage = _Stage.UPDATED if kind is Kind.ATOMIC else _Stage.WRITTEN
            self._acknowledged[call.noc, stage].update(access.proves)
            self._last[acknowledged[0][0], route] = access
        return access

    def _check_address(self, memory: L1, write: Access) -> None:
        if write.start < SCRATCH_BASE or CODE_BASE <= write.start < USER_BASE:
            self._reporter.reserved(memory, write)

    def _check_stale(self, call: Call, moment: Moment) -> None:
        pack, push = self._own.stale.pop(call.a)
        if self._own.shadow.last_write(call.a) is pack:
            send = Access(Kind.WRITE_SOURCE, moment, call.pc, call.a, call.a + call.b)
            self._reporter.stale_page(self._own, send, push)

    def _check_padding(self, call: Call, moment: Moment, address: int) -> None:
        """A result may have unwritten padding: up to an alignment, or any part of a tile but the whole."""
        states = self._own.written.words(call.a, call.a + call.b)
        unwritten = int(np.count_nonzero(states != _WRITTEN))
        is_tile = any(
            each.is_dram and each.start <= address < each.end and each.tiled
            for each in self._binary.kernel.extents
        )
        if unwritten == len(states) or (not is_tile and unwritten * WORD_BYTES >= DRAM_ALIGNMENT):
            access = Access(Kind.WRITE_SOURCE, moment, call.pc, call.a, call.a + call.b)
            self._reporter.unwritten(
                self._own, access, self._own.written.first_unwritten(call.a, access.end) or 0
            )
