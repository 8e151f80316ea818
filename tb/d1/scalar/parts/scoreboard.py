"""A thread's interlocks: nothing issues too soon or waits without cause, and each stall has its name."""

from collections import Counter, deque
from itertools import chain

from .....hw.config import ScalarConfig
from .....hw.d1.scalar.issue_queue import upcoming_entries
from .....hw.d1.scalar.pipeline import REGISTER_BITS, REGISTERS
from .....hw.d1.scalar.ports import DISPATCH_WIDTH, THREAD_BITS, Stall
from .....hw.riscv.isa import Unit
from ....kit import Rig, case
from ..bench import on_core
from ..needs import lane_needs
from ..wires import Fields, Wires, prefixed
from .top import CLAIMS, Parts

WAITS = ("oldest", "accesses_done", "customs_done", "counted", "last")
UNIT_FLAGS = ("memory_ready", "accesses_done", "customs_done", "multiplier_ready", "divider_ready")
USES = {"rs1": "reads_rs1", "rs2": "reads_rs2", "rd": "writes_rd"}
CLAIM_PORTS = {Unit.MEMORY: (0,), Unit.MULTIPLY: (1,), Unit.DIVIDE: (1,), Unit.CUSTOM: (2, 3)}


def unit_of(entry: Fields) -> Unit:
    return Unit(entry["control_unit"])


def hazard(
    entry: Fields, older: list[Fields], executing: list[Fields], awaited: dict[Stall, set[int]], units: Fields
) -> Stall | None:
    """Why an instruction cannot issue together with the `older` ones, by the stall table."""
    registers = {entry[f"instruction_{field}"] for field, use in USES.items() if entry[f"control_{use}"]}
    unit = unit_of(entry)
    ahead = Counter(map(unit_of, older + executing))
    written = {each["instruction_rd"] for each in older if each["control_writes_rd"]}
    credits_spent = sum(unit_of(each) == Unit.CUSTOM for each in executing) + (
        Unit.CUSTOM in map(unit_of, older)
    )
    hazards = {
        Stall.DEPENDENCY: registers & written,
        Stall.LOAD: registers & awaited[Stall.LOAD],
        Stall.RESULT: registers & awaited[Stall.RESULT],
        Stall.ORDER: (entry["needs_oldest"] and older)
        or any(each["needs_last"] for each in older)
        or (entry["needs_counted"] and executing)
        or (entry["needs_accesses_done"] and (ahead[Unit.MEMORY] or not units["accesses_done"]))
        or (entry["needs_customs_done"] and (ahead[Unit.CUSTOM] or not units["customs_done"])),
        Stall.MEMORY: unit == Unit.MEMORY and not units["memory_ready"],
        Stall.UNIT: (unit == Unit.MULTIPLY and not units["multiplier_ready"])
        or (unit == Unit.DIVIDE and not units["divider_ready"]),
        Stall.DISPATCH: unit == Unit.CUSTOM and not units["credits"] >> credits_spent & 1,
    }
    return next((stall for stall, applies in hazards.items() if applies), None)


def random_entry(wires: Wires, registers: list[int]) -> Fields:
    """An instruction whose registers are often among `registers`, or one bit away from them."""
    random = wires.random
    unit = random.choice((*Unit, Unit.ALU, Unit.MEMORY, Unit.CUSTOM, Unit.CUSTOM))
    needs = lane_needs(unit) | {name: wires.chance(0.15) for name in WAITS}
    entry = {"control_unit": unit.value, **prefixed("needs_", needs)}
    for field, use in USES.items():
        close = wires.near(random.choice(registers), REGISTER_BITS)
        entry[f"instruction_{field}"] = close if wires.chance(0.4) else random.randrange(REGISTERS)
        entry[f"control_{use}"] = wires.chance(0.6)
    return entry


def claim_ports(entries: list[Fields]) -> dict[int, Fields] | None:
    """The lane of each instruction whose result comes later, or None if they do not all fit."""
    lanes: dict[int, Fields] = {}
    for entry in (each for each in entries if unit_of(each) in CLAIM_PORTS):
        free = [port for port in CLAIM_PORTS[unit_of(entry)] if port not in lanes]
        if not free:
            return None
        lanes[free[0]] = entry
    return lanes


class Results:
    """Plays the claims and the results that come later, for this thread and for others."""

    def __init__(self, wires: Wires, thread: int) -> None:
        self._wires = wires
        self._thread = thread
        self._pending: dict[Stall, list[int]] = {Stall.LOAD: [], Stall.RESULT: []}

    def cycle(self, executing: list[Fields], commits: bool) -> dict[Stall, set[int]]:
        """Returns the registers that await each kind of result."""
        wires = self._wires
        awaited = {kind: set(pending) for kind, pending in self._pending.items()}
        for port, pending in enumerate(self._pending.values()):
            next_writeback = self._stranger()
            if pending and wires.chance(0.4):
                next_writeback = self._ours(pending.pop(wires.random.randrange(len(pending))))
            wires.drive(f"scoreboard_next_writebacks_{port}_", **next_writeback)

        lanes = claim_ports(executing) or {}
        for port in range(CLAIMS):
            kind = Stall.RESULT if port else Stall.LOAD
            claim = self._stranger()
            if port in lanes and lanes[port]["control_writes_rd"]:
                claim = self._ours(lanes[port]["instruction_rd"])
                awaited[kind].add(claim["rd"])
                self._pending[kind] += [claim["rd"]] * commits
            wires.drive(f"scoreboard_claims_{port}_", commit=commits, **claim)
        return awaited

    def _ours(self, rd: int) -> Fields:
        return {"valid": 1, "thread": self._thread, "rd": rd}

    def _stranger(self) -> Fields:
        """A destination that is another thread's, or is not valid. It is often a register that is awaited."""
        random = self._wires.random
        thread = self._wires.near(self._thread, THREAD_BITS)
        rd = random.choice([*chain(*self._pending.values()), random.randrange(REGISTERS)])
        return {"valid": thread != self._thread, "thread": thread, "rd": rd}


@case(cycles=9000, when=on_core, top=Parts)
async def an_instruction_waits_for_exactly_the_hazards_in_the_table(rig: Rig[ScalarConfig]) -> None:
    """The test plays the thread's queue, and what becomes of each instruction that issues."""
    wires = Wires(rig)
    random = wires.random
    width = rig.config.thread_width
    upcoming = upcoming_entries(width, rig.config.decode_width // 2)
    seen = set()
    for epoch in range(20):
        thread = epoch % (1 << THREAD_BITS)
        wires.drive("scoreboard_", thread=thread)
        results = Results(wires, thread)
        queue: list[Fields] = []
        executing: list[Fields] = []
        named = deque([0], maxlen=5)
        credits = 0
        flushing = False
        for _ in range(400):
            commits = not flushing and wires.chance(0.97)
            awaited = results.cycle(executing, commits)
            units: Fields = {flag: wires.chance(0.85) for flag in UNIT_FLAGS}
            units["credits"] = (1 << random.choice((random.randint(0, 3), 2 * DISPATCH_WIDTH))) - 1
            wires.drive("scoreboard_units_", **units)
            # Credits count from the next cycle.
            units["credits"], credits = credits, units["credits"]

            window = [] if flushing else queue[:width]
            for _ in range(random.choice((upcoming, upcoming, random.randrange(upcoming)))):
                if len(queue) < upcoming:
                    queue.append(random_entry(wires, list(named)))
                    named.append(queue[-1]["instruction_rd"])
            for name, entries in (("window", window), ("upcoming", queue)):
                for slot, entry in enumerate(entries):
                    wires.drive(f"scoreboard_{name}_{slot}_", **entry)

            stalls = [hazard(entry, window[:n], executing, awaited, units) for n, entry in enumerate(window)]
            stalls.append(Stall.THREAD_WIDTH if len(window) == width else Stall.FETCH)
            ready = next(slot for slot, stall in enumerate(stalls) if stall is not None)
            taken = ready if wires.chance(0.85) else random.randint(0, ready)
            while claim_ports(window[:taken]) is None:
                taken -= 1
            stall = stalls[taken] if taken == ready else Stall.UNIT
            seen.add(stall)
            wires.drive("scoreboard_", present=(1 << len(window)) - 1, take=(1 << taken) - 1)
            wires.expect("scoreboard_", ready=(1 << ready) - 1, stall=stall)
            await wires.step()
            executing = window[:taken]
            queue = [] if flushing else queue[taken:]
            flushing = not commits and not flushing
        await rig.reset()
    unseen = set(Stall) - {Stall.MISPREDICT, Stall.ICACHE} - seen
    assert unseen <= ({Stall.DEPENDENCY} if width == 1 else set()), f"nothing waited for {unseen}"
