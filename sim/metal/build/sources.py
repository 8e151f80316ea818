"""Finds all that a kernel may include without running the compiler, so that a cached launch starts none."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...programs.compiler import may_read_files

_INCLUDE = re.compile(
    rb"""(?: \# (?:[ \t]|/\*.*?\*/|\\\r?\n)* (?:include|include_next|import|embed)\b
           | __has_(?:include|include_next|embed) \s* \( ) [ \t]*
         (?: "([^"\r\n]+)" | <([^>\r\n]+)> )?""",
    re.VERBOSE,
)
_CLOCK = re.compile(rb"__(DATE|TIME|TIMESTAMP)__")


def is_self_contained(text: bytes) -> bool:
    """Whether what it compiles to depends only on itself and on what it includes."""
    return not (may_read_files(text) or _CLOCK.search(text))


class Sources:
    """A scanner of `#include` lines. It reads each file only once, so make a new one for each launch."""

    def __init__(self) -> None:
        self._read = cache(self._scan)
        self._is_file = cache(os.path.isfile)

    @staticmethod
    def _scan(path: Path) -> tuple[str, list[tuple[bytes, bytes]], bool]:
        content = path.read_bytes()
        return hashlib.sha256(content).hexdigest(), _INCLUDE.findall(content), is_self_contained(content)

    def digests(self, roots: Sequence[Path], folders: Sequence[Path]) -> dict[str, str] | None:
        """The SHA-256 of `roots` and of every file that they include, under any condition.

        None if that may not be all, as when a macro names a file. Only the preprocessor can then tell.
        """
        found: dict[str, str] = {}
        waiting = list(roots)
        while waiting:
            path = waiting.pop()
            if (real := os.path.realpath(path)) in found:
                continue
            found[real], includes, self_contained = self._read(path)
            if not self_contained:
                return None
            for quoted, angled in includes:
                if not (name := os.fsdecode(quoted or angled)):
                    return None
                places = (folder / name for folder in ([path.parent, *folders] if quoted else folders))
                waiting += filter(self._is_file, places)
        return found
