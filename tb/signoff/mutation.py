"""Runs a block's regression against mutants of its netlist."""

from collections.abc import Iterator
from enum import StrEnum, auto
from pathlib import Path
from tempfile import TemporaryDirectory

from ...sim.synthesis import mutants
from ...sim.synthesis.mutants import Mutant
from ...sim.tools.cache import cached, say, source_digest
from ...sim.tools.errors import ToolError
from ...sim.tools.process import in_parallel
from ..harness import runner
from ..harness.simulator import Verilator, without_initial_values
from ..results import Outcome

LEAST_SCORE = 0.95


class Fate(StrEnum):
    CAUGHT = auto()
    EQUIVALENT = auto()
    SURVIVED = auto()


def _testbenches() -> str:
    """A digest of what judges a mutant, beside the design."""
    return source_digest("tb", "sim/golden")


class Campaign:
    """At the configuration of the block's largest group of tests, and on that group's design.

    The other groups at that configuration join in where their designs have the mutant's module.
    """

    def __init__(self, block: str, count: int, seed: int) -> None:
        groups = [group for config in runner.regression(block) for group in runner.plan(block, config)]
        groups.sort(key=lambda group: -len(group[2]))
        self._block, self._config, self._judges = block, groups[0][0], _testbenches()
        sound = [
            (without_initial_values(runner.design_for(block, config, top)), tests)
            for config, top, tests in groups
            if config == self._config
        ]
        self._design = sound[0][0]
        say(f"Mutating {self._design.top.name}")
        self.mutants = mutants.sample(self._design, count, seed)
        self._groups = [
            (set(design.digests.values()), mutants.inject(design, self.mutants), tests)
            for design, tests in sound
        ]

    def _outcomes(self, mutant: Mutant | None) -> Iterator[Outcome]:
        simulator = Verilator(arguments=(f"+{mutants.PLUSARG}={mutant.number if mutant else 0}",), brief=True)
        for digests, design, tests in self._groups:
            if not mutant or mutant.digest in digests:
                with TemporaryDirectory(prefix="dojix-") as folder:
                    yield runner.simulate(
                        self._block,
                        self._config,
                        tests=tests,
                        design=design,
                        simulator=simulator,
                        folder=Path(folder),
                    )

    def _judge(self, mutant: Mutant | None) -> Fate:
        """Each verdict is kept in the cache, so a run that was stopped goes on from there."""

        def make(folder: Path) -> None:
            failed = next((outcome for outcome in self._outcomes(mutant) if not outcome.passed), None)
            if failed and failed.stopped:
                raise ToolError(f"a simulation of {self._block} was killed: run again to go on from there")
            failures = failed.failures if failed else []
            if failures and not mutant:
                raise ToolError(f"{self._block} fails with no mutant turned on:\n{failures[0]}")
            same = mutant and not failures and mutants.is_equivalent(self._design, mutant)
            fate = Fate.CAUGHT if failures else Fate.EQUIVALENT if same else Fate.SURVIVED
            (folder / "fate").write_text(fate, encoding="utf-8")

        design = self._design.digests[self._design.top.name]
        which = (mutant.digest, mutant.command) if mutant else self.mutants
        return Fate(
            cached("verdicts", (self._block, design, self._judges, which), "fate", make).read_text(
                encoding="utf-8"
            )
        )

    def run(self) -> Iterator[tuple[Mutant, Fate]]:
        """The sound netlist must pass, or a failure would say nothing."""
        fates = in_parallel(self._judge, [None, *self.mutants])
        next(fates)
        return zip(self.mutants, fates, strict=True)
