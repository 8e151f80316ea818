"""A top level for unit tests, so that several small components share one build."""

from typing import Any

from amaranth import Const, Module, Value
from amaranth.lib import wiring

from ...hw.common.shared import shared


class SideBySide(wiring.Component):
    """Holds `parts`, unconnected. Each one's ports are the top's, after its name.

    A part is the same Verilog module as in its block, so its tests add to the block's coverage and score.
    """

    def __init__(self, **parts: Any) -> None:
        self._parts = parts
        super().__init__({name: wiring.Out(part.signature) for name, part in parts.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for name, part in self._parts.items():
            m.submodules[name] = shared(part)
            # `wiring.connect` would do, but for a part that has an array of interfaces.
            inner, outer = part.signature.flatten(part), part.signature.flatten(getattr(self, name))
            for (_, member, pin), (_, _, port) in zip(inner, outer, strict=True):
                sink, source = (pin, port) if member.flow == wiring.In else (port, pin)
                if not isinstance(sink, Const):
                    m.d.comb += Value.cast(sink).eq(source)
        return m
