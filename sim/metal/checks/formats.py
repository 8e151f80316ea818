"""Finds, from the events, a tensor whose pages go through a circular buffer of another format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import TILE_BYTES, WORD_FORMATS, DataFormat
from ...golden.tile_formats import NAMES
from ..build.plan import BufferPlan, Extent
from ..diagnosis.incidents import Incident, found_in
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.calls import Call, TileOp, as_calls, has_op
from ..machine.history import Batch, CoreHistory, span
from .transfers import NO_EXTENT, Transfers

_ALIKE = ({DataFormat.Float32, DataFormat.Tf32}, {DataFormat.Int32, DataFormat.UInt32})
_UNSIGNED = (DataFormat.UInt32, DataFormat.UInt16, DataFormat.UInt8)
_ENGINE = {
    True: (Processor.UNPACK, (TileOp.UNPACK_A, TileOp.UNPACK_B)),
    False: (Processor.PACK, (TileOp.PACK_WRITE,)),
}
"""The calls that take up what a read brings, and those that make what a write sends."""


def _agree(tensor: DataFormat | None, other: DataFormat) -> bool:
    """A raw buffer agrees with anything, and unsigned integers may be the bits of any format as wide."""
    if tensor is None or tensor is other or {tensor, other} in _ALIKE:
        return True
    return tensor in _UNSIGNED and TILE_BYTES[tensor] == TILE_BYTES[other]


def _suits(extent: Extent, buffer: BufferPlan) -> bool:
    is_packed = extent.format in _UNSIGNED and extent.page_size == buffer.page_size
    return is_packed or _agree(extent.format, buffer.format)


def _holds(buffer: BufferPlan, addresses: NDArray[Any]) -> NDArray[np.bool_]:
    return (addresses >= span(buffer).start) & (addresses < span(buffer).stop)


@dataclass(frozen=True)
class _Flow:
    """The transfers between a tensor and a circular buffer, in one direction. `call` is the first of them."""

    history: CoreHistory
    processor: Processor
    call: Call
    extent: Extent
    buffer: BufferPlan
    reads: bool
    suits: bool
    """Whether the formats agree."""

    @property
    def message(self) -> str:
        action = ("reads {} into {}" if self.reads else "writes {} from {}").format(
            self.extent.name, f"cb {self.buffer.index}, which holds {NAMES[self.buffer.format]}"
        )
        return f"{action}: a transfer converts nothing, so give both the same format"

    @property
    def fault(self) -> Incident:
        return found_in(
            self.history, self.processor, self.call, Cause.BAD_FORMAT, self.message, buffer=self.buffer.index
        )


Side = tuple[Place, int, bool]
"""One end of a circular buffer: its core, its index, and True for the end that reads fill."""


class FormatChecker:
    """Follows which tensors flow through each circular buffer, and compares their formats.

    A buffer's format matters once the tile engine uses it, or a kernel takes its tile size for the tensor's.
    Where a kernel may have meant the mismatch, it is only a warning.
    """

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._flows: defaultdict[Side, dict[str, _Flow]] = defaultdict(dict)
        self._computed: set[Side] = set()
        self._moved: Counter[tuple[str, bool]] = Counter()
        """The bytes that were read from each tensor, and written to it."""

    def feed(self, history: CoreHistory, batch: Batch, transfers: Sequence[Transfers]) -> Iterator[Incident]:
        for each in transfers:
            self._note_flows(each)
        for buffer in history.plan.buffers:
            for reads in (True, False):
                side = history.core, buffer.index, reads
                if side not in self._computed:
                    self._note_engine(history, batch, buffer, side)
                if side in self._computed:
                    yield from self._check_computed(list(self._flows[side].values()))

    def finish(self) -> Iterator[Incident]:
        """Once every kernel has ended, judges the buffers that the tile engine did not use."""
        for (core, index, reads), flows in self._flows.items():
            if {(core, index, True), (core, index, False)} & self._computed:
                continue
            sources = [] if reads else list(self._flows.get((core, index, True), {}).values())
            for flow in flows.values():
                extent = flow.extent
                buffer = flow.buffer
                by_its_tiles = flow.call.b == buffer.tile.size(buffer.format) < extent.page_size
                if not flow.suits and by_its_tiles and self._moved[extent.name, reads] < extent.size:
                    yield flow.fault
                elif sources and not any(self._copies(source, flow) for source in sources):
                    source = sources[0].extent.name
                    self._warn(flow, f"copies {source} to {extent.name}, and a transfer converts nothing")

    def _note_flows(self, transfers: Transfers) -> None:
        history = transfers.history
        numbers = transfers.remote.extent
        for number, reads in set(zip(numbers.tolist(), transfers.reads.tolist(), strict=True)):
            if number == NO_EXTENT:
                continue
            extent = transfers.kernel.extents[number]
            chosen = (numbers == number) & (transfers.reads == reads)
            self._moved[extent.name, reads] += int(transfers.size[chosen].sum())
            for buffer in history.plan.buffers:
                flows = self._flows[history.core, buffer.index, reads]
                here = chosen & _holds(buffer, transfers.local.address)
                if extent.name in flows or not here.any():
                    continue
                call = transfers.call(int(here.argmax()))
                # Buffers may share memory, and the transfer may be for any of them.
                suits = any(call.a in span(each) and _suits(extent, each) for each in history.plan.buffers)
                flows[extent.name] = _Flow(history, transfers.processor, call, extent, buffer, reads, suits)

    def _note_engine(self, history: CoreHistory, batch: Batch, buffer: BufferPlan, side: Side) -> None:
        """Notes whether the tile engine has used this end of the buffer."""
        processor, ops = _ENGINE[side[-1]]
        if (events := batch.events.get(processor)) is None:
            return
        if not len(events := events[has_op(events, *ops) & _holds(buffer, events["a"])]):
            return
        self._computed.add(side)
        call = as_calls(events[:1])[0]
        sharers = [each for each in history.plan.buffers if call.a in span(each)]
        if buffer.tensor_format and not any(_agree(buffer.tensor_format, each.format) for each in sharers):
            ours = NAMES[buffer.format]
            theirs = NAMES[buffer.tensor_format]
            text = f"uses cb {buffer.index} as {ours}, but the tensor that it sits on holds {theirs}"
            self._warnings.report(
                Mistake(Rule.MIXED_FORMATS, history, processor, call.pc, call.cycle, text), text
            )

    def _check_computed(self, flows: Sequence[_Flow]) -> Iterator[Incident]:
        """Judges the flows at an end that the tile engine uses."""
        for flow in flows:
            if flow.suits:
                continue
            is_bit_cast = {flow.extent.format, flow.buffer.format} <= set(WORD_FORMATS)
            if is_bit_cast or _may_convert(flow) or any(other.suits for other in flows):
                self._warn(flow, flow.message)
            else:
                yield flow.fault

    @staticmethod
    def _copies(source: _Flow, target: _Flow) -> bool:
        """Whether the one's bytes may be right for the other."""
        first = source.extent.format
        second = target.extent.format
        if first is None or second is None or _may_convert(source) or _may_convert(target):
            return True
        return _agree(first, second) or _agree(second, first)

    def _warn(self, flow: _Flow, text: str) -> None:
        mistake = Mistake(
            Rule.MIXED_FORMATS, flow.history, flow.processor, flow.call.pc, flow.call.cycle, text
        )
        self._warnings.report(mistake, text)


def _may_convert(flow: _Flow) -> bool:
    """A data mover that has stored to L1 may have converted the elements itself."""
    return bool(flow.history.get("status", flow.processor, "stores"))
