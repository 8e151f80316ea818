"""The host's side of the scenes that use `slots.h`."""

import numpy as np
from metal_scenes import Scenes

from dojix.hw.tensix.isa import Processor
from dojix.sim.metal.build.notes import Note
from dojix.sim.metal.build.tags import Tag, TransferFlag
from dojix.sim.metal.machine.calls import Control, NocOp, as_calls
from dojix.sim.metal.machine.history import CoreHistory

SOURCE, TARGET, SLOTS = 0x80000, 0x88000, 128
HERE, RIGHT, BELOW, ACROSS = (0, 0), (1, 0), (0, 1), (1, 1)
RIGHT_BANK = 1


def source(core):
    """A row of four words for each slot. No word is 0, or is on two cores."""
    return (1 + 1000 * (2 * core[1] + core[0]) + np.arange(4 * SLOTS, dtype=np.uint32)).reshape(SLOTS, 4)


def filled(core, count):
    """A target that has the first `count` slots of that core's source."""
    return source(core) * (np.arange(SLOTS) < count)[:, None]


class Slots(Scenes):
    def run(self, name, *, number=0):
        for core in self.device.cores:
            self.device.write_l1(core, SOURCE, source(core))
            self.device.write_l1(core, TARGET, 0 * source(core))
        return super().run(name, number=number)

    def target(self, core, address=TARGET):
        return self.device.read_l1(core, address, 16 * SLOTS, np.uint32).reshape(SLOTS, 4)

    def protocol(self, name, monkeypatch):
        """What the host is told of the reader's NoC calls: each one's op, flags and ids."""
        told, take = [], CoreHistory.take

        def spy(history):
            batch = take(history)
            if binary := history.binaries.get(Processor.NCRISC):
                calls = as_calls(batch.events[Processor.NCRISC])
                told.extend(_describe(call, binary) for call in calls if not binary.is_exit(call.pc))
            return batch

        monkeypatch.setattr(CoreHistory, "take", spy)
        self.run(name, number=RIGHT_BANK)
        return [text for text in told if text]


def _describe(call, binary):
    if call.op is Control.NOTE and call.a & 0xFF == Note.TRANSACTION:
        return f"{'write' if call.a >> 9 else 'read'} id {call.b}"
    if not isinstance(call.op, NocOp):
        return None
    flags = binary.tags[Tag.TRANSFER].get(call.pc, 0)
    is_wait = call.op.name.endswith(("BARRIER", "FLUSHED"))
    ids = [f"of {id}" for id in range(16) if is_wait and call.a >> id & 1]
    return " ".join([call.op.name, *(flag.name for flag in TransferFlag if flags & flag), *ids])
