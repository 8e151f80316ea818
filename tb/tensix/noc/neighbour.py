"""A bus functional model of the node next to a `tensix_noc` block, under the test's direct control.

It answers a request only when and how the test says. `waits.py` uses it to hold responses back, and
`faults.py` to inject errors.
"""

from collections import deque

from ....hw.config import TensixNocConfig
from ....hw.tensix.torus.packet import CHANNELS, CLASSES, REQUEST, RESPONSE, Kind, Status
from ....hw.tensix.torus.router import ring_slots
from ....hw.tensix.torus.topology import TRAVEL, link_names
from ....sim.golden.tensix.torus import Torus
from ...kit import Beat, Rig
from ...noc.links import Receiver, Sender
from .driver import Fabric

BLOCK, PLACE = (0, 0), (1, 0)


class Neighbour:
    """Plays the node (1, 0) of a 2×1 torus on one NoC, and queues the `requests` and `responses` it gets."""

    def __init__(self, rig: Rig[TensixNocConfig], noc: int) -> None:
        out, in_ = link_names(noc, next(way for way in TRAVEL[noc] if way.step[0]))
        sizes = {"classes": CHANNELS, "slots": ring_slots(rig.config.ring)}
        self.receiver, self.sender = Receiver(rig, out, **sizes, stall=0), Sender(rig, in_, **sizes, idle=0)
        self.requests: deque[Beat] = deque()
        self.responses: deque[Beat] = deque()
        self._rig, self._torus = rig, Torus(noc, 2, 1)
        queues = {REQUEST: self.requests, RESPONSE: self.responses}
        self.receiver.monitor.on_beat(lambda flit: queues[flit["channel"] % len(CLASSES)].append(flit))

    def refuse_requests(self) -> None:
        """Withholds the credits for requests, until `receiver.blocked` is cleared."""
        self.receiver.blocked.add(self._torus.path(BLOCK, PLACE, REQUEST)[-2].channel)

    async def take(self) -> Beat:
        """Waits for the next request from the block, and returns it."""
        await self._rig.until(lambda: self.requests)
        return self.requests.popleft()

    def send(self, kind: Kind, *, data: int = 0, **header: int) -> None:
        channel_class = RESPONSE if kind in (Kind.ACK, Kind.READ_DATA) else REQUEST
        channel = self._torus.path(PLACE, BLOCK, channel_class)[-2].channel
        fields = {f"header_{name}": value for name, value in (header | {"kind": kind.value}).items()}
        self.sender.send({"data": data, "source_x": PLACE[0], "channel": channel, **fields})

    def answer(self, request: Beat, status: Status = Status.OK, **changes: int) -> None:
        """Sends the response to `request`, with zeros for data. `changes` overrides its header fields."""
        kind = Kind.READ_DATA if request["header_kind"] == Kind.READ.value else Kind.ACK
        kept = {name: request[f"header_{name}"] for name in ("last", "tag", "address", "local", "length")}
        self.send(kind, status=status.value, **kept | changes)


async def beside_neighbours(rig: Rig[TensixNocConfig]) -> tuple[Fabric, list[Neighbour]]:
    """The block's fabric, and a neighbour on each NoC, which the model treats as a node with L1 all zeros."""
    fabric = await Fabric.alone(rig, columns=2)
    fabric.model.l1[PLACE] = 0 * fabric.model.l1[BLOCK]
    return fabric, [Neighbour(rig, noc) for noc in range(len(TRAVEL))]
