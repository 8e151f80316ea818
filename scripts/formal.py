"""Prove properties of the blocks for all time, with SymbiYosys."""

import argparse
from functools import partial
from pathlib import Path

from tabulate import tabulate

from ..sim.catalogue import BLOCKS
from ..sim.tools.cache import say
from ..sim.tools.errors import UsageError, unknown
from ..sim.tools.process import in_parallel
from ..tb.signoff.formal import PROOFS, models, prove
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="BLOCK", help=f"or a proof: {', '.join(PROOFS)}; default: all"
    )
    options.add_output(parser, Path("build/formal"))


def _select(names: list[str]) -> list[str]:
    chosen = []
    for name in names or PROOFS:
        if name not in (*PROOFS, *BLOCKS):
            raise unknown("block or proof", name, (*BLOCKS, *PROOFS))
        found = [each for each, proof in PROOFS.items() if name in (each, *proof.blocks)]
        if not found:
            raise UsageError(f"{name} has no proof; the proofs are {', '.join(PROOFS)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def run(arguments: argparse.Namespace) -> int:
    names = _select(arguments.names)
    rows = []
    jobs = (partial(prove, name, models(PROOFS[name].harness), arguments.output / name) for name in names)
    for name, result in zip(names, in_parallel(lambda job: job(), jobs), strict=True):
        if not (result.proved and result.covered):
            say(f"{name} failed. Its logs and any counterexample are in {arguments.output / name}")
        verdicts = ["PASS" if passed else "FAIL" for passed in (result.proved, result.covered)]
        rows.append((name, (PROOFS[name].harness.__doc__ or "").splitlines()[0], result.seconds, *verdicts))
    print(tabulate(rows, ("proof", "claim", "seconds", "proved", "covered"), floatfmt=".1f", maxcolwidths=70))
    return int(any("FAIL" in row for row in rows))
