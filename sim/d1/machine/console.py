"""Makes one text of what the nodes print."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..types import Place

NEWLINE = ord("\n")


class Console:
    """A lone node's bytes pass unchanged. Several nodes' come as whole lines, marked with their places."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self._unfinished: defaultdict[tuple[int, int], bytearray] = defaultdict(bytearray)

    def feed(self, beats: Sequence[NDArray[Any]]) -> bytes:
        """Takes each node's `console` stream."""
        if len(self._places) == 1:
            return beats[0]["byte"].tobytes()
        lines = []
        for node, printed in enumerate(beats):
            for cycle, thread, byte in printed[["cycle", "thread", "byte"]].tolist():
                self._unfinished[node, thread].append(byte)
                if byte == NEWLINE:
                    lines.append((cycle, node, self._mark(node, self._unfinished.pop((node, thread)))))
        return b"".join(line for _, _, line in sorted(lines))

    def finish(self) -> bytes:
        """The lines that were never ended."""
        return b"".join(
            self._mark(node, line + b"\n") for (node, _), line in sorted(self._unfinished.items())
        )

    def _mark(self, node: int, line: bytearray) -> bytes:
        return b"[%d,%d] %s" % (*self._places[node], line)
