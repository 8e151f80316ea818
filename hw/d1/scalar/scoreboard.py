"""One thread's interlocks: the data, ordering and structural hazards that hold an instruction back."""

from collections.abc import Callable

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...riscv.isa import Memory, Opcode, Unit
from .pipeline import DECODED, REGISTERS, WRITEBACK
from .ports import DISPATCH_WIDTH, THREAD_BITS, Stall

UNIT_STATUS = data.StructLayout(
    {
        "memory_ready": 1,  # The thread's address unit can take an access.
        "accesses_done": 1,  # The thread has no outstanding access.
        "customs_done": 1,  # It has no outstanding custom instruction.
        "multiplier_ready": 1,
        "divider_ready": 1,
        "dispatch_ready": DISPATCH_WIDTH,  # Bit n: it has the credits for n + 1 more custom instructions.
    }
)
"""What the execution units can take from one thread."""

_RELEASE_BIT = 0
"""Where an atomic's `rl` bit is in `funct7`."""

_RegisterTest = Callable[[Value], Value]
"""Given a register's number, builds the logic that says whether it awaits a result."""


class Scoreboard(wiring.Component):
    """Says how much of a thread's window could issue together, if it had the lanes to itself.

    It keeps a pending bit for each register that awaits a late result. There is no renaming, so an
    instruction waits to write such a register (WAW) as well as to read it (RAW). A register is free again in
    the cycle of its writeback, as the register file bypasses that. The outputs are combinational.
    """

    thread: Signal
    """The thread that this serves. Claims and writebacks of other threads are ignored."""
    window: list[data.View]
    """The thread's oldest `DECODED` instructions, oldest first."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction."""
    units: data.View
    """The thread's `UNIT_STATUS`."""
    claims: list[data.View]
    """A `WRITEBACK` from each lane whose result comes later. The first is the address unit's."""
    writebacks: list[data.View]
    """The `WRITEBACK` of such a result from the address unit, and then from the multicycle unit."""
    ready: Signal
    """A bit for each slot that may issue, as a thermometer code."""
    take: Signal
    """The slots that the scheduler does issue."""
    stall: enum.EnumView
    """The `Stall` of the first slot that `take` leaves, or `THREAD_WIDTH` if it leaves none."""

    def __init__(self, *, width: int, claims: int) -> None:
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "window": In(DECODED).array(width),
                "present": In(width),
                "units": In(UNIT_STATUS),
                "claims": In(WRITEBACK).array(claims),
                "writebacks": In(WRITEBACK).array(2),
                "ready": Out(width),
                "take": In(width),
                "stall": Out(Stall),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Loads have pending bits of their own, so that their stalls are counted apart.
        awaits_load = self._track(m, "load", self.claims[:1], self.writebacks[0])
        awaits_result = self._track(m, "result", self.claims[1:], self.writebacks[1])

        ready = []
        reasons = []
        for slot in range(len(self.window)):
            hazards = {
                Stall.FETCH: ~self.present[slot],
                Stall.LOAD: self._pending_hazard(slot, awaits_load),
                Stall.RESULT: self._pending_hazard(slot, awaits_result),
                Stall.DEPENDENCY: self._window_hazard(slot),
                Stall.ORDER: self._order_hazard(slot),
                **self._structural_hazards(slot),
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
        for taken, next_reason in zip(self.take, (*reasons[1:], Stall.THREAD_WIDTH), strict=True):
            with m.If(taken):
                m.d.comb += self.stall.eq(next_reason)
        return m

    def _is_ours(self, write: data.View) -> Value:
        return write.valid & (write.thread == self.thread)

    def _track(self, m: Module, name: str, claims: list[data.View], writeback: data.View) -> _RegisterTest:
        """Keeps the pending bits for one kind of result."""
        pending = Signal(REGISTERS, name=f"pending_{name}")
        written = self._is_ours(writeback)
        our_claims = [(claim, self._is_ours(claim)) for claim in claims]
        updated = pending & ~(written << writeback.rd)
        for claim, is_ours in our_claims:
            updated |= Mux(is_ours & claim.commit, 1 << claim.rd, 0)
        m.d.sync += pending.eq(updated)

        def is_pending(register: Value) -> Value:
            written_now = written & (writeback.rd == register)
            # An instruction that is executing has yet to set its bit.
            claimed_now = Cat(is_ours & (claim.rd == register) for claim, is_ours in our_claims).any()
            return (pending.bit_select(register, 1) & ~written_now) | claimed_now

        return is_pending

    def _registers(self, slot: int) -> list[tuple[Value, Value]]:
        """For rs1, rs2 and rd: whether the instruction in `slot` uses the register, and its number."""
        control = self.window[slot].control
        fields = self.window[slot].instruction
        return [
            (control.reads_rs1, fields.rs1),
            (control.reads_rs2, fields.rs2),
            (control.writes_rd, fields.rd),
        ]

    def _older(self, slot: int, unit: Unit) -> Value:
        """Whether an older instruction in the window is for `unit`."""
        return Cat(entry.control.unit == unit for entry in self.window[:slot]).any()

    def _pending_hazard(self, slot: int, is_pending: _RegisterTest) -> Value:
        """Whether the instruction uses a register that awaits a late result."""
        return Cat(used & is_pending(register) for used, register in self._registers(slot)).any()

    def _window_hazard(self, slot: int) -> Value:
        """Whether it uses a register that an older instruction in the window writes."""
        conflicts = []
        for older in self.window[:slot]:
            for used, register in self._registers(slot):
                conflicts.append(used & older.control.writes_rd & (older.instruction.rd == register))
        return Cat(conflicts).any()

    def _order_hazard(self, slot: int) -> Value:
        """Whether it must wait for the thread's earlier accesses, custom or system instructions."""
        control = self.window[slot].control
        fields = self.window[slot].instruction
        is_custom = control.unit == Unit.CUSTOM
        is_sc = (control.unit == Unit.MEMORY) & (Memory(control.function) == Memory.SC)

        # A serialising instruction issues only as the thread's oldest, once its accesses are done.
        serialises = (control.unit == Unit.SYSTEM) | is_sc
        not_serial = ~self.units.accesses_done if slot == 0 else 1

        # A custom instruction that reads a register may hold an address.
        follows_accesses = is_custom & (fields.opcode != Opcode.CUSTOM_0)
        accesses_ahead = ~self.units.accesses_done | self._older(slot, Unit.MEMORY)

        # An atomic with the release bit publishes the thread's vector stores too, and so does any `sc`.
        # A custom instruction that writes a register is a fence.
        releases = (fields.opcode == Opcode.AMO) & fields.funct7[_RELEASE_BIT]
        follows_customs = serialises | releases | (is_custom & (fields.opcode == Opcode.CUSTOM_3))
        customs_ahead = ~self.units.customs_done | self._older(slot, Unit.CUSTOM)

        return (
            (serialises & not_serial)
            | (follows_accesses & accesses_ahead)
            | (follows_customs & customs_ahead)
            | self._older(slot, Unit.SYSTEM)
        )

    def _structural_hazards(self, slot: int) -> dict[Stall, Value]:
        """Whether its unit is full."""
        unit = self.window[slot].control.unit
        units = self.units
        divider_busy = (unit == Unit.DIVIDE) & ~units.divider_ready
        multiplier_busy = (unit == Unit.MULTIPLY) & ~units.multiplier_ready
        # An older custom instruction in the window takes the first credit.
        has_credit = Mux(self._older(slot, Unit.CUSTOM), units.dispatch_ready[1], units.dispatch_ready[0])
        return {
            Stall.MEMORY: (unit == Unit.MEMORY) & ~units.memory_ready,
            Stall.UNIT: divider_busy | multiplier_busy,
            Stall.DISPATCH: (unit == Unit.CUSTOM) & ~has_credit,
        }
