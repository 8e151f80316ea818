"""Measure how many single faults in blocks' netlists their regressions catch."""

import argparse
from collections import Counter
from pathlib import Path

from ..sim.tools import outputs
from ..sim.tools.cache import say
from ..tb.harness import runner
from ..tb.signoff.mutation import LEAST_SCORE, Campaign, Fate
from . import options

_is_report = outputs.header(rf"({'|'.join(Fate)}): \w+\.v".encode())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_parts(parser)
    options.add_count(parser, 40, "mutants")
    options.add_seed(parser, runner.DEFAULT_SEED)
    options.add_json(parser)
    options.add_output(parser, Path("build/mutate"))


def run(arguments: argparse.Namespace) -> int:
    reports = {}
    for block in options.parts(arguments):
        campaign, fates, lines = Campaign(block, arguments.count, arguments.seed), Counter(), []
        for mutant, fate in campaign.run():
            fates[fate] += 1
            lines.append(f"{fate}: {mutant.place}\n")
            say(f"  {block} ({mutant.number}/{len(campaign.mutants)}) {lines[-1].strip()}")
        outputs.write(arguments.output / f"{block}.txt", "".join(lines), _is_report)
        score = fates[Fate.CAUGHT] / max(fates[Fate.CAUGHT] + fates[Fate.SURVIVED], 1)
        reports[block] = {**{fate.value: fates[fate] for fate in Fate}, "mutation_score": round(score, 3)}
    options.show(reports, arguments)
    return int(any(report["mutation_score"] < LEAST_SCORE for report in reports.values()))
