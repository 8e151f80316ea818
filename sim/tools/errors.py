"""The errors that the command reports in one message, without a traceback."""

from collections.abc import Iterable


class UsageError(ValueError):
    """A wrong call: exit status 2."""


class ToolError(RuntimeError):
    """A tool is missing or has failed: exit status 1."""


class CycleLimitError(ToolError):
    """A simulation had not finished at its limit."""


def unknown(kind: str, given: object, choices: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {kind} {given!r}; choose from {', '.join(choices)}")
