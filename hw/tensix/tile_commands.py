"""What the packer's and the unpacker's walkers share: the queue of commands, and the output register."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream

from ..common.stream_fifo import StreamFifo
from .tile_layout import GEOMETRY, PlacementDecoder
from .tiles import PLACEMENT, UNPACK_OPTIONS, Broadcast


def decoded(command: data.StructLayout) -> data.StructLayout:
    """A command, with the geometry of its tile."""
    return data.StructLayout({"command": command, "geometry": GEOMETRY})


def broadcasts_row(options: data.View) -> Value:
    """Whether an unpacker reads only one row, whose number is then in `stride`."""
    return options.broadcast.as_value().matches(Broadcast.ROW, Broadcast.SCALAR)


def decode_placement(m: Module, options: data.View) -> PlacementDecoder:
    """Adds a decoder of `UNPACK_OPTIONS` or `PACK_OPTIONS`."""
    m.submodules.placement = decoder = PlacementDecoder()
    m.d.comb += [decoder.i[name].eq(options[name]) for name in PLACEMENT.members]
    if options.shape() == UNPACK_OPTIONS:
        m.d.comb += decoder.i.stride.eq(Mux(broadcasts_row(options), 0, options.stride))
    return decoder


def queue_commands(m: Module, i: stream.Interface, o: stream.Interface, *, waiting: int) -> None:
    """Adds a FIFO from `i` to `o`, with room for `waiting` commands behind the one in progress.

    Commands are `decoded` on their way in. A walker takes its command only with the last step, so the head
    of the FIFO is its command register.
    """
    m.submodules.commands = commands = StreamFifo(o.payload.shape(), depth=waiting + 1)
    m.d.comb += [
        commands.i.payload.eq(Cat(i.payload, decode_placement(m, i.payload.options).o)),
        commands.i.valid.eq(i.valid),
        i.ready.eq(commands.i.ready),
        o.payload.eq(commands.o.payload),
        o.valid.eq(commands.o.valid),
        commands.o.ready.eq(o.ready),
    ]


def offer_tasks(
    m: Module, commands: stream.Interface, task: data.View, o: stream.Interface, *, last: Value
) -> Value:
    """Adds a register between a walker's `task` and `o`, and takes the command with its `last` task.

    Returns whether the register is loaded, so that the walker is to move on.
    """
    advances = ~o.valid | o.ready
    offered = Signal(task.shape().size, reset_less=True)
    m.d.comb += [commands.ready.eq(advances & last), o.payload.eq(offered)]
    with m.If(advances):
        m.d.sync += o.valid.eq(commands.valid)
        with m.If(commands.valid):
            m.d.sync += offered.eq(task)
    return advances & commands.valid
