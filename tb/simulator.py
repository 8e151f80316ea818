"""Builds a design for cocotb, and runs a test module on it through cocotb-test."""

import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import cocotb
import find_libpython
from cocotb_test import simulator

from ..sim.engine import process, verilator
from ..sim.engine.emit import Design
from ..sim.errors import ToolError

COCOTB = Path(cocotb.__file__).parent
VPI_LIBRARY = "libcocotbvpi_verilator.so"


def build(design: Design, *, waves: bool) -> Path:
    # The library is copied, so that the build depends on content alone and not on where Python is.
    sources = {
        "main.cpp": (COCOTB / "share/lib/verilator/verilator.cpp").read_bytes(),
        VPI_LIBRARY: (COCOTB / "libs" / VPI_LIBRARY).read_bytes(),
        "cocotb-version": version("cocotb"),
    }
    options = ["--vpi", "-LDFLAGS", "-L. -lcocotbvpi_verilator -Wl,--allow-shlib-undefined"]
    # Python takes most of a cocotb run's time, so a quick build matters more than a quick model.
    return verilator.build(
        design, sources, [*options, *(verilator.TRACE_OPTIONS if waves else ())], optimise=False
    )


class Prebuilt(simulator.Verilator):
    """cocotb-test's Verilator, but running a cached build, logging to a file and leaving Ctrl-C alone."""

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
            "COCOTB_TRUST_INERTIAL_WRITES": "1",  # Or the clock runs in Python.
            "COCOTB_ANSI_OUTPUT": "0",
            "PYTHONUNBUFFERED": "1",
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
