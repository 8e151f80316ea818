"""Records FST waveforms of chosen nodes."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ...tools.errors import UsageError
from ...tools.gtkwave import is_waves_file
from ...tools.outputs import SCRATCH, Folder
from ...verilog.gtkwave import write_save_file
from .instance import ModelInstance, VerilatedInstance
from .topology import Topology


@dataclass(frozen=True)
class Trace:
    """Writes `node_<n>.fst`, and its save file, for each of `nodes` from cycle `start` until `stop`."""

    nodes: Collection[int]
    folder: Path
    stop: int
    start: int = 0

    def check(self, topology: Topology) -> None:
        if not 0 <= self.start < self.stop:
            raise UsageError(f"a trace needs 0 <= start < stop, not {self.start} and {self.stop}")
        for number in self.nodes:
            topology.node(number)


class OpenTrace:
    """A trace that is being written. Its files stay in a staging folder until they are complete."""

    def __init__(self, trace: Trace, copies: Mapping[int, ModelInstance]) -> None:
        self._trace = trace
        self._folder = trace.folder.absolute()
        self._tops = {f"node_{number}.fst": copy.design.top for number, copy in copies.items()}
        self._folder.mkdir(parents=True, exist_ok=True)
        # A TemporaryDirectory would be gone at exit before an engine that was left open is closed.
        self._staging = Path(mkdtemp(dir=self._folder, prefix=SCRATCH))
        for name, copy in zip(self._tops, copies.values(), strict=True):
            assert isinstance(copy, VerilatedInstance)
            copy.trace(self._staging / name, trace.start, trace.stop)

    def publish(self) -> None:
        """Moves the files into place. Call it after destroying the copies, which completes them."""
        if not self._staging.is_dir():  # The user has removed the folder.
            return
        with Folder(self._folder, is_waves_file) as folder:
            for name, top in self._tops.items():
                path = folder.place(self._staging / name, name)
                write_save_file(folder, top, path, self._trace.stop - self._trace.start)
        shutil.rmtree(self._staging)
