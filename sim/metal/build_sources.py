"""Finds all that a kernel may include without running the compiler, so that a cached launch starts none."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_INCLUDE = re.compile(
    rb"""(?: \# (?:[ \t]|/\*.*?\*/|\\\r?\n)* (?:include|import|embed)\b | __has_include \s* \( ) [ \t]*
         (?: "([^"\r\n]+)" | <([^>\r\n]+)> )?""",
    re.VERBOSE,
)


class Sources:
    """Reads each file once, so it serves one launch."""

    def __init__(self) -> None:
        self._read = cache(self._scan)
        self._is_file = cache(os.path.isfile)

    @staticmethod
    def _scan(path: Path) -> tuple[str, list[tuple[bytes, bytes]]]:
        content = path.read_bytes()
        return hashlib.sha256(content).hexdigest(), _INCLUDE.findall(content)

    def digests(self, roots: Sequence[Path], folders: Sequence[Path]) -> dict[str, str] | None:
        """Of `roots` and every file that they name, under any condition. None if a macro names one."""
        found: dict[str, str] = {}
        waiting = list(roots)
        while waiting:
            path = waiting.pop()
            if (real := os.path.realpath(path)) in found:
                continue
            found[real], includes = self._read(path)
            for quoted, angled in includes:
                if not (name := os.fsdecode(quoted or angled)):
                    return None
                places = (folder / name for folder in ([path.parent, *folders] if quoted else folders))
                waiting += filter(self._is_file, places)
        return found
