"""Elaborates each distinct component once, to RTLIL that is not yet named for any design."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from amaranth import Fragment
from amaranth.lib import wiring

from ...hw.common.shared import Macro, ModuleLibrary
from .fragments import bind_ports, bind_probes, drop_initial_contents, flatten, instantiated, place
from .netlist import to_rtlil
from .ports import Member, Port, split

_BOOKKEEPING = ("_MustUse__used", "_MustUse__context", "_Component__signature")
_VAGUE_REPR = re.compile(r" at 0x|<locals>|\(sig[ )]")
"""An object that is shown by its address or its name may be another thing in the next design."""


@dataclass(frozen=True, eq=False)
class Part:
    """One elaborated component."""

    label: str
    """What the RTLIL calls it. No other part of its library has the same."""
    kind: str
    """Its class, ports and attributes. A design has one module for all the parts of a kind."""
    component: type
    settings: Mapping[str, object] = field(repr=False)
    """Its attributes, kept so that no other object takes an address that `kind` has in it."""
    purpose: str
    """A macro's. Empty for any other component."""
    has_clock: bool
    has_reset: bool
    ignores_reset: bool
    """It declares `rst` and never reads it. A submodule then loses the port, and a top keeps it."""
    ports: tuple[Port, ...]
    """Apart from the clock and the reset."""
    probes: tuple[Port, ...]
    memories: Mapping[str, tuple[int, int]]
    children: Mapping[str, str]
    """The label of each instance in it."""
    uses: "tuple[Part, ...]" = field(repr=False)
    """The parts that it has instances of, in the order that they were elaborated."""
    rtlil: str = field(repr=False)


def _ports(members: list[Member]) -> tuple[Port, ...]:
    return tuple(port for member in members for port, _ in member.parts)


def _settings(component: wiring.Component) -> dict[str, object]:
    others = {*component.signature.members, *_BOOKKEEPING}
    return {name: value for name, value in vars(component).items() if name not in others}


class Library(ModuleLibrary):
    """Elaborates each distinct shared component once, and gives an instance of it for every use.

    It may serve several designs, so long as no code that they elaborate with is changed between them.
    """

    def __init__(self) -> None:
        self._parts: dict[str, Part] = {}
        self._numbers = count()
        self._uses: list[Part] = []
        """Of the component that is being elaborated."""

    def top(self, component: wiring.Component) -> Part:
        """Elaborates a fresh `component` as the top of a design."""
        self._parts = {key: part for key, part in self._parts.items() if not _VAGUE_REPR.search(key)}
        return self._part(component, split(component), is_top=True)

    def instance(self, component: wiring.Component) -> Fragment:
        members = split(component)
        part = self._part(component, members, is_top=False)
        self._uses.append(part)
        return place(part.label, members, clock=part.has_clock, reset=part.has_reset)

    def _part(self, component: wiring.Component, members: list[Member], *, is_top: bool) -> Part:
        kind = repr((type(component), _ports(members), _settings(component)))
        # The members' shapes name the wires, so the text must not come from another design's first of a kind.
        key = repr((kind, [member.declaration for member in members]))
        part = self._parts.get(key)
        if part is None or (is_top and part.ignores_reset):
            part = self._elaborate(component, members, kind, is_top=is_top)
            if not (is_top and part.ignores_reset):
                self._parts[key] = part
        component._MustUse__used = True  # pyright: ignore
        return part

    def _elaborate(
        self, component: wiring.Component, members: list[Member], kind: str, *, is_top: bool
    ) -> Part:
        settings = _settings(component)
        outer_uses = self._uses
        self._uses = uses = []
        try:
            fragment: Any = Fragment.get(component, self)
        finally:
            self._uses = outer_uses
        flatten(fragment)
        probes = bind_probes(fragment, component)
        memories = drop_initial_contents(fragment) if isinstance(component, Macro) else {}
        children = instantiated(fragment)
        label = f"{type(component).__name__}${next(self._numbers)}"
        text = to_rtlil(fragment, bind_ports(fragment, component), label)
        if memories:
            text = re.sub(r"  cell \$meminit_v2 .*?\n  end\n", "", text, flags=re.DOTALL)
        ignores_reset = len(re.findall(r"\\rst\s", text)) == 1
        if ignores_reset and not is_top:
            text = re.sub(r"  wire width 1 input \d+ +\\rst\n", "", text)
        return Part(
            label,
            kind,
            type(component),
            settings,
            component.purpose if isinstance(component, Macro) else "",
            has_clock=bool(re.search(r"input \d+ +\\clk\n", text)),
            has_reset=bool(re.search(r"input \d+ +\\rst\n", text)),
            ignores_reset=ignores_reset,
            ports=_ports(members),
            probes=probes,
            memories=memories,
            children=children,
            uses=tuple(dict.fromkeys(uses)),
            rtlil=text,
        )
