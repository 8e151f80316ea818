"""The reference model of a round-robin arbiter."""

from collections.abc import Collection


class Turns:
    def __init__(self) -> None:
        self._first = 0

    def grant(self, requests: Collection[int], *, hold: bool = False) -> int | None:
        """The winner goes to the back of the order, or with `hold` stays at its front."""
        if not requests:
            return None
        winner = min(requests, key=lambda each: (each < self._first, each))
        self._first = winner if hold else winner + 1
        return winner
