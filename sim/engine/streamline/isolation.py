"""Operand isolation: skips a value that has several users, in the cycles in which none of them looks at it.

A guard has only the conditions that all uses share. But an operand that any of four lanes may select shares
none. Such a node gets a multiplexer that gives 0 unless one of those conditions holds, and so gets a guard.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from .bits import Node, cat, constant, nodes_in, whole
from .flatten import Netlist
from .guards import ALWAYS, Condition, Guard, Guards, read_to_test
from .updates import Step, Update

_MOST_CONDITIONS = 16
_LEAST_WORK = 60
_WORK_A_CONDITION = 3
"""What a disjunction must be able to skip: that much, and this much more for each of its conditions."""


def _disjunction(
    guards: Guards, node: Node, uses: list[tuple[Step, Guard]], found: dict[Step, Guard]
) -> Guard:
    """Some conditions, of which one holds whenever the node is used. Empty if a use has none of its own."""
    common = guards.of[node]
    conditions: set[Condition] = set()
    for user, own in uses:
        if choices := guards.minimal(own - common):
            conditions.add(choices[0])
        elif user in found:
            conditions |= found[user]
        elif choices := guards.minimal(guards.of[user] - common):
            conditions.add(choices[-1])
        else:
            return ALWAYS
    is_certain = any((bit, not holds) in conditions for bit, holds in conditions)
    return ALWAYS if is_certain or not 1 < len(conditions) <= _MOST_CONDITIONS else frozenset(conditions)


def _fan_in(nodes: Iterable[Node], known: set[Node]) -> set[Node]:
    """Those nodes and all that they depend on, but for what is `known`."""
    reached: set[Node] = set()
    pending = list(nodes)
    while pending:
        if (node := pending.pop()) not in reached and node not in known:
            reached.add(node)
            pending += nodes_in(*node.operands)
    return reached


def isolate_operands(netlist: Netlist, guards: Guards) -> None:
    uses: dict[Node, list[tuple[Step, Guard]]] = defaultdict(list)
    found: dict[Step, Guard] = {}
    roots: dict[Guard, list[Node]] = defaultdict(list)
    skipped: Counter[Guard] = Counter()
    for step in reversed(guards.order):
        if not isinstance(step, Update) and (conditions := _disjunction(guards, step, uses[step], found)):
            found[step] = conditions
            skipped[conditions] += guards.work[step]
            if any(found.get(user) != conditions for user, _ in uses[step]):
                roots[conditions].append(step)
        for operand, own in guards.uses(step):
            for node in nodes_in(operand):
                uses[node].append((step, own))

    # An isolated node is right only for the users that it has now, so it must never be handed out again.
    netlist.interned.clear()
    # What a condition depends on is pinned: if it waited for a condition too, there might be a loop.
    pinned: set[Node] = set()
    for conditions, work in skipped.most_common():
        if work < _LEAST_WORK + _WORK_A_CONDITION * len(conditions):
            continue
        needed = _fan_in(read_to_test(conditions), pinned)
        if any(
            node in pinned or node in needed or node.kind in ("pack", "gather") for node in roots[conditions]
        ):
            continue
        pinned |= needed
        logic = netlist.logic_of(roots[conditions][0])
        ordered = guards.in_order(conditions)
        is_used = logic.any(cat((bit,) if holds else logic.invert((bit,)) for bit, holds in ordered))
        for node in roots[conditions]:
            node.operands = (
                is_used,
                whole(Node(node.kind, node.width, node.operands, node.name, node.owner, node.lanes)),
                constant(0, node.width),
            )
            node.kind = "?"
