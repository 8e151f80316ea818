"""Start a command on several MPI ranks, with MPICH."""

import argparse
import os
import shutil

from ..sim.tools.errors import ToolError, UsageError
from ..sim.tools.toolchain import MPICH

MOST_RANKS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", type=int, default=2, metavar="RANKS", dest="ranks", help="default: 2")
    parser.add_argument("--hosts", metavar="A,B", help="machines to spread them over; default: this one")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: python examples/tile.py")


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= arguments.ranks <= MOST_RANKS:
        raise UsageError(f"-n must be 1 to {MOST_RANKS}, not {arguments.ranks}")
    if not arguments.command or not shutil.which(arguments.command[0]):
        raise UsageError(f"mpiexec needs a program to run, not {' '.join(arguments.command)!r}")
    environment = dict(os.environ)
    if prefix := MPICH.prefix():
        environment["MPI4PY_LIBMPI"] = str(prefix / "lib/libmpi.so.12")
    if not (mpiexec := shutil.which("mpiexec", path=prefix and prefix / "bin")):
        raise ToolError("mpiexec is not on PATH; unset DOJIX_TOOLS to have it fetched")
    hosts = ["-hosts", arguments.hosts] if arguments.hosts else []
    os.execve(mpiexec, [mpiexec, "-n", str(arguments.ranks), *hosts, *arguments.command], environment)
