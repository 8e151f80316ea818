"""How many pages each circular buffer holds: the one piece of state that the clients' commands share."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS
from .ports import PAGE_BITS
from .table import buffer_init_signature, buffer_memory

LEVEL = signed(PAGE_BITS + 1)
"""Pages pushed less pages popped. The low bits wrap as the difference of silicon's two counters does. The
sign serves the checks: it tells a buffer that was popped without pushes from one that is full."""


class LevelInterface(Interface, Protocol):
    """A client's read-modify-write port of the level counters."""

    buffer: Signal
    """The buffer to read, and perhaps to update."""
    update: Signal
    """Add `delta` to its level."""
    delta: Signal
    """Positive for a push, and negative for a pop."""
    next_level: Signal
    """Its level after this cycle's updates, from every client. Combinational."""


LEVEL_PORT = wiring.Signature(
    {"buffer": Out(BUFFER_BITS), "update": Out(1), "delta": Out(LEVEL), "next_level": In(LEVEL)}
)
"""A `LevelInterface`, as the client sees it."""


class LevelCounters(wiring.Component):
    """An occupancy counter for each buffer, in a multi-ported memory.

    Every client's update applies in the same cycle, even to one buffer, so no client ever waits for another.
    """

    ports: list[LevelInterface]
    """One for each client."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`: sets a level. No client may update in that cycle."""
    exists: Signal
    """A bit for each buffer that is set up."""
    levels: list[Signal]
    """The pages in each buffer, or zero if it does not exist."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "ports": In(LEVEL_PORT).array(config.clients),
                "buffer_init": In(buffer_init_signature(config)),
                "exists": In(config.buffers),
                "levels": Out(PAGE_BITS).array(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.levels = memory = buffer_memory(LEVEL, self._config)
        pair_sums = []
        for pair in range(len(self.ports) // 2):
            pair_sum = Signal(signed(LEVEL.width + 1), name=f"pair_sum_{pair}")
            m.d.comb += pair_sum.eq(self.ports[2 * pair].delta + self.ports[2 * pair + 1].delta)
            pair_sums.append(pair_sum)

        for client, port in enumerate(self.ports):
            read = memory.read_port(domain="comb")
            write = memory.write_port()
            total = Signal(signed(LEVEL.width + len(self.ports).bit_length()), name=f"total_{client}")
            sign = total[-1]
            m.d.comb += [
                read.addr.eq(port.buffer),
                total.eq(self._add_updates(port, read.data, pair_sums)),
                port.next_level.eq(Cat(total[:PAGE_BITS], sign)),
                # Clients that update the same buffer write the same total, so their order does not matter.
                write.addr.eq(port.buffer),
                write.data.eq(port.next_level),
                write.en.eq(port.update),
            ]

        write = memory.write_port()
        m.d.comb += [
            write.addr.eq(self.buffer_init.payload.buffer),
            write.data.eq(self.buffer_init.payload.level),
            write.en.eq(self.buffer_init.valid),
        ]
        for buffer, level in enumerate(self.levels):
            read = memory.read_port(domain="comb")
            m.d.comb += [read.addr.eq(buffer), level.eq(Mux(self.exists[buffer], read.data[:PAGE_BITS], 0))]
        return m

    def _add_updates(self, port: LevelInterface, stored: Value, pair_sums: list[Signal]) -> Value:
        """`stored`, plus the delta of every client that updates the buffer of `port`.

        `update` arrives late, after the fault checks. So the deltas are added in pairs beforehand, and
        `update` selects among the sums, which about halves the adders that follow it.
        """
        deltas = [other.delta for other in self.ports]
        applies = [other.update & (other is port or other.buffer == port.buffer) for other in self.ports]
        has_unpaired = len(deltas) % 2
        total = Mux(applies[-1], stored + deltas[-1], stored) if has_unpaired else stored
        for pair, pair_sum in enumerate(pair_sums):
            even = 2 * pair
            odd = even + 1
            with_even = Mux(applies[odd], pair_sum, deltas[even])
            without_even = Mux(applies[odd], deltas[odd], 0)
            total += Mux(applies[even], with_even, without_even)
        return total
