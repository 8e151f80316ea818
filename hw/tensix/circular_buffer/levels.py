"""How many pages each circular buffer holds: the one piece of state that clients share."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import CircularBufferConfig
from ..faults import BUFFER_BITS
from .ports import PAGE_BITS
from .table import buffer_memory, renewal_signature

LEVEL = signed(PAGE_BITS + 1)
"""Pages received less pages acked. The low bits wrap as those counters do, and the sign serves the checks:
it tells a buffer that was popped without pushes from one that is full."""

TALLY = wiring.Signature(
    {"buffer": Out(BUFFER_BITS), "moves": Out(1), "change": Out(LEVEL), "next_level": In(LEVEL)}
)
"""A client watches `buffer`, and adds `change` to it if it `moves`."""


class Levels(wiring.Component):
    """Applies every client's change in the same cycle, and tells each where its buffer will then stand.

    No client may move in the cycle of a renewal.
    """

    tallies: Any
    renewal: stream.Interface
    exists: Signal
    levels: Any

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "tallies": In(TALLY).array(config.clients),
                "renewal": In(renewal_signature(config)),
                "exists": In(config.buffers),
                "levels": Out(PAGE_BITS).array(config.buffers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.levels = levels = buffer_memory(LEVEL, self._config)
        changes = [tally.change for tally in self.tallies]
        pair_sums = [Signal(signed(LEVEL.width + 1), name=f"pair_{n}") for n in range(len(changes) // 2)]
        m.d.comb += [both.eq(changes[2 * n] + changes[2 * n + 1]) for n, both in enumerate(pair_sums)]
        for client, tally in enumerate(self.tallies):
            read, write = levels.read_port(domain="comb"), levels.write_port()
            total = Signal(signed(LEVEL.width + len(changes).bit_length()), name=f"total_{client}")
            m.d.comb += [
                read.addr.eq(tally.buffer),
                total.eq(self._total(tally, read.data, pair_sums)),
                tally.next_level.eq(Cat(total[:PAGE_BITS], total[-1])),
                # Clients that move the same buffer write the same total, so their order does not matter.
                write.addr.eq(tally.buffer),
                write.data.eq(tally.next_level),
                write.en.eq(tally.moves),
            ]
        write, renewal = levels.write_port(), self.renewal
        m.d.comb += [
            write.addr.eq(renewal.payload.buffer),
            write.data.eq(renewal.payload.level),
            write.en.eq(renewal.valid),
        ]
        for buffer, level in enumerate(self.levels):
            read = levels.read_port(domain="comb")
            m.d.comb += [read.addr.eq(buffer), level.eq(Mux(self.exists[buffer], read.data[:PAGE_BITS], 0))]
        return m

    def _total(self, tally: Any, stored: Value, pair_sums: list[Signal]) -> Value:
        """`moves` comes late, after the checks, so it chooses among sums of two that are ready by then."""
        changes = [other.change for other in self.tallies]
        counts = [other.moves & (other is tally or other.buffer == tally.buffer) for other in self.tallies]
        total = Mux(counts[-1], stored + changes[-1], stored) if len(changes) % 2 else stored
        for pair, both in enumerate(pair_sums):
            a, b = 2 * pair, 2 * pair + 1
            total += Mux(counts[a], Mux(counts[b], both, changes[a]), Mux(counts[b], changes[b], 0))
        return total
