"""The queue of commands before the packer's or the unpacker's walker."""

from typing import Any

from amaranth import Module
from amaranth.lib.fifo import SyncFIFO


def queue_commands(m: Module, command: Any, walker: Any, *, waiting: int) -> SyncFIFO:
    """Adds the queue and `walker`. The command at work stays at the head, and `waiting` fit behind it."""
    m.submodules.commands = commands = SyncFIFO(width=command.payload.shape().size, depth=waiting + 1)
    m.submodules.walker = walker
    m.d.comb += [
        commands.w_data.eq(command.payload),
        commands.w_en.eq(command.valid),
        command.ready.eq(commands.w_rdy),
        walker.i.payload.eq(commands.r_data),
        walker.i.valid.eq(commands.r_rdy),
        commands.r_en.eq(walker.i.ready),
    ]
    return commands
