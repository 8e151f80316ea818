"""Weighs sharing a value against computing it again, once the enables have been inferred."""

from collections import Counter
from collections.abc import Sequence

from .bits import WORD, Node, nodes_in, width_of
from .flatten import Netlist
from .schedule import addressed_by
from .updates import Step


def rebalance(netlist: Netlist, steps: Sequence[Step]) -> None:
    """A word of many pieces that several steps use gets a node, so that it is put together once.

    A cheap bit is computed again by each user (rematerialisation), which costs less than passing one more
    value between partitions.
    """
    uses = Counter(operand for step in steps for operand in step.operands if len(operand) > 2)
    for step in steps:
        if isinstance(step, Node) and step.kind in ("copy", "gather"):
            continue
        logic = netlist.scopes[step.owner].logic
        step.operands = tuple(
            logic.packed(each) if len(each) > 2 and uses[each] > 1 and width_of(each) <= WORD else each
            for each in step.operands
        )
    addressed = {node for step in steps for node in addressed_by(step)}
    for step in steps:
        if isinstance(step, Node) and step not in addressed and not step.lanes:
            step.is_cheap = _is_cheap(step)


def _is_cheap(node: Node) -> bool:
    """An inverted bit, or a test of one field against a constant."""
    return node.width == 1 and node.kind in ("~", "==", "any") and len(nodes_in(*node.operands)) == 1
