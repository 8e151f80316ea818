"""Stands in for a kernel's host: the arguments, names and defines that the kernel is compiled with."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Self

from ...hw.tensix.tiles import DataFormat
from .kernels import Kernel
from .text import tested_macros

POSITIONAL_ARGUMENTS = 256
ASCENDING = -1
"""As a `Guess.default`: each argument differs from its neighbours, as the indices of buffers must."""
DEFAULTS = (2, ASCENDING, 1, 0, 32)
"""The first is also how a `TensorAccessor` is told of an interleaved tensor in DRAM."""
FORMATS = (DataFormat.Float16_b, DataFormat.Float32, DataFormat.Int32)
NAMESPACES = ("args", "dfb", "tensor", "sem", "scratch")
"""The host generates the names in these."""
NAMED = "named"
"""Stands beside them for the names that `get_named_compile_time_arg_val` takes."""

_GENERATED = re.compile(rf'(?<![\w:])({"|".join(NAMESPACES)})::(?:get_token_if_present<")?(\w+)')
_NAMED = re.compile(r'\bget_named_(?:compile_time_arg_val|ct_arg)\(\s*"([^"]+)"')
_POSITIONAL = re.compile(r"\bget_(?:compile_time_arg_val|compile_time_vararg|ct_arg)\s*[(<]\s*(\d+)\s*[)>]")

Argument = int | str
"""A compile-time argument's index or name, or a macro's name."""
Name = tuple[str, str]
"""A namespace, and a name in it."""


class Form(Enum):
    """What a placeholder macro is defined as, where `{}` is its value and `{format}` that of the buffers."""

    CONSTANT = "dojix_placeholder<{}>{{}}"
    NUMBER = "{}"
    CALL = "(...)"
    STATEMENT = ""
    LIST = "{{{}}}"
    TYPE = "uint32_t"
    FORMAT = "{format}"


PLACEHOLDER = """
template <unsigned value>
struct dojix_placeholder {
  constexpr operator unsigned() const { return value; }
  template <typename Enum> requires(__is_enum(Enum))
  constexpr operator Enum() const { return static_cast<Enum>(value); }
};
"""
"""A constant that converts to any enumeration, as the rule cannot tell which one a kernel expects."""


def names_in(text: str) -> list[Name]:
    return [*_GENERATED.findall(text), *((NAMED, name) for name in _NAMED.findall(text))]


def is_hosts_name(name: Name, kernel: Kernel) -> bool:
    """Metalium has types of its own beside the names of buffers, such as `dfb::AccessPattern`."""
    space, word = name
    is_type = space == "dfb" and word[0].isupper() and word in kernel.tree.metalium.words
    return space in (*NAMESPACES, NAMED) and not is_type


def arguments_in(text: str) -> list[Argument]:
    named = (name for space, name in names_in(text) if space in ("args", NAMED))
    return [*map(int, _POSITIONAL.findall(text)), *named]


def likely_form(macro: str, text: str) -> Form:
    """From its uses. A name that is nowhere in the text was pasted together, to choose a call."""
    if re.search(rf"\bDataFormat::{macro}\b", text):
        return Form.FORMAT
    if re.search(rf"\b{macro}\s*\(", text) or not re.search(rf"\b{macro}\b", text):
        return Form.CALL
    if re.search(rf"(?m)([;{{}}]|^\s*#.*)\s*^\s*{macro};?\s*$", text):
        return Form.STATEMENT
    return Form.NUMBER if macro in tested_macros(text) else Form.CONSTANT


@dataclass(frozen=True)
class Guess:
    names: tuple[Name, ...]
    default: int = DEFAULTS[0]
    format: DataFormat = FORMATS[0]
    """Of every buffer."""
    sharded: bool = False
    """Whether the tensors that it knows by name are in L1 shards, or else interleaved in DRAM."""
    lists: frozenset[str] = frozenset()
    """The names in `tensor::` that stand for a list of tensors."""
    values: Mapping[Argument, int] = field(default_factory=dict)
    """Of the arguments that do not take the default."""
    macros: Mapping[str, Form] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()
    """More of ttnn's own, to include from."""

    @classmethod
    def first(cls, kernel: Kernel) -> Self:
        parameters = (*kernel.entry.template_parameters, *kernel.entry.parameters) if kernel.entry else ()
        names = [*(("args", name) for name in parameters), *names_in(kernel.text)]
        return cls(()).with_names(name for name in names if is_hosts_name(name, kernel))

    def with_names(self, names: Iterable[Name]) -> Self:
        return replace(self, names=tuple(dict.fromkeys((*self.names, *names))))

    def with_value(self, argument: Argument, value: int) -> Self:
        return replace(self, values={**self.values, argument: value})

    def with_macro(self, macro: str, form: Form) -> Self:
        return replace(self, macros={**self.macros, macro: form})

    def names_of(self, namespace: str) -> list[str]:
        return [name for space, name in self.names if space == namespace]

    def value(self, argument: Argument) -> int:
        if argument in self.values:
            return self.values[argument]
        if argument in self.macros:
            return 0
        if self.default != ASCENDING:
            return self.default
        place = argument if isinstance(argument, int) else [name for _, name in self.names].index(argument)
        return 1 + place % 31

    @property
    def is_wide(self) -> bool:
        """Whether Dst has 32 bits."""
        return self.format != FORMATS[0]

    @property
    def defines(self) -> tuple[tuple[str, str], ...]:
        def define(macro: str, form: Form) -> tuple[str, str]:
            if form is Form.CALL:
                return macro + form.value, ""
            return macro, form.value.format(self.value(macro), format=self.format.name)

        return tuple(define(macro, form) for macro, form in self.macros.items())
