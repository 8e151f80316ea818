"""Plurals and lists, for messages."""

from collections.abc import Sequence

MAX_LISTED = 4
"""The most items that `short_listing` spells out."""


def count(number: int, noun: str) -> str:
    """As `1 page` or `1,024 pages`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listing(names: Sequence[str]) -> str:
    """As `a, b and c`."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def short_listing(names: Sequence[str]) -> str:
    """As `listing`, but a long list becomes `a, b, c and 5 more`."""
    if len(names) <= MAX_LISTED:
        return listing(names)
    shown = names[: MAX_LISTED - 1]
    return listing([*shown, f"{len(names) - len(shown)} more"])
