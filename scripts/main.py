"""Open RTL for Dojo D1 and Tensix style accelerators."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from ..sim.errors import ToolError, UsageError
from .options import spread_settings

VERBS = (
    "list",
    "verilog",
    "sim",
    "waves",
    "run",
    "mpiexec",
    "project",
    "synth",
    "bench",
    "formal",
    "coverage",
    "mutate",
    "sweep",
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


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 for a failed check or tool, and 2 for a wrong call."""
    # Unwinding, as for Ctrl-C, stops the tool that is running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    gc.set_threshold(100_000)  # A netlist is millions of small objects, and few are garbage.
    try:
        arguments = _parser().parse_args(spread_settings(sys.argv[1:] if argv is None else argv))
        status = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As in `dojix list sram | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    except UsageError as error:
        message, status = str(error).replace("\n", "\\n"), 2
    except ToolError as error:
        message, status = str(error), 1
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    print(f"dojix: {message}", file=sys.stderr)
    return status
