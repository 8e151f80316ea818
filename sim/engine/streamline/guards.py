"""Finds the conditions in which each node's value is used.

A node is observable only if every multiplexer on some path from it to an update selects that path. Its guard
is the conditions that all its paths have in common. When the guard fails the node is an observability
don't-care: it need not be evaluated, as nothing looks at its stale value.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from .bits import FALSE, TRUE, WORD, Bits, Node, Piece, lanes_of, node_of, nodes_read, width_of
from .updates import Step, Update, read_by

Condition = tuple[Piece, bool]
Guard = frozenset[Condition]
ALWAYS: Guard = frozenset()

_VECTOR_BITS = 8 * WORD
_MOST_CONDITIONS = 8
"""Without a limit, each arm of a long priority chain would be tested against all the arms before it."""


def work(step: Step) -> int:
    """An estimate of the host's instructions."""
    if isinstance(step, Node) and step.kind == "select":
        return 3 + step.width * max(1, step.lanes) // _VECTOR_BITS
    if isinstance(step, Node) and step.kind == "gather":
        return 2 + len(set(step.operands)) // 2
    pieces = sum(map(len, step.operands))
    width = step.width if isinstance(step, Node) else width_of(step.operands[-1])
    if lanes := lanes_of(*step.operands):
        return pieces * -(-lanes * (WORD if width > WORD // 2 else WORD // 2) // _VECTOR_BITS)
    return pieces + width // WORD


def read_to_test(conditions: Iterable[Condition]) -> list[Node]:
    return nodes_read(tuple(bit for bit, _ in conditions))


class Guards:
    """The `order` of the steps that some updates need, in which a condition precedes what it guards."""

    def __init__(self, updates: Sequence[Update]) -> None:
        self._implied = cache(self._implications)
        self.minimal = cache(self._minimal)
        self.order: dict[Step, list[Node]] = {}
        """Each step, with the nodes that it reads."""
        for update in updates:
            self._visit(update)
        self.work = {step: work(step) for step in self.order}
        self.of = self._find()
        self.skipped: Counter[Condition] = Counter()
        """The work that each condition can save."""
        by_guard: Counter[Guard] = Counter()
        for step, cost in self.work.items():
            by_guard[self.of[step]] += cost
        for guard, cost in by_guard.items():
            self.skipped.update(dict.fromkeys(guard, cost))

    def _implications(self, bit: Bits, holds: bool) -> Guard:
        """The conditions that follow from `bit` having the value `holds`, that one included.

        A bit that differs from lane to lane is no condition, as there is no branching on it.
        """
        if bit[0].node is None or bit[0].node.lanes:
            return ALWAYS
        known = frozenset({(bit[0], holds)})
        node = node_of(bit)
        match node and (node.kind, holds, *node.operands):
            case ("~", _, a):
                return self._implied(a, not holds)
            case ("&", True, a, b) | ("|", False, a, b):
                return known | self._implied(a, holds) | self._implied(b, holds)
            case ("?", _, condition, a, b) if (FALSE if holds else TRUE) in (a, b):
                first = b == (FALSE if holds else TRUE)
                return known | self._implied(condition, first) | self._implied(a if first else b, holds)
        return known

    def uses(self, step: Step) -> Iterator[tuple[Bits, Guard]]:
        """Each operand, and the conditions in which the step looks at it."""
        if isinstance(step, Update):
            yield step.enable, ALWAYS
            yield from ((operand, self._implied(step.enable, True)) for operand in step.operands)
        elif step.kind == "?":
            condition, a, b = step.operands
            yield condition, ALWAYS
            yield a, self._implied(condition, True)
            yield b, self._implied(condition, False)
        else:
            yield from ((operand, ALWAYS) for operand in step.operands)

    def _visit(self, step: Step) -> None:
        """Appends the step after all that it reads, conditions first: a depth-first topological sort."""
        reads = read_by(step)
        for node in reads:
            if node not in self.order and not node.is_state:
                self._visit(node)
        self.order[step] = reads

    def _find(self) -> dict[Step, Guard]:
        """A backward dataflow pass: a node's guard is the intersection of those of its uses.

        An update's is that of its operands.
        """
        guards: dict[Step, Guard] = {}
        for step in reversed(self.order):
            outer = guards.get(step, ALWAYS)
            for operand, conditions in self.uses(step):
                guard = outer | conditions if conditions and len(outer) < _MOST_CONDITIONS else outer
                for node in nodes_read(operand):
                    if guards.setdefault(node, guard) is not guard:
                        guards[node] &= guard
            if isinstance(step, Update):
                guards[step] = self._implied(step.enable, True)
        return guards

    def _minimal(self, guard: Guard) -> tuple[Condition, ...]:
        """The conditions to test, without those that follow from others. Those that save most are first."""
        tested = set(guard)
        for bit, holds in guard:
            tested -= self._implied((bit,), holds) - {(bit, holds)}
        return self.in_order(tested)

    def in_order(self, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
        return tuple(sorted(conditions, key=self._rank))

    def _rank(self, condition: Condition) -> tuple[object, ...]:
        """Ties are broken the same way in every run, although the order of a set is not the same."""
        (node, low, _), holds = condition
        assert node
        return -self.skipped[condition], node.serial, low, holds
