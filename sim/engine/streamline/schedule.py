"""Activity gating: orders the nodes, and nests each under the conditions in which its value is used.

A node is observable only if every multiplexer on some path from it to an update selects that path. Its guard
is the conditions that all its paths have in common. When the guard fails the node is an observability
don't-care: it is not evaluated, and nothing reads its stale value.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from .bits import FALSE, TRUE, WORD, Bits, Node, Piece, constant, node_of, words
from .updates import Store, Update

MIN_SKIPPED_OPERATIONS = 12
"""The operations that a condition must be able to skip, since the host may mispredict it."""

Condition = tuple[Piece, bool]
Guard = frozenset[Condition]
Step = Node | Update
_STATE = ("input", "register")
_ALWAYS: Guard = frozenset()


@dataclass
class Block:
    """The steps inside one `if`."""

    condition: Condition
    steps: "list[Step | Block]" = field(default_factory=list)


def _implied(bit: Bits, holds: bool) -> Guard:
    """The conditions that follow from `bit` having the value `holds`, that one included."""
    if bit[0].node is None:
        return _ALWAYS
    known = frozenset({(bit[0], holds)})
    node = node_of(bit)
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
    """The program that computes some updates: `steps`, in topological order and nested in blocks.

    `steps` leaves out the nodes that are `inlined` in the expression of their one user.
    """

    def __init__(self, updates: Sequence[Update]) -> None:
        self._implied = cache(_implied)
        self._order: dict[Step, None] = {}
        for update in updates:
            self._visit(update)
        # Every memory is read before any is written. Nothing moves past these, as they have no guard.
        self._order = dict.fromkeys(sorted(self._order, key=lambda step: isinstance(step, Store)))
        self.inlined = self._find_inlined()
        guards = self._find_guards()
        self._ranks = self._rank_conditions(guards)
        # A condition that an `if` tests needs a variable of its own.
        self.inlined -= {piece.node for piece, _ in self._ranks}
        minimal_guard = cache(self._minimal_guard)
        self._guards = {step: minimal_guard(guards[step]) for step in self._order if step not in self.inlined}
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
        """Appends the step after all that it reads: a depth-first topological sort."""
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
        """A backward dataflow pass: a node's guard is the intersection of those of its uses."""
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
        """Estimates a step's work in word operations, with the nodes that are inlined in it."""
        own = -(-step.width // WORD) if isinstance(step, Node) else 1
        return own + sum(self._cost(node) for node in read_by(step) if node in self.inlined)

    def _rank_conditions(self, guards: dict[Step, Guard]) -> dict[Condition, tuple[int, int]]:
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
        return {
            each: (-cost, places[each[0]]) for each, cost in skipped.items() if cost >= MIN_SKIPPED_OPERATIONS
        }

    def _minimal_guard(self, guard: Guard) -> list[Condition]:
        """The conditions to test, outermost first, without those that follow from the others."""
        tested = {condition for condition in guard if condition in self._ranks}
        for bit, holds in list(tested):
            tested -= self._implied((bit,), holds) - {(bit, holds)}
        return sorted(tested, key=self._ranks.__getitem__)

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
        """Groups steps into blocks by their guards' condition at `depth`, and then recurses.

        A step joins the last block for its condition, unless it depends on something after that block.
        """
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
            last_dependency = max((places.get(each, 0) for each in self._needs[step]), default=0)
            if latest.get(condition, -1) < last_dependency:
                latest[condition] = len(items)
                items.append(Block(condition))
            places[step] = latest[condition]
            members.setdefault(latest[condition], []).append(step)
        for place, item in enumerate(items):
            if isinstance(item, Block):
                item.steps = self._cluster(members[place], depth + 1)
        return items


def read_by(step: Step) -> list[Node]:
    """The nodes that the step reads directly."""
    operands = (step.enable, *step.operands) if isinstance(step, Update) else step.operands
    return [piece.node for operand in operands for piece in operand if piece.node]


def accumulation(node: Node) -> tuple[Bits, Bits] | None:
    """Recognises one stage of a wide AND-OR multiplexer, `rest | (select ? value : 0)`.

    Returns `rest` and the gated term, or None for any other node.
    """
    if node.kind == "|" and node.width > WORD:
        for rest, term in (node.operands, node.operands[::-1]):
            if (mux := node_of(term)) and mux.kind == "?" and mux.operands[2] == constant(0, node.width):
                return rest, term
    return None
