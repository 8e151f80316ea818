"""A D1 node's memory protection, as docs/blocks/d1_scalar.md specifies it."""

from dataclasses import dataclass

from ....hw.d1.scalar.ports import Cause


@dataclass
class Guard:
    """The bounds that a node's threads share, in bytes."""

    null_end: int = 0
    read_only_start: int = 0
    read_only_end: int = 0

    def clear(self) -> None:
        self.null_end = self.read_only_start = self.read_only_end = 0

    def fault_for(self, touched: range, *, writes: bool) -> Cause | None:
        """The fault that an access to the bytes `touched` gets, if any."""
        if touched and touched.start < self.null_end:
            return Cause.NULL_POINTER
        if writes and max(touched.start, self.read_only_start) < min(touched.stop, self.read_only_end):
            return Cause.READ_ONLY
        return None
