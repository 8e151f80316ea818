"""Finds a kernel's `TT_KERNEL` function, and writes the `kernel_main` that calls it."""

import re
from typing import NamedTuple

from ...programs.compiler import CompileError
from .plan import KernelPlan

_NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])'
        | ^[ \t]*\#(?:\\\r?\n|[^\n/]|/(?![/*]))*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_MARKER = re.compile(r"\bTT_KERNEL\b")
_SIGNATURE = re.compile(r"(?:\btemplate\s*<([^;{}]*)>\s*)?\bTT_KERNEL\s+void\s+(\w+)\s*\(([^;{}]*)\)\s*\{")
_BRACKETS = re.compile(r"\[\[.*?\]\]|\([^()]*\)|<[^<>]*>", re.DOTALL)


class Entry(NamedTuple):
    """A function whose template parameters are compile-time arguments, and whose parameters are any."""

    name: str
    template_parameters: tuple[str, ...]
    parameters: tuple[str, ...]


def _parameter_names(text: str) -> tuple[str, ...]:
    while (flat := _BRACKETS.sub(" ", text)) != text:
        text = flat
    if text.strip() in ("", "void"):
        return ()
    declarations = [re.findall(r"\w+", each.partition("=")[0]) for each in text.split(",")]
    if any(len(words) < 2 for words in declarations):
        raise CompileError("each parameter of its TT_KERNEL function needs the name of an argument")
    return tuple(words[-1] for words in declarations)


def find_entry(source: str) -> Entry | None:
    """None for a kernel that has its own `kernel_main`."""
    if "TT_KERNEL" not in source:
        return None
    code = _NOT_CODE.sub(" ", source)
    if not (markers := len(_MARKER.findall(code))):
        return None
    if markers > 1:
        raise CompileError(f"it has {markers} TT_KERNEL functions, and may have one")
    if not (match := _SIGNATURE.search(code)):
        raise CompileError("TT_KERNEL must start a definition: `template <…> TT_KERNEL void name(…) {`")
    return Entry(match[2], _parameter_names(match[1] or ""), _parameter_names(match[3]))


def entry_call(entry: Entry, kernel: KernelPlan) -> str:
    """The definition of `kernel_main`."""
    constants = {name for name, _ in kernel.named_args}
    given = {*constants, *kernel.names.runtime, *kernel.names.common}
    for name in entry.template_parameters:
        if name not in constants:
            raise CompileError(f"{entry.name} has the template parameter {name}, which is not in named_args")
    for name in entry.parameters:
        if name not in given:
            raise CompileError(f"{entry.name} has the parameter {name}, but no argument has that name")

    def values(names: tuple[str, ...]) -> str:
        return ", ".join(f"::dojix::get_arg(::args::{name})" for name in names)

    template = f"<{values(entry.template_parameters)}>" if entry.template_parameters else ""
    return f"void kernel_main() {{ {entry.name}{template}({values(entry.parameters)}); }}\n"
