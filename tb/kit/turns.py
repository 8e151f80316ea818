"""The reference model of a round-robin arbiter."""

from collections.abc import Iterable


class Turns:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._first = 0

    def choose(self, requests: Iterable[int]) -> int | None:
        """Who would win. It changes nothing."""
        return min(requests, key=lambda each: (each < self._first, each), default=None)

    def move_on(self, winner: int | None, *, hold: bool = False) -> None:
        """The winner goes to the back of the order, or with `hold` stays at its front."""
        if winner is not None:
            self._first = winner if hold else winner + 1

    def grant(self, requests: Iterable[int], *, hold: bool = False) -> int | None:
        """Chooses a winner, and moves on."""
        winner = self.choose(requests)
        self.move_on(winner, hold=hold)
        return winner
