"""Fetches the pinned tools from conda-forge into the user's cache, and runs them."""

import asyncio
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import conda, process
from .cache import cache_root, entry, say
from .errors import ToolError, unknown

OLDEST_VERILATOR = (5, 36)  # What cocotb 2 needs.
_DOWNLOADS = "conda/packages"


@dataclass(frozen=True)
class Toolchain:
    """A program, and the conda-forge packages that it needs to work."""

    program: str
    packages: tuple[str, ...]
    folder: str = "bin"
    """Where the packages put `program`. For a library, that names a header in `include`."""

    def prefix(self) -> Path | None:
        """Where the tools are installed, fetching them if need be; None if they are to come from PATH."""
        source = os.environ.get("DOJIX_TOOLS") or "pinned"
        if source not in ("pinned", "path"):
            raise unknown("DOJIX_TOOLS", source, ("pinned", "path"))
        if source == "path":
            return None
        if not re.fullmatch(r"[\w/.+@-]+", str(cache_root())):
            raise ToolError(
                f"make cannot build in {str(cache_root())!r}: set DOJIX_CACHE to a folder whose path has "
                "no spaces or special characters"
            )
        return _checked_once(self, cache_root())

    def install(self, *, thorough: bool) -> tuple[Path, bool]:
        """Fetches the tools if they are missing or damaged. Returns where they are, and whether it did."""
        fetched = []

        def fetch(prefix: Path) -> None:
            self._fetch(prefix)
            fetched.append(prefix)

        def is_intact(prefix: Path) -> bool:
            intact = conda.check(prefix, cache_root() / _DOWNLOADS, thorough=thorough)
            return intact and (prefix / self.folder / self.program).exists()

        return entry("tools", self.packages, fetch, is_intact), bool(fetched)

    def _fetch(self, prefix: Path) -> None:
        import rattler  # Slow to import, and needed once.

        async def install() -> None:
            gateway = rattler.Gateway(cache_dir=cache_root() / "conda" / "index")
            virtual = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], self.packages, gateway, virtual_packages=virtual)
            await rattler.install(
                records,
                prefix,
                cache_dir=cache_root() / _DOWNLOADS,
                show_progress=sys.stderr.isatty(),
            )

        say(f"Fetching {', '.join(self.packages)} from conda-forge into {prefix} (first use only)")
        try:
            asyncio.run(install())
        except Exception as error:  # rattler's errors have no common base.
            raise ToolError(
                f"could not fetch {self.program} from conda-forge: {error}\n"
                "Run again to retry, or set DOJIX_TOOLS=path to use your own."
            ) from error

    def run(self, *command: str | Path, cwd: Path | None = None) -> str:
        """Runs one of the tools, and returns what it printed."""
        prefix = self.prefix()
        try:
            return self._run(command, cwd)
        except (ToolError, OSError):
            # Reading every file takes seconds, so it waits until a tool has failed.
            if not prefix:
                raise
            _, repaired = self.install(thorough=True)
            if not repaired:
                raise
        return self._run(command, cwd)

    def environment(self, program: str | Path) -> dict[str, str]:
        """The variables to run one of the tools with."""
        environment = dict(os.environ)
        environment.pop("MAKEFLAGS", None)  # Those of the project's Makefile are not for Verilator's.
        if prefix := self.prefix():
            environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment.get('PATH', os.defpath)}"
            # The tools bring their own Verilator and Python, which a cocotb run's settings would mislead.
            for name in ("VERILATOR_ROOT", "PYTHONHOME", "PYTHONPATH"):
                environment.pop(name, None)
        if not shutil.which(program, path=environment.get("PATH")):
            raise ToolError(f"{program} is not on PATH; unset DOJIX_TOOLS to have it fetched")
        return environment

    def _run(self, command: Sequence[str | Path], cwd: Path | None) -> str:
        environment = self.environment(command[0])
        lines: list[str] = []
        if status := process.run(command, cwd=cwd, env=environment, on_line=lines.append):
            tail = "\n".join(line.rstrip()[:300] for line in lines[-40:])
            raise ToolError(f"{command[0]} failed with status {status}:\n{tail}")
        return "".join(lines)


@cache
def _checked_once(toolchain: Toolchain, _root: Path) -> Path:
    """Installs or checks the tools once a process. `_root` is only part of the memo's key."""
    return toolchain.install(thorough=False)[0]


VERILATOR = Toolchain("verilator", ("verilator=5.052", "gxx=16.2", "lz4-c", "zlib"))
YOSYS = Toolchain("yosys", ("yosys=0.69",))
MPICH = Toolchain("mpiexec", ("mpich=4.3",))
ICARUS = Toolchain("iverilog", ("iverilog=13_0",))
HOST_LIBRARIES = Toolchain("fmt", ("fmt=12.2", "magic_enum=0.9.8", "nlohmann_json=3.12"), "include")
"""The headers that a Metalium host program needs."""


def python_tool(name: str) -> Path:
    """A program of the `signoff` extra, which pip puts beside this Python."""
    if not (path := Path(sysconfig.get_path("scripts"), name)).exists():
        raise ToolError(f"{name} is missing: run `make venv-dev`, or install Dojix with its `signoff` extra")
    return path


@cache
def version(toolchain: Toolchain) -> str:
    """The program's own version line, which is among the inputs of whatever it makes."""
    line = toolchain.run(toolchain.program, "--version").strip()
    number = re.match(r"Verilator (\d+)\.(\d+)", line)
    if number and tuple(map(int, number.groups())) < OLDEST_VERILATOR:
        raise ToolError(f"{line} is older than 5.036; unset DOJIX_TOOLS to have a recent one fetched")
    return line
