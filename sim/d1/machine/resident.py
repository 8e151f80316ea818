"""Keeps one engine up for as long as a device is, and makes each launch on it a transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.config import LINE_BYTES
from ..buffers import SramImage, line_spans
from ..dram_buffers import DramSpace
from .mesh import Mesh


class ResidentMesh:
    """A device's `Mesh`, made at the first launch. The caller holds the device's lock."""

    def __init__(self, sram: SramImage, dram: DramSpace) -> None:
        self._sram = sram
        self._dram = dram
        self._mesh: Mesh | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the device makes an engine of its own."""
        return ResidentMesh, (self._sram, self._dram)

    def close(self) -> None:
        if self._mesh:
            self._mesh.engine.close()
        self._mesh = None

    @contextmanager
    def launch(self, make: Callable[[], Mesh], written: NDArray[np.bool_] | None) -> Iterator[Mesh]:
        """Gives the mesh just out of reset, with the buffers in it. An exception undoes all changes to them.

        By the end, `written` must flag every line of SRAM that has changed. None stands for all of them.
        """
        sram = self._sram
        floor = sram.floor
        stale = sram.stale.copy()
        sram.stale[:] = True  # Until the launch has succeeded.
        try:
            if self._mesh:
                kept = self._mesh.restart(floor)
            else:
                self._mesh = make()
                kept = sram.size
            mesh = self._mesh
            stale[: kept // LINE_BYTES] = True
            for span in line_spans(stale, floor):
                for node in mesh.nodes:
                    mesh.load(node, span.start, sram.image[mesh.first + node, span.start : span.stop])
            with self._dram.transaction():
                yield mesh
                self._read_back(mesh, written)
        except MemoryError:
            self.close()
            raise
        sram.stale[floor // LINE_BYTES :] = False

    def _read_back(self, mesh: Mesh, written: NDArray[np.bool_] | None) -> None:
        sram = self._sram
        floor = sram.floor
        spans = [range(floor, sram.size)]
        if written is not None:
            spans = line_spans(np.any(mesh.ranks.all_gather([written]), axis=0), floor)
        if len(spans) > len(sram.buffers):  # Scattered writes: one long read is quicker than so many.
            spans = [range(spans[0].start, spans[-1].stop)]
        if not any(spans):
            return
        # All is read before the image changes, in one step, so that Ctrl-C cannot leave it half done.
        first = spans[0].start
        content = sram.image[:, first : spans[-1].stop].copy()
        for span in spans:
            content[:, span.start - first : span.stop - first] = mesh.ranks.all_gather(
                mesh.read(node, span.start, len(span)) for node in mesh.nodes
            )
        sram.image[:, first : spans[-1].stop] = content
