"""A model of the D1's branch predictor: a BTB, gshare direction counters and return address stacks.

No architectural result depends on a prediction, so only a model can show that the predictor is right.
"""

from collections import defaultdict
from typing import NamedTuple

from ....hw.d1.scalar.btb import COUNTERS_PER_TARGET
from ....hw.d1.scalar.pipeline import FETCH_BYTES, FETCH_WORDS, Transfer
from ....hw.d1.scalar.ports import PC_BITS
from ....hw.d1.scalar.predictor import STACK_DEPTH
from ....hw.riscv.isa import INSTRUCTION_BYTES, Opcode

LINKS = (1, 5)
"""The link registers, ra and t0, by which RISC-V marks calls and returns."""


class Outcome(NamedTuple):
    """What an instruction did, or is expected to do."""

    thread: int
    pc: int
    kind: Transfer
    taken: bool
    target: int


class Path(NamedTuple):
    """A thread's path history, which is hashed from its taken jumps, and the top of its return stack."""

    history: int = 0
    top: int = 0


def kind_of(word: int) -> Transfer:
    opcode = word & 0x7F
    rd = word >> 7 & 31
    rs1 = word >> 15 & 31
    if opcode not in (Opcode.JAL, Opcode.JALR):
        return Transfer.CONDITIONAL if opcode == Opcode.BRANCH else Transfer.NONE
    if rd in LINKS:
        return Transfer.CALL
    return Transfer.RETURN if opcode == Opcode.JALR and rs1 in LINKS else Transfer.JUMP


class Predictor:
    """In each cycle call `predict`, and then `step`. It starts empty, as after a reset."""

    def __init__(self, *, threads: int, entries: int) -> None:
        self._entries = entries
        self._histories = entries // FETCH_WORDS * COUNTERS_PER_TARGET
        self._btb: dict[int, Outcome] = {}
        self._counters: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._stacks: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._speculative = [Path()] * threads
        self._committed = [Path()] * threads
        self._update: tuple[Outcome, int] | None = None

    def predict(self, thread: int, pc: int, words: list[int]) -> Outcome:
        """Predicts a fetch block from `pc` on: its first taken jump, or else its last instruction."""
        path = self._speculative[thread]
        first = pc - pc % FETCH_BYTES
        for at in range(pc, first + FETCH_BYTES, INSTRUCTION_BYTES):
            kind = kind_of(words[(at - first) // INSTRUCTION_BYTES])
            if kind == Transfer.RETURN:
                return Outcome(thread, at, kind, True, self._stacks[thread, path.top])
            earlier = self._btb.get(self._entry(at))
            predict_taken = (
                kind != Transfer.CONDITIONAL or self._counters[self._counter(at, path.history)] >= 0
            )
            if kind != Transfer.NONE and earlier and earlier.pc == at and predict_taken:
                return Outcome(thread, at, kind, True, earlier.target - earlier.target % INSTRUCTION_BYTES)
        return Outcome(thread, first + FETCH_BYTES - INSTRUCTION_BYTES, Transfer.NONE, False, 0)

    def step(self, followed: Outcome | None, resolved: Outcome | None, flushed: list[int]) -> None:
        """Ends a cycle, given the prediction that fetch `followed` and the jump that was `resolved`.

        The tables are trained a cycle later. A `flushed` thread goes back to its committed path.
        """
        if self._update:
            self._train(*self._update)
        self._update = resolved and (resolved, self._committed[resolved.thread].history)
        # In this order, so that the resolved push wins if both write one entry of a stack.
        for outcome, paths in ((followed, self._speculative), (resolved, self._committed)):
            if outcome and outcome.taken:
                paths[outcome.thread] = self._advance(paths[outcome.thread], outcome)
        for thread in flushed:
            self._speculative[thread] = self._committed[thread]

    def _entry(self, pc: int) -> int:
        return pc // INSTRUCTION_BYTES % self._entries

    def _counter(self, pc: int, history: int) -> tuple[int, int]:
        """The gshare index: the instruction's place in its block, and the block's address XOR history."""
        return pc % FETCH_BYTES, (pc // FETCH_BYTES ^ history) % self._histories

    def _advance(self, path: Path, jump: Outcome) -> Path:
        top = (path.top + {Transfer.CALL: 1, Transfer.RETURN: -1}.get(jump.kind, 0)) % STACK_DEPTH
        if jump.kind == Transfer.CALL:
            self._stacks[jump.thread, top] = (jump.pc + INSTRUCTION_BYTES) % (1 << PC_BITS)
        return Path((path.history * 4 ^ jump.pc // INSTRUCTION_BYTES) % self._histories, top)

    def _train(self, outcome: Outcome, history: int) -> None:
        if outcome.taken:
            self._btb[self._entry(outcome.pc)] = outcome
        if outcome.kind == Transfer.CONDITIONAL:
            key = self._counter(outcome.pc, history)
            # A two-bit saturating counter, which predicts taken at 0 and 1.
            self._counters[key] = max(-2, min(1, self._counters[key] + (1 if outcome.taken else -1)))
