"""The test environment of `d1_dram`: one port, in the middle row of a mesh.

Link drivers play the nodes, and `tb/dram/axi.py` supplies the memory. A scoreboard compares each response
with the reference model, `Port`.
"""

from collections import Counter, deque
from dataclasses import replace

from ....hw.common.sram.protocol import Fault
from ....hw.config import LINE_BYTES, DramConfig
from ....hw.d1.dma.packets import CLASSES, NO_SEMAPHORE, REQUESTS, RESPONSES, Kind, Packet
from ....sim.golden.d1.dram import Port, Response
from ....sim.golden.d1.network import Message, Transfer
from ....sim.golden.noc.mesh import Node, Rectangle
from ...dram.axi import AxiChecker, StallingRam
from ...kit import Beat, Rig
from ...kit.pins import Pins
from ...noc.links import Receiver, Sender

SIDES = ("west", "north", "south")
WEST, NORTH, SOUTH = range(len(SIDES))
BURST_ATTRIBUTES = {"id": 0, "size": 6, "cache": 0b0010, "prot": 0}


def corners(prefix: str, nodes: Rectangle) -> Beat:
    return {f"{prefix}_{corner}": value for corner, value in nodes._asdict().items()}


def significant(message: Message) -> Message:
    """The message, with zeros for all that a node ignores."""
    if message.fault != Fault.NONE:
        return replace(message, mask=0, data=0)
    if message.kind == Packet.DATA and not message.mask:
        return replace(message, address=0, data=0)
    lanes = bytes(0xFF * (message.mask >> byte & 1) for byte in range(LINE_BYTES))
    return replace(message, data=message.data & int.from_bytes(lanes, "little"))


def _flow(flit: Beat) -> tuple[Packet, int]:
    """The scoreboard's ordering key. A request's semaphore tells which link it came by."""
    message = Message.decode(flit["header"], flit["data"])
    return message.kind, message.semaphore % len(SIDES)


def _check_attributes(burst: Beat) -> None:
    assert burst == burst | BURST_ATTRIBUTES and burst["addr"] % LINE_BYTES == 0, f"a burst has {burst}"


class DramBench:
    """Sends requests in by all three links, and expects the reference model's responses.

    The model executes each request as it is queued. So no two links may race for a line, and no push may
    overwrite what a pull has yet to read.
    """

    def __init__(self, rig: Rig[DramConfig], *, stall: float = 0.2) -> None:
        config = rig.config
        self.rig, self.random, self.model = rig, rig.new_random(), Port(1 << config.address_bits)
        self.place(columns=2, rows=3, y=1)
        self.memory = StallingRam(rig, size=self.model.size, stall=stall, broken=self.model.broken)
        self.axi = AxiChecker(rig)
        link = {"classes": CLASSES, "slots": config.link_slots}
        self.senders = [Sender(rig, f"{side}_in", **link, idle=stall) for side in SIDES]
        self.receivers = [Receiver(rig, f"{side}_out", **link, stall=stall) for side in SIDES]
        self.responses = rig.monitor("west_out_flit")
        self.responses.on_beat(self._receive)
        self.board = rig.scoreboard("west_out_flit", key=_flow)
        self._passing = {side: rig.scoreboard(f"{SIDES[side]}_out_flit") for side in (NORTH, SOUTH)}
        self._events: Counter[tuple[int, ...]] = Counter()
        self._owed: Counter[int] = Counter()
        self._answered: Counter[int] = Counter()
        self._fences: list[deque[int]] = [deque() for _ in SIDES]
        """For each link's reads, how many answers to its pushes must have come before the read ends."""
        self._last_event = 0
        self._at_rest = False
        rig.monitor("transferred").on_beat(self._note_event)
        for channel in ("aw", "ar"):
            self.axi.monitors[channel].on_beat(_check_attributes)
        rig.each_cycle(self._check_idle)

    def place(self, *, columns: int, rows: int, y: int) -> None:
        """Moves the port. It needs a row on each side."""
        self.columns, self.rows, self.y = columns, rows, y
        for pin, value in {"columns": columns, "rows": rows, "y": y}.items():
            self.rig.write(pin, value)

    def node(self, side: int) -> Node:
        """Any node whose requests come by that link."""
        rows = (range(self.y, self.y + 1), range(self.y), range(self.y + 1, self.rows))[side]
        return self.random.randrange(self.columns), self.random.choice(rows)

    def fill(self, address: int, length: int) -> None:
        """Puts the same random data into these lines of the memory and of the model."""
        for line in range(address // LINE_BYTES, -(-(address + length) // LINE_BYTES)):
            self.model.lines[line][:] = self.random.randbytes(LINE_BYTES)
            self.memory.ram.write(line * LINE_BYTES, self.model.lines[line])

    def damage(self, address: int) -> None:
        """Makes the memory fail the line at `address`."""
        line = address // LINE_BYTES
        self.model.broken[line] = Fault.OUT_OF_RANGE if line % 2 else Fault.UNCORRECTABLE

    def send(self, side: int, source: Node, message: Message, *, channel: int = REQUESTS) -> list[Response]:
        """Queues a packet for this port, and expects the responses that it returns."""
        flit = {"header": message.header, "data": message.data, "channel": channel}
        route = {"source_x": source[0], "source_y": source[1]}
        self.senders[side].send(flit | route | corners("dest", Rectangle.at((self.columns, self.y))))
        responses = self.model.take(source, message) if channel == REQUESTS else []
        stamp = {"source_x": self.columns, "source_y": self.y, "channel": RESPONSES, "skip_source": 0}
        for nodes, response in responses:
            fields = {"header": response.header, "data": response.data}
            self.board.expect(fields | corners("dest", nodes) | stamp, inputs=message)
            self._owed[side] += response.kind == Packet.COMMITTED
        return responses

    def read(
        self, side: int, remote: int, length: int, *, to: Rectangle | None = None, **fields: int
    ) -> list[Response]:
        """A pull, or a multicast `to` a rectangle. `fields` are those of a `Transfer`."""
        source, noise = self.node(side), Rectangle(*self.random.randbytes(4))
        fields = {"arrived": self._semaphore(side), "sent": self.random.getrandbits(8)} | fields
        kind = Kind.MULTICAST if to else Kind.PULL
        transfer = Transfer(kind, to or noise, remote=remote, bytes=length, dram=self.y + 1, **fields)
        self._events[kind, *(to or Rectangle.at(source)), length, transfer.rows] += 1
        self._fences[side].append(0 if length * transfer.rows else self._owed[side])
        return self.send(side, source, Message(Packet.READ, data=transfer.encode()))

    def write(self, side: int, remote: int, length: int, *, unreadable_from: int = -1) -> list[Response]:
        """Pushes noise. With `unreadable_from`, the sender failed to read the source of that flit."""
        source, semaphore, end = self.node(side), self._semaphore(side), remote + length
        lines = range(remote - remote % LINE_BYTES, end, LINE_BYTES) if length else [remote & -LINE_BYTES]
        responses = []
        for index, line in enumerate(lines):
            first, stop = max(remote, line), min(end, line + LINE_BYTES)
            mask, data = (1 << stop - first) - 1 << first - line, self.random.getrandbits(8 * LINE_BYTES)
            fault = Fault.UNCORRECTABLE if 0 <= unreadable_from <= index else Fault.NONE
            message = Message(Packet.WRITE, line, mask, semaphore, fault, int(stop == end), data=data)
            responses += self.send(side, source, message)
        return responses

    def carry(self, side: int, onward: int) -> None:
        """Sends in a request for another port, and expects it to go on by the link `onward`."""
        (x, y), (_, row) = self.node(side), self.node(onward)
        flit = {"header": self.random.getrandbits(112), "data": self.random.getrandbits(8 * LINE_BYTES)}
        flit |= {"source_x": x, "source_y": y, **corners("dest", Rectangle.at((self.columns, row)))}
        flit |= {"birth": self.random.getrandbits(16), "channel": REQUESTS}
        self.senders[side].send(flit)
        self._passing[onward].expect(flit)

    async def settle(self) -> None:
        """Waits for every response and for `idle`, and checks the memory, the events and the counters."""
        rig = self.rig
        await rig.drain()
        await rig.until(lambda: all(sender.settled for sender in self.senders) and rig.read("idle"))
        for line, content in self.model.lines.items():
            assert self.memory.ram.read(line * LINE_BYTES, LINE_BYTES) == content, (
                f"the line at {line * LINE_BYTES:#x} differs from the model"
            )
        assert not any(self._events.values()), f"transferred differs from the model in {self._events}"
        beats = {"lines_read": self.axi.monitors["r"].beats, "lines_written": self.axi.monitors["w"].beats}
        Pins(rig, "counters_").expect({name: len(each) for name, each in beats.items()})

    async def reset(self) -> None:
        """Resets the block. Writes in flight may or may not have landed, so the model copies the memory."""
        await self.rig.reset()
        for agent in (self.memory, self.axi, *self.senders, *self.receivers):
            agent.reset()
        beats = (monitor.beats for monitor in self.axi.monitors.values())
        for record in (self._events, self._owed, self._answered, *self._fences, *beats):
            record.clear()
        for line, content in self.model.lines.items():
            content[:] = self.memory.ram.read(line * LINE_BYTES, LINE_BYTES)

    def _semaphore(self, side: int) -> int:
        return self.random.randrange(side, NO_SEMAPHORE + 1, len(SIDES))

    def _receive(self, flit: Beat) -> None:
        """Blanks what a node ignores, before the scoreboard sees it, and holds each fence to its promise."""
        message = significant(Message.decode(flit["header"], flit["data"]))
        flit |= {"header": message.header, "data": message.data}
        kind, side = _flow(flit)
        if kind == Packet.COMMITTED:
            self._answered[side] += 1
        elif message.last and self._fences[side]:
            assert self._answered[side] >= self._fences[side].popleft(), "a fence has overtaken a push"

    def _note_event(self, event: Beat) -> None:
        nodes = (event[f"nodes_{corner}"] for corner in Rectangle._fields)
        self._events[event["kind"], *nodes, event["bytes"], event["rows"]] -= 1
        lines = event["rows"] * -(-event["bytes"] // LINE_BYTES)
        assert max(lines, 1) <= event["cycles"] <= self.rig.cycle - self._last_event, f"{event} is mistimed"
        self._last_event = self.rig.cycle

    def _check_idle(self) -> None:
        """The engine skips an idle port, so it must have no work, and get none but from a flit."""
        idle = self.rig.read("idle")
        assert idle or not self._at_rest, "it was idle, and found work with no flit"
        if idle:
            streams = ("axi_awvalid", "axi_wvalid", "axi_arvalid", "transferred_valid", "west_out_flit_valid")
            assert self.axi.settled and not any(map(self.rig.read, streams)), "idle with work in flight"
        self._at_rest = idle and not any(sender.monitor.transferred for sender in self.senders)
