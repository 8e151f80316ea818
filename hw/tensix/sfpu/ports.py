"""How the vector unit meets the rest of the math block. Declarations only."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ..tiles import DST_MODE, LANES, TILE_QUADS, WORD_BITS

THREADS = 2
"""Thread 0 is the math processor, and thread 1 the pack processor."""

VECTOR_ADDRESS = data.StructLayout(
    {
        "odd": 1,  # The odd columns, and not the even ones.
        "quad": range(TILE_QUADS),  # Four rows of a face.
        "tile": 4,  # As the kernel numbers it.
        "thread": range(THREADS),  # It selects that processor's half of Dst.
    }
)
"""32 elements of Dst. Below `thread`, these are bits 1 to 9 of Blackhole's address.

Lane n is row n ÷ 8 of the quad, and column 2 × (n mod 8) + `odd`.
"""


class VectorReadInterface(Interface, Protocol):
    """The vector unit's read port of Dst. It never stalls."""

    valid: Signal
    address: data.View
    """A `VECTOR_ADDRESS`."""
    data: Signal
    """A word for each lane, only in the cycle after `valid`. It comes through multiplexers from a RAM."""


VECTOR_READ = wiring.Signature(
    {"valid": Out(1), "address": Out(VECTOR_ADDRESS), "data": In(LANES * WORD_BITS)}
)
"""A `VectorReadInterface`, as the vector unit sees it. `valid` and `address` come from registers.

A load that stalls repeats its read.
"""

VECTOR_WRITE = stream.Signature(
    data.StructLayout({"address": VECTOR_ADDRESS, "lanes": LANES, "data": LANES * WORD_BITS}),
    always_ready=True,
)
"""Writes the words whose bit of `lanes` is set. It comes from registers.

A read of that address gets them from the next cycle on. In the same cycle, its data is undefined.
"""

SFPU_PORTS = {
    # Each thread's instructions. `ready` is shallow logic.
    "i": In(stream.Signature(WORD_BITS)).array(THREADS),
    "mode": In(DST_MODE),  # It changes only while both threads have `finished`.
    "drain": In(THREADS),  # The thread waits for `finished`, so what its load macros have scheduled must run.
    "read": Out(VECTOR_READ),
    "write": Out(VECTOR_WRITE),
    "finished": Out(THREADS),  # No instruction that the thread has given will still read or write Dst.
    "working": Out(1),  # An instruction issues in this cycle.
    "idle": Out(1),  # No state changes until an instruction comes.
}
