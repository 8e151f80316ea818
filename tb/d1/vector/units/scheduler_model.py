"""A cycle-accurate model of the vector scheduler, with each thread's queue, interlocks and state."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from .....hw.d1.isa import FIELDS, LANES, REDUCTION_STEPS, VECTOR_BYTES, Query, Setting, Store
from .....hw.d1.scalar.ports import STOP, XLEN, Cause
from .....hw.d1.vector.decode import UNITS, Kind
from .....hw.d1.vector.ports import FORMAT_ENTRY, PAIR, VECTOR_FLAGS
from .....hw.d1.vector.queue import WINDOW
from .....hw.d1.vector.scoreboard import STALL
from .....hw.numeric.formats import SEED_BITS, Rounding
from .....hw.numeric.matmul.ports import OPERAND_FORMATS
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.simd import EVERY_ELEMENT
from .....sim.golden.d1.vector import FIRST_ENTRIES, decode
from .decoded import Fields, chosen_operands, prefixed, registers_of

QUEUE_LATENCY = 2
UNIT_NAMES = tuple(map(str, UNITS.members))
NO_STOP = split(STOP, 0)


class Queued:
    """An instruction that has arrived."""

    def __init__(self, fields: Fields, cycle: int) -> None:
        self.fields = fields
        self.cycle = cycle
        self.function = (row := decode(fields["instruction"])) and row.function
        self.units = {unit for unit in UNIT_NAMES if fields[f"units_{unit}"]}
        self.uses, self.writes = registers_of(fields["instruction"])
        self.is_load = fields["control_kind"] == Kind.LOAD.value
        self.is_store = "store" in self.units
        self.issues_alone = fields["control_kind"] == Kind.SETTING.value or fields["control_reduction"]

    def operand(self, name: str) -> int:
        return FIELDS[name].read(self.fields["instruction"])

    def pairs_with(self, later: "Queued") -> bool:
        return not (
            later.uses & self.writes
            or ("simd" in later.units and later.writes & self.uses)
            or later.units & self.units
            or (self.is_load and later.is_store)
            or (self.is_store and later.is_load)
            or self.issues_alone
            or later.issues_alone
        )


class Completion(NamedTuple):
    """What the units report about a thread in one cycle."""

    written: int
    claimed: int
    store_finished: bool
    flags: int
    fault: Fields


def suits_a_product(entry: int) -> bool:
    return any(split(FORMAT_ENTRY, entry)["type"] == format.value for format in OPERAND_FORMATS)


class Context:
    """One thread."""

    def __init__(self) -> None:
        self.queue: deque[Queued] = deque()
        self.pending = self.claimed = self.loading = self.stores = self.credits = 0
        self.store_span = (0, 0)
        self.start()

    def start(self) -> None:
        self.mask = EVERY_ELEMENT
        self.table = [entry.bits for entry in FIRST_ENTRIES]
        self.image = self.seed = self.count = self.flags = self.step = 0
        self.stop = NO_STOP

    @property
    def busy(self) -> bool:
        return bool(self.pending or self.stores)

    def window(self, cycle: int) -> list[Queued]:
        return [op for op in list(self.queue)[:WINDOW] if op.cycle + QUEUE_LATENCY <= cycle]

    def stall(self, op: Queued, free: set[str]) -> Fields:
        first, last = self.store_span
        overlaps = op.fields["span_first"] <= last and op.fields["span_last"] >= first
        return {
            "dependency": bool(op.uses & self.pending or ("simd" in op.units and op.writes & self.claimed)),
            "order": bool((op.is_load and self.stores and overlaps) or (op.is_store and self.loading)),
            "unit": bool(op.units - free),
        }

    def ready(self, window: list[Queued], free: set[str]) -> list[Queued]:
        """Those of the window that may issue together."""
        clear = [not self._fault(op) and not any(self.stall(op, free).values()) for op in window]
        if self.stop["cause"] or not any(clear[:1]):
            return []
        return window if clear[1:] == [True] and window[0].pairs_with(window[1]) else window[:1]

    def issue_port(self, op: Queued) -> Fields:
        """What a unit is given with `op`, apart from the thread's number."""
        state = {"mask": self.mask, "seed": self.seed, "count": self.count}
        state |= prefixed("window", split(PAIR, self.image)) | prefixed(
            "flags", split(VECTOR_FLAGS, self.flags)
        )
        a, b = (split(FORMAT_ENTRY, entry) for entry in self._formats(op))
        formats = prefixed("formats_a", a) | prefixed("formats_b", b)
        operands = chosen_operands(op.fields["instruction"], self._formats(op)[0], self.step)
        return {"step": self.step} | operands | prefixed("op", op.fields) | prefixed("state", state) | formats

    def clock(self, window: list[Queued], issued: list[Queued], completion: Completion) -> None:
        stopped = bool(self.stop["cause"])
        if not stopped and completion.fault["cause"]:
            self.stop = completion.fault
        elif not stopped and window and not self.busy:
            self.stop = self._fault(window[0]) or NO_STOP
        self.claimed = completion.claimed
        self.pending &= ~completion.written
        self.loading &= ~completion.written
        for op in issued:
            self._track(op)
            self._change_state(op, is_oldest=op is issued[0])
        self.stores -= completion.store_finished
        self.flags |= completion.flags

        self.credits = len(window[:1] if stopped else issued)
        if issued and issued[0].fields["control_reduction"]:
            self.step = (self.step + 1) % REDUCTION_STEPS
            self.credits = int(self.step == 0)
        for _ in range(self.credits):
            self.queue.popleft()

    def _formats(self, op: Queued) -> list[int]:
        return [self.table[op.operand(name)] for name in ("format", "format_b")]

    def _fault(self, op: Queued) -> Fields | None:
        fields = op.fields
        if fields["cause"]:
            return {"cause": fields["cause"], "pc": fields["pc"], "value": fields["scalar"] % 2**32}
        bad = [
            entry for entry in self._formats(op) if fields["control_product"] and not suits_a_product(entry)
        ]
        return {"cause": Cause.BAD_FORMAT.value, "pc": fields["pc"], "value": bad[0]} if bad else None

    def _track(self, op: Queued) -> None:
        self.pending |= op.writes
        self.claimed |= op.uses * ("simd" not in op.units)
        self.loading |= op.writes * op.is_load
        if op.is_store:
            span = (op.fields["span_first"], op.fields["span_last"])
            earlier = self.store_span if self.stores else span
            self.store_span = (min(span[0], earlier[0]), max(span[1], earlier[1]))
            self.stores += 1

    def _change_state(self, op: Queued, *, is_oldest: bool) -> None:
        value = op.fields["scalar"]
        match op.function:
            case Setting.MASK:
                self.mask = value
            case Setting.LENGTH:
                self.mask = 0 if value >> XLEN - 1 else 2 ** min(value, VECTOR_BYTES) - 1
            case Setting.WINDOW:
                self.image = value
            case Setting.SEED:
                self.seed = value % 2**SEED_BITS
                self.count = 0
            case Setting.FORMAT:
                self.table[op.operand("format")] = value % 2**FORMAT_ENTRY.size
            case Query.FLAGS if is_oldest:  # The scalar core sends a query only to an empty queue.
                self.flags &= ~value
            case Store() if op.fields["control_format"]:
                if split(FORMAT_ENTRY, self._formats(op)[0])["rounding"] == Rounding.STOCHASTIC.value:
                    self.count += LANES if op.function is Store.MATRIX else 1


class Scheduler:
    """The scheduler just after a reset."""

    def __init__(self, threads: int) -> None:
        self.contexts = [Context() for _ in range(threads)]
        self.cycle = 0
        self._last_leader = -1
        self._passed_over: set[int] = set()

    def clock(self, free: set[str], completions: Sequence[Completion]) -> Fields:
        """Gives this cycle's outputs, and moves on to the next. Of a unit with no work it gives `valid`."""
        windows = [context.window(self.cycle) for context in self.contexts]
        stalls = [
            context.stall(window[0], free) if window and not context.stop["cause"] else split(STALL, 0)
            for context, window in zip(self.contexts, windows, strict=True)
        ]
        ready = [context.ready(window, free) for context, window in zip(self.contexts, windows, strict=True)]
        issued = self._select(ready, {thread for thread, stall in enumerate(stalls) if stall["unit"]})
        outputs = {
            "issued": sum(map(len, issued.values())),
            "busy": sum(context.busy << thread for thread, context in enumerate(self.contexts)),
            "empty": sum((not context.queue) << thread for thread, context in enumerate(self.contexts)),
            **prefixed("stall", next((stall for stall in stalls if any(stall.values())), stalls[0])),
            **{f"{unit}_valid": 0 for unit in UNIT_NAMES},
        }
        for thread, (context, window) in enumerate(zip(self.contexts, windows, strict=True)):
            dropping = window and context.stop["cause"]
            outputs[f"dropped_{thread}"] = window[0].fields["instruction"] if dropping else 0
            outputs[f"credits_{thread}"] = context.credits
            outputs |= prefixed(f"stop_{thread}", context.stop)
            for op in issued.get(thread, []):
                for unit in op.units:
                    outputs |= prefixed(unit, {"valid": 1, "thread": thread} | context.issue_port(op))
            context.clock(window, issued.get(thread, []), completions[thread])
        self.cycle += 1
        return outputs

    def _select(self, ready: list[list[Queued]], awaiting_a_unit: set[int]) -> dict[int, list[Queued]]:
        """The leader is chosen round robin, from among the threads that were passed over if any is ready."""
        asking = {thread for thread, ops in enumerate(ready) if ops}
        issued: dict[int, list[Queued]] = {}
        if asking:
            order = sorted(
                asking, key=lambda each: (each not in self._passed_over, each <= self._last_leader, each)
            )
            leader, units = order[0], [ready[each][0].units for each in order]
            partners = [
                each for n, each in enumerate(order) if n and units[n].isdisjoint(set().union(*units[:n]))
            ]
            is_alone = all(units[0] & others for others in units[1:])
            issued = {leader: ready[leader] if is_alone else ready[leader][:1]}
            if partners:
                issued[min(partners)] = ready[min(partners)][:1]
            self._last_leader = leader
        unserved = self._passed_over & (asking | awaiting_a_unit) if self._passed_over else asking
        self._passed_over = unserved - issued.keys()
        return issued
