"""The test environment of the network interface alone, which `interface.py` builds on.

It plays the threads, the SRAM, the control registers and the router. The SRAM spans nearly all 32 bits of an
address, and the mesh all 8 of a coordinate, which no node that a test can afford to build does.
"""

from collections import Counter, deque
from dataclasses import replace
from functools import partial
from hashlib import shake_128
from typing import Any

from .....hw.common.sram.protocol import WORD_BYTES, Fault, Op
from .....hw.config import LINE_BYTES, NodeConfig
from .....hw.d1.dma.packets import (
    CLASSES,
    DRAM_ROWS,
    HEADER,
    LARGEST_COUNT,
    REQUESTS,
    RESPONSES,
    Kind,
    Packet,
)
from .....hw.d1.dma.top import NetworkInterface
from .....hw.d1.isa import FIELDS, lookup
from .....hw.d1.scalar.ports import DISPATCH_WIDTH, PC_BITS, Cause
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.commands import Commands, NodeFault, RefusedError
from .....sim.golden.d1.network import Endpoint, Mesh, Message, Transfer
from .....sim.golden.noc.mesh import Node, Rectangle
from ....kit import Beat, Rig
from ....kit.pins import Pins
from ....noc.flits import rectangle_of
from ....noc.links import Receiver, Sender
from ...vector.ops import Op as Instruction

MEMORY_BYTES = 0xF000_0000


def lone_interface(config: NodeConfig) -> NetworkInterface:
    """The top level for these tests."""
    return NetworkInterface(config)


def noise(key: int, size: int) -> bytes:
    return shake_128(key.to_bytes(8, "little")).digest(size)


class Memory:
    """A large memory that takes no room: a line is a hash of its address, unless it is in `lines`."""

    def __init__(self) -> None:
        self.lines: dict[int, bytes] = {}

    def __len__(self) -> int:
        return MEMORY_BYTES

    def __getitem__(self, span: slice) -> bytes:
        """A slice with no end gives a line's worth."""
        stop = span.stop or span.start + LINE_BYTES
        first = span.start - span.start % LINE_BYTES
        lines = (self.lines.get(line) or noise(line, LINE_BYTES) for line in range(first, stop, LINE_BYTES))
        return b"".join(lines)[span.start - first : stop - first]


def corners(nodes: Rectangle) -> Beat:
    return {f"nodes_{corner}": value for corner, value in nodes._asdict().items()}


def used_bits(message: Message) -> int:
    """The bits of its data that its receiver uses."""
    if message.kind not in (Packet.WRITE, Packet.DATA):
        return -1
    return sum(0xFF << 8 * byte for byte in range(LINE_BYTES) if message.mask >> byte & 1)


def compare_flits(flits: list[Beat], expected: list[tuple[Message, Rectangle, bool]]) -> None:
    """Each is expected as its message, its destination, and whether it skips its source."""
    assert len(flits) == len(expected), f"{len(flits)} flits have left, not {len(expected)}"
    for flit, (message, *route) in zip(flits, expected, strict=True):
        assert flit["data"] & used_bits(message) == message.data, (
            f"the data of {message} is {flit['data']:#x}"
        )
        ignored = HEADER["mask" if message.fault != Fault.NONE else "address"]
        is_whole = message.kind not in (Packet.WRITE, Packet.DATA) or message.mask
        wrong = (flit["header"] ^ message.header) & ~(
            0 if is_whole else (1 << ignored.width) - 1 << ignored.offset
        )
        assert not wrong, f"the header {split(HEADER, flit['header'])} is not that of {message}"
        assert [rectangle_of(flit), flit["skip_source"]] == route, f"{message} left for {rectangle_of(flit)}"
        assert not flit["source_x"] | flit["source_y"] | flit["birth"], "those are the router's to fill in"


class Bench:
    """Queue instructions with `issue` and packets with `receive`, and then `settle`, which checks them."""

    def __init__(self, rig: Rig[NodeConfig]) -> None:
        config = rig.config
        self.rig, self.random = rig, rig.new_random()
        self.memory = Memory()
        self.mesh = Mesh(1, 1, size=config.sram_size, semaphores=config.semaphores)
        self.programs: list[deque[Instruction]] = [deque() for _ in range(config.threads)]
        self.counts: Counter[str] = Counter()
        self.faults: list[NodeFault] = []
        """Whichever comes first is the one that is kept."""
        self.extras: dict[Transfer, Beat] = {}
        """For each transfer that a thread may start, the fields of `launched` that a `Transfer` lacks."""
        self.poisoned: set[int] = set()
        self.damaged: set[int] = set()
        self._in_hand: dict[int, tuple[Instruction, int]] = {}
        self._executed: set[int] = set()
        self.stops: dict[int, Beat] = {}
        self._expected: dict[str, list[Any]] = {
            name: [] for name in ("requests", "data", "acks", "notices", "arrival", "queued")
        }
        self._writes: Counter[tuple[int, ...]] = Counter()
        self._lanes = [Pins(rig, f"dispatch_{lane}_") for lane in range(DISPATCH_WIDTH)]
        self._dispatched = self._credits_due = self._starting = 0

        self.link_in = Sender(rig, "i", classes=CLASSES, slots=config.router.ejection_slots)
        self.link_out = Receiver(rig, "o", classes=CLASSES, slots=config.router.injection_slots)
        self._sinks = [rig.sink(name) for name in ("read_request", "write_request", "result")]
        for port in ("read", "write"):
            rig.monitor(f"{port}_request").on_beat(partial(self._answer, port))
        self._registers = rig.scoreboard("register_request")
        self._launched = rig.scoreboard("launched")
        self._transferred = [rig.scoreboard(f"transferred_{channel}") for channel in range(CLASSES)]
        rig.each_cycle(self._answer_registers)
        rig.each_cycle(self._watch_threads)
        rig.each_cycle(self._dispatch)

    async def move(self) -> None:
        """Clears it, and gives it another place in a mesh of another size, with other back-pressure."""
        rig, random, mesh = self.rig, self.random, self.mesh
        mesh.columns, mesh.rows = (random.choice((255, random.randint(1, 255))) for _ in range(2))
        mesh.dram_ports = random.getrandbits(DRAM_ROWS)
        self.here: Node = (random.randrange(mesh.columns), random.randrange(mesh.rows))
        mesh.memory = {self.here: self.memory}  # pyright: ignore[reportAttributeAccessIssue]
        mesh.semaphores = {self.here: [0] * rig.config.semaphores}
        mesh.guard.null_end = LINE_BYTES * random.getrandbits(random.randrange(8))
        self.commands = Commands(mesh, self.here, self._launch)
        self.endpoint = Endpoint(mesh, self.here)
        self.endpoint.damaged = self.damaged = set()
        self.faults, self.poisoned = [], set()
        self.memory.lines.clear()
        Pins(rig, "here_").write(x=self.here[0], y=self.here[1])
        Pins(rig, "mesh_").write(columns=mesh.columns, rows=mesh.rows, dram_ports=mesh.dram_ports)
        rig.write("guard_null_end", mesh.guard.null_end // LINE_BYTES)
        for sink in self._sinks:
            sink.stall = random.choice((0, 0.3, 0.6))
        self.link_in.idle, self.link_out.stall = random.choice((0, 0.5)), random.choice((0, 0.5, 0.9))
        rig.write("clear", 1)
        await rig.step()
        rig.write("clear", 0)

    # The SRAM and the registers.

    def _fault_at(self, address: int) -> Fault:
        if address >= MEMORY_BYTES:
            return Fault.OUT_OF_RANGE
        return Fault.UNCORRECTABLE if address - address % LINE_BYTES in self.damaged else Fault.NONE

    def _answer(self, port: str, request: Beat) -> None:
        address = request["address"]
        assert request["op"] == (Op.READ if port == "read" else Op.WRITE).value
        assert port == "write" or address % LINE_BYTES == 0
        if port == "write":
            self._writes[address, request["mask"], request["data"]] -= 1
        data = int.from_bytes(self.memory[address:], "little")
        self.rig.source(f"{port}_response", 0).send({"data": data, "fault": self._fault_at(address)})

    @staticmethod
    def _register(address: int) -> Beat:
        *word, flag = noise(address, WORD_BYTES + 1)
        return {"data": int.from_bytes(word, "little"), "refused": int(flag < 64)}

    def _answer_registers(self) -> None:
        rig = self.rig
        key = rig.read("register_request_address") if rig.read("register_request_valid") else rig.cycle
        for name, value in self._register(key).items():
            rig.write(f"register_response_{name}", value)

    # The threads.

    def issue(self, thread: int, *instructions: Instruction) -> None:
        self.programs[thread].extend(instructions)

    def _dispatch(self) -> None:
        random = self.random
        ready = [n for n, program in enumerate(self.programs) if program and n not in self._in_hand]
        random.shuffle(ready)
        self._dispatched = 0
        for lane in self._lanes:
            if not ready or random.random() < 0.5:
                lane.offer(random, valid=0) if random.random() < 0.3 else lane.write(valid=0)
                continue
            thread, pc = ready.pop(), random.getrandbits(PC_BITS)
            word, rs1, rs2 = instruction = self.programs[thread].popleft()
            lane.write(valid=1, thread=thread, instruction=word, rs1=rs1, rs2=rs2, pc=pc)
            self._in_hand[thread] = instruction, pc
            self._dispatched |= 1 << thread

    def _watch_threads(self) -> None:
        """Executes an instruction on the model when its result appears, and restarts threads that stop."""
        rig = self.rig
        in_hand = sum(1 << thread for thread in self._in_hand)
        assert rig.read("busy") == in_hand & ~self._dispatched
        assert rig.read("credits") == self._credits_due
        self._credits_due = self._dispatched
        if rig.read("result_valid"):
            thread = rig.read("result_thread")
            if thread not in self._executed:
                self._execute(thread)
            self._executed.add(thread)
            if rig.read("result_ready"):
                self._executed.remove(thread)
                del self._in_hand[thread]
        for thread in range(len(self.programs)):
            stop = self.stops.get(thread, {"cause": Cause.NONE.value})
            assert {name: rig.read(f"stop_{thread}_{name}") for name in stop} == stop, (
                f"thread {thread}'s stop"
            )
            if self._starting >> thread & 1:
                del self.stops[thread]
        restartable = [thread for thread in self.stops if thread not in self._in_hand]
        self._starting = sum(1 << thread for thread in restartable if self.random.random() < 0.3)
        rig.write("starting", self._starting)

    def _execute(self, thread: int) -> None:
        rig = self.rig
        instruction, pc = self._in_hand[thread]
        word, rs1, rs2 = instruction
        seen = rig.read("result_value")
        try:
            value = self.commands.execute(thread, word, rs1, rs2, seen)
            name = row.name if (row := lookup(word)) else ""
            if name == "dma_start" or (name == "dma_list" and rs1):
                self._expected["queued"].append({"thread": thread})
        except RefusedError as error:
            value = 0
            self.stops.setdefault(thread, {"cause": error.cause.value, "pc": pc, "value": error.value})
        assert (rig.read("result_rd"), seen) == (FIELDS["rd"].read(word), value), (
            f"{instruction} gave {seen:#x}"
        )
        if fault := self.commands.fault:
            self.faults.append(fault)
            self.commands.fault = None
            self.counts["descriptors"] += fault.cause is not Cause.BAD_LIST_ADDRESS

    # What leaves and what arrives.

    def _expect_lines(
        self, messages: list[Message], transfer: Transfer, nodes: Rectangle, kind: Kind
    ) -> None:
        """Every flit names the `arrived` semaphore, as a failed write in any of them must poison it."""
        channel = RESPONSES if kind == Kind.PULL else REQUESTS
        for message in messages:
            flit = (replace(message, semaphore=transfer.arrived), nodes, kind == Kind.MULTICAST)
            self._expected["data" if kind == Kind.PULL else "requests"].append(flit)
        event = {"kind": kind, "bytes": transfer.bytes, "rows": transfer.rows}
        self._transferred[channel].expect(event | corners(nodes))

    def _launch(self, transfer: Transfer) -> None:
        extras = self.extras[transfer]
        fields = {name: value for name, value in vars(transfer).items() if name != "nodes"}
        self._launched.expect(fields | corners(transfer.nodes) | extras)
        self.counts.update(transfers=1, descriptors=bool(extras["descriptor"]))
        messages = self.endpoint.issue(transfer)
        if transfer.is_fetched:
            self._expected["requests"].append((messages[0], self.mesh.route(transfer), False))
            return
        self._expect_lines(messages, transfer, self.mesh.route(transfer), Kind(transfer.kind))
        if messages[-1].fault != Fault.NONE:
            self.faults.append(NodeFault(Cause.UNCORRECTABLE, messages[-1].address, 0, self.here))

    def expect_notice(self, events: int) -> None:
        bridge = Rectangle.at((0, self.mesh.rows))
        self._expected["notices"].append((Message(Packet.NOTICE, data=events), bridge, False))

    def receive(self, source: Node, message: Message) -> None:
        """Sends a packet in, and expects all that follows from it."""
        flit = {"header": message.header, "data": message.data, "channel": int(message.is_response)}
        self.link_in.send(flit | {"source_x": source[0], "source_y": source[1]})
        self.counts["received"] += 1
        answer = Message(Packet.ACKNOWLEDGE, message.address, last=message.last)
        match message.kind:
            case Packet.READ:
                pull = Transfer.decode(message.data)
                self._expect_lines(self.endpoint.take(message), pull, Rectangle.at(source), Kind.PULL)
            case Packet.WRITE | Packet.DATA:
                fault = self._write(source, message)
                if message.kind == Packet.WRITE and message.acknowledge:
                    self._expected["acks"].append((replace(answer, fault=fault), Rectangle.at(source), False))
                elif fault != Fault.NONE:
                    self._expect_fault(fault, Cause.LOCAL_OUT_OF_RANGE, message, self.here)
            case Packet.COMMITTED:
                if message.fault != Fault.NONE:
                    self.poisoned.add(message.semaphore)
                self._write(source, replace(message, mask=0))
            case Packet.REGISTER_WRITE | Packet.REGISTER_READ:
                request = {"write": message.kind == Packet.REGISTER_WRITE, "address": message.address}
                self._registers.expect(request | {"mask": message.mask % 2**8, "data": message.data % 2**64})
                response = self._register(message.address)
                fault = Fault.OUT_OF_RANGE if response["refused"] else Fault.NONE
                answer = replace(answer, data=response["data"], fault=fault)
                self._expected["acks"].append((answer, Rectangle.at(source), False))

    def _write(self, source: Node, message: Message) -> Fault:
        """Returns the SRAM's fault."""
        if message.fault != Fault.NONE:
            if message.is_response and source[0] == self.mesh.columns:
                cause = Cause.DRAM_ERROR if message.fault == Fault.UNCORRECTABLE else Cause.DRAM_OUT_OF_RANGE
                self.faults.append(NodeFault(cause, message.address, 0, source))
            elif message.is_response:
                self._expect_fault(message.fault, Cause.REMOTE_OUT_OF_RANGE, message, source)
            return Fault.NONE
        if message.mask:
            self._writes[message.address, message.mask, message.data] += 1
            if (fault := self._fault_at(message.address)) != Fault.NONE:
                self.poisoned.add(message.semaphore)
                return fault
        if message.last:
            arrival = {"source_x": source[0], "source_y": source[1], "semaphore": message.semaphore}
            self._expected["arrival"].append(arrival | {"pulled": int(message.kind == Packet.DATA)})
            if message.semaphore not in self.poisoned:
                self._arrived(message.semaphore)
        return Fault.NONE

    def _arrived(self, semaphore: int) -> None:
        if self.mesh.semaphores[self.here][semaphore : semaphore + 1] == [LARGEST_COUNT]:
            self.faults.append(NodeFault(Cause.SEMAPHORE_OVERFLOW, semaphore, 0, self.here))
        self.mesh.signal(self.here, semaphore)

    def _expect_fault(self, fault: Fault, out_of_range: Cause, message: Message, node: Node) -> None:
        cause = Cause.UNCORRECTABLE if fault == Fault.UNCORRECTABLE else out_of_range
        self.faults.append(NodeFault(cause, message.address, 0, node))

    async def settle(self) -> None:
        """Waits for `quiet` and then `idle`, and holds each to what must be over by then."""
        rig, flits = self.rig, self.link_out.monitor.beats
        await rig.step()
        await rig.until(lambda: not any(self.programs) and not self._in_hand and rig.read("quiet"))
        requests = [flit for flit in flits if flit["channel"] == REQUESTS]
        compare_flits(requests, self._expected["requests"])
        await rig.until(lambda: not self.link_in.pending)
        await rig.step()
        await rig.until(lambda: rig.read("idle"))

        responses = [flit for flit in flits if flit["channel"] == RESPONSES]
        for name, kind in (("data", Packet.DATA), ("acks", Packet.ACKNOWLEDGE), ("notices", Packet.NOTICE)):
            of_kind = [flit for flit in responses if split(HEADER, flit["header"])["kind"] == kind.value]
            compare_flits(of_kind, self._expected[name])
        assert self.link_in.settled, "it is idle, and owes a credit"
        assert not any(self._writes.values()), "its writes to the SRAM are not those of the packets"
        assert not any(board.pending for board in (self._registers, self._launched, *self._transferred))
        for name in ("arrival", "queued"):
            got, expected = rig.monitor(name).beats, self._expected[name]
            assert Counter(map(repr, got)) == Counter(map(repr, expected)), f"{name} gave {got}"
            got.clear()
        self.counts.update(sent=len(requests), served=len(responses))
        Pins(rig, "dma_counters_").expect(self.counts)
        self._check_fault()
        for record in (flits, self._writes, *self._expected.values()):
            record.clear()
        self.commands.settle()

    def _check_fault(self) -> None:
        fault = Pins(self.rig, "fault_")
        got = NodeFault(
            Cause(fault["cause"]), fault["value"], fault["descriptor"], (fault["node_x"], fault["node_y"])
        )
        assert got in (self.faults or [NodeFault(Cause.NONE, 0, 0, (0, 0))]), (
            f"{got} is none of {self.faults}"
        )
        self.faults[:] = self.faults and [got]
