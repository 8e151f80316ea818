"""Reads Clang's errors, and tells what Dojix lacks from what a kernel's host would have supplied."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from .guess import is_hosts_name
from .kernels import Kernel

_LINE = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?(error|note): (.*)", re.MULTILINE)
_MISSING_FILE = re.compile(r"'(.+)' file not found")
_MISSING_NAME = re.compile(
    r"(?:use of undeclared (?:identifier|template)|unknown type name|no (?:member|template|type) named"
    r"|call to function) '(\w+)'(?: in (?:namespace )?'(.+?)')?"
)
_REFUSAL = re.compile(r"Dojix lacks [^']*'(.+?)'|'(\w+)' is unavailable")
_LATE_REFUSAL = re.compile(r"declared with 'error' attribute: (.*)")
_FABRIC = re.compile(r"(?!\.).*(fabric|ethernet/|\beth_)")

Place = tuple[Path, int]


@dataclass(frozen=True)
class Error:
    message: str
    places: tuple[Place, ...]
    """Its own line, and then those of its notes."""

    @cached_property
    def missing_file(self) -> str | None:
        return found[1] if (found := _MISSING_FILE.match(self.message)) else None

    @cached_property
    def missing_name(self) -> tuple[str, str] | None:
        """The scope, which may be empty, and the name."""
        return (found[2] or "", found[1]) if (found := _MISSING_NAME.match(self.message)) else None

    @property
    def is_undeclared(self) -> bool:
        return bool(self.missing_name and not self.missing_name[0])

    @property
    def is_assertion(self) -> bool:
        """Or an `#error`."""
        return self.message.startswith(("static assertion", '"'))

    @property
    def is_of_a_value(self) -> bool:
        """Rather than of a spelling or a type. A division by zero makes a constant no constant."""
        return self.is_assertion or self.message.endswith("must be initialized by a constant expression")

    @property
    def needs_fabric(self) -> bool:
        return bool(self.missing_file and _FABRIC.match(self.missing_file))

    @property
    def gist(self) -> str:
        """Its message, without what differs from one kernel to the next."""
        if refusal := _LATE_REFUSAL.search(self.message):
            return refusal[1]
        return re.sub(r" due to requirement '.*?'(?=:|$)|<.*>", "", self.message)[:80]

    def __str__(self) -> str:
        path, line = self.places[0]
        return f"{path.name}:{line}: {self.message}"


def parse(output: str) -> list[Error]:
    found: list[tuple[str, list[Place]]] = []
    for path, line, kind, message in _LINE.findall(output):
        if kind == "error":
            found.append((message, []))
        if found:
            found[-1][1].append((Path(path), int(line)))
    return [Error(message, tuple(places)) for message, places in found]


def is_hosts_macro(name: str, kernel: Kernel) -> bool:
    return name.isupper() and name not in kernel.tree.metalium.words


def _declares(kernel: Kernel, name: str) -> bool:
    """Perhaps in a branch of the preprocessor that was not taken."""
    return bool(re.search(rf"\b(?!return|else|case)\w+[ &*]+{name}\s*[=;({{\[]", kernel.text))


def lack(error: Error, kernel: Kernel) -> str | None:
    """The header or name of Metalium's that the error shows Dojix to lack."""
    if refusal := _REFUSAL.search(error.message):
        return refusal[1] or refusal[2]
    if path := error.missing_file:
        is_ttnns = path.startswith(".") or kernel.nearest_folder_with(path)
        return path if PurePath(path).name in kernel.tree.metalium.files or not is_ttnns else None
    if error.missing_name:
        scope, name = error.missing_name
        # What members a template has may depend on its arguments.
        is_certain = "<" not in scope if scope else not _declares(kernel, name)
        if is_certain and name in kernel.tree.metalium.words and not is_hosts_name((scope, name), kernel):
            return f"{scope}::{name}" if scope else name
    return None


def may_be_ours(error: Error, kernel: Kernel) -> bool:
    """Whether an error that no guess mends leads into our headers, or is of a member that Metalium has."""
    if _LATE_REFUSAL.search(error.message):
        return True
    scope, name = error.missing_name or ("", "")
    places = error.places[:1] if error.is_assertion else error.places
    is_in_ttnn = all(path.is_relative_to(kernel.tree.root) for path, _ in places)
    return not is_in_ttnn or bool(scope and name in kernel.tree.metalium.words)
