"""The slots at one input of a switch."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ..link.flit import TIME_BITS, link_signature


class SlotQueue(wiring.Component):
    """The numbers of the slots that wait for one turn, oldest first. `members` has a bit for each.

    `staying` and `next_head` tell what this cycle's pop leaves, whatever is pushed.
    """

    slot: Signal
    push: Signal
    pop: Signal
    head: Signal
    members: Signal
    next_head: Signal
    staying: Signal

    def __init__(self, *, slots: int) -> None:
        number = range(max(slots, 2))
        inputs = {"slot": In(number), "push": In(1), "pop": In(1)}
        outputs = {"head": Out(number), "members": Out(slots), "next_head": Out(number), "staying": Out(1)}
        super().__init__(inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.order = order = Memory(shape=len(self.slot), depth=1 << len(self.slot), init=[])
        write, first, second = order.write_port(), *(order.read_port(domain="comb") for _ in range(2))
        others = Signal.like(self.members)
        m.d.comb += [
            write.data.eq(self.slot),
            write.en.eq(self.push),
            second.addr.eq(first.addr + 1),
            self.head.eq(first.data),
            others.eq(self.members & ~(1 << self.head)),
            self.next_head.eq(Mux(self.pop, second.data, first.data)),
            self.staying.eq(Mux(self.pop, others.any(), self.members.any())),
        ]
        with m.If(self.push):
            m.d.sync += write.addr.eq(write.addr + 1)
        with m.If(self.pop):
            m.d.sync += first.addr.eq(second.addr)
        m.d.sync += self.members.eq(Mux(self.pop, others, self.members) | Mux(self.push, 1 << self.slot, 0))
        return m


class SlotStore(wiring.Component):
    """A register file with one write port and combinational reads. It is most of a router's area."""

    write: Signal
    write_address: Signal
    write_data: Signal
    address: Any
    data: Any

    def __init__(self, *, width: int, depth: int, read_ports: int) -> None:
        self._depth = max(depth, 2)
        address = range(self._depth)
        writing = {"write": In(1), "write_address": In(address), "write_data": In(width)}
        super().__init__(
            {**writing, "address": In(address).array(read_ports), "data": Out(width).array(read_ports)}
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
        for address, value in zip(self.address, self.data, strict=True):
            read = slots.read_port(domain="comb")
            m.d.comb += [read.addr.eq(address), value.eq(read.data)]
        return m


class InputBuffer(wiring.Component):
    """Holds `slots` flits a channel, any of which may leave next.

    `queues` gives the (channel, read port) of each turn from this input. An arriving flit joins those
    of its channel that `route` marks, and is `waiting` in them from the next cycle. `take` puts a
    queue's first flit on its read port, in the same cycle. In the cycle after a flit has left its last
    queue, or arrived to join none, its slot's credit goes back. `staying` marks the queues that `take`
    does not empty, and `births` has the birth of the flit that it leaves first in each.
    """

    i: Any
    route: Signal
    overflow: Signal
    waiting: Signal
    staying: Signal
    births: data.View
    take: Signal
    read: Any
    idle: Signal

    def __init__(
        self, flit: data.StructLayout, *, channels: int, slots: int, queues: Sequence[tuple[int, int]]
    ) -> None:
        self._flit, self._slots, self._queues = flit, slots, tuple(queues)
        self._channels = 1 + max(channel for channel, _ in queues)  # Those that have slots here.
        super().__init__(
            {
                "i": In(link_signature(flit, channels)),
                "route": In(len(queues)),
                "overflow": Out(1),
                "waiting": Out(len(queues)),
                "staying": Out(len(queues)),
                "births": Out(data.ArrayLayout(TIME_BITS, len(queues))),
                "take": In(len(queues)),
                "read": Out(flit.size).array(1 + max(port for _, port in queues)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        arrival: stream.Interface = self.i.flit
        queues = [SlotQueue(slots=self._slots) for _ in self._queues]
        free_slots, stores = self._allocate(m, queues)
        # Every queue reads a birth in every cycle, so births have a narrow store of their own.
        depth = self._channels * self._slots
        flits = SlotStore(width=self._flit.size, depth=depth, read_ports=len(self.read))
        m.submodules.flits = shared(flits)
        m.submodules.births = births = SlotStore(width=TIME_BITS, depth=depth, read_ports=len(queues))
        storing = Cat(stores).any()
        address = one_hot_select(stores, [c * self._slots + slot for c, slot in enumerate(free_slots)])
        for store, value in ((flits, arrival.payload), (births, arrival.payload.birth)):
            m.d.comb += [store.write.eq(storing), store.write_address.eq(address), store.write_data.eq(value)]

        heads = []
        for index, (queue, (channel, _)) in enumerate(zip(queues, self._queues, strict=True)):
            m.submodules[f"queue_{index}"] = queue
            m.d.comb += [
                queue.slot.eq(free_slots[channel]),
                queue.push.eq(stores[channel] & self.route[index]),
                queue.pop.eq(self.take[index]),
                births.address[index].eq(channel * self._slots + queue.next_head),
            ]
            heads.append(channel * self._slots + queue.head)
        for number, flit in enumerate(self.read):
            users = [index for index, (_, port) in enumerate(self._queues) if port == number]
            chosen = one_hot_select([self.take[user] for user in users], [heads[user] for user in users])
            m.d.comb += [flits.address[number].eq(chosen), flit.eq(flits.data[number])]
        m.d.comb += [
            self.waiting.eq(Cat(queue.members.any() for queue in queues)),
            self.staying.eq(Cat(queue.staying for queue in queues)),
            self.births.eq(Cat(births.data)),
            self.overflow.eq(arrival.valid & ~storing),
        ]
        return m

    def _allocate(self, m: Module, queues: list[SlotQueue]) -> tuple[list[Signal], list[Signal]]:
        """Tracks each channel's slots. Returns its next free slot, and whether a flit is stored there now."""
        arrival, free_slots, stores, counts, in_use = self.i.flit, [], [], [], []
        for channel in range(self._channels):
            occupied, awaited, freed, first_free = (
                Signal(self._slots, name=f"{name}_{channel}")
                for name in ("occupied", "awaited", "freed", "first_free")
            )
            slot = Signal.like(queues[0].slot, name=f"free_slot_{channel}")
            store = Signal(name=f"store_{channel}")
            members = [
                queue.members for queue, (c, _) in zip(queues, self._queues, strict=True) if c == channel
            ]
            m.d.comb += [
                awaited.eq(reduce(or_, members, 0)),
                freed.eq(occupied & ~awaited),
                first_free.eq(~occupied & (occupied + 1)),
                slot.eq(one_hot_select(list(first_free), range(self._slots))),
                store.eq(arrival.valid & (arrival.payload.channel == channel) & ~occupied.all()),
            ]
            m.d.sync += occupied.eq(awaited | Mux(store, first_free, 0))
            # At most three slots come free at once: by three read ports, or by two and a dropped flit.
            counts.append(Cat(freed.xor(), (freed & (freed - 1)).any()))
            free_slots.append(slot)
            stores.append(store)
            in_use.append(occupied)
        m.d.comb += [
            self.i.credit.payload.eq(Cat(counts)),
            self.i.credit.valid.eq(self.i.credit.payload.as_value().any()),
            self.idle.eq(~Cat(in_use).any()),
        ]
        return free_slots, stores
