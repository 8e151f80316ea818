"""The scoreboard of the D1's vector pipeline: its register writes and stores against the reference model.

It takes the instructions and the beats of the `written` and `stored` traces from its caller, and needs no
simulator. Both the `d1_vector` and the `d1_node` testbench use it. It also collects functional coverage of
the instruction variants in `ops.py`.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.scalar.ports import Cause
from ....sim.golden.d1.elements import Line
from ....sim.golden.d1.simd import mask_bits
from ....sim.golden.d1.vector import Effect, VectorContext, decode
from ....sim.golden.matmul import Engine
from .ops import VARIANTS, Op, Variant, variant

LATE_CAUSES = (Cause.ACCESS_OUT_OF_RANGE, Cause.UNCORRECTABLE, Cause.NULL_POINTER, Cause.READ_ONLY)
"""After these, the hardware may run a few more instructions than the model."""
MEMORY = "memory"
Place = int | str
"""A register's number, or `MEMORY`. Each place has its own order."""


class Expected(NamedTuple):
    """A register write or a stored line that the model predicts."""

    number: int
    """The instruction's, among its thread's."""
    value: int | Line


def _spell(value: int | Line) -> str:
    if isinstance(value, Line):
        return f"{_spell(value.data)} at {value.address:#x}, mask {value.mask:#018x}"
    return value.to_bytes(LINE_BYTES, "big").hex(" ", 4)


class ThreadTrace:
    """One thread's expected and observed writes since its start, matched in order for each destination.

    The model and the hardware may each be ahead of the other.
    """

    def __init__(self, number: int, model: VectorContext, covered: set[Variant]) -> None:
        self.number, self.model, self._covered = number, model, covered
        self.ops: list[Op] = []
        self.faulted_at = 0
        self.expected: defaultdict[Place, deque[Expected]] = defaultdict(deque)
        self.seen: defaultdict[Place, deque[int | Line]] = defaultdict(deque)

    def execute(self, op: Op) -> Effect:
        effect = self.model.execute(*op)
        if effect.fault:
            self.faulted_at = len(self.ops)
        self.ops.append(op)
        if not self.model.fault and (row := decode(op.word)):
            self._covered.add(variant(row, op.word, self.model.formats))
        for place, value in (*effect.writes, *((MEMORY, line) for line in effect.lines)):
            self.expected[place].append(Expected(len(self.ops) - 1, value))
            self._compare(place)
        return effect

    def see(self, place: Place, value: int | Line) -> None:
        self.seen[place].append(value)
        self._compare(place)

    @property
    def finished(self) -> int:
        """How many instructions, from the first on, have shown all their effects."""
        return min((queue[0].number for queue in self.expected.values() if queue), default=len(self.ops))

    def history(self, number: int) -> str:
        return "".join(f"\n  {n:>6}  {self.ops[n]}" for n in range(max(number - 7, 0), number + 1))

    def _compare(self, place: Place) -> None:
        if self.expected[place] and self.seen[place]:
            (number, expected), got = self.expected[place].popleft(), self.seen[place].popleft()
            assert got == expected, (
                f"thread {self.number}'s last instruction here wrote {_name(place)} wrongly"
                f"{self.history(number)}\n  expected: {_spell(expected)}\n  got:      {_spell(got)}"
            )


def _name(place: Place) -> str:
    return MEMORY if place == MEMORY else f"v{place}"


class VectorChecker:
    """Checks every thread of a vector pipeline against its reference model.

    Give it each thread's `start`, its instructions in order, every beat of the traces, and its `finish`.
    Threads must not race for memory or accumulator sets, because the model runs each instruction as it is
    given.
    """

    def __init__(self, config: VectorConfig, memory: bytearray) -> None:
        self._config, self.memory = config, memory
        self.covered: set[Variant] = set()
        self.threads: dict[int, ThreadTrace] = {}
        self.reset()

    def reset(self) -> None:
        self.matrix = Engine(self._config.matmul)
        self.threads.clear()

    def start(self, thread: int) -> None:
        model = VectorContext(self._config, thread, self.memory, self.matrix)
        self.threads[thread] = ThreadTrace(thread, model, self.covered)

    def execute(self, thread: int, op: Op) -> Effect:
        return self.threads[thread].execute(op)

    def written(self, beat: Mapping[str, int]) -> None:
        self._trace(beat).see(beat["vd"], beat["data"])

    def stored(self, beat: Mapping[str, int]) -> None:
        assert beat["mask"], f"the line at {beat['address']:#x} was stored with an empty mask"
        enabled = int.from_bytes((mask_bits(beat["mask"], LINE_BYTES) * 255).astype("u1").tobytes(), "little")
        self._trace(beat).see(MEMORY, Line(beat["address"], beat["mask"], beat["data"] & enabled))

    def finish(self, thread: int) -> None:
        """Checks that a thread that is no longer busy made every write that the model did, and no others.

        After a fault in `LATE_CAUSES`, extra writes are allowed, and extra stores go into the model's memory.
        """
        trace = self.threads[thread]
        assert trace.finished == len(trace.ops), (
            f"thread {thread}'s last instruction here never finished{trace.history(trace.finished)}"
        )
        extra = [_name(place) for place, values in trace.seen.items() if values]
        fault = trace.model.fault
        assert not extra or (fault and fault.cause in LATE_CAUSES), (
            f"thread {thread} wrote {', '.join(extra)} more often than the model"
        )
        for line in trace.seen[MEMORY]:
            if isinstance(line, Line) and line.address < len(self.memory):
                for place in mask_bits(line.mask, LINE_BYTES).nonzero()[0].tolist():
                    self.memory[line.address + place] = line.data >> 8 * place & 0xFF
        trace.seen.clear()

    def missing(self) -> list[str]:
        """The variants that have never run."""
        return [str(each) for each in VARIANTS if each not in self.covered]

    def _trace(self, beat: Mapping[str, int]) -> ThreadTrace:
        assert beat["thread"] in self.threads, f"thread {beat['thread']} is active, but was not started"
        return self.threads[beat["thread"]]
