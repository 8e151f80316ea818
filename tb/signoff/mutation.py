"""Mutation testing: runs a block's regression against single faults in its netlist."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from ...sim.synthesis import mutants
from ...sim.synthesis.mutants import Mutant
from ...sim.tools.cache import cached, say
from ...sim.tools.errors import ToolError
from ...sim.tools.process import in_parallel
from ...sim.verilog.emit import Design
from ...sim.verilog.initial_values import without_initial_values
from ..harness import runner
from ..harness.discovery import sources_digest
from ..harness.simulator import Verilator
from ..harness.tape import Tape
from ..kit.cases import Top
from ..kit.shell import Shell
from ..results import Outcome
from .scope import SIGNED_OFF_APART, own_modules

DEFAULT_COUNT = 135
"""Enough that 100 are left when the equivalent ones are set aside."""
LEAST_SCORE = 0.90
CONFIDENCE = 0.95
_SIMULATOR = Verilator(taped=True, brief=True)
_Screen = Callable[[str], list[str]]
"""Takes the plusarg that turns a mutant on, and gives the cases of a group that could catch it."""


class Fate(StrEnum):
    CAUGHT = auto()
    """A test case failed one of its checks."""
    EQUIVALENT = auto()
    """The mutant is proved to change nothing that is read, so it is left out of the score."""
    SURVIVED = auto()
    CRASHED = auto()
    """The simulator ended with no check failed. That counts against the score, as a survivor does."""


@dataclass(frozen=True)
class Score:
    fates: Counter[Fate]

    @property
    def trials(self) -> int:
        return self.fates.total() - self.fates[Fate.EQUIVALENT]

    @property
    def fraction(self) -> float:
        return self.fates[Fate.CAUGHT] / max(self.trials, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's score interval for the fraction of all the block's mutants that would be caught."""
        from scipy.stats import binomtest  # Slow to import.

        test = binomtest(self.fates[Fate.CAUGHT], max(self.trials, 1))
        low, high = test.proportion_ci(CONFIDENCE, method="wilson")
        return float(low), float(high)


@dataclass(frozen=True)
class _Group:
    """The tests that share one design, which has every mutant of its modules built in."""

    sound: Design
    design: Design
    top: Top | None
    tests: Sequence[str]

    @property
    def module_digests(self) -> set[str]:
        """Of the modules whose logic runs."""
        names = self.top.kept(self.sound) if isinstance(self.top, Shell) else self.sound.modules
        return {self.sound.digests[name] for name in names}

    @property
    def command(self) -> list[str]:
        design = self.top.around(self.design) if isinstance(self.top, Shell) else self.design
        return _SIMULATOR.command(design, seed=runner.DEFAULT_SEED, trace=None)


class Campaign:
    """Mutates the design that the block's largest group of tests runs on, at that group's configuration.

    For a block that is made of others it is the block itself, whatever wrappers its tests run in.
    The other groups at that configuration join in where their designs have the mutant's module. With no
    `seed`, the sample is drawn from a digest of the design and the testbench. Any change to the tests then
    draws new mutants, so a score is never for mutants that the tests were fitted to.
    """

    def __init__(self, block: str, count: int, seed: int | None = None) -> None:
        plans = [plan for config in runner.regression(block) for plan in runner.plan(block, config)]
        plans.sort(key=lambda plan: -len(plan[2]))
        self._block = block
        self._config = plans[0][0]
        sound = [
            (without_initial_values(runner.design_for(block, config, top)), top, tests)
            for config, top, tests in plans
            if config == self._config
        ]
        whole = [design for design, top, _ in sound if top is None or isinstance(top, Shell)]
        self._design = whole[0] if block in SIGNED_OFF_APART else sound[0][0]
        self._key = (
            block,
            self._design.digests[self._design.top.name],
            sources_digest(runner.testbench(block)),
        )
        self.seed = int(sha256(repr(self._key).encode()).hexdigest()[:7], 16) if seed is None else seed
        say(f"Mutating {self._design.top.name}, seed {self.seed}")
        self._modules = own_modules(block, self._design)
        self.mutants = mutants.sample(self._design, self._modules, count, self.seed)
        groups = [
            _Group(design, mutants.inject(design, self.mutants), top, tests) for design, top, tests in sound
        ]
        mutated = {mutant.digest for mutant in self.mutants}
        self._groups = [group for group in groups if group.module_digests & mutated]
        self._groups.sort(key=lambda group: len(group.module_digests))  # A unit's own tests are quickest.

    def _simulate(self, group: _Group, tests: Sequence[str], plusarg: str) -> Outcome:
        with TemporaryDirectory(prefix="dojix-") as folder:
            outcome = runner.simulate(
                self._block,
                self._config,
                tests=tests,
                design=group.design,
                simulator=replace(_SIMULATOR, arguments=(plusarg,)),
                folder=Path(folder),
            )
        if outcome.stopped:
            raise ToolError(f"a simulation of {self._block} was killed: run again to go on from there")
        return outcome

    def _record(self, group: _Group, folder: Path) -> _Screen:
        """Runs the group with no mutant turned on. That must pass, or a failure would say nothing."""
        path = folder / group.design.top.name
        outcome = self._simulate(group, group.tests, f"+record={path}")
        if not outcome.passed:
            raise ToolError(f"{self._block} fails with no mutant turned on:\n{outcome.failures[0]}")
        tape = Tape(path, outcome.verdicts)
        command = group.command
        if differing := tape.disturbed(command):
            raise ToolError(f"{self._block}'s {differing[0]} does not replay as it was recorded")
        return lambda plusarg: tape.disturbed([*command, plusarg])

    def _try(self, mutant: Mutant, screens: Sequence[_Screen]) -> Fate:
        plusarg = f"+{mutants.PLUSARG}={mutant.number}"
        crashed = False
        for group, screen in zip(self._groups, screens, strict=True):
            if mutant.digest in group.module_digests and (tests := screen(plusarg)):
                outcome = self._simulate(group, tests, plusarg)
                if any(verdict.failure and not verdict.is_error for verdict in outcome.verdicts):
                    return Fate.CAUGHT
                crashed |= not outcome.passed
        if crashed:
            return Fate.CRASHED
        return Fate.EQUIVALENT if mutants.is_equivalent(self._design, mutant) else Fate.SURVIVED

    def run(self) -> Iterator[tuple[Mutant, Fate]]:
        """Each verdict is kept in the cache, so a run that was stopped goes on from there.

        Tapes are large, so they are not kept, and are recorded only once a mutant needs them.
        """
        dead = mutants.unobservable(self._design, self._modules, self.mutants)
        recording = Lock()

        @cache
        def screens() -> list[_Screen]:
            return list(in_parallel(lambda group: self._record(group, Path(tapes)), self._groups))

        def judge(mutant: Mutant) -> Fate:
            if mutant in dead:
                return Fate.EQUIVALENT

            def make(folder: Path) -> None:
                with recording:
                    recorded = screens()
                (folder / "fate").write_text(self._try(mutant, recorded), encoding="utf-8")

            fate = cached("verdicts", (self._key, mutant.digest, mutant.command), "fate", make)
            return Fate(fate.read_text(encoding="utf-8"))

        with TemporaryDirectory(prefix="dojix-") as tapes:
            yield from zip(self.mutants, in_parallel(judge, self.mutants), strict=True)
