"""Which words of a core's L1 hold something that was put there, and not what a card would happen to hold."""

from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

WORD_BYTES = 4


class State(IntEnum):
    UNWRITTEN = 0
    PADDING = 1
    """Unwritten, but pushed in one block with data, as the tiles past the edge of a tensor are."""
    WRITTEN = 2


class WrittenMap:
    """A `State` for each word. A word counts as written once any byte of it is."""

    def __init__(self, states: NDArray[np.uint8]) -> None:
        self._states = states

    @classmethod
    def blank(cls, size: int) -> Self:
        return cls(np.zeros(size // WORD_BYTES, np.uint8))

    def copy(self) -> Self:
        return type(self)(self._states.copy())

    def words(self, start: int, end: int) -> NDArray[np.uint8]:
        """A view of the states of the words that a range of bytes touches."""
        return self._states[start // WORD_BYTES : -(-end // WORD_BYTES)]

    def mark(self, start: int, end: int, state: State = State.WRITTEN) -> None:
        self.words(start, end).fill(int(state))

    def pad(self, start: int, end: int) -> None:
        """If a range holds any data, its unwritten words become padding."""
        words = self.words(start, end)
        if 0 < np.count_nonzero(words) < len(words):
            np.maximum(words, State.PADDING.value, out=words)

    def merge(self, start: int, states: NDArray[np.uint8]) -> None:
        """Raises the words from `start` on to at least `states`."""
        words = self._states[start // WORD_BYTES :][: len(states)]
        np.maximum(words, states[: len(words)], out=words)

    def first_unwritten(self, start: int, end: int) -> int | None:
        """The address of the first word of a range that is not written."""
        words = self.words(start, end)
        if not len(words) or words.item(index := int(words.argmin())) == State.WRITTEN:
            return None
        return max(start, (start // WORD_BYTES + index) * WORD_BYTES)
