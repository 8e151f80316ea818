"""Cuts the graph into partitions, each of which is evaluated only in a cycle in which one of its inputs changes.

This is activity-driven simulation, as in ESSENT and GSIM. Small partitions skip the most, but each costs a
test, and each value that leaves one costs a comparison. So there are three passes:

1. The graph is cut into fanout-free cones: logic whose every result goes through one node.
2. A small cone that only one other uses joins that one.
3. In topological order, each cone joins whichever partition a cost model favours, or starts one.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache

from .bits import Node
from .guards import Guard, Guards
from .updates import Output, Step, Store


def _k(name, default):
    return float(os.environ.get("K_" + name, default))

_MAJOR_WORK = _k("MAJOR", 60)
"""Logic is not put with other logic, if it has a condition of its own that saves this much."""
_SMALL_CONE = _k("SMALL", 16)
_LARGE_CONE = _k("LARGE", 120)
_MOST_WORK = _k("MOST", 600)

_TEST_COST = _k("TEST", 4)
_ENTRY_COST = _k("ENTRY", 20)
_INPUT_COST = _k("INPUT", 2)
_HALF_ACTIVE_INPUTS = _k("HALF", 12)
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
            self._needs[step] = list(dict.fromkeys([*reads, *(bit.node for bit, _ in tested if bit.node)]))
            for node in self._needs[step]:
                self._users[node].append(step)

    def _cuts(self) -> set[Step]:
        """The nodes at which a large cone is cut, and where it leaves a module. Vectors are active together."""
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
                cone = Partition(Phase.OUTPUTS if isinstance(step, Output) else Phase.LOADS, guard, step.owner)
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


def _merged(cones: list[Partition]) -> list[Partition]:
    """The third pass. A cone may join no partition that is earlier than one that it reads, so there is no cycle."""
    levels: dict[Partition, int] = {}
    for cone in cones:
        levels[cone] = 1 + max((levels[each] for each in _producers(cone)), default=0)
    partitions: list[Partition] = []
    homes: dict[Partition, Partition] = {}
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
                added = sum(key not in each.inputs and homes.get(key) is not each for key in cone.inputs)  # pyright: ignore
                cost = _cost(each.work + cone.work, inputs + added) - _cost(each.work, inputs)
                if cost < least:
                    home, least = each, cost
        if not home:
            home = Partition(cone.phase, cone.guard, cone.owner, number=len(partitions))
            partitions.append(home)
            near[cone.owner].append(home)
        homes[cone] = home
        home.steps += cone.steps
        home.work += cone.work
        for key in cone.inputs:
            if key not in home.inputs and homes.get(key) is not home:  # pyright: ignore
                home.inputs[key] = None
                near[key].append(home)
    for partition in partitions:
        partition.inputs = dict.fromkeys(homes[each] for each in _producers(partition))
    return partitions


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
    partitions = _by_owner(_merged(_Partitioner(guards).cones()))
    places = {step: place for place, step in enumerate(guards.order)}
    for each in partitions:
        each.steps.sort(key=lambda step: (not isinstance(step, Node), places[step]))
    return partitions
