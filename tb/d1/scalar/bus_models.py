"""Bus functional models of what the scalar core connects to: memory, a host and a coprocessor.

`bench.py` uses `ModelMemory` when the core is tested alone, and `HostMemory` when it has its real SRAM. The
`d1_vector` testbench uses `HostMemory` too.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial

from ....hw.common.sram.protocol import AtomicSize, Fault, Op
from ....hw.config import LINE_BYTES, ScalarConfig, VectorConfig
from ....hw.d1.scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH
from ....hw.riscv.isa import Opcode
from ....sim.golden.d1.scalar import coprocessor_result
from ....sim.golden.sram import Request, SramModel
from ...kit import Rig
from ...kit.streams import Beat
from .checker import Checker

WHOLE_LINE = 2**LINE_BYTES - 1


class ModelMemory:
    """A memory model that answers `ScalarCore`'s data and instruction ports.

    A read of a word or line in `damaged` reports an uncorrectable error.
    """

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        self._rig, self._model = rig, SramModel(rig.config.sram)
        self.ports = [*(f"data_{port}" for port in range(rig.config.memory_ports)), "code"]
        self.damaged: set[int] = set()
        self._responses = [rig.source(f"{name}_response") for name in self.ports]
        for port, name in enumerate(self.ports):
            rig.monitor(f"{name}_request").on_beat(partial(self._serve, port))
        self.disturb(0)

    def disturb(self, rate: float, checker: Checker | None = None) -> None:
        """Refuses requests in this fraction of the cycles, and holds responses back half as often."""
        for name, responses in zip(self.ports, self._responses, strict=True):
            self._rig.sink(f"{name}_request", stall=rate)
            responses.idle = rate / 2

    async def load(self, lines: Mapping[int, bytes]) -> None:
        for address, line in lines.items():
            self._model.load(address, line)

    async def read(self, addresses: Iterable[int]) -> dict[int, bytes]:
        port, read = len(self.ports), Op.READ.value
        values = {address: self._model.access(port, Request(read, address)).data for address in addresses}
        return {address: value.to_bytes(LINE_BYTES, "little") for address, value in values.items()}

    def _serve(self, port: int, beat: Beat) -> None:
        data, fault, _ = self._model.access(port, Request(**beat))
        assert fault == Fault.NONE or self.ports[port] == "code", (
            f"the SRAM would refuse {beat}: {fault.name}"
        )
        if beat["address"] in self.damaged and beat["op"] != Op.WRITE.value:
            fault = Fault.UNCORRECTABLE
        self._responses[port].send({"data": data, "fault": fault})


class HostMemory:
    """Drives the block's `host` port, to load and read its real SRAM and to make bank contention."""

    def __init__(self, rig: Rig[ScalarConfig] | Rig[VectorConfig]) -> None:
        self._rig, self._random = rig, rig.new_random()
        self._requests, self._responses = rig.source("host_request", idle=0), rig.monitor("host_response")
        self._rate, self._checker = 0.0, None
        self._sent: deque[Beat] = deque()
        self._lines: dict[int, bytes] = {}
        rig.sink("host_response", stall=0)
        self._responses.on_beat(self._answered)
        rig.each_cycle(self._interfere)

    def disturb(self, rate: float, checker: Checker | None = None) -> None:
        """Takes banks from the core in about this fraction of the cycles, and adds to a shared word."""
        self._rate, self._checker = rate, checker or self._checker

    def forget(self) -> None:
        """Drops the requests in flight. Call it after a reset."""
        self._sent.clear()

    async def load(self, lines: Mapping[int, bytes]) -> None:
        for address, line in lines.items():
            self._send(Op.WRITE, address, mask=WHOLE_LINE, data=int.from_bytes(line, "little"))
        await self._rig.until(lambda: not self._sent)

    async def read(self, addresses: Iterable[int]) -> dict[int, bytes]:
        for address in addresses:
            self._send(Op.READ, address)
        await self._rig.until(lambda: not self._sent)
        return self._lines

    async def access(self, op: Op, address: int, **fields: int) -> None:
        self._send(op, address, **fields)
        await self._rig.until(lambda: not self._sent)

    def _send(self, op: Op, address: int, **fields: int) -> None:
        self._sent.append({"op": op.value, "address": address, **fields})
        self._requests.send(self._sent[-1])

    def _interfere(self) -> None:
        random = self._random
        if self._requests.pending or random.random() >= self._rate:
            return
        if self._checker and (span := self._checker.shared.span) and random.random() < 0.2:
            self._send(Op.ADD, span.start, data=random.getrandbits(64), atomic_size=AtomicSize.BITS_64.value)
        else:
            self._send(Op.READ, random.randrange(0, self._rig.config.sram_size, LINE_BYTES))

    def _answered(self, beat: Beat) -> None:
        request = self._sent.popleft()
        assert beat["fault"] == Fault.NONE.value, f"the host's {request} failed: {Fault(beat['fault']).name}"
        if request["op"] == Op.READ.value:
            self._lines[request["address"]] = beat["data"].to_bytes(LINE_BYTES, "little")
        elif request["op"] == Op.ADD.value and self._checker:
            old = beat["data"]
            self._checker.shared.change((request["address"], 8), old, (old + request["data"]) % 2**64)


class Coprocessor:
    """A bus functional model of the coprocessor, which records what the core dispatches and answers queries.

    It consumes up to three of each thread's instructions a cycle, but pauses in a fraction `stall` of the
    cycles. It returns their credits at once. If `stall` is not zero, it may then stay busy for a few cycles.
    """

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        self._rig, self._random = rig, rig.new_random()
        self._results, self._driven = rig.source("result", idle=0), (0, 0)
        self.stall = 0.0
        self.held: list[deque[Beat]] = [deque() for _ in range(rig.config.threads)]
        self.busy = [0 for _ in self.held]
        """For how many more cycles each thread is."""
        self.received: list[list[tuple[int, int, int]]] = [[] for _ in self.held]
        self.pcs: list[list[int]] = [[] for _ in self.held]
        for lane in range(DISPATCH_WIDTH):
            rig.monitor(f"dispatch_{lane}").on_beat(self._take)
        rig.each_cycle(self._work)

    def forget(self) -> None:
        """Drops all queued work. Call it after a reset."""
        for thread, queue in enumerate(self.held):
            queue.clear()
            self.busy[thread] = 0
        self._drive(0, 0)

    def has_work(self, thread: int) -> bool:
        return bool(self.held[thread] or self.busy[thread])

    def _take(self, beat: Beat) -> None:
        thread = beat["thread"]
        assert beat["instruction"] % 128 != Opcode.CUSTOM_3 or not self.has_work(thread), (
            f"thread {thread}'s custom3 at {beat['pc']:#x} did not wait for the coprocessor"
        )
        self.held[thread].append(beat)
        self.received[thread].append((beat["instruction"], beat["rs1"], beat["rs2"]))
        self.pcs[thread].append(beat["pc"])
        assert len(self.held[thread]) <= DISPATCH_CREDITS, f"thread {thread} dispatched without a credit"

    def _work(self) -> None:
        credits = busy = 0
        for thread, queue in enumerate(self.held):
            if self.busy[thread]:
                busy |= 1 << thread
                self.busy[thread] -= 1
            if queue and self._random.random() >= self.stall:
                taken = min(len(queue), self._random.randint(1, 3) if self.stall else 3)
                credits |= taken << 2 * thread
                for _ in range(taken):
                    self._answer(queue.popleft())
                if self.stall and self._random.getrandbits(1):
                    busy |= 1 << thread
                    self.busy[thread] = max(self.busy[thread], self._random.randrange(8))
        self._drive(credits, busy)

    def _drive(self, credits: int, busy: int) -> None:
        if (credits, busy) != self._driven:
            self._driven = credits, busy
            self._rig.write("dispatch_credits", credits)
            self._rig.write("dispatch_busy", busy)

    def _answer(self, beat: Beat) -> None:
        word = beat["instruction"]
        if word % 128 == Opcode.CUSTOM_3 and (rd := word >> 7 & 31):
            value = coprocessor_result(word, beat["rs1"], beat["rs2"])
            self._results.send({"thread": beat["thread"], "rd": rd, "value": value})
