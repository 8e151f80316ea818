"""One thread's interlocks: the data, ordering and structural hazards that hold an instruction back."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select, thermometer_to_one_hot
from .pipeline import CLAIM, DECODED, DESTINATION, QUEUED, REGISTERS
from .ports import DISPATCH_WIDTH, THREAD_BITS, Stall

UNIT_STATUS = data.StructLayout(
    {
        "memory_ready": 1,  # The thread's address unit can take an access.
        "multiplier_ready": 1,
        "divider_ready": 1,
        # These two come from registers, so they leave out what the thread issued in the cycle before.
        "accesses_done": 1,  # It has no outstanding access.
        "customs_done": 1,  # It has no outstanding custom instruction.
        # Bit n: in the next cycle it has n + 1 credits, less those of the instructions that issue in this.
        "credits": 2 * DISPATCH_WIDTH,
    }
)
"""What the execution units can take from one thread."""


class Scoreboard(wiring.Component):
    """Says how much of a thread's window could issue together, if it had the lanes to itself.

    It keeps a pending bit for each register that awaits a late result. There is no renaming, so an
    instruction waits to write such a register (WAW) as well as to read it (RAW). A register is free again in
    the cycle of its writeback, which is bypassed.

    Data hazards are found a cycle ahead, for every instruction that may then be in the window.
    """

    thread: Signal
    """The thread that this serves. Claims and results of other threads are ignored."""
    window: list[data.View]
    """The thread's oldest `DECODED` instructions, oldest first."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction."""
    upcoming: list[data.View]
    """`QUEUED` instructions. The next cycle's window follows as many of them as `take` has bits set."""
    units: data.View
    """The thread's `UNIT_STATUS`."""
    claims: list[data.View]
    """A `CLAIM` from each lane whose result comes later. The first is the address unit's."""
    next_writebacks: list[data.View]
    """The `DESTINATION` that the address unit writes in the next cycle, and then the multicycle unit's."""
    ready: Signal
    """A bit for each slot that may issue, as a thermometer code."""
    take: Signal
    """The slots that the scheduler does issue."""
    stall: enum.EnumView
    """The `Stall` of the first slot that `take` leaves, or `THREAD_WIDTH` if it leaves none."""

    def __init__(self, *, width: int, upcoming: int, claims: int) -> None:
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "window": In(DECODED).array(width),
                "present": In(width),
                "upcoming": In(QUEUED).array(upcoming),
                "units": In(UNIT_STATUS),
                "claims": In(CLAIM).array(claims),
                "next_writebacks": In(DESTINATION).array(2),
                "ready": Out(width),
                "take": In(width),
                "stall": Out(Stall),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.window)
        taken = Signal(width + 1)  # One-hot: how many issued in the cycle before.
        m.d.sync += taken.eq(thermometer_to_one_hot(self.take))
        waits = self._look_ahead(m)
        waiting_for = self._unfinished_work(m, just_issued=~taken[0])
        credits = self._spend_credits(m)

        ready = []
        reasons = []
        for slot in range(width):
            candidates = [each.as_value() for each in waits[slot : slot + width + 1]]
            wait = Signal.like(waits[0], name=f"slot_{slot}_waits")
            m.d.comb += wait.eq(one_hot_select(taken[: len(candidates)], candidates))
            hazards = {
                Stall.FETCH: ~self.present[slot],
                Stall.DEPENDENCY: wait.within[slot],
                Stall.LOAD: wait.load,
                Stall.RESULT: wait.result,
                Stall.ORDER: self._order_hazard(slot, waiting_for),
                **self._structural_hazards(slot, credits),
            }
            blocked = Signal(len(hazards), name=f"blocked_{slot}")
            reason = Signal(Stall, name=f"reason_{slot}")
            m.d.comb += blocked.eq(Cat(hazards.values()))
            # The first hazard takes the blame. With none, only the scheduler can hold the slot back.
            m.d.comb += reason.eq(Stall.UNIT)
            for stall, applies in reversed(list(zip(hazards, blocked, strict=True))):
                with m.If(applies):
                    m.d.comb += reason.eq(stall)
            older_ready = ready[-1] if ready else 1  # A thread issues in order.
            ready.append(~blocked.any() & older_ready)
            reasons.append(reason)

        m.d.comb += [
            self.ready.eq(Cat(ready)),
            self.stall.eq(reasons[0]),
        ]
        for issues, next_reason in zip(self.take, (*reasons[1:], Stall.THREAD_WIDTH), strict=True):
            with m.If(issues):
                m.d.comb += self.stall.eq(next_reason)
        return m

    # Data hazards. A set of registers is a mask, with a bit for each.

    def _is_ours(self, destination: data.View) -> Value:
        return destination.valid & (destination.thread == self.thread)

    def _mask(self, destination: data.View) -> Value:
        return Mux(self._is_ours(destination), 1 << destination.rd, 0)

    def _track(self, m: Module, name: str, claims: list[data.View], freed: Value) -> Signal:
        """Keeps the pending bits for one kind of result. Returns the registers that await one next cycle."""
        pending = Signal(REGISTERS, name=f"pending_{name}")
        still_pending = Signal(REGISTERS, name=f"still_pending_{name}")
        awaited = Signal(REGISTERS, name=f"awaited_{name}")
        # A commit is known late, so its bit is set from a register.
        committed = []
        for number, claim in enumerate(claims):
            valid = Signal(name=f"{name}_claim_{number}_valid")
            rd = Signal(len(claim.rd), name=f"{name}_claim_{number}_rd", reset_less=True)
            m.d.sync += [valid.eq(self._is_ours(claim) & claim.commit), rd.eq(claim.rd)]
            committed.append(Mux(valid, 1 << rd, 0))
        m.d.comb += [
            still_pending.eq((pending | _union(committed)) & ~freed),
            awaited.eq(still_pending | _union(map(self._mask, claims))),
        ]
        m.d.sync += pending.eq(still_pending)
        return awaited

    def _look_ahead(self, m: Module) -> list[data.View]:
        """Returns registers that say what each of the last cycle's `upcoming` instructions waits for."""
        # Loads have pending bits of their own, so that their stalls are counted apart.
        loads = self._track(m, "load", self.claims[:1], self._mask(self.next_writebacks[0]))
        results = self._track(m, "result", self.claims[1:], self._mask(self.next_writebacks[1]))

        width = len(self.window)
        # Bit n of `within`: it uses what one of the n instructions before it writes.
        layout = data.StructLayout({"load": 1, "result": 1, "within": width})
        # What is in the window now may be about to claim its destination.
        may_load = self.present & self._needing("memory")
        may_claim = self.present & (
            self._needing("multiply") | self._needing("divide") | self._needing("dispatch")
        )
        waits = []
        for number, entry in enumerate(self.upcoming):
            conflicts = Signal(number, name=f"upcoming_{number}_conflicts")
            wait = Signal(layout, name=f"upcoming_{number}_waits", reset_less=True)
            m.d.comb += conflicts.eq(Cat(_conflicts(older, entry) for older in self.upcoming[:number]))
            m.d.sync += [
                wait.load.eq(_uses_any(entry, loads) | (conflicts & may_load).any()),
                wait.result.eq(_uses_any(entry, results) | (conflicts & may_claim).any()),
                wait.within.eq(Cat(conflicts[max(number - reach, 0) :].any() for reach in range(width))),
            ]
            waits.append(wait)
        return waits

    # The other hazards.

    def _needing(self, need: str) -> Value:
        """A bit for each slot of the window with that field of `NEEDS`."""
        return Cat(slot.needs[need] for slot in self.window)

    def _unfinished_work(self, m: Module, *, just_issued: Value) -> dict[str, Value]:
        """For each of the `NEEDS` that waits for earlier work, whether some that has issued is unfinished."""
        accessed = Signal()
        dispatched = Signal()
        m.d.sync += [
            accessed.eq((self.take & self._needing("memory")).any()),
            dispatched.eq((self.take & self._needing("dispatch")).any()),
        ]
        return {
            "accesses_done": accessed | ~self.units.accesses_done,
            "customs_done": dispatched | ~self.units.customs_done,
            "counted": just_issued,  # An instruction is counted in the cycle after it retires.
        }

    def _spend_credits(self, m: Module) -> Signal:
        """Returns a register with a bit for each custom instruction that may issue."""
        customs = self._needing("dispatch")
        after_custom = Cat(customs[:slot].any() for slot in range(len(customs)))
        spends_one = (self.take & customs).any()
        spends_two = (self.take & customs & after_custom).any()
        offered = self.units.credits
        credits = Signal(DISPATCH_WIDTH)
        m.d.sync += credits.eq(
            (offered >> 2) | Mux(spends_two, 0, offered >> 1) | Mux(spends_one, 0, offered)
        )
        return credits

    def _order_hazard(self, slot: int, waiting_for: dict[str, Value]) -> Value:
        """Whether it must wait for the thread's earlier accesses, custom or system instructions."""
        needs = self.window[slot].needs
        waits = [needs[need] & unfinished for need, unfinished in waiting_for.items()]
        if slot:
            waits += [
                needs.oldest,
                needs.accesses_done & self._needing("memory")[:slot].any(),
                needs.customs_done & self._needing("dispatch")[:slot].any(),
                self._needing("last")[:slot].any(),
            ]
        return Cat(waits).any()

    def _structural_hazards(self, slot: int, credits: Value) -> dict[Stall, Value]:
        """Whether its unit is full."""
        needs = self.window[slot].needs
        units = self.units
        # An older custom instruction in the window takes the first credit.
        has_credit = Mux(self._needing("dispatch")[:slot].any(), credits[1], credits[0])
        return {
            Stall.MEMORY: needs.memory & ~units.memory_ready,
            Stall.UNIT: (needs.divide & ~units.divider_ready) | (needs.multiply & ~units.multiplier_ready),
            Stall.DISPATCH: needs.dispatch & ~has_credit,
        }


def _union(masks: Iterable[Value]) -> Value:
    return reduce(or_, masks)


def _registers(entry: data.View) -> list[tuple[Value, Value]]:
    """For rs1, rs2 and rd: whether the instruction uses the register, and its number."""
    return [
        (entry.control.reads_rs1, entry.instruction.rs1),
        (entry.control.reads_rs2, entry.instruction.rs2),
        (entry.control.writes_rd, entry.instruction.rd),
    ]


def _uses_any(entry: data.View, registers: Value) -> Value:
    return Cat(used & registers.bit_select(register, 1) for used, register in _registers(entry)).any()


def _conflicts(older: data.View, entry: data.View) -> Value:
    """Whether `entry` uses the register that `older` writes."""
    uses_rd = Cat(used & (register == older.instruction.rd) for used, register in _registers(entry))
    return older.control.writes_rd & uses_rd.any()
