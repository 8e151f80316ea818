"""Cuts the graph into partitions, each of which is evaluated only when one of its inputs has changed.

This is activity-driven simulation, as in ESSENT and GSIM. Small partitions skip the most, but each costs a
test, and each value that leaves one costs a comparison. So there are four passes:

1. The graph is cut into fanout-free cones: logic whose every result goes through one node.
2. A small cone that only one other uses joins that one.
3. In topological order, each cone joins whichever partition a cost model favours, or starts one.
4. In the reverse order, each cone that is not large moves to the first partition that uses it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from itertools import count

from .bits import Node
from .guards import Guard, Guards, read_to_test
from .updates import Output, Step, Store

_MAJOR_WORK = 200
"""Logic is not put with other logic, if it has a condition of its own that saves this much."""
_SMALL_CONE = 16
_LARGE_CONE = 120
_MOST_WORK = 600

_TEST_COST = 4
_ENTRY_COST = 20
_INPUT_COST = 6
_HALF_ACTIVE_INPUTS = 12
"""A partition with this many inputs is taken to be active in half of the cycles."""
_MOST_CANDIDATES = 6
"""Of the partitions that read one input, this many of the latest are considered."""


class Phase(IntEnum):
    OUTPUTS = 0
    """What the outputs depend on. It is evaluated again after the clock edge."""
    LOADS = 1
    STORES = 2
    """Every memory is read before any is written."""


@dataclass(eq=False)
class Partition:
    """Some steps, in topological order. No path leaves them and comes back."""

    phase: Phase
    guard: Guard
    """The major conditions, which all of its steps have."""
    owner: int
    steps: list[Step] = field(default_factory=list)
    work: int = 0
    inputs: "dict[Node | Partition, None]" = field(default_factory=dict)
    """The state and the cones that it reads: an ordered set."""
    number: int = 0
    """Its place in a topological order."""


def _cost(work: int, inputs: int) -> float:
    """The host's instructions in an average cycle."""
    activity = inputs / (inputs + _HALF_ACTIVE_INPUTS)
    return _TEST_COST + activity * (_ENTRY_COST + work + _INPUT_COST * inputs)


class _Partitioner:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._major = cache(
            lambda guard: frozenset(each for each in guard if guards.skipped[each] >= _MAJOR_WORK)
        )
        self._needs: dict[Step, list[Node]] = {}
        self._users: dict[Node, list[Step]] = defaultdict(list)
        for step, reads in guards.order.items():
            tested = guards.minimal(self._major(guards.of[step]))
            self._needs[step] = list(dict.fromkeys([*reads, *read_to_test(tested)]))
            for node in self._needs[step]:
                self._users[node].append(step)

    def _cuts(self) -> set[Step]:
        """Where a large cone is cut, and where one leaves a module. Vectors, active together, are not."""
        cuts: set[Step] = set()
        weights: dict[Step, int] = defaultdict(int)
        for step, cost in self._guards.work.items():
            if isinstance(step, Node) and not step.lanes:
                weight = weights[step] + cost
                user = self._users[step][-1]
                if weight >= (_LARGE_CONE if user.owner == step.owner else _SMALL_CONE):
                    cuts.add(step)
                else:
                    weights[user] += weight
        return cuts

    def cones(self) -> list[Partition]:
        """The first two passes. The result is in topological order."""
        guards = self._guards
        cuts = self._cuts()
        cone_of: dict[Step, Partition] = {}
        memories: dict[str, Partition] = {}
        cones: list[Partition] = []
        for step in reversed(guards.order):
            guard = self._major(guards.of[step])
            if isinstance(step, Store):  # A memory's are redone together, as a later one may undo an earlier.
                cone = memories.setdefault(step.memory, Partition(Phase.STORES, frozenset(), step.owner))
            elif isinstance(step, Node):
                users = {cone_of[user] for user in self._users[step]}
                cone = next(iter(users))
                phase = min(Phase.LOADS, *(each.phase for each in users))
                if len(users) > 1 or (cone.phase, cone.guard) != (phase, guard) or step in cuts:
                    cone = Partition(phase, guard, step.owner)
            else:
                cone = Partition(
                    Phase.OUTPUTS if isinstance(step, Output) else Phase.LOADS, guard, step.owner
                )
            if not cone.steps:
                cones.append(cone)
            cone_of[step] = cone
            cone.steps.append(step)
            cone.work += guards.work[step]
        for cone in cones:
            root = cone.steps[0]
            if isinstance(root, Node) and cone.work < _SMALL_CONE:
                user, *others = {cone_of[each] for each in self._users[root]}
                if not others and user.phase == cone.phase:
                    cone_of |= dict.fromkeys(cone.steps, user)
                    user.steps += cone.steps
                    user.work += cone.work
                    cone.steps = []
        cones = [cone for cone in reversed(cones) if cone.steps]
        for cone in cones:
            needs = (node for step in reversed(cone.steps) for node in self._needs[step])
            cone.inputs = dict.fromkeys(cone_of.get(node, node) for node in needs)
            cone.inputs.pop(cone, None)
        return cones


def _producers(partition: Partition) -> Iterable[Partition]:
    return (each for each in partition.inputs if isinstance(each, Partition))


def _find_homes(cones: list[Partition]) -> dict[Partition, Partition]:
    """The third pass. A cone joins no partition that is earlier than one that it reads, so no cycle forms."""
    levels: dict[Partition, int] = {}
    for cone in cones:
        levels[cone] = 1 + max((levels[each] for each in _producers(cone)), default=0)
    numbers = count()
    homes: dict[Partition, Partition] = {}

    def new_inputs(cone: Partition, home: Partition) -> list[Node | Partition]:
        outside = (key for key in cone.inputs if isinstance(key, Node) or homes[key] is not home)
        return [key for key in outside if key not in home.inputs]

    # The partitions of each kind that read each input, and that each instance has.
    related: dict[tuple[Phase, Guard], dict[object, list[Partition]]] = defaultdict(lambda: defaultdict(list))
    for cone in sorted(cones, key=lambda cone: (cone.phase, levels[cone])):
        near = related[cone.phase, cone.guard]
        producers = [homes[each] for each in _producers(cone)]
        earliest = max((each.number for each in producers), default=0)
        candidates = [each for key in (*cone.inputs, cone.owner) for each in near[key][-_MOST_CANDIDATES:]]
        candidates += [each for each in producers if (each.phase, each.guard) == (cone.phase, cone.guard)]
        home = None
        least = _cost(cone.work, len(cone.inputs))
        for each in dict.fromkeys(candidates):
            if each.number >= earliest and each.work + cone.work <= _MOST_WORK:
                inputs = len(each.inputs)
                added = len(new_inputs(cone, each))
                cost = _cost(each.work + cone.work, inputs + added) - _cost(each.work, inputs)
                if cost < least:
                    home, least = each, cost
        if not home:
            home = Partition(cone.phase, cone.guard, cone.owner, number=next(numbers))
            near[cone.owner].append(home)
        homes[cone] = home
        home.work += cone.work
        for key in new_inputs(cone, home):
            home.inputs[key] = None
            near[key].append(home)
    return homes


def _filled(homes: dict[Partition, Partition]) -> list[Partition]:
    """Gives each partition its cones' steps. Its inputs become the other partitions that it reads."""
    partitions = sorted(set(homes.values()), key=lambda each: each.number)
    for each in partitions:
        each.inputs = {}
    for cone, home in homes.items():
        home.steps += cone.steps
        home.inputs |= dict.fromkeys(homes[each] for each in _producers(cone) if homes[each] is not home)
    return partitions


def _sink(cones: list[Partition], homes: dict[Partition, Partition]) -> None:
    """The fourth pass, which leaves fewer values to pass between partitions."""
    users: dict[Partition, list[Partition]] = defaultdict(list)
    for cone in cones:
        for producer in _producers(cone):
            users[producer].append(cone)
    for cone in reversed(cones):
        if users[cone] and cone.work < _LARGE_CONE:
            target = min((homes[user] for user in users[cone]), key=lambda each: each.number)
            suits = target.guard == cone.guard or (cone.work < _SMALL_CONE and target.guard <= cone.guard)
            if suits and target.phase == cone.phase:
                homes[cone] = target


def _by_owner(partitions: list[Partition]) -> list[Partition]:
    """A topological order that keeps each instance's together, so that an idle one is skipped at a stroke."""
    waiting = {each: len(each.inputs) for each in partitions}
    users: dict[Partition, list[Partition]] = defaultdict(list)
    ready: dict[tuple[Phase, int], list[Partition]] = defaultdict(list)
    for each in reversed(partitions):
        for producer in _producers(each):
            users[producer].append(each)
        if not each.inputs:
            ready[each.phase, each.owner].append(each)
    order: list[Partition] = []
    while ready:
        key = min(ready, key=lambda key: (key[0], min(each.number for each in ready[key])))
        while ready[key]:
            order.append(ready[key].pop())
            for user in users[order[-1]]:
                waiting[user] -= 1
                if not waiting[user]:
                    ready[user.phase, user.owner].append(user)
        del ready[key]
    return order


def partition(guards: Guards) -> list[Partition]:
    """Every step that `guards` has, in partitions that are in the order of their evaluation."""
    cones = _Partitioner(guards).cones()
    homes = _find_homes(cones)
    _sink(cones, homes)
    partitions = _by_owner(_filled(homes))
    places = {step: place for place, step in enumerate(guards.order)}
    for each in partitions:
        each.steps.sort(key=lambda step: (not isinstance(step, Node), places[step]))
    return partitions
