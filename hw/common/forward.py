"""Showing some of a part's ports as one's own."""

from collections.abc import Mapping
from typing import Any

from amaranth import Const, Module
from amaranth.lib import wiring


def forward(m: Module, members: Mapping[str, wiring.Member], *, outer: object, inner: object) -> None:
    """Joins the ports that `members` names. Both sides have them, with the same directions, among others."""
    signature: Any = wiring.Signature(members)
    for (_, member, ours), (_, _, theirs) in zip(
        signature.flatten(outer), signature.flatten(inner), strict=True
    ):
        if not isinstance(ours, Const):
            m.d.comb += ours.eq(theirs) if member.flow == wiring.Out else theirs.eq(ours)
