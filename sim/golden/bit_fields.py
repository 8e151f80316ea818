"""Packs and unpacks the fields of an integer by one of the hardware's layouts."""

from collections.abc import Iterable
from typing import Any

Layout = Iterable[tuple[Any, Any]]
"""An Amaranth layout, which gives each field's name with its `offset` and `width`."""


def split(layout: Layout, bits: int) -> dict[str, int]:
    """The fields as plain unsigned integers, since a code need not be one that an enum lists."""
    return {name: (bits >> field.offset) % 2**field.width for name, field in layout}


def join(layout: Layout, **fields: int) -> int:
    """Every field must be given. Negative ones wrap."""
    return sum((fields[name] % 2**field.width) << field.offset for name, field in layout)
