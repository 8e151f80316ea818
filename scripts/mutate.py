"""Measure how many single faults in blocks' netlists their regressions catch."""

import argparse
from collections import Counter
from pathlib import Path

from ..sim.catalogue import select
from ..sim.tools import outputs
from ..sim.tools.cache import say
from ..tb.signoff.mutation import DEFAULT_COUNT, LEAST_SCORE, Campaign, Fate, Score
from . import options

_is_report = outputs.header(rf"({'|'.join(Fate)}): \w+\.v".encode())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_blocks(parser)
    options.add_count(parser, DEFAULT_COUNT, "mutants")
    options.add_seed(parser, None, "a new one whenever the block or its tests change")
    options.add_json(parser)
    options.add_record(parser)
    options.add_output(parser, Path("build/mutate"))


def _measure(block: str, arguments: argparse.Namespace) -> dict[str, float]:
    campaign = Campaign(block, arguments.count, arguments.seed)
    fates: Counter[Fate] = Counter()
    lines = []
    for mutant, fate in campaign.run():
        fates[fate] += 1
        lines.append(f"{fate}: {mutant.place}\n")
        say(f"  {block} ({mutant.number}/{len(campaign.mutants)}) {lines[-1].strip()}")
    outputs.write(arguments.output / f"{block}.txt", "".join(lines), _is_report)
    score = Score(fates)
    low, high = score.interval
    return {
        "seed": campaign.seed,
        **{fate.value: fates[fate] for fate in Fate},
        "n": score.trials,
        "mutation_score": round(score.fraction, 3),
        "low": round(low, 3),
        "high": round(high, 3),
    }


def run(arguments: argparse.Namespace) -> int:
    reports = {}
    for block in select(arguments.blocks):
        reports[block.name] = _measure(block.name, arguments)
        options.record(arguments, "mutation", block.name, reports[block.name])
    options.show(reports, arguments)
    return int(any(report["mutation_score"] < LEAST_SCORE for report in reports.values()))
