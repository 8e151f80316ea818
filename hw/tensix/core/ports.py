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

EVENT = data.StructLayout({**CALL.members, "held": 64, "since": 32, "slept": 1})
"""A call that is done, in the cycle after. HOLD, CLOCK, PLACE, VECTOR and pointer queries give none.

`held` is the processor's held pair. `since` is the low word of `now` in the call's first cycle. `slept` says
that it waited for something: pages, a semaphore, a transfer, Dst, room in a queue, or the tile engine.
"""

INCIDENT = data.StructLayout(
    {"cause": Cause, "processor": 3, "pc": 32, "late": 1, "buffer": BUFFER_BITS, "address": 64}
)
"""A fault or a warning. `address` is what was wrong: an address, a Dst index, a format or a page count.

If `late`, the NoC or the buffers found it after its call was done. `pc` is then that of the processor's last
transfer, and the right one is the last event that has this `address` as its `held` or its `a`.
"""

STATUS = data.StructLayout(
    {"running": 1, "calling": 1, **CALL.members, "since": 32, "loaded": 32, "loads": 32, "stores": 32}
)
"""A processor's `pc`, and while `calling`, its call. `loads` and `stores` count those to L1, and `loaded` is
the address of the 32-bit word that the last load was from."""

ACTIVITY = data.StructLayout({"unpack": 1, "matrix": 1, "vector": 1, "pack": 1})
"""The stages that are at work, and not waiting for another."""


def core_ports(buffers: int) -> dict[str, Member]:
    """`start` has a bit for each processor. `host` is a port of L1.

    The first fault that is not in `tolerate` stays in `fault`, and halts all five processors, until reset.
    Every fault and warning is also a beat of `incident`. `activity` has a beat whenever it changes.
    """
    return {
        "now": In(CLOCK_BITS),
        "start": In(PROCESSORS),
        "tolerate": In(CAUSES),
        "host": In(port_signature(WORD_BYTES)),
        "fault": Out(INCIDENT),
        "incident": Out(stream.Signature(INCIDENT, always_ready=True)),
        "event": Out(stream.Signature(EVENT, always_ready=True)).array(PROCESSORS),
        "stored": RISCV_PORTS["stored"].array(len(DATA_MOVERS)),
        "activity": Out(stream.Signature(ACTIVITY, always_ready=True)),
        "status": Out(STATUS).array(PROCESSORS),
        "buffer_wait": Out(circular_buffer_ports.WAIT).array(PROCESSORS),
        "noc_wait": Out(noc_ports.WAIT).array(len(DATA_MOVERS)),
        "math_needs": Out(FREE),
        "levels": Out(circular_buffer_ports.PAGE_BITS).array(buffers),
        "idle": Out(1),
    }
