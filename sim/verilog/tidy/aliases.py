"""Puts the designer's names to use: a struct's field for a range of bits, and a signal for a temporary.

Amaranth declares a wire for every field, array element and interface member. Those that nothing reads are
spare: they are left out, unless they turn out to name something.
"""

import re
from collections import defaultdict
from collections.abc import Set
from functools import cache
from typing import NamedTuple

from ..syntax import Assignment, Reference, Source, references, substituted
from .temporaries import Definitions, is_temporary

_MAY_GO = re.compile(r"__|\]")
_FIELD = re.compile(r"\.\w+(\$\d+)?$")


class _Alias(NamedTuple):
    """A wire that is nothing but `bits` of another."""

    name: str
    bits: Reference


def _aliases(source: Source, assigns: list[Assignment]) -> list[_Alias]:
    return [
        _Alias(target.name, value)
        for target, value in assigns
        if isinstance(target, Reference) and target.width == source.widths[target.name]
        if isinstance(value, Reference) and value.row is None and not is_temporary(target.name)
    ]


def take_spares(source: Source, definitions: Definitions, ports: Set[str]) -> list[Assignment]:
    """Removes the spare wires' `assign`s from the module, and returns them."""
    drivers: dict[str, list[Assignment]] = defaultdict(list)
    for assignment in source.assigns:
        assert isinstance(assignment.target, Reference)
        drivers[assignment.target.name].append(assignment)
    spare = {name for name in drivers if _MAY_GO.search(name) and name not in ports}
    assigns = source.assigns
    source.assigns = [each for name in drivers.keys() - spare for each in drivers[name]]
    pending = list(source.reads())
    unvisited = dict(definitions)
    while pending:
        for reference in references(pending.pop()):
            if reference.name in spare:
                spare.remove(reference.name)
                pending += [value for _, value in drivers[reference.name]]
            elif reference.name in unvisited:
                pending.append(unvisited.pop(reference.name))
    gone = {each.target for name in spare for each in drivers[name]}
    source.assigns = [each for each in assigns if each.target not in gone]
    return [each for each in assigns if each.target in gone]


def adopt(source: Source) -> dict[str, str]:
    """Where a wire is the whole of a temporary, removes its `assign`. Returns the temporaries' new names."""
    names: dict[str, str] = {}
    for name, bits in _aliases(source, source.assigns):
        if is_temporary(bits.name) and bits == source.whole(bits.name):
            names.setdefault(bits.name, name)
    adopted = {source.whole(name) for name in names.values()}
    source.assigns = [each for each in source.assigns if each.target not in adopted]
    return names


def spare_names(source: Source, spares: list[Assignment]) -> dict[str, str]:
    """For each temporary that a spare wire is the whole of, that wire's name."""
    whole = [alias for alias in _aliases(source, spares) if alias.bits == source.whole(alias.bits.name)]
    return {bits.name: name for name, bits in reversed(whole) if is_temporary(bits.name)}


def name_slices(source: Source, definitions: Definitions, spares: list[Assignment], ports: Set[str]) -> None:
    """Reads `request_op` in place of `request[7:4]`, wherever there is such a wire."""
    fields = [alias for alias in _aliases(source, spares) if _FIELD.search(alias.name)]
    within: dict[str, list[_Alias]] = defaultdict(list)
    for alias in (*_aliases(source, source.assigns), *fields):
        name, low, width, _ = alias.bits
        if alias.name not in ports and low + width <= source.widths[name] and width < source.widths[name]:
            within[name].append(alias)
    used: set[str] = set()

    @cache
    def named(reference: Reference) -> Reference:
        name, low, width, _ = reference
        # Another signal's name is taken only for the very same bits. Its own fields come first.
        fits = [
            (not is_own, alias.bits.width, alias)
            for alias in within.get(name, ())
            if alias.bits.low <= low and low + width <= alias.bits.low + alias.bits.width
            if (is_own := _is_field_of(alias.name, name)) or is_temporary(name) or alias.bits == reference
        ]
        if not fits:
            return reference
        *_, alias = min(fits, key=lambda fit: fit[:2])
        used.add(alias.name)
        return Reference(alias.name, low - alias.bits.low, width)

    # An alias keeps its own `assign` as it is, or it would be defined by itself. A port needs no second name.
    names = {source.whole(alias.name) for aliases in within.values() for alias in aliases}
    names |= {source.whole(name) for name, _ in _aliases(source, source.assigns) if name in ports}
    own = [each for each in source.assigns if each.target in names]
    source.assigns = [each for each in source.assigns if each.target not in names]
    source.change_reads(named)
    definitions.update({name: substituted(value, named) for name, value in definitions.items()})
    revived = [Assignment(source.whole(name), bits) for name, bits in fields if name in used]
    source.assigns[:0] = own + revived


def _is_field_of(field: str, signal: str) -> bool:
    stem = re.sub(r"^\\|\$\d+$", "", signal)
    return field.startswith((f"\\{stem}.", f"\\{stem}["))
