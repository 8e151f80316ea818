"""Open RTL for Dojo D1 and Tensix style accelerators."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from ..sim.tools.errors import UsageError
from .options import gather_compiler_flags, spread_settings

VERBS = (
    "list",
    "verilog",
    "sim",
    "waves",
    "run",
    "metal",
    "infer",
    "mpiexec",
    "project",
    "synth",
    "bench",
    "formal",
    "coverage",
    "mutate",
    "sweep",
    "clean",
    "cache",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="dojix", description=__doc__)
    parser.add_argument("--version", action="version", version=f"dojix {version('dojix')}")
    verbs = parser.add_subparsers(required=True, metavar="{" + ",".join(VERBS) + "}")
    for name in VERBS:
        verb = import_module(f".{name}", __package__)
        verb_parser = verbs.add_parser(name, help=verb.__doc__, description=verb.__doc__)
        verb.add_arguments(verb_parser)
        verb_parser.set_defaults(run=verb.run)
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parses the command line. The result's `run` attribute is the chosen verb's function."""
    verb = words[0] if words else None
    end = words.index("--") if verb == "metal" and "--" in words else len(words)
    own = spread_settings(words[:end])
    arguments = _parser().parse_args(gather_compiler_flags(own) if verb in ("run", "metal") else own)
    arguments.program_arguments = words[end + 1 :]
    return arguments
