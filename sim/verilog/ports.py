"""Splits a component's signature into the named Verilog ports that it is emitted with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import EnumMeta
from typing import Any

from amaranth import Const, Shape, Value
from amaranth.lib import data, wiring


@dataclass(frozen=True)
class Port:
    """One Verilog port."""

    name: str
    group: str
    """The interface or struct that it is part of; empty for a lone signal."""
    field: str
    """Its name within the group."""
    width: int
    output: bool
    payload: bool
    """Whether it is part of a stream's payload."""
    labels: Mapping[int, str]
    """An enum's names; empty for a number."""


def _fields(path: tuple[str, ...], shape: Any, value: Value) -> Iterator[tuple[tuple[str, ...], Any, Value]]:
    """Yields the path, shape and bits of each leaf field.

    Structs, and arrays of structs, come apart. An array of numbers stays one vector.
    """
    if isinstance(shape, type) and issubclass(shape, data.Struct):
        shape = data.Layout.cast(shape)
    array_of_structs = isinstance(shape, data.ArrayLayout) and isinstance(shape.elem_shape, data.StructLayout)
    if isinstance(shape, data.StructLayout) or array_of_structs:
        for key, field in shape:  # pyright: ignore
            yield from _fields(
                (*path, str(key)), field.shape, value[field.offset : field.offset + field.width]
            )
    elif Shape.cast(shape).width:
        yield path, shape, value


@dataclass(frozen=True)
class Member:
    """One signal of a signature, and the ports that it becomes, from its lowest bits up."""

    name: str
    declaration: wiring.Member
    signal: Any
    parts: list[tuple[Port, Value]]


def _member(path: tuple[str, ...], member: wiring.Member, signal: Value) -> Member:
    """Names the ports of one signal. A stream's `payload` is left out of its fields' names."""
    payload = path[-1] == "payload"
    parts = []
    for inner, shape, value in _fields((), member.shape, signal):
        if not inner:
            group = path[:-1]
            field = path[-1:]
        elif len(path) == 1:
            group = path
            field = inner
        else:
            group = path[:-1]
            field = inner if payload else (path[-1], *inner)
        port = Port(
            name="_".join((*group, *field)),
            group="_".join(group),
            field="_".join(field),
            width=len(value),
            output=member.flow == wiring.Out,
            payload=payload,
            labels={item.value: item.name for item in shape} if isinstance(shape, EnumMeta) else {},  # pyright: ignore
        )
        parts.append((port, value))
    return Member("_".join(path), member, signal, parts)


def split(interface: Any, prefix: tuple[str, ...] = ()) -> list[Member]:
    """The members of an object with a signature, in order, with each handshake ahead of its payload."""
    groups: dict[tuple[str, ...], list[Member]] = {}
    for raw_path, member, value in interface.signature.flatten(interface):
        path = (*prefix, *map(str, raw_path))
        # An always-ready or always-valid stream has a constant in place of that wire.
        if not isinstance(value, Const):
            group = groups.setdefault(path[:-1] or path, [])
            group.append(_member(path, member, Value.cast(value)))
    return [
        member
        for group in groups.values()
        for member in sorted((m for m in group if m.parts), key=lambda m: m.parts[0][0].payload)
    ]
