"""Builds a design for cocotb, and runs a test module on it through cocotb-test."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import cocotb
import find_libpython
from cocotb_test import simulator

from ...sim.tools import process, verilator
from ...sim.tools.cache import cached, entry, say
from ...sim.tools.errors import ToolError, UsageError
from ...sim.tools.toolchain import ICARUS
from ...sim.verilog.emit import Design
from ...sim.verilog.initial_values import without_initial_values
from ...sim.verilog.visibility import verilator_files
from ..kit.cases import FOUR_STATE_VARIABLE
from .taps import with_taps

COCOTB = Path(cocotb.__file__).parent
VPI_LIBRARY = "libcocotbvpi_verilator.so"


def bytecode_folder() -> Path:
    """Where the simulators' Python keeps what it has compiled."""
    return entry("bytecode", sys.version, make=lambda _: None, is_intact=lambda _: True)


def build(design: Design, *, waves: bool, coverage: bool = False, taped: bool = False) -> Path:
    # The library is copied, so that the build depends on content alone and not on where Python is.
    sources = {
        "main.cpp": (COCOTB / "share/lib/verilator/verilator.cpp").read_bytes(),
        VPI_LIBRARY: (COCOTB / "libs" / VPI_LIBRARY).read_bytes(),
        "cocotb-version": version("cocotb"),
    }
    options = ["--vpi", "-LDFLAGS", "-L. -lcocotbvpi_verilator -Wl,--allow-shlib-undefined"]
    options += verilator.TRACE_OPTIONS if waves else ()
    options += verilator.COVERAGE_OPTIONS if coverage else ()
    if taped:
        sources["cocotb_main.h"] = sources["main.cpp"]
        sources["main.cpp"] = Path(__file__).with_name("tape.cpp").read_bytes()
        options += ["-CFLAGS", "-Dvpi_get_value=unrecorded_get_value -Dvpi_put_value=unrecorded_put_value"]
    # Python takes most of a cocotb run's time, so a quick build matters more than a quick model.
    return verilator.build(
        design.top.name, verilator_files(design, ports=True) | sources, options, optimise=False
    )


@dataclass(frozen=True, kw_only=True)
class Verilator:
    """Registers and memories start at random values, whatever their initial ones."""

    coverage: bool = False
    taped: bool = False
    """The simulator can record a run and replay it, as `tape.cpp` describes."""
    arguments: tuple[str, ...] = ()
    brief: bool = False
    """The run shows no progress, and ends at its first failure."""

    @property
    def environment(self) -> dict[str, str]:
        # Without the first, the clock runs in Python.
        return {"COCOTB_TRUST_INERTIAL_WRITES": "1", "COCOTB_MAX_FAILURES": str(int(self.brief))}

    def command(self, design: Design, *, seed: int, trace: str | None) -> list[str]:
        design = without_initial_values(design)
        design = with_taps(design) if trace else design
        model = build(design, waves=bool(trace), coverage=self.coverage, taped=self.taped)
        random = ["+verilator+rand+reset+2", f"+verilator+seed+{seed % 0x7FFFFFFF + 1}"]
        return [str(model), *random, *self.arguments, *(["--trace", "--trace-file", trace] if trace else [])]


class Icarus:
    """Registers and memories start as X. An X on any output fails the test, but for an idle payload."""

    brief = False

    @property
    def environment(self) -> dict[str, str]:
        return {FOUR_STATE_VARIABLE: "1"}

    def command(self, design: Design, *, seed: int, trace: str | None) -> list[str]:
        if trace:
            raise UsageError("only Verilator writes waves")
        files = {**without_initial_values(design).files, "options.f": "+timescale+1ns/1ps\n"}

        def make(folder: Path) -> None:
            say(f"Building {design.top.name} with Icarus")
            for name, text in files.items():
                (folder / name).write_text(text, encoding="utf-8")
            ICARUS.run(
                "iverilog",
                "-g2005",
                "-coptions.f",
                "-s",
                design.top.name,
                "-omodel",
                *design.files,
                cwd=folder,
            )

        model, prefix = cached("builds", (ICARUS, files), "model", make), ICARUS.prefix()
        library = COCOTB / "libs/libcocotbvpi_icarus.so"
        return [str(prefix / "bin/vvp") if prefix else "vvp", "-n", "-m", str(library), str(model)]


Simulator = Verilator | Icarus
SIMULATORS: Mapping[str, Simulator] = {"verilator": Verilator(), "icarus": Icarus()}


class Prebuilt(simulator.Verilator):
    """cocotb-test's runner, but with a cached build, logging to a file and leaving Ctrl-C alone."""

    def __init__(
        self,
        model: Path,
        *,
        top: str,
        module: str,
        folder: Path,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        on_line: Callable[[str], None],
    ) -> None:
        if not find_libpython.find_libpython():
            raise ToolError("cocotb needs this Python's shared library, libpython, which is not installed")
        super().__init__(toplevel=top, module=module, sim_build=str(folder), waves=False)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self.old_sigint_h)
            signal.signal(signal.SIGTERM, self.old_sigterm_h)
        self.logger.disabled = True
        self._command = [str(model), *arguments]
        self._environment, self._on_line = environment, on_line

    def set_env(self) -> None:
        super().set_env()
        # cocotb-test lets the caller's environment win, where a stray variable could filter out the tests.
        stray = {name for name in os.environ if name.startswith("COCOTB_")}
        for name in stray - {"COCOTB_TOPLEVEL", "COCOTB_TEST_MODULES", "COCOTB_LOG_LEVEL"}:
            del self.env[name]
        libraries = [self.lib_dir, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self.env |= {
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
            "COCOTB_ANSI_OUTPUT": "0",
            "PYTHONUNBUFFERED": "1",
            # cocotb rewrites every module that a testbench imports, which takes seconds unless it is kept.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(bytecode_folder()),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # It uses pytest only for that.
            "OPENBLAS_NUM_THREADS": "1",
            **self._environment,
        }

    def build_command(self) -> list[list[str]]:
        return [self._command]

    def run(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Gives no verdict. cocotb-test's own passes a test that could not start, or a run of no tests."""
        self.set_env()
        self.execute(self.build_command())

    def execute(self, cmds: list[list[str]]) -> None:
        with Path(self.sim_dir, "log.txt").open("w", buffering=1, encoding="utf-8") as log:

            def record(line: str) -> None:
                log.write(line)
                self._on_line(line)

            self.status = process.run(cmds[0], cwd=Path(self.sim_dir), env=self.env, on_line=record)
