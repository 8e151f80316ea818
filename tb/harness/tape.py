"""Finds the test cases that can notice a change to a design, by replaying a recording of them.

This is fault simulation with recorded stimulus. A testbench is deterministic, so while every value that it
reads is as recorded, it would drive what it drove then, and pass as it passed then. `tape.cpp` checks that
with no Python, which is most of a simulation's time.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...sim.tools import process
from ..results import Verdict
from .simulator import COCOTB


@dataclass(frozen=True)
class Tape:
    path: Path
    """What a taped simulator wrote when it was given `+record=`."""
    verdicts: Sequence[Verdict]
    """Of that run, in its order."""

    def disturbed(self, command: Sequence[str]) -> list[str]:
        """The cases that read another value from the simulator `command`, those that do so soonest first.

        It is all of them if the replay cannot finish, as when a change makes a loop that never settles.
        """
        lines: list[str] = []
        status = process.run(
            [*command, f"+replay={self.path}", *(str(verdict.started) for verdict in self.verdicts)],
            cwd=self.path.parent,
            env={**os.environ, "LD_LIBRARY_PATH": str(COCOTB / "libs")},
            on_line=lines.append,
        )
        if status:
            return [verdict.test for verdict in self.verdicts]
        delays = {self.verdicts[int(place)].test: int(delay) for place, delay in map(str.split, lines)}
        return sorted(delays, key=delays.__getitem__)
