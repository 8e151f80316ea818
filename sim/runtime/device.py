"""The protocol of a device: what a caller can rely on, whichever chip it drives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

from ..tools.lock import ForkSafeLock
from .errors import as_device_errors


class RunReport(Protocol):
    """The figures that `d1.Run` and `metal.Run` both have."""

    @property
    def cycles(self) -> int:
        """How long the kernels took on the RTL."""
        ...

    @property
    def seconds(self) -> float:
        """How long the host took to simulate them."""
        ...

    @property
    def utilisation(self) -> float:
        """The matrix units' work, as a share of their peak over `cycles`."""
        ...

    @property
    def warnings(self) -> Sequence[str]:
        """Why the result may be wrong. Each is also issued as a `DeviceWarning`."""
        ...


class DeviceLock(ForkSafeLock):
    """The lock of one device. A forked child that cannot have it gets a `DeviceError`."""

    def __init__(self) -> None:
        super().__init__("the device")

    def __enter__(self) -> None:
        with as_device_errors():
            super().__enter__()

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceLock, ()


class BaseDevice(ABC):
    """A simulated chip, whose memory lasts from run to run until it is closed, or its `with` ends.

    Threads may share one: every call that reads or changes it holds its lock.
    """

    def __init__(self) -> None:
        self._lock = DeviceLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def exclusive(self) -> AbstractContextManager[object]:
        """Makes other threads wait to use the device until the end of this `with`."""
        return self._lock

    @abstractmethod
    def close(self) -> None:
        """Gives up the device's memory. Any later use of it is a `DeviceError`."""

    @abstractmethod
    def run(self, *arguments: Any, **options: Any) -> RunReport:
        """Runs kernels to their end, or raises `Fault`, `Deadlock` or `CycleLimitError`."""
