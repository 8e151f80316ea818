"""Orders one partition's steps, and nests them under the conditions that are worth a branch."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache

from .bits import WORD, Node, nodes_in
from .guards import Condition, Guard, Guards, read_to_test
from .partition import Partition
from .updates import Step, Store

MIN_SKIPPED_WORK = 16
"""The work that a condition must be able to skip, since the host may mispredict it."""
_DEEPEST_EXPRESSION = 16
_BY_THE_WORD = "?&|^~"
"""The wide operations whose every word depends only on that word of each operand."""


@dataclass(eq=False)
class Block:
    """The steps inside one `if`."""

    condition: Condition
    steps: "list[Step | Block]" = field(default_factory=list)


def addressed_by(step: Step) -> list[Node]:
    """The nodes that a step reads through a computed address, which must therefore be in memory."""
    if not isinstance(step, Node):
        return []
    if step.kind == "window":
        return nodes_in(step.operands[0])
    return nodes_in(*step.operands[1:]) if step.kind == "select" else []


def tested_by(guards: Guards, partition: Partition) -> list[Node]:
    """The nodes of a partition's own guard."""
    return read_to_test(guards.minimal(partition.guard))


class Schedule:
    """The program of one partition: `steps`, in topological order and nested in blocks.

    `steps` leaves out the nodes that are `inlined` in the expression of their one user.
    """

    def __init__(self, guards: Guards, partition: Partition, stored: Collection[Node]) -> None:
        """`stored` has the nodes that another partition reads, or that are read by address."""
        self._guards = guards
        steps = partition.steps
        uses = Counter(node for step in steps for node in guards.order[step])
        at_hand = {*uses, *steps, *tested_by(guards, partition)}
        skipped: Counter[Condition] = Counter()
        by_guard: Counter[Guard] = Counter()
        for step in steps:
            by_guard[guards.of[step]] += guards.work[step]
        for guard, work in by_guard.items():
            skipped.update(dict.fromkeys(guard, work))
        worthwhile = {
            each
            for each, work in skipped.items()
            if (work >= MIN_SKIPPED_WORK or each in partition.guard)
            and at_hand.issuperset(read_to_test([each]))
        }
        conditions = cache(lambda guard: guards.minimal(guard & worthwhile))
        self._tests = {step: conditions(guards.of[step]) for step in steps}
        tested = {node for tests in set(self._tests.values()) for node in read_to_test(tests)}
        self.inlined = self._find_inlined(
            steps, {node for node, count in uses.items() if count == 1} - tested, stored
        )
        self.steps = self._cluster([step for step in steps if step not in self.inlined], 0)

    def _find_inlined(self, steps: list[Step], used_once: set[Node], stored: Collection[Node]) -> set[Node]:
        depths: dict[Node, int] = {}
        for step in steps:
            reads = self._guards.order[step]
            if isinstance(step, Node) and step.kind == "gather":  # It may load a wide node's words as one.
                for node in reads:
                    depths.pop(node, None)
            is_simple = isinstance(step, Node) and (step.width <= WORD or step.kind in _BY_THE_WORD)
            if is_simple and step in used_once and step not in stored:
                assert isinstance(step, Node)
                if (
                    depth := 1 + max((depths.get(node, 0) for node in reads), default=0)
                ) <= _DEEPEST_EXPRESSION:
                    depths[step] = depth
        return set(depths)

    def reads(self, step: Step) -> Iterator[Node]:
        """The variables in the step's statement."""
        for node in self._guards.order[step]:
            if node in self.inlined:
                yield from self.reads(node)
            else:
                yield node

    def _cluster(self, steps: list[Step], depth: int) -> list[Step | Block]:
        """Groups steps into blocks by their guards' condition at `depth`, and then recurses.

        A step joins the last block for its condition, unless it depends on something after that block.
        """
        items: list[Step | Block] = []
        members: dict[int, list[Step]] = {}
        latest: dict[Condition, int] = {}
        places: dict[Step | None, int] = {}
        last_store = 0
        for step in steps:
            tests = self._tests[step]
            needs = (*self.reads(step), *read_to_test(tests))
            last_dependency = max((places.get(each, 0) for each in needs), default=0)
            if len(tests) == depth:
                places[step] = len(items)
                items.append(step)
            else:
                condition = tests[depth]
                if latest.get(condition, -1) < max(last_dependency, last_store):
                    latest[condition] = len(items)
                    items.append(Block(condition))
                places[step] = latest[condition]
                members.setdefault(latest[condition], []).append(step)
            if isinstance(step, Store):  # Stores keep their order.
                last_store = places[step]
        for place, item in enumerate(items):
            if isinstance(item, Block):
                item.steps = self._cluster(members[place], depth + 1)
        return items


def in_order(steps: list[Step | Block]) -> Iterator[Step | Block]:
    """Every step and block in program order, nested ones included."""
    for step in steps:
        yield step
        if isinstance(step, Block):
            yield from in_order(step.steps)
