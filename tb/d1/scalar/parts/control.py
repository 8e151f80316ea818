"""The control unit's branches and CSRs, and the stack check, with every bit of their operands in play."""

import operator

from .....hw.config import LINE_BYTES, ScalarConfig
from .....hw.d1.guard import GUARD, STACK_POINTER
from .....hw.d1.scalar.pipeline import REGISTER_BITS
from .....hw.d1.scalar.ports import FIRST_READ_ONLY_CSR, PC_BITS, XLEN, Cause, Csr
from .....hw.riscv.isa import FIELDS, INSTRUCTION_BYTES, Alu, Branch, System, Unit
from .....sim.golden.riscv.hart import signed
from ....kit import Rig, case
from ..bench import on_core
from ..wires import Fields, Wires, prefixed
from .top import Parts

CONDITIONS = {"EQ": operator.eq, "NE": operator.ne, "LT": operator.lt, "GE": operator.ge}
CSR_FUNCTIONS = (System.CSR_WRITE, System.CSR_SET, System.CSR_CLEAR)
CSR_BITS = 12
GUARD_CSRS = {name: Csr[name.upper()] for name in GUARD.members}
KEPT_BITS = {
    Csr.MSCRATCH: (1 << XLEN) - 1,
    Csr.STACK_LIMIT: (1 << PC_BITS) - 1,
    **dict.fromkeys(GUARD_CSRS.values(), (1 << PC_BITS) - LINE_BYTES),
}
"""The CSRs that hold what is written."""
QUIET = {
    **prefixed("effects_", dict.fromkeys(("redirect", "flush_cache", "sleep", "exit", "wake"), 0)),
    **dict.fromkeys(("fault_valid", "fault_cause", "resolved_valid"), 0),
}


def raised(cause: Cause, value: int) -> Fields:
    return {"fault_valid": 1, "fault_cause": cause.value, "fault_value": value}


def is_taken(function: Branch, a: int, b: int) -> bool:
    if function in (Branch.JAL, Branch.JALR):
        return True
    if not function.name.endswith("U"):
        a, b = (signed(each, XLEN) for each in (a, b))
    return CONDITIONS[function.name[:2]](a, b)


class Model:
    """Plays the lane, for the control unit from its reset. Its helpers return the expected outputs."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._threads = [{Csr.MSCRATCH: 0, Csr.STACK_LIMIT: 0} for _ in range(wires.config.threads)]
        self._guard = dict.fromkeys(GUARD_CSRS.values(), 0)
        self._console: Fields = {"valid": 0}

    def cycle(self) -> None:
        wires = self._wires
        wires.expect("control_console_", **self._console)
        self._console = {"valid": 0}
        wires.expect(
            "control_guard_", **{name: self._guard[csr] // LINE_BYTES for name, csr in GUARD_CSRS.items()}
        )
        for thread, csrs in enumerate(self._threads):
            wires.expect("control_", **{f"stack_limits_{thread}": csrs[Csr.STACK_LIMIT]})

        thread = wires.random.randrange(len(self._threads))
        valid = wires.chance(0.95)
        wires.drive("control_op_", valid=valid, thread=thread)
        play = wires.random.choices((self._branch, self._csr, self._other), (5, 5, 1))[0]
        outputs = play(thread, valid)
        wires.expect("control_", **QUIET | (outputs if valid else {}))

        starting = wires.bits(len(self._threads), 0.01)
        new_program = bool(starting) and wires.chance(0.5)
        wires.drive("control_", starting=starting, new_program=new_program)
        for thread, csrs in enumerate(self._threads):
            if starting >> thread & 1:
                csrs[Csr.STACK_LIMIT] = 0
        if new_program:
            self._guard = dict.fromkeys(self._guard, 0)

    def _branch(self, thread: int, valid: bool) -> Fields:
        wires = self._wires
        random = wires.random
        size = wires.config.sram_size
        null_end = self._guard[Csr.NULL_END]
        function = random.choice((*Branch, Branch.JALR, Branch.JALR))
        target = random.choice((0, size, null_end, *random.choices(range(size), k=3))) + random.randrange(
            -8, 8
        )
        target &= -INSTRUCTION_BYTES if wires.chance(0.8) else -2
        reach = {Branch.JAL: 1 << 20, Branch.JALR: 1 << 11}.get(function, 1 << 12)
        offset = random.randrange(-reach, reach, 2)
        pc = (target - offset) % (1 << PC_BITS)
        a = random.getrandbits(XLEN)
        if function == Branch.JALR:
            offset |= random.getrandbits(1)
            a = (wires.near(target, XLEN) - offset) % (1 << XLEN)
        b = wires.near(a, XLEN) if wires.chance(0.8) else random.getrandbits(XLEN)
        target = ((a if function == Branch.JALR else pc) + offset) % (1 << XLEN) & -2
        wires.drive("control_operands_", a=a, b=b)
        entry = wires.noise(
            "control_op_entry_",
            control_unit=Unit.BRANCH,
            control_function=function,
            pc=pc,
            constant=offset % (1 << 32),
            target=wires.near(target % (1 << PC_BITS), PC_BITS),
        )
        taken = is_taken(function, a, b)
        aligned = target & -INSTRUCTION_BYTES
        same_word = entry["target"] & -INSTRUCTION_BYTES == aligned % (1 << PC_BITS)
        right = taken == entry["taken"] and (function != Branch.JALR or same_word)
        outputs = {
            "value": pc + INSTRUCTION_BYTES,
            "next_pc": aligned if taken else pc + INSTRUCTION_BYTES,
            "effects_redirect": not right,
            **prefixed(
                "resolved_", {"valid": 1, "thread": thread, "pc": pc, "taken": taken, "target": aligned}
            ),
        }
        causes = {
            Cause.MISALIGNED_JUMP: target != aligned,
            Cause.JUMP_OUT_OF_RANGE: target >= size,
            Cause.NULL_POINTER: target < null_end,
        }
        cause = next((cause for cause, holds in causes.items() if holds and taken), None)
        return outputs if cause is None else outputs | raised(cause, target)

    def _system(self, function: System, **fields: int) -> tuple[Fields, int]:
        """Drives a system instruction. Returns its entry, and its word."""
        entry = self._wires.noise(
            "control_op_entry_", control_unit=Unit.SYSTEM, control_function=function, **fields
        )
        return entry, sum(entry[f"instruction_{name}"] << field.offset for name, field in FIELDS)

    def _other(self, thread: int, valid: bool) -> Fields:
        wires = self._wires
        function = wires.random.choice(
            [System.ILLEGAL, *(each for each in System if each not in CSR_FUNCTIONS)]
        )
        size = wires.config.sram_size
        pc = wires.near(wires.random.choice((size, size - 1)), PC_BITS)
        _, word = self._system(function, pc=pc)
        illegal = (
            raised(Cause.ILLEGAL_INSTRUCTION, word) if pc < size else raised(Cause.JUMP_OUT_OF_RANGE, pc)
        )
        restart = {"effects_redirect": 1, "next_pc": pc + INSTRUCTION_BYTES}
        return {
            System.ILLEGAL: illegal,
            System.ECALL: raised(Cause.ECALL, 0),
            System.EBREAK: raised(Cause.EBREAK, 0),
            System.FENCE: {},
            System.FENCE_I: restart | {"effects_flush_cache": 1},
            System.WFI: restart | {"effects_sleep": 1},
        }[function]

    def _csr(self, thread: int, valid: bool) -> Fields:
        wires = self._wires
        random = wires.random
        function = random.choice(CSR_FUNCTIONS)
        number = random.choice((*Csr, *KEPT_BITS, Csr.MSCRATCH))
        number = wires.near(number, CSR_BITS) if wires.chance(0.4) else number
        rs1 = wires.near(0, REGISTER_BITS) if wires.chance(0.6) else random.getrandbits(REGISTER_BITS)
        funct7, rs2 = divmod(number, 1 << REGISTER_BITS)
        immediate = wires.chance(0.2)
        _, word = self._system(
            function,
            instruction_rs1=rs1,
            instruction_rs2=rs2,
            instruction_funct7=funct7,
            control_immediate=immediate,
        )
        register = wires.word("control_operands_a")
        operand = rs1 if immediate else register
        inputs = wires.noise("control_csr_inputs_")
        writes = function == System.CSR_WRITE or rs1 != 0
        if number not in list(Csr) or (writes and number >= FIRST_READ_ONLY_CSR):
            return raised(Cause.ILLEGAL_INSTRUCTION, word)

        csr = Csr(number)
        readable = {
            **self._guard,
            **self._threads[thread],
            **dict.fromkeys((Csr.CYCLE, Csr.TIME), inputs["now"]),
            Csr.INSTRET: inputs["retired"],
            Csr.NODE_X: inputs["x"],
            Csr.NODE_Y: inputs["y"],
            Csr.THREADS: inputs["started"],
            Csr.MHARTID: thread,
        }
        old = readable.get(csr, 0)
        new = {System.CSR_SET: old | operand, System.CSR_CLEAR: old & ~operand}.get(function, operand)
        return {"value": old} | (self._write(thread, csr, new) if writes and valid else {})

    def _write(self, thread: int, csr: Csr, value: int) -> Fields:
        if csr in KEPT_BITS:
            (self._guard if csr in self._guard else self._threads[thread])[csr] = value & KEPT_BITS[csr]
        elif csr == Csr.CONSOLE:
            self._console = {"valid": 1, "thread": thread, "byte": value}
        elif csr == Csr.EXIT:
            return {"effects_exit": 1, "effects_redirect": 1, "fault_value": value}
        elif csr == Csr.WAKE:
            return {"effects_wake": value}
        return {}


@case(cycles=7000, when=on_core, top=Parts)
async def the_control_unit_follows_its_model(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    for _ in range(20):
        model = Model(wires)
        for _ in range(300):
            model.cycle()
            await wires.step()
        await rig.reset()


@case(cycles=3000, when=on_core, top=Parts)
async def the_stack_check_is_exact_for_any_limit(rig: Rig[ScalarConfig]) -> None:
    wires = Wires(rig)
    random = wires.random
    reach = 1 << PC_BITS
    for _ in range(2500):
        limit = random.choice((random.getrandbits(PC_BITS), wires.near(0, PC_BITS)))
        function = random.choice(list(Alu) if wires.chance(0.2) else [Alu.ADD, Alu.SUB])
        sign = -1 if function == Alu.SUB else 1
        b = random.randrange(-reach, reach)
        a = limit - sign * b + random.choice((-1, 0, random.randrange(-reach, reach)))
        a, b = (
            wires.near(each % (1 << XLEN), XLEN) if wires.chance(0.3) else each % (1 << XLEN)
            for each in (a, b)
        )
        rd = wires.near(STACK_POINTER, REGISTER_BITS) if wires.chance(0.2) else STACK_POINTER
        valid = wires.chance(0.95)
        word = wires.chance(0.05)
        wires.drive("stack_", limit=limit, operands_a=a, operands_b=b, op_valid=valid)
        wires.drive("stack_op_entry_", control_function=function, control_word=word, instruction_rd=rd)

        a, b = (signed(each, XLEN) for each in (a, b))
        checked = valid and limit != 0 and rd == STACK_POINTER and function in (Alu.ADD, Alu.SUB) and not word
        faults = checked and (a + sign * b < limit or not all(-reach <= each < reach for each in (a, b)))
        wires.expect("stack_", overflows=faults)
        await wires.step()
