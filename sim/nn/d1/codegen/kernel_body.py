"""Turns a formula into the vector instructions of one turn of a kernel's loop, and gives them registers.

Each operation is done for all of the group's rows in turn, so that they hide each other's latency, and the
loads that the next operation needs go in between. Registers are allocated by linear scan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count, product, zip_longest
from math import prod

from .....hw.d1.isa import LANES, REGISTERS
from ....runtime.sizes import ceil_div
from ..steps import IDENTITIES, Term
from ..tasks import Kernel, RunKernel

MOST_ROWS = 8
SIMD_LATENCY = 6
_REDUCTION_CYCLES = 70


@dataclass(frozen=True)
class Instruction:
    """`op` is an intrinsic, or "input", "constant" or "output". Registers are virtual until allocated."""

    op: str
    target: int | None
    sources: tuple[int, ...] = ()
    immediate: int | None = None
    """A shift's distance, a constant's bits, or the number of an input or an output."""
    row: int = 0
    keeps_target: bool = False
    """Whether it reads its target too."""


@dataclass
class Body:
    before: list[Instruction] = field(default_factory=list)
    """Starts the reductions, and loads what every turn shares."""
    turn: list[Instruction] = field(default_factory=list)
    after: list[Instruction] = field(default_factory=list)
    """Finishes and stores them."""


def _intrinsic(op: str) -> str:
    return f"v{op}" if op.startswith("f") and not op.startswith("fto") else f"v{op}_32"


def _interleaved(first: Sequence[Instruction], second: Sequence[Instruction]) -> list[Instruction]:
    return [each for each in chain.from_iterable(zip_longest(first, second)) if each]


class _Selector:
    """Chooses instructions. A value that is the same in every row has one register, and others one a row."""

    def __init__(self, kernel: Kernel, *, hoists: bool) -> None:
        """If it `hoists`, inputs that are the same along the lanes are loaded before the lanes' loop."""
        self._hoists = hoists and not kernel.depth
        self._body = Body()
        self._kernel = kernel
        self._names = count()
        self._registers: dict[int, list[int]] = {}
        formula = kernel.formula
        self._last_use = {output.term: len(formula) for output in kernel.outputs}
        for number in reversed(range(len(formula))):
            for operand in formula[number].operands if number in self._last_use else ():
                self._last_use.setdefault(operand, number)
        self._widths: list[int] = []
        for term in formula:
            is_own = term.op == "input" and not kernel.inputs[term.immediate].is_shared
            self._widths.append(
                kernel.rows if is_own else max((self._widths[n] for n in term.operands), default=1)
            )
        self.groups: list[tuple[list[Instruction], list[Instruction]]] = []
        """For each operation, its loads and its arithmetic."""

    def body(self, *, loads_ahead: bool) -> Body:
        kernel = self._kernel
        for number, term in enumerate(kernel.formula):
            if term.operands and number in self._last_use:
                self._operation(number, term)
        body = self._body
        for number, output in enumerate(kernel.outputs):
            loads: list[Instruction] = []
            values = self._spread(self._value(output.term, loads), kernel.rows)
            if not output.reducer:
                self.groups.append((loads, self._stores(number, values)))
                continue
            steps = self._reduction(body, number, output.reducer, values)
            if number and not loads:  # They share the cycles of the stores before them.
                loads, stores = self.groups.pop()
                steps = _interleaved(stores, steps)
            self.groups.append((loads, steps))
        work: list[Instruction] = []
        for loads, following in self.groups:
            # A store waits for earlier loads, so none goes among the stores.
            early = [] if work and work[0].op == "output" else loads if loads_ahead or len(loads) <= 2 else []
            body.turn += [*_interleaved(early, work), *loads[len(early) :]]
            work = following
        body.turn += work
        return body

    def _new(self, width: int) -> list[int]:
        return [next(self._names) for _ in range(width)]

    def _spread(self, registers: list[int], width: int) -> list[int]:
        return registers * (width // len(registers))

    def _load(self, term: Term, width: int, loads: list[Instruction]) -> list[int]:
        registers = self._new(width)
        loads += [
            Instruction(term.op, each, immediate=term.immediate, row=row)
            for row, each in enumerate(registers)
        ]
        return registers

    def _value(self, number: int, loads: list[Instruction]) -> list[int]:
        """An input is loaded for its first use, and a constant for each."""
        term = self._kernel.formula[number]
        if term.op == "constant":
            return self._load(term, 1, loads)
        if number not in self._registers:
            place = self._body.before if self._is_hoisted(number) else loads
            self._registers[number] = self._load(term, self._widths[number], place)
        return self._registers[number]

    def _is_hoisted(self, number: int) -> bool:
        term = self._kernel.formula[number]
        return self._hoists and term.op == "input" and self._kernel.inputs[term.immediate].lanes == "repeated"

    def _operation(self, number: int, term: Term) -> None:
        width = self._widths[number]
        loads: list[Instruction] = []
        work: list[Instruction] = []
        formula = self._kernel.formula

        def is_spare(operand: int) -> bool:
            is_last = self._last_use[operand] == number and formula[operand].op != "constant"
            return is_last and self._widths[operand] == width and not self._is_hoisted(operand)

        def is_constant(operand: int) -> bool:
            return formula[operand].op == "constant"

        op, operands = term.op, list(term.operands)
        overwrites = len(operands) == 3
        if not overwrites:
            targets = self._new(width)
        else:
            # The third operand is also the result. `vfhorner` is `vfmadd` with a factor in that place.
            if op == "fmadd":
                place = max((2, 0, 1), key=lambda n: (is_spare(operands[n]), is_constant(operands[n])))
                if place != 2:
                    op, operands = "fhorner", [operands[1 - place], operands[2], operands[place]]
            overwritten = operands.pop()
            if is_constant(overwritten):
                targets = self._load(formula[overwritten], width, loads)
            elif is_spare(overwritten):
                targets = self._value(overwritten, loads)
            else:
                targets = self._new(width)
                originals = self._spread(self._value(overwritten, loads), width)
                work += [
                    Instruction("vmove_32", *pair[:1], pair[1:])
                    for pair in zip(targets, originals, strict=True)
                ]
        sources = [self._spread(self._value(operand, loads), width) for operand in operands]
        immediate = term.immediate if op in ("slli", "srli", "srai") else None
        for target, *registers in zip(targets, *sources, strict=True):
            work.append(
                Instruction(_intrinsic(op), target, tuple(registers), immediate, keeps_target=overwrites)
            )
        self._registers[number] = targets
        self.groups.append((loads, work))

    def _stores(self, output: int, values: list[int]) -> list[Instruction]:
        return [Instruction("output", None, (value,), output, row) for row, value in enumerate(values)]

    def _reduction(self, body: Body, output: int, reducer: str, values: list[int]) -> list[Instruction]:
        """Along the lanes, a tree of evens and odds ends with row r's result in lane r of one register."""
        totals = self._load(Term("constant", immediate=IDENTITIES[reducer]), len(values), body.before)
        combine = _intrinsic(reducer)
        steps = [
            Instruction(f"{combine}_m", total, (total, value), keeps_target=True)
            for total, value in zip(totals, values, strict=True)
        ]
        for _ in range(0 if self._kernel.depth else LANES.bit_length() - 1):
            pairs = list(zip(totals[::2], [*totals[1::2], totals[-1]], strict=False))
            evens, odds, totals = (self._new(len(pairs)) for _ in range(3))
            for even, odd, pair in zip(evens, odds, pairs, strict=True):
                body.after += [Instruction("vevens_32", even, pair), Instruction("vodds_32", odd, pair)]
            body.after += [
                Instruction(combine, total, tuple(pair))
                for total, *pair in zip(totals, evens, odds, strict=True)
            ]
        body.after += self._stores(output, totals)
        return steps


def _allocated(body: Body) -> Body | None:
    """Gives None if the registers are too few. The one that has been free the longest is taken first."""
    code = [*body.before, *body.turn, *body.after]
    last_use = {name: at for at, each in enumerate(code) for name in (each.target, *each.sources)}
    for each in body.before:  # Every turn needs these.
        last_use[each.target] = max(last_use[each.target], len(body.before) + len(body.turn))
    free = list(range(REGISTERS))
    real: dict[int, int] = {}
    done: list[Instruction] = []
    for at, each in enumerate(code):
        sources = tuple(real[name] for name in each.sources)
        dying = [
            real[name] for name in dict.fromkeys(each.sources) if last_use[name] == at and name != each.target
        ]
        if each.target is not None and each.target not in real:
            if not (dying or free):
                return None
            real[each.target] = (dying or free).pop(0)
        free += dying
        done.append(replace(each, target=None if each.target is None else real[each.target], sources=sources))
    first, second = len(body.before), len(body.before) + len(body.turn)
    return Body(done[:first], done[first:second], done[second:])


def _attempts(kernel: Kernel) -> Iterator[Body | None]:
    for hoists, loads_ahead in product((True, False), repeat=2):
        yield _allocated(_Selector(kernel, hoists=hoists).body(loads_ahead=loads_ahead))


@cache
def body_of(kernel: Kernel) -> Body:
    """`kernel.rows` is no more than `most_rows` gives."""
    return next(filter(None, _attempts(kernel)))


@cache
def most_rows(kernel: Kernel) -> int:
    """The most rows whose values fit in the registers together."""
    return next(rows for rows in range(MOST_ROWS, 0, -1) if any(_attempts(kernel._replace(rows=rows))))


@cache
def _turn_cycles(kernel: Kernel) -> int:
    turn = body_of(kernel).turn
    arithmetic = sum(each.op.startswith("v") for each in turn)
    operations = sum(bool(term.operands) for term in kernel.formula) + 1
    strided = sum(
        each.op == "input" and kernel.inputs[each.immediate or 0].lanes == "strided" for each in turn
    )
    return max(arithmetic + (len(turn) - arithmetic) // 2, operations * SIMD_LATENCY) + LANES * strided + 8


def cycles_of(call: RunKernel) -> int:
    """An estimate."""
    kernel = call.kernel
    outer, (rows, lanes), inner = (
        [loop.extent for loop in call.loops[start:stop]]
        for start, stop in ((0, kernel.outer), (kernel.outer, kernel.outer + 2), (kernel.outer + 2, None))
    )
    groups = prod(outer) * rows // kernel.rows
    ending = _REDUCTION_CYCLES if body_of(kernel).after and not kernel.depth else 0
    return 30 + groups * (ceil_div(lanes, LANES) * prod(inner) * _turn_cycles(kernel) + ending)
