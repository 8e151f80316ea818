"""The test environment of `tensix_riscv`, which every test in this folder builds on.

It has bus functional models of L1 and of the call port, on which the processor commands the core's other
units. Both have adjustable stalls. `checker.py` compares the processor with its reference model as it runs.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from ....hw.common.sram.protocol import WORD_BYTES
from ....hw.config import LINE_BYTES, SramConfig
from ....hw.tensix.faults import CAUSES, Cause
from ....sim.golden.sram import Request, SramModel
from ....sim.golden.tensix.riscv import Trap
from ...kit import Beat
from ...riscv.assembler import Assembler, Program
from .checker import Checker, RiscvRig

L1_BYTES = 0x10000
PORTS = {"fetch": LINE_BYTES, "data": WORD_BYTES}
TRAPS = (Cause.ILLEGAL_INSTRUCTION, Cause.BAD_ACCESS, Cause.MISALIGNED_ACCESS, Cause.ASSERTION)


@dataclass(frozen=True, kw_only=True)
class Pace:
    """The stalls and latency of the processor's surroundings. The rates are fractions of all cycles."""

    l1_stall: float = 0
    l1_latency: int = 1
    call_stall: float = 0
    halts: float = 0
    """How often `halt` rises."""


FULL_SPEED = Pace()
UNEVEN = Pace(l1_stall=0.3, call_stall=0.5)


def assemble(source: str) -> Program:
    code = Assembler(32)
    code.text(source)
    return code.program()


class RiscvBench:
    """Loads and runs programs on the processor, and answers its requests and calls.

    L1 commits a request as it accepts it. The model has its own copy of L1.
    """

    def __init__(self, rig: RiscvRig, pace: Pace = UNEVEN, *, l1_size: int = L1_BYTES) -> None:
        self.rig = rig
        self.l1 = SramModel(SramConfig(size=l1_size, banks=1, ports=tuple(PORTS.values())))
        self.checker = Checker(rig, bytearray(l1_size))
        self.model = self.checker.model
        self._answers: dict[str, deque[tuple[int, Beat]]] = {port: deque() for port in PORTS}
        for port in PORTS:
            rig.monitor(f"{port}_request").on_beat(lambda beat, port=port: self._serve(port, beat))
        self.set_pace(pace)
        rig.each_cycle(self._drive)

    def set_pace(self, pace: Pace) -> None:
        self._pace = pace
        self.calls = self.rig.sink("call", pace.call_stall)
        self.requests = {port: self.rig.sink(f"{port}_request", pace.l1_stall) for port in PORTS}
        self._responses = {port: self.rig.source(f"{port}_response", pace.l1_stall) for port in PORTS}

    def load(self, program: Program) -> None:
        for address, line in program.lines.items():
            self.l1.load(address, line)
            self.model.memory[address : address + len(line)] = line

    async def start(self, boot_address: int = 0, tolerate: Iterable[Cause] = ()) -> None:
        rig = self.rig
        # The bits for other blocks' causes must make no difference.
        noise = int(rig.rng.integers(1 << CAUSES)) & ~sum(1 << cause.value for cause in TRAPS)
        rig.write("tolerate", noise | sum(1 << cause.value for cause in tolerate))
        rig.write("boot_address", boot_address)
        rig.write("start", 1)
        await rig.step()
        rig.write("start", 0)
        rig.write("boot_address", rig.rng.integers(2**32))
        await rig.step()

    async def finish(self) -> None:
        await self.rig.until(lambda: not self.rig.read("running"))
        assert not self.model.refused, f"{self.model.refused[0]} was never reported"

    async def run(self, program: Program | str, tolerate: Iterable[Cause] = (), boot: int = 0) -> list[Trap]:
        """Runs until it stops, and returns its traps."""
        self.load(assemble(program) if isinstance(program, str) else program)
        earlier = len(self.checker.traps)
        await self.start(boot, tolerate)
        await self.finish()
        return self.checker.traps[earlier:]

    async def reset(self) -> None:
        await self.rig.reset()
        self.checker.reset()
        for answers in self._answers.values():
            answers.clear()

    def _serve(self, port: str, beat: Beat) -> None:
        request = Request(beat["op"], beat["address"], beat["mask"], beat["data"])
        response = self.l1.access(list(PORTS).index(port), request)
        # A refusal's data means nothing.
        data = int.from_bytes(self.rig.rng.bytes(PORTS[port])) if response.fault.value else response.data
        due = self.rig.cycle + self._pace.l1_latency - 1
        self._answers[port].append((due, {"data": data, "fault": response.fault.value}))

    def _drive(self) -> None:
        rig, halts = self.rig, self._pace.halts
        for port, answers in self._answers.items():
            while answers and answers[0][0] <= rig.cycle:
                self._responses[port].send(answers.popleft()[1])
        if rig.read("call_valid"):
            rig.write("call_result", rig.rng.integers(2**32))
        if halts:
            halted = rig.read("halt")
            rig.write("halt", rig.rng.random() < (0.8 if halted else halts))
