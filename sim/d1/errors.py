"""What a `Device` raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ToolError, UsageError


class DeviceError(UsageError):
    """A wrong call, or data that does not fit. Nothing has run."""


class Fault(ToolError):
    """The hardware stopped the kernel, or the kernel exited with a status that is not 0."""


class Deadlock(ToolError):
    """Every thread that has not finished is asleep."""


@contextmanager
def as_device_errors() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except UsageError as error:
        raise DeviceError(str(error)) from None
