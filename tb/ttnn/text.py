"""Reads C++ as text, for what can be told without a compiler."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

WORD = re.compile(r"\b[A-Za-z_]\w*")
_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:if|ifdef|ifndef|elif)\b((?:.*\\\n)*.*)", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)


def without_comments(text: str) -> str:
    """Every line keeps its number."""
    return _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def defined_macros(text: str) -> set[str]:
    return set(_DEFINE.findall(text))


def tested_macros(text: str) -> list[str]:
    """Those that an `#if` or its like asks about, in order."""
    words = WORD.findall(" ".join(_CONDITION.findall(text)))
    return [word for word in dict.fromkeys(words) if word.isupper() and not word.startswith("_")]


class Vocabulary(NamedTuple):
    """The names in a library's headers."""

    files: frozenset[str]
    words: frozenset[str]
    """Every identifier in them, but for `inputs`."""
    inputs: frozenset[str]
    """The macros that they test and never define."""


def vocabulary(headers: Mapping[PurePath, str]) -> Vocabulary:
    text = re.sub(_STRING, "", "\n".join(headers.values()))
    inputs = frozenset(tested_macros(text)) - defined_macros(text)
    return Vocabulary(
        frozenset(path.name for path in headers), frozenset(WORD.findall(text)) - inputs, inputs
    )
