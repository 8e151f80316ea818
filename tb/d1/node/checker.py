"""Lock-step comparison of a whole `d1_node` with the scalar, vector and network reference models.

It extends the scalar core's checker: each custom instruction that retires is also executed on the vector
model or the network model. `bench.py` makes a `NodeChecker` for each program that it loads.
"""

from collections import Counter

from ....hw.d1.isa import FIELDS, NETWORK_GROUP, lookup
from ....hw.d1.scalar.ports import Cause, State
from ....hw.riscv.isa import Opcode
from ....sim.golden.d1.commands import Commands, RefusedError
from ....sim.golden.d1.scalar import Context, Thread
from ..assembler import Program
from ..scalar.checker import TABLE, Checker, Status, ThreadChecker
from ..vector.checker import VectorChecker
from ..vector.ops import Op
from .events import Touched


class NodeThread(Thread):
    """The reference model of a thread, which passes custom instructions to the vector and network models.

    `stop` is the cause, PC and value of the first of its custom instructions to fault.
    """

    vector: VectorChecker
    commands: Commands
    names: Counter[str]
    touched: Touched
    stop: tuple[Cause, int, int] | None = None

    def custom(self, a: int, b: int) -> int:
        word = self.word
        if self.stop:
            return 0
        if row := lookup(word):
            self.names[row.name] += 1
        if (FIELDS["opcode"].read(word), FIELDS["group"].read(word)) == (Opcode.CUSTOM_3, NETWORK_GROUP):
            try:
                return self.commands.execute(self.number, word, a, b, self.seen)
            except RefusedError as error:
                self.stop = error.cause, self.pc, error.value
                return 0
        effect = self.vector.execute(self.number, Op(word, a, b))
        for line, mask in effect.touched:
            self.touched[self.number, self.pc, line, bool(effect.lines)] |= mask
        if effect.fault:
            self.stop = effect.fault.cause, self.pc, effect.fault.value
        return effect.result


class NodeThreadChecker(ThreadChecker):
    """The lock-step checker of one thread, which allows for the imprecise faults of custom instructions."""

    def finish(self, status: Status) -> None:
        """Checks the final status. A custom instruction's fault may come late, but before the exit."""
        self.advance()
        model = self.model
        assert isinstance(model, NodeThread)
        model.vector.finish(model.number)
        if not model.stop:
            return super().finish(status)
        expected = Status(State.FAULTED, *model.stop, model.retired)
        assert status == expected, f"thread {model.number} is {status}, but the model is {expected}"
        assert not self.retired, f"thread {model.number} never got a result at {self.retired[0].pc:#x}"
        assert model.exit_status is None, f"thread {model.number} exited after it had faulted"


class NodeChecker(Checker):
    """The checker for one program. `vector` and `commands` keep their state from one program to the next."""

    def __init__(
        self,
        program: Program,
        names: Counter[str],
        vector: VectorChecker,
        commands: Commands,
        touched: Touched,
    ) -> None:
        for address, line in program.lines.items():
            vector.memory[address : address + len(line)] = line
        super().__init__(program, vector.memory, names)
        self._vector, self._commands, self._touched = vector, commands, touched

    def start(self, thread: int, context: Context, *, pc: int = 0, retired: int = 0) -> None:
        model = NodeThread(TABLE, self.memory, pc=pc, number=thread, context=context, shared=self.shared)
        model.retired, model.names = retired, self._names
        model.vector, model.commands, model.touched = self._vector, self._commands, self._touched
        self._vector.start(thread)
        self._vector.threads[thread].model.guard = context.guard
        self.threads[thread] = NodeThreadChecker(model, self._names)
