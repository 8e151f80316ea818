"""One thread's part of issue: its queue of decoded instructions, its scoreboard and its registers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.multiport import Write, in_copies, in_one
from ...riscv.isa import Memory, Opcode, Unit
from .pipeline import ENTRY, WRITE
from .ports import DISPATCH_WIDTH, THREAD_BITS, XLEN, Stall

REGISTERS = 32

GATES = data.StructLayout(
    {"memory": 1, "drained": 1, "finished": 1, "multiplier": 1, "divider": 1, "dispatch": DISPATCH_WIDTH}
)
"""What the units can take. `dispatch` has a bit for each free place.

`drained`: the thread has no access under way. `finished`: it has no custom instruction under way.
"""


class IssueQueue(wiring.Component):
    """A thread's decoded instructions, with the oldest `width` at fixed places, the `window`.

    It gains the first `arriving` of `entries`, at most `room`. `present` and `take` have a bit for each
    place of the window, and are high from the lowest up.
    """

    entries: Any
    arriving: Signal
    room: Signal
    window: Any
    present: Signal
    take: Signal
    flush: Signal

    def __init__(self, *, width: int, decode_width: int) -> None:
        count = range(decode_width + 1)
        filling = {"entries": In(ENTRY).array(decode_width), "arriving": In(count), "room": Out(count)}
        draining = {"window": Out(ENTRY).array(width), "present": Out(width), "take": In(width)}
        super().__init__({**filling, **draining, "flush": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width, depth = len(self.window), len(self.window) + len(self.entries)
        held = [Signal(ENTRY.size, name=f"held_{place}", reset_less=True) for place in range(depth)]
        joined = [Signal(ENTRY.size, name=f"joined_{place}") for place in range(depth)]
        count = Signal(range(depth + 1))
        for place in range(depth):
            m.d.comb += joined[place].eq(held[place])
            for number, entry in enumerate(self.entries[: place + 1]):
                with m.If((count == place - number) & (self.arriving > number)):
                    m.d.comb += joined[place].eq(entry)
        # Issue decides late, so its only part here is the last choice.
        for issued in range(width + 1):
            with m.If(self.take[issued - 1] if issued else 1):
                m.d.sync += [entry.eq(later) for entry, later in zip(held, joined[issued:], strict=False)]
                m.d.sync += count.eq(count + self.arriving - issued)
        with m.If(self.flush):
            m.d.sync += count.eq(0)
        m.d.comb += [entry.eq(bits) for entry, bits in zip(self.window, held, strict=False)]
        m.d.comb += [
            self.present.eq(Cat(count > place for place in range(width))),
            self.room.eq(Mux(count > width, depth - count, len(self.entries))),
        ]
        return m


class RegisterFile(wiring.Component):
    """A thread's registers. A read sees this cycle's writes, which is all the bypassing that there is."""

    thread: Signal
    writes: Any
    values: Any
    sources: Any
    operands: Any

    def __init__(self, *, reads: int, writes: int, copies: bool = False) -> None:
        self._storage = in_copies if copies else in_one
        writing = {
            "thread": In(THREAD_BITS),
            "writes": In(WRITE).array(writes),
            "values": In(XLEN).array(writes),
        }
        super().__init__({**writing, "sources": In(5).array(reads), "operands": Out(XLEN).array(reads)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ours = Signal(len(self.writes))
        m.d.comb += ours.eq(Cat(write.valid & (write.thread == self.thread) for write in self.writes))
        writes = list(zip(self.writes, self.values, ours, strict=True))
        commits = [Write(is_ours & write.commit, write.rd, value) for write, value, is_ours in writes]
        stored = self._storage(m, REGISTERS, commits, self.sources)
        for source, kept, operand in zip(self.sources, stored, self.operands, strict=True):
            newest = Mux(source.any(), kept, 0)
            for write, value, is_ours in writes:
                newest = Mux(is_ours & (write.rd == source), value, newest)
            m.d.comb += operand.eq(newest)
        return m


class Scoreboard(wiring.Component):
    """Says how much of a thread's window could issue together, if it had the units to itself.

    `claims` are this cycle's instructions whose results come later, as `completions`; the first of each
    is the memory port's. `ready` is high from the lowest place up. `stall` says what stopped the first
    instruction that `take` leaves, unless the window has run out.
    """

    thread: Signal
    window: Any
    present: Signal
    gates: data.View
    claims: Any
    completions: Any
    ready: Signal
    take: Signal
    stall: enum.EnumView

    def __init__(self, *, width: int, claims: int) -> None:
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "window": In(ENTRY).array(width),
                "present": In(width),
                "gates": In(GATES),
                "claims": In(WRITE).array(claims),
                "completions": In(WRITE).array(2),
                "ready": Out(width),
                "take": In(width),
                "stall": Out(Stall),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        kinds = {
            Stall.LOAD: (self.claims[:1], self.completions[0]),
            Stall.RESULT: (self.claims[1:], self.completions[1]),
        }
        awaits = {stall: self._track(m, stall.name.lower(), *ends) for stall, ends in kinds.items()}
        reasons, ready = [], []
        for place, entry in enumerate(self.window):
            fields, control = entry.instruction, entry.control
            used = [
                (control.reads_rs1, fields.rs1),
                (control.reads_rs2, fields.rs2),
                (control.writes_rd, fields.rd),
            ]
            hazards = {Stall.FETCH: ~self.present[place]}
            hazards |= {
                stall: Cat(uses & awaited(r) for uses, r in used).any() for stall, awaited in awaits.items()
            }
            hazards[Stall.DEPENDENCY] = Cat(
                uses & older.control.writes_rd & (older.instruction.rd == register)
                for older in self.window[:place]
                for uses, register in used
            ).any()
            hazards |= self._structural(place)
            blocked, reason = (
                Signal(len(hazards), name=f"blocked_{place}"),
                Signal(Stall, name=f"reason_{place}"),
            )
            m.d.comb += [blocked.eq(Cat(hazards.values())), reason.eq(Stall.UNIT)]
            for stall, applies in reversed(list(zip(hazards, blocked, strict=True))):
                with m.If(applies):
                    m.d.comb += reason.eq(stall)
            ready.append(~blocked.any() & (ready[-1] if ready else 1))
            reasons.append(reason)
        m.d.comb += [self.ready.eq(Cat(ready)), self.stall.eq(reasons[0])]
        for taken, reason in zip(self.take, (*reasons[1:], Stall.THREAD_WIDTH), strict=True):
            with m.If(taken):
                m.d.comb += self.stall.eq(reason)
        return m

    def _track(self, m: Module, name: str, claims: Any, completion: Any) -> Any:
        """Keeps a bit for each register that awaits one kind of result. Returns the test for a register."""
        pending = Signal(REGISTERS, name=f"pending_{name}")
        *claimed, completed = (write.valid & (write.thread == self.thread) for write in (*claims, completion))
        updated = pending & ~(completed << completion.rd)
        for claim, is_ours in zip(claims, claimed, strict=True):
            updated |= Mux(is_ours & claim.commit, 1 << claim.rd, 0)
        m.d.sync += pending.eq(updated)

        def awaited(register: Value) -> Value:
            just_claimed = Cat(
                is_ours & (claim.rd == register) for claim, is_ours in zip(claims, claimed, strict=True)
            )
            return (
                pending.bit_select(register, 1) & ~(completed & (completion.rd == register))
                | just_claimed.any()
            )

        return awaited

    def _structural(self, place: int) -> dict[Stall, Value]:
        """What, other than a register, holds back the instruction at `place`."""
        control, gates = self.window[place].control, self.gates

        def older(unit: Unit) -> Value:
            return Cat(entry.control.unit == unit for entry in self.window[:place]).any()

        memory, function = control.unit == Unit.MEMORY, Memory(control.function)
        alone = (control.unit == Unit.SYSTEM) | memory & (function == Memory.SC)
        # A custom instruction that reads a register may hold an address, and one that writes one is a fence.
        custom = control.unit == Unit.CUSTOM
        opcode = self.window[place].instruction.opcode
        follows_accesses = custom & (opcode != Opcode.CUSTOM_0)
        # An atomic with the release bit publishes the thread's vector stores too, and so does any `sc`.
        releases = (opcode == Opcode.AMO) & self.window[place].instruction.funct7[0]
        follows_customs = alone | releases | custom & (opcode == Opcode.CUSTOM_3)
        return {
            Stall.ORDER: alone & (~gates.drained if place == 0 else 1)
            | follows_accesses & (~gates.drained | older(Unit.MEMORY))
            | follows_customs & (~gates.finished | older(Unit.CUSTOM))
            | older(Unit.SYSTEM),
            Stall.MEMORY: memory & ~gates.memory,
            Stall.UNIT: (control.unit == Unit.DIVIDE) & ~gates.divider
            | (control.unit == Unit.MULTIPLY) & ~gates.multiplier,
            Stall.DISPATCH: custom & ~Mux(older(Unit.CUSTOM), gates.dispatch[1], gates.dispatch[0]),
        }
