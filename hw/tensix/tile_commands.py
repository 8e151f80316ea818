"""The command queue in front of the packer's or the unpacker's walker."""

from amaranth import Module
from amaranth.lib import stream
from amaranth.lib.fifo import SyncFIFO


def queue_commands(m: Module, i: stream.Interface, o: stream.Interface, *, waiting: int) -> SyncFIFO:
    """Adds a FIFO from `i` to `o`, with room for `waiting` commands behind the one in progress.

    A walker takes its command only with the last step. So the head of the FIFO is its command register.
    """
    m.submodules.commands = commands = SyncFIFO(width=i.payload.shape().size, depth=waiting + 1)
    m.d.comb += [
        commands.w_data.eq(i.payload),
        commands.w_en.eq(i.valid),
        i.ready.eq(commands.w_rdy),
        o.payload.eq(commands.r_data),
        o.valid.eq(commands.r_rdy),
        commands.r_en.eq(o.ready),
    ]
    return commands
