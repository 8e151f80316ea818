"""The slots at one input of a switch."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..common.select import one_hot_select
from .flit import TIME_BITS, link_signature


class SlotQueue(wiring.Component):
    """The numbers of the slots that wait for one turn, oldest first. `members` has a bit for each."""

    slot: Signal
    push: Signal
    pop: Signal
    head: Signal
    members: Signal

    def __init__(self, *, slots: int) -> None:
        number = range(max(slots, 2))
        super().__init__(
            {"slot": In(number), "push": In(1), "pop": In(1), "head": Out(number), "members": Out(slots)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.order = order = Memory(shape=len(self.slot), depth=1 << len(self.slot), init=[])
        write, read = order.write_port(), order.read_port(domain="comb")
        m.d.comb += [write.data.eq(self.slot), write.en.eq(self.push), self.head.eq(read.data)]
        with m.If(self.push):
            m.d.sync += write.addr.eq(write.addr + 1)
        with m.If(self.pop):
            m.d.sync += read.addr.eq(read.addr + 1)
        leaving, joining = Mux(self.pop, 1 << self.head, 0), Mux(self.push, 1 << self.slot, 0)
        m.d.sync += self.members.eq(self.members & ~leaving | joining)
        return m


class InputBuffer(wiring.Component):
    """Holds `slots` flits a channel, any of which may leave next.

    `queues` gives the (channel, read port) of each turn from this input. An arriving flit joins those
    of its channel that `route` marks, and is `waiting` in them from the next cycle. `take` puts a
    queue's first flit on its read port, in the same cycle. In the cycle after a flit has left its last
    queue, or arrived to join none, its slot's credit goes back.
    """

    i: Any
    route: Signal
    overflow: Signal
    waiting: Signal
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
        addresses = []
        for index, (queue, (channel, _)) in enumerate(zip(queues, self._queues, strict=True)):
            m.submodules[f"queue_{index}"] = queue
            m.d.comb += [
                queue.slot.eq(free_slots[channel]),
                queue.push.eq(stores[channel] & self.route[index]),
                queue.pop.eq(self.take[index]),
            ]
            addresses.append(channel * self._slots + queue.head)
        m.d.comb += [
            self.waiting.eq(Cat(queue.members.any() for queue in queues)),
            self.overflow.eq(arrival.valid & ~Cat(stores).any()),
        ]

        # Every queue reads its first flit's birth all the time, so births have a narrow memory of their own.
        depth = max(self._channels * self._slots, 2)
        m.submodules.flits = flits = Memory(shape=self._flit.size, depth=depth, init=[])
        m.submodules.birth_times = birth_times = Memory(shape=TIME_BITS, depth=depth, init=[])
        address = one_hot_select(stores, [c * self._slots + slot for c, slot in enumerate(free_slots)])
        for memory, value in ((flits, arrival.payload), (birth_times, arrival.payload.birth)):
            write = memory.write_port()
            m.d.comb += [write.addr.eq(address), write.data.eq(value), write.en.eq(Cat(stores).any())]
        birth_ports = [birth_times.read_port(domain="comb") for _ in queues]
        m.d.comb += [port.addr.eq(head) for port, head in zip(birth_ports, addresses, strict=True)]
        m.d.comb += self.births.eq(Cat(port.data for port in birth_ports))
        for number, flit in enumerate(self.read):
            users = [index for index, (_, port) in enumerate(self._queues) if port == number]
            read = flits.read_port(domain="comb")
            chosen = one_hot_select([self.take[user] for user in users], [addresses[user] for user in users])
            m.d.comb += [read.addr.eq(chosen), flit.eq(read.data)]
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
