"""Reads DWARF debugging information: a function's parameters, and the calls inlined at an address."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from elftools.dwarf.enums import ENUM_DW_ATE
from elftools.dwarf.ranges import BaseAddressEntry

_QUALIFIERS = tuple(f"DW_TAG_{kind}_type" for kind in ("const", "volatile", "restrict", "atomic"))
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type")
_SCOPES = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")

Kind = Literal["pointer", "float", "signed", "unsigned", "bool", "other"]
_KINDS: dict[int, Kind] = {
    ENUM_DW_ATE["DW_ATE_float"]: "float",
    ENUM_DW_ATE["DW_ATE_boolean"]: "bool",
    **{ENUM_DW_ATE[f"DW_ATE_signed{char}"]: "signed" for char in ("", "_char")},
    **{ENUM_DW_ATE[f"DW_ATE_unsigned{char}"]: "unsigned" for char in ("", "_char")},
}


@dataclass(frozen=True)
class Type:
    """A C type, as far as passing an argument needs it. `size` is in bytes."""

    name: str
    kind: Kind
    size: int
    target: "Type | None" = None
    """A pointer's. For a pointer to an array, the element's."""
    const: bool = False
    plain_char: bool = False
    """`char`, under whatever name, as against `unsigned char` or `signed char`."""


def file_names(program: Any) -> dict[int, str]:
    """A line program's files, by number.

    Before DWARF 5, they count from 1, and folder 0 is where the compiler ran.
    """
    old = program["version"] < 5
    folders = [b"", *program["include_directory"][not old :]]
    paths = (posixpath.join(folders[file.dir_index], file.name) for file in program["file_entry"])
    return {number: path.decode(errors="replace") for number, path in enumerate(paths, old)}


def _owner(entry: Any, attribute: str) -> Any:
    """The entry that holds the attribute: this one, or the declaration that it is an instance of."""
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if attribute not in entry.attributes and link in entry.attributes:
            return _owner(entry.get_DIE_from_attribute(link), attribute)
    return entry


def _value(entry: Any, attribute: str) -> Any:
    found = _owner(entry, attribute).attributes.get(attribute)
    return found.value if found else None


def _name(entry: Any) -> str:
    return (_value(entry, "DW_AT_name") or b"").decode(errors="replace")


def _type(user: Any) -> Type:
    """The type of a parameter, or of another entry that has one, with typedefs and qualifiers followed."""
    owner = _owner(user, "DW_AT_type")
    if "DW_AT_type" not in owner.attributes:
        return Type("void", "other", 0)
    entry = owner.get_DIE_from_attribute("DW_AT_type")
    if entry.tag in _POINTERS:
        target = _type(entry)
        return Type(f"{target.name}*", "pointer", entry.cu["address_size"], target)
    if entry.tag in (*_QUALIFIERS, "DW_TAG_typedef", "DW_TAG_array_type", "DW_TAG_enumeration_type"):
        inner = _type(entry)
        const = inner.const or entry.tag == "DW_TAG_const_type"
        return replace(inner, name=_name(entry) or inner.name, const=const)
    kind = _KINDS.get(_value(entry, "DW_AT_encoding"), "other")
    return Type(
        _name(entry) or "struct",
        kind,
        _value(entry, "DW_AT_byte_size") or 0,
        plain_char=_name(entry) == "char",
    )


def _covers(entry: Any, address: int) -> bool:
    """Whether the address is in the code of a unit, a function or a block."""
    attributes = entry.attributes
    if "DW_AT_ranges" in attributes:
        base = _value(entry.cu.get_top_DIE(), "DW_AT_low_pc") or 0
        lists = entry.dwarfinfo.range_lists()
        for span in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
            if isinstance(span, BaseAddressEntry):
                base = span.base_address
            elif span.begin_offset <= address - (0 if span.is_absolute else base) < span.end_offset:
                return True
    start = attributes.get("DW_AT_low_pc")
    length = attributes.get("DW_AT_high_pc")
    return bool(start and length and start.value and 0 <= address - start.value < length.value)


def _scopes(parent: Any, address: int) -> Iterator[Any]:
    """The function that holds the address, and then each scope within it that does."""
    for entry in parent.iter_children():
        if entry.tag == "DW_TAG_namespace":
            yield from _scopes(entry, address)
        elif entry.tag in _SCOPES and _covers(entry, address):
            yield entry
            yield from _scopes(entry, address)
            return


def _scopes_at(dwarf: Any, address: int) -> list[Any]:
    tops = (unit.get_top_DIE() for unit in dwarf.iter_CUs())
    return next((list(_scopes(top, address)) for top in tops if _covers(top, address)), [])


def inlined_calls(dwarf: Any, address: int) -> list[tuple[str, str]]:
    """Each inlined function that the address is in, and the `file:line` of its call, innermost first."""
    calls = [scope for scope in _scopes_at(dwarf, address) if scope.tag == "DW_TAG_inlined_subroutine"]
    files = file_names(dwarf.line_program_for_CU(calls[0].cu)) if calls else {}
    return [
        (_name(call), f"{files[_value(call, 'DW_AT_call_file')]}:{_value(call, 'DW_AT_call_line')}")
        for call in reversed(calls)
    ]


def parameters(dwarf: Any, address: int) -> list[tuple[str, Type]] | None:
    """The names and types of those of the function at the address, or None if it is not described."""
    if not (scopes := _scopes_at(dwarf, address)):
        return None
    entries = (entry for entry in scopes[0].iter_children() if entry.tag == "DW_TAG_formal_parameter")
    return [(_name(entry), _type(entry)) for entry in entries]
