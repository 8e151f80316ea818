"""The test environment of `tensix_dram`: one DRAM endpoint, placed in the middle of a 3×3 torus.

Link drivers play its neighbours, and `tb/dram/axi.py` supplies its memory. Scoreboards compare each
response with the reference model, `Bank`. The tests in `regression.py` build on it.
"""

from dataclasses import asdict, replace

from ....hw.config import LINE_BYTES, TensixDramConfig
from ....hw.tensix.torus.packet import CHANNELS, REQUEST, RESPONSE, TAG_BITS, Kind, Status
from ....hw.tensix.torus.router import ring_slots
from ....hw.tensix.torus.topology import TRAVEL, link_names
from ....sim.golden.noc.mesh import Node
from ....sim.golden.tensix.dram import Bank, Packet
from ....sim.golden.tensix.torus import Torus
from ...dram.axi import AxiChecker, StallingRam
from ...kit import Beat, Rig
from ...noc.links import Receiver, Sender

HERE = (1, 1)
PEERS = ((0, 1), (1, 0), (2, 2))
"""Their responses leave by all four links."""


def corners(x: int, y: int) -> Beat:
    """The destination fields of a flit for the single node (x, y)."""
    return {"dest_x0": x, "dest_x1": x, "dest_y0": y, "dest_y1": y}


def fields(packet: Packet) -> Beat:
    """A packet as a flit's header and data fields."""
    header = {f"header_{name}": value for name, value in asdict(packet).items() if name != "data"}
    return header | {"data": int.from_bytes(packet.data, "little")}


def _order(flit: Beat) -> object:
    """The scoreboard's ordering key. To each peer, lines from memory stay in order, as do other responses."""
    if flit["header_kind"] == Kind.READ.value:  # It is only passing through.
        return flit["data"]
    served = flit["header_status"] in (Status.OK.value, Status.BUS_ERROR.value) and flit["header_length"] > 0
    return flit["dest_x0"], flit["dest_y0"], served and flit["header_kind"] == Kind.READ_DATA.value


class DramBench:
    """Sends requests on both NoCs, and expects the reference model's responses.

    The model executes each request as it is queued, so the two NoCs must not race for a line.
    """

    def __init__(self, rig: Rig[TensixDramConfig], *, stall: float = 0.2) -> None:
        self.rig, self.model = rig, Bank(1 << rig.config.address_bits)
        for pin, value in {"x": HERE[0], "y": HERE[1], "columns": 3, "rows": 3}.items():
            rig.write(pin, value)
        self.memory = StallingRam(rig, size=self.model.size, stall=stall, broken=self.model.broken)
        self.axi = AxiChecker(rig)
        sizes = {"classes": CHANNELS, "slots": ring_slots(rig.config.ring)}
        outs = [[link_names(noc, way)[0] for way in ways] for noc, ways in enumerate(TRAVEL)]
        self.senders = [
            Sender(rig, link_names(noc, ways[ring])[1], **sizes, idle=stall)
            for ring in range(2)
            for noc, ways in enumerate(TRAVEL)
        ]
        """Each NoC's first ring, and then each one's second."""
        self.receivers = [[Receiver(rig, link, **sizes, stall=stall) for link in links] for links in outs]
        self._boards = [[rig.scoreboard(f"{link}_flit", key=_order) for link in links] for links in outs]
        self._tag = 0
        rig.each_cycle(self._check_idle)

    def fill(self, address: int, length: int) -> None:
        """Puts the same random data into these lines of the memory and of the model."""
        for line in range(address // LINE_BYTES, -(-(address + length) // LINE_BYTES)):
            self.model.lines[line][:] = self.rig.rng.bytes(LINE_BYTES)
            self.memory.ram.write(line * LINE_BYTES, self.model.lines[line])

    def send(self, noc: int, request: Packet, peer: tuple[int, int] = PEERS[0]) -> list[Packet]:
        """Queues a request, and expects the responses that it returns."""
        route = {"source_x": peer[0], "source_y": peer[1], "channel": REQUEST, **corners(*HERE)}
        self.senders[noc].send(fields(request) | route)
        first_axis = 0 if TRAVEL[noc][0].step[0] else 1
        board = self._boards[noc][peer[first_axis] == HERE[first_axis]]
        responses = self.model.serve(request)
        for response in responses:
            board.expect(fields(response) | corners(*peer), inputs=request)
        return responses

    def carry(self, torus: Torus, here: Node, source: Node, destination: Node, kind: int) -> None:
        """If that packet's path reaches `here`, queues it there, and expects it or its answer to go on."""
        noc, path = torus.noc, torus.path(source, destination, kind)
        entries = [way.opposite for way in TRAVEL[noc]]
        if not (step := next((n for n, buffer in enumerate(path) if buffer.node == here), 0)):
            return
        request = Packet(kind=Kind.READ, address=0, length=0, data=self.rig.rng.bytes(LINE_BYTES))
        route = {"source_x": source[0], "source_y": source[1], **corners(*destination)}
        if destination != here:
            onward = [(fields(request) | route, path[step + 1])]
        else:
            request = replace(request, kind=Kind.SWAP, length=4, tag=self._next_tag())
            answers = self.model.serve(request) if kind == REQUEST else []
            back = {"source_x": here[0], "source_y": here[1], **corners(*source)}
            onward = [(fields(answer) | back, torus.path(here, source, RESPONSE)[1]) for answer in answers]
        _, entry, channel = path[step]
        self.senders[noc + len(TRAVEL) * entries.index(entry)].send(
            fields(request) | route | {"channel": channel}
        )
        for flit, (_, entry, channel) in onward:
            self._boards[noc][entries.index(entry)].expect(flit | {"channel": channel})

    def read(self, noc: int, address: int, length: int, *, skew: int = 0, peer: int = 0) -> list[Packet]:
        local = LINE_BYTES * int(self.rig.rng.integers(1 << 14)) + (address + skew) % LINE_BYTES
        request = Packet(kind=Kind.READ, address=address, length=length, local=local, tag=self._next_tag())
        return self.send(noc, request, PEERS[peer])

    def write(
        self, noc: int, address: int, length: int, *, multicast: bool = False, peer: int = 0
    ) -> list[Packet]:
        """Writes noise, with a flit for each line."""
        end, tag, responses = address + length, self._next_tag(), []
        for line in range(address - address % LINE_BYTES, end, LINE_BYTES):
            start, stop = max(address, line), min(end, line + LINE_BYTES)
            request = Packet(
                kind=Kind.WRITE,
                address=start,
                length=stop - start,
                local=int(self.rig.rng.integers(1 << 20)),
                tag=tag,
                last=stop == end,
                multicast=multicast,
                data=self.rig.rng.bytes(LINE_BYTES),
            )
            responses += self.send(noc, request, PEERS[peer])
        return responses

    def owed(self, noc: int) -> int:
        """How many expected flits have yet to leave on this NoC."""
        return sum(board.pending for board in self._boards[noc])

    async def settle(self) -> None:
        """Waits for every response and for `idle`, and compares the memory with the model."""
        await self.rig.drain()
        await self.rig.until(lambda: all(s.settled for s in self.senders) and self.rig.read("idle"))
        for line, content in self.model.lines.items():
            assert self.memory.ram.read(line * LINE_BYTES, LINE_BYTES) == content, (
                f"the line at {line * LINE_BYTES:#x} differs from the model"
            )

    async def reset(self) -> None:
        """Resets the block. Writes in flight may or may not have landed, so the model copies the memory."""
        await self.rig.reset()
        for agent in (self.axi, *self.senders, *self.receivers[0], *self.receivers[1]):
            agent.reset()
        for line, content in self.model.lines.items():
            content[:] = self.memory.ram.read(line * LINE_BYTES, LINE_BYTES)

    def _next_tag(self) -> int:
        self._tag = (self._tag + 1) % (1 << TAG_BITS)
        return self._tag

    def _check_idle(self) -> None:
        if self.rig.read("idle"):
            offering = any(self.rig.read(f"axi_{name}valid") for name in ("aw", "w", "ar"))
            assert self.axi.settled and not offering, "idle with an access in flight"
