"""The ports of the `tensix_core` block, beside a `TorusNode`'s pins and links. Declarations only."""

from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Member, Out

from ...common.sram.protocol import WORD_BYTES, port_signature
from .. import noc_ports
from ..circular_buffer import ports as circular_buffer_ports
from ..faults import BUFFER_BITS, CAUSES, Cause
from ..isa import CALL, DATA_MOVERS, Processor
from ..math.ports import FREE
from ..riscv.ports import RISCV_PORTS

CLOCK_BITS = 64
PROCESSORS = len(Processor)

EVENT = data.StructLayout(
    {
        **CALL.members,
        "held": 64,  # The processor's held pair.
        "since": 32,  # The low word of `now` in the call's first cycle.
        "slept": 1,  # It waited for pages, a semaphore, a transfer, Dst, room in a queue, or the tile engine.
    }
)
"""A call that is done, in the cycle after. HOLD, CLOCK, PLACE, VECTOR and pointer queries give none."""

INCIDENT = data.StructLayout(
    {
        "cause": Cause,
        "processor": 3,
        "pc": 32,
        "late": 1,  # The NoC or the buffers found it after its call was done.
        "buffer": BUFFER_BITS,
        "address": 64,  # What was wrong: an address, a Dst index, a format or a page count.
    }
)
"""A fault or a warning.

If it is `late`, `pc` is only that of the processor's last transfer. The call that caused it is the last event
that has this `address` as its `held` or its `a`.
"""

STATUS = data.StructLayout(
    {
        "running": 1,
        "calling": 1,  # It is in a call, which the fields from `group` to `since` describe.
        **CALL.members,  # `pc` is valid at all times.
        "since": 32,
        "loaded": 32,  # The address of the 32-bit word that the last load or atomic read in L1.
        "loads": 32,  # Counts the loads from L1, and the atomics.
        "stores": 32,  # Counts the stores to L1, and the atomics.
    }
)
"""Where a processor is, and what it is doing."""

ACTIVITY = data.StructLayout({"unpack": 1, "matrix": 1, "vector": 1, "pack": 1})
"""The stages of the tile engine that are at work, and not waiting for another."""


def core_ports(buffers: int) -> dict[str, Member]:
    """For a core with that many circular buffers. `TensixCore` says what each port is for."""
    return {
        "now": In(CLOCK_BITS),
        "start": In(PROCESSORS),
        "tolerate": In(CAUSES),
        "host": In(port_signature(WORD_BYTES)),
        "fault": Out(INCIDENT),
        "incident": Out(stream.Signature(INCIDENT, always_ready=True)),
        "event": Out(stream.Signature(EVENT, always_ready=True)).array(PROCESSORS),
        "accessed": RISCV_PORTS["accessed"].array(PROCESSORS),
        "activity": Out(stream.Signature(ACTIVITY, always_ready=True)),
        "status": Out(STATUS).array(PROCESSORS),
        "buffer_wait": Out(circular_buffer_ports.WAIT).array(PROCESSORS),
        "noc_wait": Out(noc_ports.WAIT).array(len(DATA_MOVERS)),
        "math_needs": Out(FREE),
        "levels": Out(circular_buffer_ports.PAGE_BITS).array(buffers),
        "idle": Out(1),
    }
