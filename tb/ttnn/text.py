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
_TEMPLATE = re.compile(r"\btemplate\s*<([^<>;{}]*)>")
_PARAMETER = re.compile(r"\w\s+([A-Z][A-Z\d_]*)\s*(?:[=,]|$)")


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
    """Every identifier in them, but for `inputs` and for template parameters in capitals."""
    inputs: frozenset[str]
    """The macros that they test and never define."""


def _words(header: str) -> set[str]:
    parameters = (name for each in _TEMPLATE.findall(header) for name in _PARAMETER.findall(each))
    return set(WORD.findall(header)).difference(parameters)


def vocabulary(headers: Mapping[PurePath, str]) -> Vocabulary:
    texts = [re.sub(_STRING, "", header) for header in headers.values()]
    whole = "\n".join(texts)
    inputs = frozenset(tested_macros(whole)) - defined_macros(whole)
    words = frozenset(word for text in texts for word in _words(text))
    return Vocabulary(frozenset(path.name for path in headers), words - inputs, inputs)
