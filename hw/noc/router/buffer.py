"""The buffer at one input of a switch: virtual output queues over shared slots.

A flit is stored once, in a slot of its virtual channel. Each turn has a queue of slot numbers, so a flit
that waits for one output does not block a flit for another (there is no head-of-line blocking), and a
multicast joins several queues without being copied.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ..link.flit import TIME_BITS, LinkInterface, link_signature


class QueueSpec(NamedTuple):
    """What an input buffer needs to know of one turn."""

    channel: int
    """The virtual channel whose flits join the turn's queue."""
    read_port: int
    """The read port by which they leave."""


class SlotQueue(wiring.Component):
    """A FIFO of the numbers of the slots that wait for one turn. A push shows from the next cycle.

    It has an entry for every slot, so it cannot overflow.
    """

    slot: Signal
    """The slot number to push."""
    push: Signal
    pop: Signal
    head: Signal
    """The oldest slot number."""
    members: Signal
    """A bit for each slot that is in the queue."""
    next_head: Signal
    """The head after this cycle's pop, whatever is pushed."""
    next_valid: Signal
    """There is such a head."""

    def __init__(self, *, slots: int) -> None:
        slot_number = range(max(slots, 2))
        super().__init__(
            {
                "slot": In(slot_number),
                "push": In(1),
                "pop": In(1),
                "head": Out(slot_number),
                "members": Out(slots),
                "next_head": Out(slot_number),
                "next_valid": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A ring buffer whose depth is a power of two, so that its pointers wrap by themselves.
        # The pointers are the ports' addresses, and `members` stands in for a count.
        m.submodules.ring = ring = Memory(shape=len(self.slot), depth=1 << len(self.slot), init=[])
        tail = ring.write_port()
        first = ring.read_port(domain="comb")
        second = ring.read_port(domain="comb")
        behind_head = Signal.like(self.members)
        m.d.comb += [
            tail.data.eq(self.slot),
            tail.en.eq(self.push),
            second.addr.eq(first.addr + 1),
            self.head.eq(first.data),
            behind_head.eq(self.members & ~(1 << self.head)),
            self.next_head.eq(Mux(self.pop, second.data, first.data)),
            self.next_valid.eq(Mux(self.pop, behind_head.any(), self.members.any())),
        ]
        with m.If(self.push):
            m.d.sync += tail.addr.eq(tail.addr + 1)
        with m.If(self.pop):
            m.d.sync += first.addr.eq(second.addr)
        remaining = Mux(self.pop, behind_head, self.members)
        pushed = Mux(self.push, 1 << self.slot, 0)
        m.d.sync += self.members.eq(remaining | pushed)
        return m


class SlotStore(wiring.Component):
    """A register file with one write port and combinational reads. It is most of a router's area."""

    write: Signal
    """Stores `write_data` at `write_address`, where it can be read from the next cycle."""
    write_address: Signal
    write_data: Signal
    read_address: list[Signal]
    read_data: list[Signal]
    """For each read port, what is at its `read_address`."""

    def __init__(self, *, width: int, depth: int, read_ports: int) -> None:
        self._depth = max(depth, 2)
        address = range(self._depth)
        super().__init__(
            {
                "write": In(1),
                "write_address": In(address),
                "write_data": In(width),
                "read_address": In(address).array(read_ports),
                "read_data": Out(width).array(read_ports),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.slots = slots = Memory(shape=len(self.write_data), depth=self._depth, init=[])
        write = slots.write_port()
        m.d.comb += [
            write.en.eq(self.write),
            write.addr.eq(self.write_address),
            write.data.eq(self.write_data),
        ]
        for address, value in zip(self.read_address, self.read_data, strict=True):
            read = slots.read_port(domain="comb")
            m.d.comb += [read.addr.eq(address), value.eq(read.data)]
        return m


class _Channel(NamedTuple):
    """The state of one virtual channel's slots."""

    occupied: Signal
    """A bit for each slot that holds a flit."""
    free_slot: Signal
    """The number of the lowest slot that does not."""
    store: Signal
    """The arriving flit is stored there."""
    credits: Value
    """How many slots have come free."""


class InputBuffer(wiring.Component):
    """Holds `slots` flits in each virtual channel, with a queue for each turn from this input.

    A flit is `waiting` from the cycle after it arrives. Its slot's credit goes back in the cycle after it
    has left its last queue, or has arrived to join none.

    `route`, `waiting`, `next_waiting`, `next_births` and `take` have an element for each of `queues`.
    """

    i: LinkInterface
    """From a sender that starts with `slots` credits in each channel."""
    route: Signal
    """The queues that the arriving flit joins. Those of other channels than its own are ignored."""
    overflow: Signal
    """The arriving flit has no free slot, as it was sent without a credit. It is dropped."""
    waiting: Signal
    """The queue has a flit."""
    next_waiting: Signal
    """It still has one after this cycle's `take`, whatever arrives."""
    next_births: data.View
    """The birth of the flit that is then at its head."""
    take: Signal
    """Pops the queue, and puts its head on its read port in the same cycle. At most one a read port."""
    read: list[Signal]
    """The flit on each read port."""
    idle: Signal
    """It holds no flit and owes no credit."""

    def __init__(
        self, flit: data.StructLayout, *, channels: int, slots: int, queues: Sequence[QueueSpec]
    ) -> None:
        self._flit = flit
        self._slots = slots
        self._queues = tuple(queues)
        self._channels = 1 + max(queue.channel for queue in queues)  # The link's others get no slots here.
        read_ports = 1 + max(queue.read_port for queue in queues)
        super().__init__(
            {
                "i": In(link_signature(flit, channels)),
                "route": In(len(queues)),
                "overflow": Out(1),
                "waiting": Out(len(queues)),
                "next_waiting": Out(len(queues)),
                "next_births": Out(data.ArrayLayout(TIME_BITS, len(queues))),
                "take": In(len(queues)),
                "read": Out(flit.size).array(read_ports),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        queues = [SlotQueue(slots=self._slots) for _ in self._queues]
        channels = [self._allocate_slots(m, channel, queues) for channel in range(self._channels)]
        flits, births = self._store(m, channels)

        for index, (queue, spec) in enumerate(zip(queues, self._queues, strict=True)):
            m.submodules[f"queue_{index}"] = queue
            channel = channels[spec.channel]
            m.d.comb += [
                queue.slot.eq(channel.free_slot),
                queue.push.eq(channel.store & self.route[index]),
                queue.pop.eq(self.take[index]),
                births.read_address[index].eq(self._address(spec.channel, queue.next_head)),
            ]
        self._read_heads(m, queues, flits)

        m.d.comb += [
            self.waiting.eq(Cat(queue.members.any() for queue in queues)),
            self.next_waiting.eq(Cat(queue.next_valid for queue in queues)),
            self.next_births.eq(Cat(births.read_data)),
            self.i.credit.payload.eq(Cat(channel.credits for channel in channels)),
            self.i.credit.valid.eq(self.i.credit.payload.as_value().any()),
            self.idle.eq(~Cat(channel.occupied for channel in channels).any()),
        ]
        return m

    def _address(self, channel: int, slot: Signal) -> Value:
        """Where a channel's slot is in the stores."""
        return channel * self._slots + slot

    def _allocate_slots(self, m: Module, channel: int, queues: list[SlotQueue]) -> _Channel:
        """Tracks a channel's slots with a bit each. A slot is freed once no queue refers to it."""
        arrival = self.i.flit
        occupied = Signal(self._slots, name=f"occupied_{channel}")
        queued = Signal(self._slots, name=f"queued_{channel}")
        freed = Signal(self._slots, name=f"freed_{channel}")
        first_free = Signal(self._slots, name=f"first_free_{channel}")
        free_slot = Signal.like(queues[0].slot, name=f"free_slot_{channel}")
        store = Signal(name=f"store_{channel}")
        members = [
            queue.members for queue, spec in zip(queues, self._queues, strict=True) if spec.channel == channel
        ]
        m.d.comb += [
            queued.eq(reduce(or_, members, 0)),
            freed.eq(occupied & ~queued),
            first_free.eq(~occupied & (occupied + 1)),  # The lowest zero, one-hot.
            free_slot.eq(one_hot_select(list(first_free), range(self._slots))),
            store.eq(arrival.valid & (arrival.payload.channel == channel) & ~occupied.all()),
        ]
        m.d.sync += occupied.eq(queued | Mux(store, first_free, 0))

        # At most three slots come free at once: by three read ports, or by two and a dropped flit.
        # So two bits give their population count.
        odd = freed.xor()
        two_or_more = (freed & (freed - 1)).any()
        return _Channel(occupied, free_slot, store, credits=Cat(odd, two_or_more))

    def _store(self, m: Module, channels: list[_Channel]) -> tuple[SlotStore, SlotStore]:
        """Writes the arriving flit to its slot. Returns the store of flits, and that of their births."""
        arrival = self.i.flit
        depth = self._channels * self._slots
        flits = SlotStore(width=self._flit.size, depth=depth, read_ports=len(self.read))
        m.submodules.flits = shared(flits)
        # Every queue reads a birth in every cycle, so births have a narrow store of their own.
        m.submodules.births = births = SlotStore(width=TIME_BITS, depth=depth, read_ports=len(self._queues))

        stores = [channel.store for channel in channels]
        free_addresses = [self._address(number, channel.free_slot) for number, channel in enumerate(channels)]
        write = Cat(stores).any()
        address = one_hot_select(stores, free_addresses)
        for store, value in ((flits, arrival.payload), (births, arrival.payload.birth)):
            m.d.comb += [store.write.eq(write), store.write_address.eq(address), store.write_data.eq(value)]
        m.d.comb += self.overflow.eq(arrival.valid & ~write)
        return flits, births

    def _read_heads(self, m: Module, queues: list[SlotQueue], flits: SlotStore) -> None:
        """Each read port reads the head of whichever of its queues is taken."""
        for read_port, flit in enumerate(self.read):
            takes = []
            heads = []
            for queue, spec, take in zip(queues, self._queues, self.take, strict=True):
                if spec.read_port == read_port:
                    takes.append(take)
                    heads.append(self._address(spec.channel, queue.head))
            m.d.comb += [
                flits.read_address[read_port].eq(one_hot_select(takes, heads)),
                flit.eq(flits.read_data[read_port]),
            ]
