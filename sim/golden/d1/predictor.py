"""A model of the D1's branch predictor: gshare agree counters, a BTB and return address stacks.

No architectural result depends on a prediction, so only a model can show that the predictor is right.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ....hw.d1.scalar.pipeline import FETCH_BYTES
from ....hw.d1.scalar.ports import PC_BITS
from ....hw.d1.scalar.predictor import COUNTER_ROWS_PER_TARGET, STACK_DEPTH
from ....hw.riscv.isa import INSTRUCTION_BYTES, Form, Opcode
from ..riscv.hart import immediate

LINKS = (1, 5)
"""The link registers, ra and t0, by which RISC-V marks calls and returns."""


class Outcome(NamedTuple):
    """What an instruction did, or is expected to do."""

    thread: int
    pc: int
    word: int
    taken: bool
    target: int

    @property
    def opcode(self) -> int:
        return self.word & 0x7F

    @property
    def is_backward(self) -> bool:
        return immediate(Form.BRANCH, self.word) < 0

    @property
    def calls(self) -> bool:
        return self.opcode in (Opcode.JAL, Opcode.JALR) and self.word >> 7 & 31 in LINKS

    @property
    def returns(self) -> bool:
        return self.opcode == Opcode.JALR and not self.calls and self.word >> 15 & 31 in LINKS


class Path(NamedTuple):
    """A thread's path history, which is hashed from its taken jumps, and the top of its return stack."""

    history: int = 0
    top: int = 0


class Predictor:
    """In each cycle call `predict`, and then `step`. It starts empty, as after a reset."""

    def __init__(self, *, threads: int, entries: int) -> None:
        self._entries = entries
        self._histories = entries * COUNTER_ROWS_PER_TARGET
        self._rows_to_clear = self._histories
        self._btb: dict[int, int] = {}
        self._counters: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._stacks: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._speculative = [Path()] * threads
        self._committed = [Path()] * threads
        self._training: tuple[Outcome, int] | None = None

    def predict(self, thread: int, pc: int, words: list[int]) -> Outcome:
        """Predicts a fetch block from `pc` on: its first taken jump, or else its last instruction."""
        first = pc - pc % FETCH_BYTES
        end = first + FETCH_BYTES
        for at in range(pc, end, INSTRUCTION_BYTES):
            jump = Outcome(thread, at, words[(at - first) // INSTRUCTION_BYTES], True, 0)
            if (target := self._target(jump)) is not None:
                return jump._replace(target=target % (1 << PC_BITS) & -INSTRUCTION_BYTES)
        return Outcome(thread, end - INSTRUCTION_BYTES, words[-1], False, end % (1 << PC_BITS))

    def step(
        self,
        followed: Outcome | None,
        resolved: Outcome | None,
        redirected: int | None,
        starting: Iterable[int],
        read: bool,
    ) -> None:
        """Ends a cycle, given the prediction that fetch `followed` and the jump that was `resolved`.

        A counter is trained a cycle later. A `redirected` thread goes back to its committed path. The tables
        learn nothing until there has been a `read` for each row of counters.
        """
        learns = not self._rows_to_clear
        self._rows_to_clear -= read and not learns
        if learns and self._training:
            self._train(*self._training)
        self._training = None
        if resolved and resolved.opcode == Opcode.BRANCH:
            self._training = resolved, self._committed[resolved.thread].history
        if learns and resolved and resolved.opcode == Opcode.JALR and not resolved.returns:
            self._btb[self._row(resolved.pc)] = resolved.target
        # In this order, so that the resolved push wins if both write one entry of a stack.
        for outcome, paths in ((followed, self._speculative), (resolved, self._committed)):
            if outcome and outcome.taken:
                paths[outcome.thread] = self._advance(paths[outcome.thread], outcome)
        if redirected is not None:
            self._speculative[redirected] = self._committed[redirected]
        for thread in starting:
            self._speculative[thread] = self._committed[thread] = Path()

    def _target(self, jump: Outcome) -> int | None:
        """Where an instruction is predicted to jump, if it is."""
        path = self._speculative[jump.thread]
        if jump.returns:
            return self._stacks[jump.thread, path.top]
        if jump.opcode == Opcode.JALR:
            return self._btb.get(self._row(jump.pc), (jump.pc | FETCH_BYTES - 1) + 1)
        if jump.opcode == Opcode.JAL:
            return jump.pc + immediate(Form.JUMP, jump.word)
        agrees = self._counters[self._counter(jump.pc, path.history)] >= 0
        if jump.opcode == Opcode.BRANCH and agrees == jump.is_backward:
            return jump.pc + immediate(Form.BRANCH, jump.word)
        return None

    def _row(self, pc: int) -> int:
        return pc // FETCH_BYTES % self._entries

    def _counter(self, pc: int, history: int) -> tuple[int, int]:
        """The gshare index: the instruction's place in its block, and the block's address XOR history."""
        return pc % FETCH_BYTES, (pc // FETCH_BYTES ^ history) % self._histories

    def _advance(self, path: Path, jump: Outcome) -> Path:
        top = (path.top + jump.calls - jump.returns) % STACK_DEPTH
        if jump.calls:
            self._stacks[jump.thread, top] = jump.pc + INSTRUCTION_BYTES
        return Path((path.history * 4 ^ jump.pc // INSTRUCTION_BYTES) % self._histories, top)

    def _train(self, branch: Outcome, history: int) -> None:
        """Steps a two-bit saturating counter, which agrees with the static prediction at 0 and 1."""
        key = self._counter(branch.pc, history)
        step = 1 if branch.taken == branch.is_backward else -1
        self._counters[key] = max(-2, min(1, self._counters[key] + step))
