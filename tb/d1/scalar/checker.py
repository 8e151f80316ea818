"""Lock-step comparison of the D1's scalar core with its reference model, an instruction at a time.

For each retired instruction it steps the model, and compares the PC, instruction, result and address. It uses
no simulator itself: `tracer.py` feeds it under cocotb, and `soak.py` from the native engine. The `d1_node`
testbench extends it.
"""

from collections import Counter, deque
from collections.abc import Mapping
from typing import NamedTuple

from ....hw.config import LINE_BYTES
from ....hw.d1.scalar.ports import XLEN, Cause, State
from ....hw.riscv.isa import Unit, instructions
from ....sim.golden.d1.scalar import Context, SharedWords, Thread
from ....sim.golden.riscv.hart import TrapError
from ....sim.programs.disassembler import disassemble
from ..assembler import Program

TABLE = instructions(XLEN)
LATE = frozenset(row.name for row in TABLE if row.unit not in (Unit.ALU, Unit.BRANCH, Unit.SYSTEM))
"""The instructions whose results come on `complete`."""


class Retired(NamedTuple):
    """One instruction of the retirement trace."""

    cycle: int
    pc: int
    instruction: int
    value: int
    address: int


class Status(NamedTuple):
    """A thread's status outputs."""

    state: State
    cause: Cause
    pc: int
    value: int
    retired: int

    def __str__(self) -> str:
        where = f"at pc {self.pc:#x} with value {self.value:#x}"
        return f"{self.state.name} ({self.cause.name}) {where} after {self.retired} instructions"


class ThreadChecker:
    """Queues what a thread retires, and checks each instruction once its result has come."""

    def __init__(self, model: Thread, names: Counter[str]) -> None:
        self.model, self._names = model, names
        self.retired: deque[Retired] = deque()
        self.results: list[deque[int]] = [deque() for _ in range(32)]
        """What came on `complete`, by register."""
        self._history: deque[Retired] = deque(maxlen=6)

    def advance(self) -> None:
        """Steps the model through the retired instructions, up to the first whose result has not yet come."""
        model, registers, queue = self.model, self.model.registers, self.retired
        while queue:
            _, pc, word, value, address = record = queue[0]
            if pc != model.pc or model.exit_status is not None:
                raise self._mismatch(record, f"is not next: the model {self._position()}")
            try:
                row, _, rd, rs1, rs2, _ = model.fetch()
                if word != model.word:
                    raise self._mismatch(record, f"is not what memory holds: {disassemble(model.word, pc)}")
                late, a, b = row.name in LATE, registers[rs1], registers[rs2]
                if late and rd and not self.results[rd]:
                    return
                model.seen = result = 0 if not rd else self.results[rd].popleft() if late else value
                model.step()
            except TrapError as trap:
                raise self._mismatch(record, f"retired, but the model faults with {trap}") from None
            got, expected = (result, address, value if late else b), (registers[rd], model.address, b)
            if got != expected:
                triples = zip(("result", "address", "rs2"), got, expected, strict=True)
                wrong = [f"{name} {ours:#x}, not {its:#x}" for name, ours, its in triples if ours != its]
                raise self._mismatch(record, f"has {' and '.join(wrong)}, with rs1={a:#x} and rs2={b:#x}")
            self._names[row.name] += 1
            self._history.append(queue.popleft())

    def finish(self, status: Status) -> None:
        """Checks a thread's final status against the model, once it has stopped and the core is idle."""
        self.advance()
        model = self.model
        if self.retired:
            raise self._mismatch(self.retired[0], "never got its result")
        strays = [f"x{rd}" for rd, values in enumerate(self.results) if values]
        assert not strays, f"thread {model.number} got results that no instruction asked for: {strays}"
        if model.exit_status is not None:
            expected = Status(State.EXITED, Cause.NONE, model.pc - 4, model.exit_status, model.retired)
        else:
            try:
                pc = model.pc
                model.step()
                raise AssertionError(f"thread {model.number} is {status}, but the model goes on at {pc:#x}")
            except TrapError as trap:
                expected = Status(State.FAULTED, Cause[trap.reason.name], model.pc, trap.value, model.retired)
        assert status == expected, f"thread {model.number} is {status}, but the model is {expected}"

    def _position(self) -> str:
        return f"is at {self.model.pc:#x}" if self.model.exit_status is None else "has exited"

    def _mismatch(self, record: Retired, complaint: str) -> AssertionError:
        def line(each: Retired) -> str:
            return f"  cycle {each.cycle:<6} {each.pc:#8x}  {disassemble(each.instruction, each.pc)}"

        lines = [f"thread {self.model.number}'s last instruction here {complaint}"]
        return AssertionError("\n".join(lines + [line(each) for each in (*self._history, record)]))


class Checker:
    """The lock-step checker for one run of a program. `names` counts the instructions checked, by name."""

    def __init__(self, program: Program, memory: bytearray, names: Counter[str]) -> None:
        self._program, self._names = program, names
        self.memory, self.shared = memory, SharedWords(program.shared)
        self._before = bytes(self.memory[program.shared.start : program.shared.stop])
        self.threads: dict[int, ThreadChecker] = {}

    def start(self, thread: int, context: Context, *, pc: int = 0, retired: int = 0) -> None:
        model = Thread(TABLE, self.memory, pc=pc, number=thread, context=context, shared=self.shared)
        model.retired = retired
        self.threads[thread] = ThreadChecker(model, self._names)

    def check_memory(self, lines: Mapping[int, bytes]) -> None:
        """Compares the hardware's `lines` of memory with the model's, once every thread has finished."""
        span = self._program.shared
        for address in self._program.lines:
            got, expected = lines[address], bytes(self.memory[address : address + LINE_BYTES])
            assert got == expected or address in span, (
                f"the line at {address:#x} differs from the model\n"
                f"  expected: {expected.hex(' ', 8)}\n  got:      {got.hex(' ', 8)}"
            )
        self.shared.check(self._before, b"".join(lines[address] for address in span[::LINE_BYTES]))
