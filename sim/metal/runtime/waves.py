"""Traces chosen cores over a window of a run, to FST files with GTKWave save files."""

import shlex
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ....hw.tensix.grid.floorplan import Place
from ...engine.native import Trace
from ...runtime.arguments import MOST_CYCLES, File, as_integer, as_paths
from ...runtime.errors import DeviceError
from ...tools.cache import say
from ...tools.gtkwave import is_waves_file
from ...tools.outputs import SCRATCH, Folder
from ...verilog.gtkwave import write_save_file
from ..cores import CoreRangeSet, Cores
from ..machine.grid import GridMachine

DEFAULT_WINDOW = 10_000
MAX_CORES = 4


@dataclass(frozen=True)
class Waves:
    """Writes `core_<x>_<y>.fst` into `folder`, for the cycles from `start` until `stop`.

    By default it traces every core that has a kernel, for `DEFAULT_WINDOW` cycles.
    """

    folder: File
    cores: "Cores | None" = None
    _: KW_ONLY
    start: int = 0
    stop: int | None = None


class Recording:
    """The waves of one run.

    They are made in a staging folder, and moved into place when the run has ended.
    """

    def __init__(self, waves: Waves | File, machine: GridMachine, working: Sequence[Place]) -> None:
        waves = waves if isinstance(waves, Waves) else Waves(waves)
        self._machine = machine
        self._folder = as_paths([waves.folder])[0]
        start = as_integer("the waves' start", waves.start, 0, MOST_CYCLES - 1)
        stop = min(start + DEFAULT_WINDOW, MOST_CYCLES) if waves.stop is None else waves.stop
        stop = as_integer("the waves' stop", stop, start + 1, MOST_CYCLES)
        cores = working if waves.cores is None else CoreRangeSet(waves.cores)
        if not 1 <= len(cores) <= MAX_CORES:
            raise DeviceError(
                f"waves take 1 to {MAX_CORES} cores, not {len(cores)}: choose them with Waves(folder, cores)"
            )
        self._nodes = {core: machine.node(core) for core in cores}
        if self._folder.suffix == ".fst" or self._folder.is_file():
            raise DeviceError(f"waves go into a folder, and {self._folder} is the name of a file")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._staging = TemporaryDirectory(dir=self._folder, prefix=SCRATCH)
        except OSError as error:
            raise DeviceError(f"cannot write waves into {self._folder}: {error.strerror}") from None
        self.trace = Trace(list(self._nodes.values()), Path(self._staging.name), stop, start)

    def close(self) -> None:
        self._staging.cleanup()

    def publish(self, end: int, *, failed: bool) -> dict[Place, Path]:
        """Moves the finished traces into place. A failed run's go beside any earlier ones."""
        start = self.trace.start
        stop = min(self.trace.stop, end)
        if start >= stop:
            say(f"No waves: the run ended at cycle {end}, before cycle {start}")
            return {}
        files = {}
        with Folder(self._folder, is_waves_file) as folder:
            for (x, y), node in self._nodes.items():
                name = f"core_{x}_{y}.fst"
                name = f"core_{x}_{y}.failed.fst" if failed and (self._folder / name).exists() else name
                files[x, y] = folder.place(self.trace.folder / f"node_{node}.fst", name)
                save_file = write_save_file(folder, self._machine.design.top, files[x, y], stop - start)
                say(f"Waves of cycles {start}:{stop}: gtkwave {shlex.quote(str(save_file))}")
        return files
