"""Orders the work of one clock edge, and puts each part under the conditions in which it matters.

A node matters only if every multiplexer on some path from it to an update chooses that path. Its guard is
the conditions that all its paths have in common. A value whose guard fails is stale, and nothing uses it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from .bits import FALSE, TRUE, WORD, Bits, Node, Piece, constant, node_of, words
from .updates import Store, Update

WORTH_A_BRANCH = 12
"""The operations that a condition must be able to skip, since the host may mispredict it."""

Condition = tuple[Piece, bool]
Guard = frozenset[Condition]
Step = Node | Update
_STATE = ("input", "register")
_ALWAYS: Guard = frozenset()


@dataclass
class Block:
    condition: Condition
    steps: "list[Step | Block]" = field(default_factory=list)


def _implied(bit: Bits, holds: bool) -> Guard:
    """What is known once `bit` is."""
    if bit[0].node is None:
        return _ALWAYS
    known, node = frozenset({(bit[0], holds)}), node_of(bit)
    match node and (node.kind, holds, *node.operands):
        case ("~", _, a):
            return known | _implied(a, not holds)
        case ("&", True, a, b) | ("|", False, a, b):
            return known | _implied(a, holds) | _implied(b, holds)
        case ("?", _, condition, a, b) if (FALSE if holds else TRUE) in (a, b):
            first = b == (FALSE if holds else TRUE)
            return known | _implied(condition, first) | _implied(a if first else b, holds)
    return known


class Schedule:
    """`steps` leaves out the nodes that are `inlined` in their one user."""

    def __init__(self, updates: Sequence[Update]) -> None:
        self._implied = cache(_implied)
        self._order: dict[Step, None] = {}
        for update in updates:
            self._visit(update)
        # Every memory is read before any is written. Nothing moves past these, as they have no guard.
        self._order = dict.fromkeys(sorted(self._order, key=lambda step: isinstance(step, Store)))
        self.inlined = self._find_inlined()
        guards = self._find_guards()
        self._worth = self._find_worth(guards)
        self.inlined -= {piece.node for piece, _ in self._worth}
        shortest = cache(self._shortest)
        self._guards = {step: shortest(guards[step]) for step in self._order if step not in self.inlined}
        self._needs = {step: self._needed_by(step) for step in self._guards}
        self.steps = self._cluster(list(self._guards), 0)

    def _uses(self, step: Step) -> Iterator[tuple[Bits, Guard]]:
        """Each operand, and the conditions in which the step looks at it. Conditions come first."""
        if isinstance(step, Update):
            yield step.enable, _ALWAYS
            yield from ((operand, self._implied(step.enable, True)) for operand in step.operands)
        elif step.kind == "?":
            condition, a, b = step.operands
            yield condition, _ALWAYS
            yield a, self._implied(condition, True)
            yield b, self._implied(condition, False)
        else:
            yield from ((operand, _ALWAYS) for operand in step.operands)

    def _visit(self, step: Step) -> None:
        for node in read_by(step):
            if node not in self._order and node.kind not in _STATE:
                self._visit(node)
        self._order[step] = None

    def _find_inlined(self) -> set[Node]:
        """Nodes with one user. A wide one must be all of a value that is assigned."""
        uses: Counter[Node | None] = Counter()
        assigned: set[Node | None] = set()
        for step in self._order:
            for operand, _ in self._uses(step):
                if (node := node_of(operand)) and node.width > WORD:
                    uses[node] += 1
                else:
                    uses.update(piece.node for word in words(operand) for piece in word)
            if isinstance(step, Update):
                assigned.update(map(node_of, step.operands) if len(step.operands) == 1 else ())
            elif step.kind == "?":
                assigned.update(map(node_of, step.operands[1:]))
            elif terms := accumulation(step):
                assigned.update(map(node_of, terms))
                gates = node_of(terms[1])
                assert gates
                assigned.discard(node_of(gates.operands[1]))  # It is ORed in, a word at a time.
        return {
            step
            for step in self._order
            if isinstance(step, Node) and uses[step] == 1 and step.kind != "read"
            if step.width <= WORD or (step in assigned and step.kind in "?&|^~")
        }

    def _find_guards(self) -> dict[Step, Guard]:
        guards: dict[Step, Guard] = {}
        for step in reversed(self._order):
            outer = guards.setdefault(step, _ALWAYS)
            for operand, conditions in self._uses(step):
                guard = outer | conditions if conditions else outer
                for node, _, _ in operand:
                    if node:
                        guards[node] = guards[node] & guard if node in guards else guard
        return guards

    def _cost(self, step: Step) -> int:
        own = -(-step.width // WORD) if isinstance(step, Node) else 1
        return own + sum(self._cost(node) for node in read_by(step) if node in self.inlined)

    def _find_worth(self, guards: dict[Step, Guard]) -> dict[Condition, tuple[int, int]]:
        """Ranks the conditions that are worth testing, by the work that they can skip."""
        by_guard: Counter[Guard] = Counter()
        for step in self._order:
            if step not in self.inlined:
                by_guard[guards[step]] += self._cost(step)
        skipped: Counter[Condition] = Counter()
        for guard, cost in by_guard.items():
            for condition in guard:
                skipped[condition] += cost
        # Ties go by first use, as the order of a set differs from run to run.
        bits = (operand[0] for step in self._order for operand, _ in self._uses(step))
        places = {bit: place for place, bit in enumerate(dict.fromkeys(bits))}
        return {each: (-cost, places[each[0]]) for each, cost in skipped.items() if cost >= WORTH_A_BRANCH}

    def _shortest(self, guard: Guard) -> list[Condition]:
        """The conditions to test, outermost first, without those that follow from the others."""
        tested = {condition for condition in guard if condition in self._worth}
        for bit, holds in list(tested):
            tested -= self._implied((bit,), holds) - {(bit, holds)}
        return sorted(tested, key=self._worth.__getitem__)

    def reads(self, step: Step) -> Iterator[Node]:
        """The variables in the step's statement."""
        for node in read_by(step):
            if node in self.inlined:
                yield from self.reads(node)
            else:
                yield node

    def _needed_by(self, step: Step) -> set[Step | None]:
        return {*self.reads(step), *(bit.node for bit, _ in self._guards[step])}

    def _cluster(self, steps: list[Step], depth: int) -> list[Step | Block]:
        """A step joins the last block for its condition, unless it needs something later than that."""
        items: list[Step | Block] = []
        members: dict[int, list[Step]] = {}
        latest: dict[Condition, int] = {}
        places: dict[Step | None, int] = {}
        for step in steps:
            if len(self._guards[step]) == depth:
                places[step] = len(items)
                items.append(step)
                continue
            condition = self._guards[step][depth]
            if latest.get(condition, -1) < max(
                (places.get(each, 0) for each in self._needs[step]), default=0
            ):
                latest[condition] = len(items)
                items.append(Block(condition))
            places[step] = latest[condition]
            members.setdefault(latest[condition], []).append(step)
        for place, item in enumerate(items):
            if isinstance(item, Block):
                item.steps = self._cluster(members[place], depth + 1)
        return items


def read_by(step: Step) -> list[Node]:
    operands = (step.enable, *step.operands) if isinstance(step, Update) else step.operands
    return [piece.node for operand in operands for piece in operand if piece.node]


def accumulation(node: Node) -> tuple[Bits, Bits] | None:
    """For a wide OR with a term that is 0 unless it is chosen, the other term and then that one."""
    if node.kind == "|" and node.width > WORD:
        for rest, term in (node.operands, node.operands[::-1]):
            if (mux := node_of(term)) and mux.kind == "?" and mux.operands[2] == constant(0, node.width):
                return rest, term
    return None
