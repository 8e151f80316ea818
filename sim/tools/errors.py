"""The errors that the command reports in one message, without a traceback."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(ValueError):
    """A wrong call: exit status 2."""


class DeviceError(UsageError):
    """A wrong call of a `Device`, or data that does not fit. Nothing has run."""


class ToolError(RuntimeError):
    """A tool is missing or has failed: exit status 1."""


class CycleLimitError(ToolError):
    """A simulation had not finished at its limit."""


class DeviceWarning(UserWarning):
    """A run has finished, but its result may be wrong."""


def warn(messages: Iterable[str]) -> None:
    """Issues each as a `DeviceWarning`, at the line that called into Dojix."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("dojix.", "contextlib")):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, DeviceWarning, stacklevel=level)


@contextmanager
def as_device_errors() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except UsageError as error:
        raise DeviceError(str(error)) from None


def unknown(kind: str, given: object, choices: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {kind} {given!r}; choose from {', '.join(choices)}")
