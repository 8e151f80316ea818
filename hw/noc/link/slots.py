"""Flit buffers: queues that are linked through a pool of slots (a dynamically allocated multi-queue).

Slots are named by one-hot codes throughout, so that no path has an encoder or a decoder on it.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import Slots
from .flit import credit_layout


def first_in_order(members: Value, ahead: Sequence[Value]) -> Value:
    """The first of `members`, one-hot. Row n of the matrix `ahead` has a bit for each that precedes n."""
    return members & Cat(~(members & row).any() for row in ahead)


def slots_of(slots: Slots, channels: int, channel: int) -> range:
    """Where a channel's flits may be stored: anywhere in a shared pool, or else in its own part."""
    if slots.shared:
        return range(slots.total(channels))
    return range(channel * slots.reserved, (channel + 1) * slots.reserved)


class SlotStore(wiring.Component):
    """A register file with one write port and combinational reads. It is most of a router's area.

    It has a read port for each range in `readable`, which reaches those slots alone.
    """

    write: Signal
    """One-hot or zero: the slot that stores `write_data`, where it can be read from the next cycle."""
    write_data: Signal
    select: list[Signal]
    """For each read port, one-hot or zero: a slot, counted from the start of the port's range."""
    read_data: list[Signal]
    """For each read port, what that slot holds, or zero."""

    def __init__(self, *, width: int, depth: int, readable: Sequence[range]) -> None:
        self._readable = tuple(readable)
        super().__init__(
            {
                "write": In(depth),
                "write_data": In(width),
                "select": In(max(map(len, readable))).array(len(readable)),
                "read_data": Out(width).array(len(readable)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.write_data)
        slots = [Signal(width, name=f"slot_{number}", reset_less=True) for number in range(len(self.write))]
        for slot, write in zip(slots, self.write, strict=True):
            with m.If(write):
                m.d.sync += slot.eq(self.write_data)
        for reach, select, value in zip(self._readable, self.select, self.read_data, strict=True):
            m.d.comb += value.eq(one_hot_select(select[: len(reach)], slots[reach.start : reach.stop]))
        return m


class SlotQueues(wiring.Component):
    """Allocates slots to arriving flits, and keeps each of several queues of them in order.

    A flit may join several queues, and its slot is freed once it has left them all. A queue is a bit for each
    slot, and an age matrix, which says which slots were filled before which, finds its head.

    `queues` gives each queue's virtual channel. `route`, `pop`, `waiting` and `heads` have an element for
    each queue.
    """

    arrive: Signal
    """One-hot or zero: a flit arrives in this channel."""
    route: Signal
    """The queues that it joins. Those of other channels than its own are ignored."""
    write: Signal
    """One-hot: the slot in which to store it. Zero if none is free."""
    pop: Signal
    """Removes the queue's head. Raise it only with `waiting`."""
    waiting: Signal
    """The queue has a flit, from the cycle after that arrives. A register."""
    heads: list[Signal]
    """While it is waiting, its first flit's slot: one-hot, within its channel's `slots_of`. A register."""
    freed: data.View
    """A `credit_layout`: the slots whose flits left their last queue, or joined none, in the cycle before."""
    idle: Signal
    """No slot is taken."""

    def __init__(self, *, channels: int, slots: Slots, queues: Sequence[int]) -> None:
        self._slots = slots
        self._queues = tuple(queues)
        super().__init__(
            {
                "arrive": In(channels),
                "route": In(len(queues)),
                "write": Out(slots.total(channels)),
                "pop": In(len(queues)),
                "waiting": Out(len(queues)),
                "heads": Out(len(slots_of(slots, channels, 0))).array(len(queues)),
                "freed": Out(credit_layout(channels)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        channels = range(len(self.arrive))
        depth = len(self.heads[0])
        occupied = [Signal(depth, name=f"occupied_{channel}") for channel in channels]
        pools = [channels] if self._slots.shared else [[channel] for channel in channels]
        writes = []
        for number, pool in enumerate(pools):
            taken = Signal(depth, name=f"taken_{number}")
            first_free = Signal(depth, name=f"first_free_{number}")
            write = Signal(depth, name=f"write_{number}")
            m.d.comb += [
                taken.eq(reduce(or_, (occupied[channel] for channel in pool))),
                first_free.eq(~taken & (taken + 1)),  # The lowest zero.
                write.eq(Mux(Cat(self.arrive[channel] for channel in pool).any(), first_free, 0)),
            ]
            ahead = self._age_matrix(m, number, write)
            for channel in pool:
                self._channel(m, channel, occupied[channel], first_free, ahead)
            writes.append(write)
        m.d.comb += [self.write.eq(Cat(writes)), self.idle.eq(~Cat(occupied).any())]
        return m

    @staticmethod
    def _age_matrix(m: Module, pool: int, write: Signal) -> list[Value]:
        """For each slot, a bit for each other slot that was filled before it."""
        depth = len(write)
        rows = [Signal(depth, name=f"ahead_{pool}_{slot}", reset_less=True) for slot in range(depth)]
        for slot, row in enumerate(rows):
            m.d.sync += row.eq((row | write[slot].replicate(depth)) & ~write)
        return [row & ~Const(1 << slot, depth) for slot, row in enumerate(rows)]

    def _channel(
        self, m: Module, channel: int, occupied: Signal, first_free: Signal, ahead: list[Value]
    ) -> None:
        """Tracks a channel's slots and its queues."""
        stored = Signal.like(occupied, name=f"stored_{channel}")
        newest = Signal.like(occupied, name=f"newest_{channel}")  # What was stored in the cycle before.
        queued = Signal.like(occupied, name=f"queued_{channel}")
        freed = Signal.like(occupied, name=f"freed_{channel}")
        has_slot = self.arrive[channel] & first_free.any()
        indices = [index for index, owner in enumerate(self._queues) if owner == channel]
        members = [self._queue(m, index, stored, newest, has_slot, ahead) for index in indices]
        m.d.comb += [
            stored.eq(Mux(self.arrive[channel], first_free, 0)),
            queued.eq(reduce(or_, members, 0)),
            freed.eq(occupied & ~queued),
            # At most three slots come free at once: by three read ports, or by two and a dropped flit.
            # So two bits give their population count: whether it is odd, and whether it is two or more.
            self.freed.count[channel].eq(Cat(freed.xor(), (freed & (freed - 1)).any())),
        ]
        m.d.sync += [occupied.eq(queued | stored), newest.eq(stored)]

    def _queue(
        self, m: Module, index: int, stored: Signal, newest: Signal, has_slot: Value, ahead: list[Value]
    ) -> Signal:
        """One queue. Returns its members.

        `pop` comes late, so it only chooses among results. `route` comes last of all, at the end of a hop, so
        it reaches just two flip-flops, and the flit's slot is added to the members in the next cycle.
        """
        head = self.heads[index]
        pop = self.pop[index]
        joined = Signal(name=f"joined_{index}")
        older_members = Signal.like(stored, name=f"older_members_{index}")
        members = Signal.like(stored, name=f"members_{index}")
        behind_head = Signal.like(stored, name=f"behind_head_{index}")
        second = Signal.like(stored, name=f"second_{index}")
        still_waiting = Signal(name=f"still_waiting_{index}")
        joins = self.route[index] & has_slot
        m.d.comb += [
            members.eq(older_members | Mux(joined, newest, 0)),
            behind_head.eq(members & ~head),
            second.eq(first_in_order(behind_head, ahead)),
            still_waiting.eq(Mux(pop, behind_head.any(), self.waiting[index])),
        ]
        m.d.sync += [
            joined.eq(joins),
            older_members.eq(Mux(pop, behind_head, members)),
            self.waiting[index].eq(still_waiting | joins),
            # An empty queue points at every arrival, before it is known whether that flit joins it.
            head.eq(Mux(still_waiting, Mux(pop, second, head), stored)),
        ]
        return members


class ClassQueues(wiring.Component):
    """A FIFO for each message class, in one pool of slots. A beat is offered from the cycle after it comes.

    It has no back-pressure, so the writer must count credits.
    """

    arrive: Signal
    """One-hot or zero: `payload` joins this class's FIFO."""
    payload: Signal
    o: list[stream.Interface]
    """Each class's beats, in order. `valid` is a register."""
    freed: data.View
    """A `credit_layout`: the beats that were taken in the cycle before."""
    idle: Signal
    """It holds no beat, and `freed` is zero."""

    def __init__(self, *, width: int, classes: int, slots: Slots) -> None:
        self._slots = slots
        super().__init__(
            {
                "arrive": In(classes),
                "payload": In(width),
                "o": Out(stream.Signature(width)).array(classes),
                "freed": Out(credit_layout(classes)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        classes = len(self.o)
        queues = SlotQueues(channels=classes, slots=self._slots, queues=range(classes))
        readable = [slots_of(self._slots, classes, channel) for channel in range(classes)]
        store = SlotStore(width=len(self.payload), depth=len(queues.write), readable=readable)
        m.submodules.order = shared(queues)
        m.submodules.store = shared(store)
        m.d.comb += [
            queues.arrive.eq(self.arrive),
            queues.route.eq(-1),
            queues.pop.eq(Cat(out.valid & out.ready for out in self.o)),
            store.write.eq(queues.write),
            store.write_data.eq(self.payload),
            self.freed.eq(queues.freed),
            self.idle.eq(queues.idle),
        ]
        for channel, out in enumerate(self.o):
            m.d.comb += [
                store.select[channel].eq(queues.heads[channel]),
                out.valid.eq(queues.waiting[channel]),
                out.payload.eq(store.read_data[channel]),
            ]
        return m
