"""Applies the rule to every kernel, and ranks what stops those that fail."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from ...sim.programs.compiler import VERSION
from ...sim.tools.cache import cached, source_digest
from ...sim.tools.process import in_parallel
from ...sim.tools.progress import step_counter
from . import rule
from .clang import errors_of
from .errors import may_be_ours
from .kernels import Kernel

_DECIDING_SOURCES = ("tb/ttnn", "sw/metal", "sim/metal/build", "sim/programs", "hw/tensix", "hw/config")


class Outcome(StrEnum):
    COMPILES = "compiles"
    FABRIC = "needs the fabric or Ethernet"
    LACKING = "needs what Dojix lacks"
    UNGUESSED = "needs what the rule cannot guess"


@dataclass(frozen=True)
class Verdict:
    kernel: str
    outcome: str
    causes: Sequence[str] = ()
    error: str = ""
    defines: Sequence[str] = ()
    """The names of the placeholders that it was given."""


def judge(kernel: Kernel, compile: rule.Compile = errors_of) -> Verdict:
    attempt = rule.search(kernel, compile)
    defines = list(attempt.guess.macros)
    if not attempt.errors:
        return Verdict(kernel.name, Outcome.COMPILES, defines=defines)
    first = attempt.errors[0]
    if any(error.needs_fabric for error in attempt.errors):
        return Verdict(kernel.name, Outcome.FABRIC)
    if attempt.lacks:
        return Verdict(kernel.name, Outcome.LACKING, attempt.lacks, str(first), defines)
    outcome = Outcome.LACKING if may_be_ours(first, kernel) else Outcome.UNGUESSED
    return Verdict(kernel.name, outcome, [first.gist], str(first), defines)


def survey(kernels: Sequence[Kernel]) -> list[Verdict]:
    """Each verdict is cached, so a run that was interrupted goes on from where it stopped."""
    sources = (VERSION, source_digest(*_DECIDING_SOURCES))

    def verdict(kernel: Kernel) -> Verdict:
        def make(folder: Path) -> None:
            (folder / "verdict.json").write_text(json.dumps(asdict(judge(kernel))), encoding="utf-8")

        inputs = (sources, kernel.path, kernel.text)
        return Verdict(**json.loads(cached("verdicts", inputs, "verdict.json", make).read_bytes()))

    verdicts = in_parallel(verdict, kernels)
    return [next(verdicts) for _ in step_counter(kernels, "Compiling ttnn's kernels")]


def ranking(verdicts: Sequence[Verdict], outcome: Outcome) -> list[tuple[str, list[Verdict]]]:
    """Each cause with its kernels, the commonest first. A kernel may have several."""
    by_cause: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        for cause in verdict.causes if verdict.outcome == outcome else ():
            by_cause.setdefault(cause, []).append(verdict)
    return sorted(by_cause.items(), key=lambda item: (-len(item[1]), item[0]))
