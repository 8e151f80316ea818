"""How many pages each circular buffer holds: the one piece of state that the clients' commands share."""

from typing import Protocol

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS
from .ports import PAGE_BITS
from .table import buffer_init_signature, buffer_rows

LEVEL = signed(PAGE_BITS + 1)
"""Pages pushed less pages popped. The low bits wrap as the difference of silicon's two counters does. The
sign serves the checks: it tells a buffer that was popped without pushes from one that is full."""


class LevelInterface(Interface, Protocol):
    """The pipeline's read port and write port of the level counters."""

    read_buffer: Signal
    """The buffer to read."""
    level: Signal
    """Its level, with this cycle's write forwarded. Combinational."""
    write: Signal
    """Stores `new_level` for `write_buffer`."""
    write_buffer: Signal
    new_level: Signal


LEVEL_PORT = wiring.Signature(
    {
        "read_buffer": Out(BUFFER_BITS),
        "level": In(LEVEL),
        "write": Out(1),
        "write_buffer": Out(BUFFER_BITS),
        "new_level": Out(LEVEL),
    }
)
"""A `LevelInterface`, as the pipeline sees it."""


class LevelCounters(wiring.Component):
    """An occupancy counter for each buffer. They are registers, as every one of them is an output."""

    port: LevelInterface
    """From the pipeline."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`: sets a level. The pipeline is empty in that cycle."""
    exists: Signal
    """A bit for each buffer that is set up."""
    levels: list[Signal]
    """The pages in each buffer, or zero if it does not exist."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "port": In(LEVEL_PORT),
                "buffer_init": In(buffer_init_signature(config)),
                "exists": In(config.buffers),
                "levels": Out(PAGE_BITS).array(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.levels = memory = Memory(shape=LEVEL, depth=buffer_rows(self._config), init=[])
        port = self.port
        init = self.buffer_init
        write = memory.write_port()
        read = memory.read_port(domain="comb")
        forwarded = port.write & (port.write_buffer == port.read_buffer)
        m.d.comb += [
            write.en.eq(init.valid | port.write),
            write.addr.eq(Mux(init.valid, init.payload.buffer, port.write_buffer)),
            write.data.eq(Mux(init.valid, init.payload.level, port.new_level)),
            read.addr.eq(port.read_buffer),
            port.level.eq(Mux(forwarded, port.new_level, read.data)),
        ]
        for buffer, level in enumerate(self.levels):
            read = memory.read_port(domain="comb")
            m.d.comb += [read.addr.eq(buffer), level.eq(Mux(self.exists[buffer], read.data[:PAGE_BITS], 0))]
        return m
