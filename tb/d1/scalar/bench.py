"""The test environment of `d1_scalar`, which runs programs and checks them against the reference model.

`Bench` joins the trace monitor (`tracer.py`), the lock-step checker (`checker.py`) and the bus functional
models (`bus_models.py`). It works on either of two top levels: the "block", which is the core with its
SRAM, or the "core" alone. Tests choose with `on_block` and `on_core`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from ....hw.config import LINE_BYTES, PRESETS, ScalarConfig, VectorConfig
from ....hw.d1.scalar.ports import State
from ....hw.riscv.isa import Unit
from ....sim.golden.d1.scalar import Context
from ....sim.programs.disassembler import identify
from ...kit import Rig
from ..assembler import Program
from .bus_models import Coprocessor, HostMemory, ModelMemory
from .checker import Checker, Retired
from .tracer import Tracer

TINY = ScalarConfig(**PRESETS["tiny"][ScalarConfig])
FULL_PIPELINE = ScalarConfig(icache_size=1024, sram_size=15 << 20)
"""It runs on a model of the memory, so it can have enough to use the high bits of an address or a PC."""
SMALLEST_SRAM = 32 * 1024
"""What the programs need, other than the showcase."""


def on_block(config: ScalarConfig) -> bool:
    """Whether tests of the core with its SRAM run in this configuration.

    Each configuration of the regression builds only one of the two top levels. Any other runs on both.
    """
    return config != FULL_PIPELINE and config.sram_size >= SMALLEST_SRAM


def on_core(config: ScalarConfig) -> bool:
    """Whether tests of the core alone run in this configuration."""
    return config != TINY and config.sram_size >= SMALLEST_SRAM


def with_clearing(cycles: int) -> Callable[[ScalarConfig | VectorConfig], int]:
    """A test's cycle limit, plus the time for an SRAM with ECC to clear itself after a few resets."""
    return lambda config: cycles + 8 * config.ecc * config.sram_size // (LINE_BYTES * config.sram_banks)


@lru_cache(maxsize=4096)
def _unit(word: int) -> Unit | None:
    return row.unit if (row := identify(word)) else None


class Bench(Tracer):
    """Runs programs on the scalar core: `load`, `start` and `finish` one, or `run` it."""

    def __init__(self, rig: Rig[ScalarConfig]) -> None:
        self.memory = HostMemory(rig) if hasattr(rig.dut, "host_request_valid") else ModelMemory(rig)
        self.coprocessor = Coprocessor(rig)
        super().__init__(rig)
        x, y = map(int, rig.rng.integers(256, size=2))
        self.context = Context(x=x, y=y, started=0, dispatch_enable=self.everyone)

    def any_origin(self, room: int) -> int:
        """A random line of the SRAM with `room` bytes after it, above the words that programs share."""
        lines = range(SMALLEST_SRAM // 8, self.config.sram_size - room, LINE_BYTES)
        return lines[self.rig.rng.integers(len(lines))]

    def disturb(self, rate: float) -> None:
        """Sets the rate of random stalls from the memory and the coprocessor."""
        self.memory.disturb(rate, self.checker)
        self.coprocessor.stall = min(2 * rate, 0.9)

    async def load(self, program: Program) -> None:
        self._program, self.checker = (
            program,
            Checker(program, program.image(self.config.sram_size), self.names),
        )
        await self.memory.load(program.lines)

    async def start(self, threads: int | None = None, entry: int = 0) -> None:
        """Starts the threads whose bits are set, or all of them."""
        threads = self.everyone if threads is None else threads
        # Straight after a reset, `rig.read` still gives the states from before it.
        joins_others = self.context.started and self.any_alive()
        self.context = replace(self.context, started=self.context.started | threads)
        for port in ("x", "y", "dispatch_enable"):
            self.rig.write(port, getattr(self.context, port))
        self.rig.write("entry", entry)
        if not joins_others:
            self.context.guard.clear()
        await self.pulse("start", threads)
        for thread in range(self.config.threads):
            if threads >> thread & 1:
                self.checker.start(thread, self.context, pc=entry, retired=self.status(thread).retired)
                for record in (self.trace, self.printed, self.coprocessor.received, self.coprocessor.pcs):
                    record[thread].clear()
        await self.rig.step()

    async def finish(self) -> None:
        """Waits for every thread to stop, and then checks its status and output, memory and the counters."""
        rig, threads = self.rig, self.checker.threads
        for thread in threads:
            while self.state(thread) in (State.RUNNING, State.SLEEPING):
                await rig.step()
        self.disturb(0)
        await rig.step()
        await rig.until(lambda: not any(map(self.coprocessor.has_work, threads)))
        await rig.drain()
        await rig.step()
        await rig.until(lambda: rig.read("idle"))
        for thread, checker in threads.items():
            checker.finish(self.status(thread))
            printed, model = self.printed[thread], checker.model
            assert printed == model.printed, f"thread {thread} printed {printed}, not {model.printed}"
            pairs = zip([*self.coprocessor.received[thread], None], [*model.dispatched, None], strict=False)
            for got, expected in pairs:
                assert got == expected, f"thread {thread} dispatched {got}, not {expected}"
            pcs = [record.pc for record in self.trace[thread] if _unit(record.instruction) == Unit.CUSTOM]
            assert self.coprocessor.pcs[thread] == pcs, f"thread {thread} dispatched the wrong PCs"
        self.checker.check_memory(await self.memory.read(self._program.lines))
        self._check_slots()

    async def run(
        self, program: Program, threads: int | None = None, *, stall: float = 0, entry: int = 0
    ) -> None:
        await self.load(program)
        self.disturb(stall)
        await self.start(threads, entry)
        await self.finish()

    async def reset(self) -> None:
        self.disturb(0)
        await self.rig.reset()
        self.coprocessor.forget()
        if isinstance(self.memory, HostMemory):
            self.memory.forget()
        self.checker.threads.clear()
        self.context = replace(self.context, started=0)

    def _watch(self, thread: int, record: Retired) -> None:
        assert not self.coprocessor.has_work(thread) or _unit(record.instruction) != Unit.SYSTEM, (
            f"thread {thread}'s instruction at {record.pc:#x} did not wait for the coprocessor"
        )
