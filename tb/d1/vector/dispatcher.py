"""A bus functional model of the scalar core, which drives `d1_vector`'s dispatch port.

It sends each thread's instructions under credit-based flow control, and checks what comes back: credits,
`busy`, faults, query results and `idle`. `bench.py` owns one.
"""

from collections import Counter, deque
from operator import itemgetter

from ....hw.config import VectorConfig
from ....hw.d1.isa import FIELDS, PRODUCTS, REDUCTION_STEPS, REDUCTIONS, REGISTERS, Load, Simd, Store
from ....hw.d1.scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH, PC_BITS, Cause
from ....hw.d1.vector.ports import THREADS
from ....sim.golden.d1.vector import decode
from ...kit import Rig
from .checker import VectorChecker
from .ops import Op

NO_STOP: tuple[Cause, int, int] = (Cause.NONE, 0, 0)


class Sender:
    """One thread's queue of unsent instructions and its credit count, since its start."""

    def __init__(self) -> None:
        self.waiting: deque[Op] = deque()
        self.sent = self.credited = 0
        self.drained = True
        """It has all its credits, and is not `busy`."""
        self.stop = NO_STOP

    @property
    def may_send(self) -> bool:
        if not self.waiting:
            return False
        return self.drained if self.waiting[0].is_query else self.sent - self.credited < DISPATCH_CREDITS


class Dispatcher:
    """Sends what waits in `senders`, and gives each instruction to the checker as it goes."""

    def __init__(self, rig: Rig[VectorConfig], checker: VectorChecker) -> None:
        self._rig, self._checker, self._random = rig, checker, rig.new_random()
        self.senders: dict[int, Sender] = {}
        self.gaps = 0.0
        """The chance that a lane rests although it could send."""
        self.counts: Counter[str] | None = Counter()
        """What the counters should come to."""
        self._last = 0
        names = [f"dispatch_{lane}" for lane in range(DISPATCH_WIDTH)]
        self._lanes = [rig.source(name, idle=0) for name in names]
        self._monitors = [rig.monitor(name) for name in names]
        self._results = rig.scoreboard("result", key=itemgetter("thread"))
        for observer in (self._watch, self._watch_idle, self._dispatch):
            rig.each_cycle(observer)

    def forget(self) -> None:
        """Drops every thread, and zeroes the expected counts. Call it after a reset."""
        self.senders.clear()
        self.counts = Counter()

    def stop(self, thread: int) -> tuple[Cause, int, int]:
        """The fault that the pipeline reports for `thread`: its cause, PC and value."""
        cause, pc, value = (self._rig.read(f"stop_{thread}_{field}") for field in ("cause", "pc", "value"))
        return (Cause(cause), pc, value) if cause else NO_STOP

    def _watch(self) -> None:
        """Checks the protocol of `credits`, `busy` and `stop` in this cycle."""
        credits, busy = self._rig.read("credits"), self._rig.read("busy")
        for thread in range(THREADS):
            returned, is_busy, sender = (
                credits >> 2 * thread & 3,
                busy >> thread & 1,
                self.senders.get(thread),
            )
            if not sender or sender.drained:
                assert not returned and not is_busy, f"thread {thread} has a credit or is busy, with no work"
                continue
            sender.credited += returned
            assert sender.credited <= sender.sent, f"thread {thread} got more credits than it spent"
            if is_busy:
                continue
            trace = self._checker.threads[thread]
            assert (finished := trace.finished) >= sender.credited, (
                f"thread {thread} is not busy, but this has not finished{trace.history(finished)}"
            )
            if sender.credited == sender.sent:
                sender.drained = True
                assert self.stop(thread) == sender.stop, (
                    f"thread {thread}'s stop is {self.stop(thread)}, not {sender.stop}"
                    f"{trace.history(trace.faulted_at if trace.model.fault else sender.sent - 1)}"
                )

    def _watch_idle(self) -> None:
        if self._rig.read("idle"):
            arriving = Counter(lane.beats[-1]["thread"] for lane in self._monitors if lane.transferred)
            for thread, sender in self.senders.items():
                done = min(sender.credited, self._checker.threads[thread].finished)
                assert done >= sender.sent - arriving[thread], f"idle is high, but thread {thread} has work"

    def _dispatch(self) -> None:
        for lane in self._lanes:
            ready = [thread for thread, sender in self.senders.items() if sender.may_send]
            if ready and self._random.random() >= self.gaps:
                # Turns keep two threads at the same rate, and chance gives every pairing of the lanes.
                turn = min(ready, key=lambda thread: (thread <= self._last, thread))
                self._last = self._random.choice(ready) if self.gaps else turn
                lane.send(self._next_beat(self._last))

    def _next_beat(self, thread: int) -> dict[str, int]:
        sender, pc = self.senders[thread], self._random.randrange(0, 2**PC_BITS, 4)
        each, rd = sender.waiting.popleft(), self._random.randrange(REGISTERS)
        if each.is_query:
            each = each._replace(word=each.word & ~FIELDS["rd"].mask | rd << FIELDS["rd"].low)
        sender.sent, sender.drained = sender.sent + 1, False
        effect = self._checker.execute(thread, each)
        if each.is_query and rd:
            history = self._checker.threads[thread].history(sender.sent - 1)
            self._results.expect({"thread": thread, "rd": rd, "value": effect.result}, history)
        if effect.fault:
            # The counters are not defined for what a fault drops.
            sender.stop, self.counts = (effect.fault.cause, pc, effect.fault.value), None
        if self.counts is not None:
            self.counts += _counted(each)
        return {"thread": thread, "instruction": each.word, "rs1": each.rs1, "rs2": each.rs2, "pc": pc}


def _counted(each: Op) -> Counter[str]:
    """What one instruction should add to the performance counters."""
    function = (row := decode(each.word)) and row.function
    units = {
        "issued": True,
        "simd": isinstance(function, Simd),
        "products": function in PRODUCTS,
        "loads": isinstance(function, Load),
        "stores": isinstance(function, Store),
    }
    return Counter(
        {name: used * (REDUCTION_STEPS if function in REDUCTIONS else 1) for name, used in units.items()}
    )
