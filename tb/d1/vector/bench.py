"""The test environment of `d1_vector`, which every test in this folder builds on.

`Bench` joins the instruction driver (`dispatcher.py`), the scoreboard (`checker.py`), a random program
generator for each thread (`generator.py`), and a driver on the SRAM's host port.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import REGISTERS
from ....hw.d1.vector.ports import ACTIVE, VECTOR_COUNTERS, Writer
from ...kit import Rig
from ..scalar.bus_models import HostMemory
from .checker import VectorChecker
from .data import Arena
from .dispatcher import Dispatcher, Sender
from .generator import Generator
from .ops import Op, op

SMALLEST_SRAM = 32 * 1024
"""What the programs need, other than the showcase."""


def has_room(config: VectorConfig) -> bool:
    return config.sram_size >= SMALLEST_SRAM


def with_two_contexts(config: VectorConfig) -> bool:
    return has_room(config) and config.vector_threads > 1


class Bench:
    """Runs programs: `load` memory, `start` threads, `send` them instructions, and let them `settle`."""

    def __init__(self, rig: Rig[VectorConfig]) -> None:
        self.rig, self.config = rig, rig.config
        self.random = rig.new_random()
        self.contexts = range(self.config.vector_threads)
        room = self.config.sram_size - len(Arena(0, len(self.contexts)).span)
        self.arena = Arena(self.random.randrange(0, max(room, 1), LINE_BYTES), len(self.contexts))
        self.memory = HostMemory(rig)
        self.checker = VectorChecker(self.config, bytearray(self.config.sram_size))
        self.dispatcher = Dispatcher(rig, self.checker)
        self.senders = self.dispatcher.senders
        self._generators = [Generator(self.config, t, self.arena, self._seed()) for t in self.contexts]
        self._lines: set[int] = set()
        self.disturb(0)
        for writer in Writer:
            rig.monitor(f"written_{writer.value}").on_beat(self.checker.written)
        rig.monitor("stored").on_beat(self.checker.stored)

    def disturb(self, rate: float, gaps: float = 0) -> None:
        """Sets the random stalls.

        `rate` is how often the host takes a bank, and how often `result` is refused. `gaps` is how often a
        dispatch lane is left empty.
        """
        self.memory.disturb(rate)
        self.rig.sink("result", stall=rate)
        self.dispatcher.gaps = gaps

    async def load(self, lines: Mapping[int, bytes] | None = None) -> None:
        """Fills these lines, or else the arena."""
        lines = lines or self.arena.lines(self._seed())
        self._lines |= lines.keys()
        for address, line in lines.items():
            self.checker.memory[address : address + LINE_BYTES] = line
        await self.memory.load(lines)

    async def start(self, *threads: int) -> None:
        """Starts these threads, or all that have a context."""
        threads = threads or tuple(self.contexts)
        self.rig.write("start", sum(1 << thread for thread in threads))
        await self.rig.step()
        self.rig.write("start", 0)
        for thread in threads:
            self.senders[thread] = Sender()
            self.checker.start(thread)

    async def prepare(self) -> None:
        """Fills the arena, and starts every thread with ordinary numbers in its registers."""
        await self.load()
        await self.start()
        pool = self.arena.pool("bfloat16")
        loads = [op("vload", vd=vd, rs1=pool[4 * vd]) for vd in range(REGISTERS)]
        await self.run(*[loads] * len(self.contexts))

    def program(self, thread: int, length: int) -> list[Op]:
        """A random program of about `length` instructions, for a thread that has just started."""
        return self._generators[thread].program(length)

    def send(self, thread: int, ops: Iterable[Op]) -> None:
        self.senders[thread].waiting.extend(ops)

    async def settle(self, *threads: int) -> None:
        """Returns in the first cycle in which these threads, or all, have finished."""
        senders = {thread: self.senders[thread] for thread in threads or self.senders}
        await self.rig.until(lambda: all(each.drained and not each.waiting for each in senders.values()))
        for thread in senders:
            self.checker.finish(thread)

    async def run(self, *programs: Sequence[Op]) -> int:
        """Runs a program on each thread from 0 up, and returns the cycles that they took."""
        begun = self.rig.cycle
        for thread, program in enumerate(programs):
            self.send(thread, program)
        await self.settle()
        return self.rig.cycle - begun

    async def check_memory(self, addresses: Sequence[int]) -> None:
        lines = await self.memory.read(addresses)
        for address in addresses:
            got, expected = lines[address], bytes(self.checker.memory[address : address + LINE_BYTES])
            assert got == expected, (
                f"the line at {address:#x} differs from the model\n"
                f"  expected: {expected.hex(' ', 8)}\n  got:      {got.hex(' ', 8)}"
            )

    async def finish(self) -> None:
        """Waits for every thread, and then checks memory, `idle`, `active` and the counters."""
        await self.settle()
        self.disturb(0)
        await self.check_memory(sorted(self._lines))
        await self.rig.drain()
        await self.rig.step(4)
        assert self.rig.read("idle"), "everything has finished, but idle is low"
        assert not self.active(), f"everything has finished, but {self.active()} are active"
        if (counts := self.dispatcher.counts) is not None:
            counted = Counter({key: n for key, n in self.counters().items() if not key.startswith("lost")})
            assert counted == counts, f"the counters are {counted}, not {counts}"

    async def reset(self) -> None:
        """Resets the block and the models. Memory must be loaded again, because stores were cut short."""
        self.disturb(0)
        await self.rig.reset()
        self.memory.forget()
        self.checker.reset()
        self.dispatcher.forget()

    def counters(self) -> Counter[str]:
        return Counter({name: self.rig.read(f"counters_{name}") for name in VECTOR_COUNTERS.members})

    def active(self) -> set[str]:
        return {unit for unit in ACTIVE.members if self.rig.read(f"active_{unit}")}

    def _seed(self) -> int:
        return self.random.getrandbits(32)
