"""Reads a simulation's verdicts, and reports many as a table and as JUnit XML."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any
from xml.etree import ElementTree

from tabulate import tabulate

from ..hw.config import Config
from ..sim.settings import differences
from ..sim.tools import outputs

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_is_junit = outputs.header(rb'<\?xml [^>]*>\n<testsuites name="dojix"')


@dataclass(frozen=True)
class Verdict:
    test: str
    failure: str | None = None
    cycles: int = 0
    seconds: float = 0.0
    started: int = 0
    """The simulator's time when the case began, in its own steps."""
    figures: Mapping[str, float] = field(default_factory=dict)
    covered: Sequence[str] = ()
    transaction: Sequence[int] | None = None
    """The first and last cycles that the case marked with `Rig.in_view`, if it passed."""
    is_error: bool = False
    """The failure is that the test could not run to its end."""


@dataclass(frozen=True)
class Outcome:
    """One testbench at one configuration."""

    block: str
    config: Config
    verdicts: Sequence[Verdict]
    folder: Path
    top: str | None = None
    """What the block was part of, if it was not alone."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Where each file of the run went, by its usual name."""
    stopped: bool = False
    """Whether the simulator was interrupted or killed, which says nothing of the design."""

    @property
    def failures(self) -> list[str]:
        return [verdict.failure for verdict in self.verdicts if verdict.failure]

    @property
    def passed(self) -> bool:
        return bool(self.verdicts) and not self.failures

    @property
    def parameters(self) -> str:
        text = " ".join(differences(self.config)) or "defaults"
        return f"{text}, in {self.top}" if self.top else text


def read_verdicts(folder: Path, tests: Sequence[str]) -> list[Verdict]:
    """A test has passed only if cocotb's results list it, with no failure, error or skip."""
    try:
        listed = {
            node.get("name"): node for node in ElementTree.parse(folder / "results.xml").iter("testcase")
        }
    except (OSError, ElementTree.ParseError):
        listed = {}
    verdicts = []
    for test in tests:
        node, own = listed.get(test), folder / f"{test}.json"
        if node is None:
            tail = "\n".join(
                (folder / "log.txt").read_text(encoding="utf-8", errors="replace").splitlines()[-8:]
            )
            failure = f"the simulation gave no result for it. Its log ends:\n{tail}"
            verdicts.append(Verdict(test, failure, is_error=True))
            continue
        report: dict[str, Any] = (
            json.loads(own.read_text(encoding="utf-8"))
            if own.exists()
            else {"failure": "it did not start", "is_error": True}
        )
        for problem in (child for child in node if child.tag in ("failure", "error", "skipped")):
            report.setdefault("failure", f"{problem.tag}: {' '.join(problem.attrib.values())}")
        verdicts.append(Verdict(test, seconds=float(node.get("time", 0)), **report))
    return verdicts


def table(outcomes: Sequence[Outcome]) -> str:
    rows = [
        (
            outcome.block,
            shorten(outcome.parameters, 70, placeholder=" …"),
            f"{len(outcome.verdicts) - len(outcome.failures)}/{len(outcome.verdicts)}",
            sum(verdict.cycles for verdict in outcome.verdicts),
            sum(verdict.seconds for verdict in outcome.verdicts),
            "PASS" if outcome.passed else "FAIL",
        )
        for outcome in outcomes
    ]
    return tabulate(
        rows, ("block", "parameters", "tests", "cycles", "seconds", "result"), floatfmt=".1f", intfmt=","
    )


def _totals(verdicts: Sequence[Verdict]) -> dict[str, str]:
    failed = [verdict.is_error for verdict in verdicts if verdict.failure]
    return {
        "tests": str(len(verdicts)),
        "failures": str(failed.count(False)),
        "errors": str(failed.count(True)),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }


def write_junit(outcomes: Sequence[Outcome], path: Path) -> Path:
    """Returns where it went."""
    every_verdict = [verdict for outcome in outcomes for verdict in outcome.verdicts]
    root = ElementTree.Element("testsuites", {"name": "dojix", **_totals(every_verdict)})
    for outcome in outcomes:
        suite = ElementTree.SubElement(
            root, "testsuite", _totals(outcome.verdicts), name=f"{outcome.block} ({outcome.parameters})"
        )
        for verdict in outcome.verdicts:
            node = ElementTree.SubElement(
                suite, "testcase", classname=outcome.block, name=verdict.test, time=f"{verdict.seconds:.3f}"
            )
            if verdict.failure:
                tag, message = "error" if verdict.is_error else "failure", verdict.failure.splitlines()[0]
                ElementTree.SubElement(node, tag, message=message).text = verdict.failure
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub(
        lambda found: ascii(found[0])[1:-1], ElementTree.tostring(root, encoding="unicode")
    )
    return outputs.write(path, f"<?xml version='1.0' encoding='utf-8'?>\n{text}\n", _is_junit)
