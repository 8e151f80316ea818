"""The buffer at one input of a switch: virtual output queues over a pool of slots.

A flit is stored once. Each turn has a queue of slots, so a flit that waits for one output does not block a
flit for another (there is no head-of-line blocking), and a multicast joins several queues without being
copied.
"""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import Slots
from ..link.flit import LinkInterface, arrivals, link_signature
from ..link.slots import SlotQueues, SlotStore, slots_of


class QueueSpec(NamedTuple):
    """What an input buffer needs to know of one turn."""

    channel: int
    """The virtual channel whose flits join the turn's queue."""
    read_port: int
    """The read port by which they leave."""


class FlitParts(NamedTuple):
    """A flit's fields, by the way in which they cross a switch. Its `channel` is in neither part."""

    tag: data.StructLayout
    """What arbitration and the next router's routing read. Every queue reads its head's in every cycle."""
    body: data.StructLayout
    """The rest, which is read only once the flit has won."""

    @classmethod
    def of(cls, flit: data.StructLayout, routed: Sequence[str]) -> "FlitParts":
        """Splits `flit`, given the fields on which a route between routers depends."""
        tag = {name: flit.members[name] for name in (*routed, "birth")}
        body = {name: shape for name, shape in flit.members.items() if name not in (*tag, "channel")}
        return cls(data.StructLayout(tag), data.StructLayout(body))


def fields_of(flit: data.View, part: data.StructLayout) -> Value:
    """The bits of `flit` that make up one of its `FlitParts`, to read or to assign."""
    return Cat(flit[name] for name in part.members)


class InputBuffer(wiring.Component):
    """Holds the flits that come by one link, with a queue for each turn from this input.

    A flit is `waiting` from the cycle after it arrives. Its slot's credit goes back in the cycle after it
    has left its last queue, or has arrived to join none.

    `route`, `waiting`, `tags` and `take` have an element for each of `queues`.
    """

    i: LinkInterface
    """From a sender that counts credits for `slots`."""
    route: Signal
    """The queues that the arriving flit joins. Those of other channels than its own are ignored."""
    overflow: Signal
    """The arriving flit has no free slot, as it was sent without a credit. It is dropped."""
    waiting: Signal
    """The queue has a flit."""
    tags: list[data.View]
    """The tag of its first flit."""
    take: Signal
    """Pops the queue, and puts its head on its read port in the same cycle. At most one a read port."""
    bodies: list[Signal]
    """The body of the flit on each read port."""
    idle: Signal
    """It holds no flit and owes no credit."""

    def __init__(
        self,
        flit: data.StructLayout,
        *,
        routed: Sequence[str],
        channels: int,
        slots: Slots,
        queues: Sequence[QueueSpec],
    ) -> None:
        self._parts = FlitParts.of(flit, routed)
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
                "tags": Out(self._parts.tag).array(len(queues)),
                "take": In(len(queues)),
                "bodies": Out(self._parts.body.size).array(read_ports),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        owners = [spec.channel for spec in self._queues]
        queues = SlotQueues(channels=self._channels, slots=self._slots, queues=owners)
        m.submodules.queues = shared(queues)
        m.d.comb += [
            queues.arrive.eq(arrivals(self.i.flit, self._channels)),
            queues.route.eq(self.route),
            queues.pop.eq(self.take),
            self.waiting.eq(queues.waiting),
            self.overflow.eq(self.i.flit.valid & ~queues.write.any()),
            self.i.credit.payload.eq(queues.freed.as_value()),
            self.i.credit.valid.eq(queues.freed.as_value().any()),
            self.idle.eq(queues.idle),
        ]

        reaches = [slots_of(self._slots, self._channels, channel) for channel in owners]
        tags = self._add_store(m, "tag", queues, reaches)
        for select, head, tag, value in zip(
            tags.select, queues.heads, self.tags, tags.read_data, strict=True
        ):
            m.d.comb += [select.eq(head), tag.eq(value)]

        # Each read port reads the head of whichever of its queues is taken.
        bodies = self._add_store(m, "body", queues, [range(len(queues.write))] * len(self.bodies))
        for read_port, body in enumerate(self.bodies):
            served = [index for index, spec in enumerate(self._queues) if spec.read_port == read_port]
            takes = [self.take[index] for index in served]
            heads = [queues.heads[index].shift_left(reaches[index].start) for index in served]
            m.d.comb += [
                bodies.select[read_port].eq(one_hot_select(takes, heads)),
                body.eq(bodies.read_data[read_port]),
            ]
        return m

    def _add_store(self, m: Module, part: str, queues: SlotQueues, readable: list[range]) -> SlotStore:
        """The slots for one of the `FlitParts`, which the arriving flit is written to."""
        layout = getattr(self._parts, part)
        store = SlotStore(width=layout.size, depth=len(queues.write), readable=readable)
        m.submodules[f"{part}_store"] = shared(store)
        m.d.comb += [
            store.write.eq(queues.write),
            store.write_data.eq(fields_of(self.i.flit.payload, layout)),
        ]
        return store
