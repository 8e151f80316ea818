"""The errors and warnings of a device, whichever chip it is.

`CycleLimitError` is in sim/tools/errors.py, because the engine raises it too.
"""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..tools.errors import ToolError, UsageError


class DeviceError(UsageError):
    """A wrong call of a `Device`, or data that does not fit. Nothing has run."""


class Fault(ToolError):
    """A kernel made a mistake that ended the run. On the D1, so does an exit with a status that is not 0."""

    status: int | None = None
    """That status, or None for any other mistake."""


class Deadlock(ToolError):
    """Some kernels have not finished, and none of them can ever go on."""


class DeviceWarning(UserWarning):
    """A run has finished, but its result may be wrong."""


def warn(messages: Iterable[str]) -> None:
    """Issues each as a `DeviceWarning`, at the line that called into Dojix."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("dojix.", "contextlib")):
        level = level + 1
        frame = frame.f_back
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
