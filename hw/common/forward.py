"""Passes some of a submodule's ports through to its parent's."""

from collections.abc import Mapping

from amaranth import Const, Module, Value
from amaranth.lib import wiring


def forward(m: Module, members: Mapping[str, wiring.Member], *, outer: object, inner: object) -> None:
    """Connects the ports that `members` names, which `outer` and `inner` both have, in the same directions.

    Each side may have other ports too, which `wiring.connect` would refuse.
    """
    signature = wiring.Signature(members)
    ports = zip(signature.flatten(outer), signature.flatten(inner), strict=True)
    for (_, member, outer_port), (_, _, inner_port) in ports:
        if isinstance(outer_port, Const):  # The `ready` of a stream that is always ready, for example.
            continue
        # `flatten` gives each port's `Member`, which the stubs take for a `Flow`.
        if member.flow == wiring.Out:  # pyright: ignore[reportAttributeAccessIssue]
            m.d.comb += Value.cast(outer_port).eq(inner_port)
        else:
            m.d.comb += Value.cast(inner_port).eq(outer_port)
