"""What a `Device` raises."""

from ..tools.errors import DeviceError, ToolError, as_device_errors

__all__ = ["Deadlock", "DeviceError", "Fault", "as_device_errors"]


class Fault(ToolError):
    """The hardware stopped the kernel, or the kernel exited with a status that is not 0."""


class Deadlock(ToolError):
    """Every thread that has not finished is asleep."""
