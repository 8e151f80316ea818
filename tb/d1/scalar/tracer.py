"""The monitor of a D1 scalar core's trace and status ports, which feeds the lock-step checker.

It is the base class of the benches of both `d1_scalar` and `d1_node`, which have the same trace ports.
"""

from collections import Counter
from operator import itemgetter
from typing import Any

from ....hw.d1.scalar.ports import Cause, Stall, State, core_members
from ...kit import Rig
from ...kit.streams import Beat
from ..assembler import Program
from .checker import Checker, Retired, Status

FIRST_NOW = 0xFEDC_BA98_0000_0000


class Tracer:
    """Passes each retired instruction and late result to `checker`, and drives the time input, `now`.

    `trace` keeps what each thread has retired, and `printed` its console output.
    """

    def __init__(self, rig: Rig[Any]) -> None:
        self.rig, self.config = rig, rig.config
        self.everyone: int = 2**self.config.threads - 1
        self.names: Counter[str] = Counter()
        self.trace: list[list[Retired]] = [[] for _ in range(self.config.threads)]
        self.printed = [bytearray() for _ in self.trace]
        self.checker: Checker
        self._program: Program
        self._retiring: list[Beat] = []
        self._completing: list[Beat] = []
        for name, beats in (("retire", self._retiring), ("complete", self._completing)):
            for lane in range(core_members(self.config)[name].dimensions[0]):
                rig.monitor(f"{name}_{lane}").on_beat(beats.append)
        rig.monitor("console").on_beat(lambda beat: self.printed[beat["thread"]].append(beat["byte"]))
        rig.each_cycle(self._follow)

    def status(self, thread: int) -> Status:
        state, cause, *numbers = (self.rig.read(f"status_{thread}_{field}") for field in Status._fields)
        return Status(State(state), Cause(cause), *numbers)

    def state(self, thread: int) -> State:
        return State(self.rig.read(f"status_{thread}_state"))

    def any_alive(self) -> bool:
        return any(self.state(n) in (State.RUNNING, State.SLEEPING) for n in range(self.config.threads))

    def lost(self) -> Counter[Stall]:
        """The performance counters of lost issue slots, by cause of stall."""
        return Counter({stall: self.rig.read(f"counters_lost_{stall.name.lower()}") for stall in Stall})

    def cycles_at(self, label: str, thread: int = 0) -> list[int]:
        """When a thread retired the instruction with this label."""
        return [record.cycle for record in self.trace[thread] if record.pc == self._program.labels[label]]

    async def pulse(self, port: str, value: int) -> None:
        self.rig.write(port, value)
        await self.rig.step()
        self.rig.write(port, 0)

    def _check_slots(self) -> None:
        """Checks that every issue slot was counted, either as a retired instruction or as lost."""
        rig = self.rig
        retired = sum(self.status(thread).retired for thread in range(self.config.threads))
        lost, cycles = self.lost().total(), rig.read("counters_cycles")
        assert retired + lost == self.config.issue_width * cycles, (
            f"{retired} instructions and {lost} lost slots do not fill {cycles} cycles"
        )

    def _watch(self, thread: int, record: Retired) -> None:
        """A hook for subclasses, called with each instruction as it retires."""

    def _follow(self) -> None:
        rig, retiring, completing = self.rig, self._retiring, self._completing
        rig.write("now", FIRST_NOW + rig.cycle)
        if not retiring and not completing:
            return
        threads = self.checker.threads
        active = {beat["thread"] for beat in retiring + completing}
        assert active <= threads.keys(), f"threads {active - threads.keys()} are active, but were not started"
        assert len(retiring) <= self.config.issue_width, f"{len(retiring)} instructions retired at once"
        assert not rig.read("idle"), "idle is high while the trace is not finished"
        for beat in completing:
            threads[beat["thread"]].results[beat["rd"]].append(beat["value"])
        for beat in sorted(retiring, key=itemgetter("slot")):
            record = Retired(rig.cycle, beat["pc"], beat["instruction"], beat["value"], beat["address"])
            threads[beat["thread"]].retired.append(record)
            self.trace[beat["thread"]].append(record)
            self._watch(beat["thread"], record)
        retiring.clear()
        completing.clear()
        for thread in active:
            threads[thread].advance()
