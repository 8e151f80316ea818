"""Builds the program that every node runs: the firmware, and the vector kernels that a plan calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from .....hw.config import NodeConfig
from ....d1.build import SOFTWARE, compile_cached, link_objects
from ....programs.compiler import Options
from ....programs.elf import Executable
from ..machine import STACK_BYTES
from ..tasks import Kernel, Plan, RunKernel
from .kernels import assembly

BAD_INDEX = 3
"""The exit status of a thread that finds a gather's index out of range."""

_FIRMWARE = ("interpreter.c", "multiply.S", "pack.c")


@dataclass(frozen=True)
class Program:
    executable: Executable
    kernels: Mapping[Kernel, str]

    @property
    def nbytes(self) -> int:
        """The SRAM that it takes, from address 0."""
        return max(segment.address + segment.size for segment in self.executable.segments)


@cache
def _firmware(config: NodeConfig) -> list[Path]:
    options = Options(defines=(f"NN_SETS={config.sets}", f"NN_BAD_INDEX={BAD_INDEX}"))
    return [compile_cached(SOFTWARE / "nn" / name, config, options) for name in _FIRMWARE]


def build_program(plan: Plan, config: NodeConfig, routines: set[str]) -> Program:
    """`routines` are those of the firmware that the commands name. The linker drops the rest."""
    calls = (call for task in plan.tasks for call in task.calls if isinstance(call, RunKernel))
    kernels = {
        kernel: f"nn_kernel_{n}" for n, kernel in enumerate(dict.fromkeys(call.kernel for call in calls))
    }
    if not all(path.exists() for path in _firmware(config)):  # The cache has been cleaned.
        _firmware.cache_clear()
    with TemporaryDirectory(prefix="dojix-") as folder:
        source = Path(folder) / "kernels.S"
        source.write_text(assembly(kernels), encoding="utf-8")
        executable = link_objects(
            [source],
            _firmware(config),
            config,
            threads=config.threads,
            stack=STACK_BYTES,
            keep=[*sorted(routines), *list(kernels.values())[:1]],
        )
    return Program(executable, kernels)
