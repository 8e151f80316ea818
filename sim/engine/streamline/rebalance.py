"""Weighs sharing a value against computing it again, once the enables have been inferred."""

from collections import Counter
from collections.abc import Sequence

from .bits import WORD, Bits, Node, Piece, width_of
from .flatten import Netlist
from .updates import Step, Update


def rebalance(netlist: Netlist, steps: Sequence[Step]) -> None:
    """A word of many pieces that several steps use gets a node, so that it is put together once.

    Each user of an inverted bit gets an inverter of its own (rematerialisation), which costs less than passing
    one more value between partitions.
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
    for step in steps:
        if not (isinstance(step, Node) and step.kind in ("select", "gather")):
            step.operands = tuple(_with_own_inverters(each, step.owner) for each in step.operands)
        if isinstance(step, Update):
            step.enable = _with_own_inverters(step.enable, step.owner)


def _with_own_inverters(bits: Bits, owner: int) -> Bits:
    node = bits[0].node
    if len(bits) > 1 or not node or node.kind != "~" or node.width > 1:
        return bits
    return (Piece(Node("~", 1, node.operands, owner=owner, lanes=node.lanes), 0, 1),)
