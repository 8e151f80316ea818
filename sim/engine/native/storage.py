"""The bytes behind an `AxiMemory`, which may outlive any engine. storage.h holds them."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from ...tools.errors import UsageError
from . import libraries


class Storage:
    """Sparse bytes, zero at first. Close it only after any engine that it is attached to."""

    def __init__(self) -> None:
        self._library = libraries.core()
        self._handle: int = self._library.dojix_storage_create()
        self._closer = weakref.finalize(self, self._library.dojix_storage_destroy, self._handle)

    def close(self) -> None:
        self._closer()

    @property
    def handle(self) -> int:
        if not self._closer.alive:
            raise UsageError("the storage is closed")
        return self._handle

    def load(self, address: int, content: NDArray[np.uint8]) -> None:
        content = np.ascontiguousarray(content)
        self._library.dojix_storage_load(self.handle, address, content.ctypes.data, content.size)

    def read(self, address: int, count: int) -> NDArray[np.uint8]:
        content = np.empty(count, np.uint8)
        self._library.dojix_storage_read(self.handle, address, content.ctypes.data, count)
        return content

    def clear(self, address: int, count: int) -> None:
        """Zeroes the bytes, and gives their room back to the host."""
        self._library.dojix_storage_clear(self.handle, address, count)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undoes the changes made inside this `with` if it ends in an exception."""
        succeeded = False
        try:
            self._library.dojix_storage_begin(self.handle)
            yield
            succeeded = True
        finally:
            self._library.dojix_storage_end(self.handle, succeeded)
