"""Reads a simulation's verdicts, and reports many as a table and as JUnit XML."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any
from xml.etree import ElementTree

from tabulate import tabulate

from ..hw.config import Config
from ..sim.settings import differences


@dataclass(frozen=True)
class Verdict:
    test: str
    failure: str | None = None
    cycles: int = 0
    seconds: float = 0.0
    figures: Mapping[str, float] = field(default_factory=dict)
    covered: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    """One testbench at one configuration."""

    block: str
    config: Config
    verdicts: Sequence[Verdict]
    folder: Path
    top: str | None = None
    """What the block was part of, if it was not alone."""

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
            tail = "\n".join((folder / "log.txt").read_text(errors="replace").splitlines()[-8:])
            verdicts.append(Verdict(test, f"the simulation gave no result for it. Its log ends:\n{tail}"))
            continue
        report: dict[str, Any] = (
            json.loads(own.read_text()) if own.exists() else {"failure": "it did not start"}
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


def write_junit(outcomes: Sequence[Outcome], path: Path) -> None:
    root = ElementTree.Element("testsuites", name="dojix")
    for outcome in outcomes:
        counts = {"tests": str(len(outcome.verdicts)), "failures": str(len(outcome.failures))}
        suite = ElementTree.SubElement(
            root, "testsuite", counts, name=f"{outcome.block} ({outcome.parameters})"
        )
        for verdict in outcome.verdicts:
            node = ElementTree.SubElement(
                suite, "testcase", classname=outcome.block, name=verdict.test, time=f"{verdict.seconds:.3f}"
            )
            if verdict.failure:
                ElementTree.SubElement(
                    node, "failure", message=verdict.failure.splitlines()[0]
                ).text = verdict.failure
    ElementTree.indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
