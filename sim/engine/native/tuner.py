"""Chooses between one thread and a team as a run goes on, by timing both.

A team meets at a barrier in every cycle, so it is the faster only while each thread has a core to itself.
That changes with the machine's load. No result depends on the choice.
"""

CALL_SECONDS = 0.02
"""How long a call of the core should take: short enough that a team that has lost a core is soon noticed."""
FIRST_CALL_CYCLES = 8
SAMPLE_SECONDS = 0.1
"""A measurement spans several of the operating system's time slices."""
LONGEST_WAIT = 32
"""The most samples between trials of the other choice. The wait doubles each time that a trial loses."""
SPEEDUP_WORTH_A_TEAM = 1.15


class ThreadTuner:
    """Says how many `threads` the next call of the core should have, and its most `cycles`."""

    def __init__(self, team: int) -> None:
        self.threads = 1
        self.cycles = FIRST_CALL_CYCLES
        self._team = team
        self._costs: dict[int, float] = {}
        """By the number of threads, the seconds that a node's cycle took in the latest sample."""
        self._seconds = 0.0
        self._node_cycles = 0
        self._samples = 0
        """Since the last change of `threads`."""
        self._wait = 1

    def observe(self, cycles: int, node_cycles: int, seconds: float) -> None:
        """Takes the figures of a call. `node_cycles` measures its work, as idle nodes are skipped."""
        self.cycles = max(1, min(2 * self.cycles, int(cycles * CALL_SECONDS / max(seconds, 1e-6))))
        self._seconds += seconds
        self._node_cycles += node_cycles
        if self._seconds < SAMPLE_SECONDS:
            return
        handicap = SPEEDUP_WORTH_A_TEAM if self.threads > 1 else 1
        cost = self._costs[self.threads] = handicap * self._seconds / max(self._node_cycles, 1)
        self._seconds = 0.0
        self._node_cycles = 0
        self._samples += 1
        other = self._team if self.threads == 1 else 1
        loses = self._costs.get(other, 0) < cost
        if loses:  # One that has been the faster for a while may only have been held up for a moment.
            self._wait = min(2 * self._wait, LONGEST_WAIT) if self._samples == 1 else 1
        if loses or self._samples >= self._wait:
            self.threads = other
            self.cycles = FIRST_CALL_CYCLES
            self._samples = 0
