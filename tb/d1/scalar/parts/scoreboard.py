"""A thread's interlocks: nothing issues too soon or waits without cause, and each stall has its name."""

from .....hw.config import ScalarConfig
from .....hw.d1.scalar.pipeline import REGISTER_BITS, REGISTERS
from .....hw.d1.scalar.ports import DISPATCH_WIDTH, THREAD_BITS, Stall
from .....hw.riscv.isa import Memory, Opcode, Unit
from ....kit import Rig, case
from ..bench import on_core
from ..wires import Fields, Wires
from .top import CLAIMS, Parts

CUSTOM_OPCODES = (Opcode.CUSTOM_0, Opcode.CUSTOM_1, Opcode.CUSTOM_2, Opcode.CUSTOM_3)
UNIT_FLAGS = ("memory_ready", "accesses_done", "customs_done", "multiplier_ready", "divider_ready")
USES = {"rs1": "reads_rs1", "rs2": "reads_rs2", "rd": "writes_rd"}


def hazard(entry: Fields, older: list[Fields], awaited: dict[Stall, set[int]], units: Fields) -> Stall | None:
    """Why an instruction cannot issue together with the `older` ones, by the stall table."""
    registers = {entry[f"instruction_{field}"] for field, use in USES.items() if entry[f"control_{use}"]}
    unit = Unit(entry["control_unit"])
    opcode = entry["instruction_opcode"]
    ahead = {Unit(each["control_unit"]) for each in older}
    written = {each["instruction_rd"] for each in older if each["control_writes_rd"]}
    alone = unit == Unit.SYSTEM or (unit == Unit.MEMORY and entry["control_function"] == Memory.SC.value)
    custom = unit == Unit.CUSTOM
    releases = opcode == Opcode.AMO and entry["instruction_funct7"] & 1
    after_accesses = alone or (custom and opcode != Opcode.CUSTOM_0)
    after_customs = alone or releases or (custom and opcode == Opcode.CUSTOM_3)
    hazards = {
        Stall.LOAD: registers & awaited[Stall.LOAD],
        Stall.RESULT: registers & awaited[Stall.RESULT],
        Stall.DEPENDENCY: registers & written,
        Stall.ORDER: (alone and older)
        or Unit.SYSTEM in ahead
        or (after_accesses and (Unit.MEMORY in ahead or not units["accesses_done"]))
        or (after_customs and (Unit.CUSTOM in ahead or not units["customs_done"])),
        Stall.MEMORY: unit == Unit.MEMORY and not units["memory_ready"],
        Stall.UNIT: (unit == Unit.MULTIPLY and not units["multiplier_ready"])
        or (unit == Unit.DIVIDE and not units["divider_ready"]),
        Stall.DISPATCH: custom and not units["dispatch_ready"] >> (Unit.CUSTOM in ahead) & 1,
    }
    return next((stall for stall, applies in hazards.items() if applies), None)


def random_entry(wires: Wires, registers: list[int]) -> Fields:
    """An instruction whose registers are often among `registers`, or one bit away from them."""
    random = wires.random
    unit = random.choice((*Unit, Unit.MEMORY, Unit.CUSTOM))
    opcode = random.choice(CUSTOM_OPCODES) if unit == Unit.CUSTOM else Opcode.AMO
    entry = {
        "control_unit": unit.value,
        "control_function": wires.near(Memory.SC.value, 4) if wires.chance(0.5) else random.randrange(16),
        "instruction_opcode": wires.near(opcode, 7) if wires.chance(0.6) else opcode,
        "instruction_funct7": random.getrandbits(7),
    }
    for field, use in USES.items():
        close = wires.near(random.choice(registers), REGISTER_BITS)
        entry[f"instruction_{field}"] = close if wires.chance(0.4) else random.randrange(REGISTERS)
        entry[f"control_{use}"] = wires.chance(0.6)
    return entry


class Results:
    """Plays the claims and writebacks of late results, for this thread and for others."""

    def __init__(self, wires: Wires, thread: int) -> None:
        self._wires = wires
        self._thread = thread
        self._pending: dict[Stall, set[int]] = {Stall.LOAD: set(), Stall.RESULT: set()}

    def cycle(self) -> tuple[dict[Stall, set[int]], list[int]]:
        """Returns the registers that await each kind of result, and all that this cycle has to do with."""
        random = self._wires.random
        named = [register for pending in self._pending.values() for register in sorted(pending)]
        for port, pending in enumerate(self._pending.values()):
            rd = random.choice(sorted(pending)) if pending else random.randrange(REGISTERS)
            named.append(rd)
            if self._play(f"writebacks_{port}_", 0.8, rd, commit=True):
                pending.discard(rd)
        awaited = {kind: set(pending) for kind, pending in self._pending.items()}
        for port in range(CLAIMS):
            kind = Stall.RESULT if port else Stall.LOAD
            rd = random.randrange(REGISTERS)
            commit = self._wires.chance(0.3 if port else 0.8)
            named.append(rd)
            if self._play(f"claims_{port}_", 0.5, rd, commit=commit):
                awaited[kind].add(rd)
                self._pending[kind] |= {rd} if commit else set()
        return awaited, named

    def _play(self, port: str, rate: float, rd: int, *, commit: bool) -> bool:
        """Returns whether the write is valid and this thread's."""
        valid = self._wires.chance(rate)
        thread = self._wires.near(self._thread, THREAD_BITS)
        self._wires.drive(f"scoreboard_{port}", valid=valid, commit=commit, thread=thread, rd=rd)
        return valid and thread == self._thread


@case(cycles=9000, when=on_core, top=Parts)
async def an_instruction_waits_for_exactly_the_hazards_in_the_table(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    random = wires.random
    width = rig.config.thread_width
    for epoch in range(40):
        thread = epoch % (1 << THREAD_BITS)
        wires.drive("scoreboard_", thread=thread)
        results = Results(wires, thread)
        for _ in range(200):
            awaited, named = results.cycle()
            units: Fields = {flag: wires.chance(0.7) for flag in UNIT_FLAGS}
            units["dispatch_ready"] = (1 << random.randint(0, DISPATCH_WIDTH)) - 1
            wires.drive("scoreboard_units_", **units)

            # A slot's hazard shows only if the older ones are ready, so those get several tries.
            watched = random.randrange(width)
            present = width if wires.chance(0.9) else random.randrange(width)
            window: list[Fields] = []
            stalls: list[Stall | None] = []
            for slot in range(width):
                tries = [random_entry(wires, named)]
                while (
                    slot < watched
                    and len(tries) < 8
                    and hazard(tries[-1], window, awaited, units) is not None
                ):
                    tries.append(random_entry(wires, named))
                stalls.append(hazard(tries[-1], window, awaited, units) if slot < present else Stall.FETCH)
                window.append(tries[-1])
                named += [tries[-1]["instruction_rd"]] * 3
                wires.drive(f"scoreboard_window_{slot}_", **tries[-1])

            stalls.append(Stall.THREAD_WIDTH)
            ready = next(slot for slot, stall in enumerate(stalls) if stall is not None)
            taken = ready if wires.chance(0.85) else random.randint(0, ready)
            wires.drive("scoreboard_", present=(1 << present) - 1, take=(1 << taken) - 1)
            wires.expect(
                "scoreboard_", ready=(1 << ready) - 1, stall=stalls[taken] if taken == ready else Stall.UNIT
            )
            await wires.step()
        await rig.reset()
