"""The base of every block's configuration: a frozen dataclass whose fields have legal values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

T = TypeVar("T")
C = TypeVar("C", bound="Config")


class ConfigError(ValueError):
    """An illegal parameter. The message names it and gives the legal values."""


def parameter(default: T, meaning: str, legal: Sequence[object] = (False, True)) -> T:
    """Declares a field of a `Config`, with the `meaning` that the command line shows for it.

    For a tuple, `legal` holds the values of one element. Without `legal`, the parameter is a boolean.
    """
    return field(default=default, metadata={"meaning": meaning, "legal": legal})


def spell(value: object) -> str:
    """A parameter's value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def spell_legal(default: object, legal: Sequence[object]) -> str:
    """A parameter's legal values in words."""
    if isinstance(legal, range):
        words = f"{legal[0]} to {legal[-1]}"
    else:
        words = ", ".join(map(spell, legal[:-1])) + f" or {spell(legal[-1])}"
    return f"a list of {words}" if isinstance(default, tuple) else words


def _plain(value: Any) -> Any:
    """Python's own type in place of numpy's, and a tuple in place of a list or an array."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, tuple | list) else value


@dataclass(frozen=True, kw_only=True)
class Config:
    """A block's parameters. They are checked on construction, so an illegal configuration never exists."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, legal = _plain(getattr(self, entry.name)), entry.metadata["legal"]
            object.__setattr__(self, entry.name, value)  # The dataclass is frozen.
            if not self.takes(entry.name, value):
                given = repr(value) if isinstance(value, str) else spell(value)
                raise ConfigError(f"{entry.name} must be {spell_legal(entry.default, legal)}, not {given}")
        self.check()

    @classmethod
    def takes(cls, name: str, value: object) -> bool:
        """Whether `value` is legal for the parameter `name`, whatever the other parameters are."""
        entry = next(entry for entry in fields(cls) if entry.name == name)
        legal, items = entry.metadata["legal"], value if isinstance(value, tuple) else (value,)
        # Types must match exactly, as Python finds `True` and `1.0` equal to 1.
        return type(value) is type(entry.default) and all(
            type(item) is type(legal[0]) and item in legal for item in items
        )

    def check(self) -> None:
        """Raises `ConfigError` for an illegal combination of legal values. Subclasses override it."""

    def sample(self) -> Self:
        """The configuration to measure logic depth on: this, or a corner of an array too large to flatten."""
        return self

    def part(self, kind: type[C], **changes: Any) -> C:
        """A sub-block's configuration: the parameters that `kind` shares by name, and then `changes`."""
        shared = {entry.name for entry in fields(kind)} & {entry.name for entry in fields(self)}
        return kind(**{name: getattr(self, name) for name in shared} | changes)
