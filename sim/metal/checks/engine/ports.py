"""The format that a card keeps for Src A, for Src B and for the packer."""

from dataclasses import dataclass

from .....hw.tensix.isa import Processor
from .....hw.tensix.tiles import DataFormat
from ....golden.tile_formats import NAMES
from ...machine.history import CoreHistory

_ALIKE = ({DataFormat.Float32, DataFormat.Tf32}, {DataFormat.Int32, DataFormat.UInt32})


@dataclass
class Port:
    """One of the three. `reconfig` is the call that changes its format."""

    history: CoreHistory
    processor: Processor
    name: str
    reconfig: str
    buffer: int | None = None
    """The one whose format it has, since the call at `pc`."""
    pc: int = 0
    skipped: tuple[int, int, int] | None = None
    """The pc, old buffer and new buffer of a later reconfig that did nothing."""

    def configure(self, pc: int, buffer: int, old: int | None) -> bool:
        """Returns whether it acts. A card compares the two buffers' formats, and not the one that it has."""
        formats = (self._format(old), self._format(buffer))
        is_refused = self.processor is Processor.PACK and None in formats
        if old is not None and (formats[0] is formats[1] or is_refused):
            self.skipped = pc, old, buffer
        else:
            self.buffer = buffer
            self.pc = pc
            self.skipped = None
        return self.skipped is None

    def suits(self, buffer: int) -> bool:
        """Older kernels start up with buffers that they lack, and what a card then has is unknown."""
        formats = {self._format(self.buffer), self._format(buffer)}
        return None in formats or len(formats) == 1 or formats in _ALIKE

    def describe(self, buffer: int) -> str:
        format = self._format(buffer)
        return f"cb {buffer}, which holds {NAMES[format]}" if format is not None else f"cb {buffer}"

    def explain(self, buffer: int) -> str:
        """Why it does not suit the buffer."""
        format = self._format(self.buffer)
        assert format is not None
        where = self.history.where(self.processor, self.pc)
        text = f"{where} set {self.name} to {NAMES[format]}, for cb {self.buffer}"
        if self.skipped and self._format(self.skipped[2]) is self._format(buffer):
            pc, old, _ = self.skipped
            reason = "has the new format too" if self._format(old) is not None else "does not exist"
            where = self.history.where(self.processor, pc)
            text += f", and the reconfig at {where} does nothing, because its old buffer, cb {old}, {reason}"
        return text

    def _format(self, buffer: int | None) -> DataFormat | None:
        return self.history.buffers[buffer].plan.format if buffer in self.history.buffers else None
