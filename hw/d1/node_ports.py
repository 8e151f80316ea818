"""What a D1 node shows to the mesh, to its control registers and to a simulator."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.sram.protocol import ADDRESS_BITS, WORD_BITS, WORD_BYTES
from ..config import DieNodeConfig, NodeConfig
from ..noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE, link_signature
from ..noc.router import top as router
from ..noc.table.lookup import table_members
from ..noc.topology import Direction
from .dma.packets import CLASSES, COUNT_BITS, ROW_BITS, SEMAPHORE_BITS, TRANSFER
from .scalar.ports import COUNTER_BITS, THREAD_BITS, Cause, State, core_members, pulse
from .vector.ports import ACCESSED, ACTIVE, LOAD_PORTS, vector_members

SIDES = tuple(side for side in Direction if side != Direction.LOCAL)

MESH_SIZE = data.StructLayout({"columns": COORDINATE_BITS, "rows": COORDINATE_BITS})
"""What `mesh_size` gives."""

WATCH = data.StructLayout(
    {"armed": 1, "semaphore": SEMAPHORE_BITS, "wanted": COUNT_BITS, "value": COUNT_BITS}
)
"""What a thread last failed to take, and what that semaphore holds now."""

NODE_FAULT = data.StructLayout(
    {"cause": Cause, "value": ADDRESS_BITS, "descriptor": ADDRESS_BITS, "node": COORDINATE}
)
"""The first fault that no instruction waited for. `descriptor` is 0 unless the list parser found it.

`node` is where the address or the semaphore is.
"""

DMA_COUNTERS = data.StructLayout(
    dict.fromkeys(("transfers", "descriptors", "sent", "served", "received", "blocked"), COUNTER_BITS)
)
"""Transfers started and descriptors fetched; flits sent as requests, sent as responses, and received.

Then the cycles in which a flit waited for the router and none went.
"""

REGISTER_ACCESS = data.StructLayout(
    {"write": 1, "address": ADDRESS_BITS, "mask": WORD_BYTES, "data": WORD_BITS}
)
REGISTER_ANSWER = data.StructLayout({"data": WORD_BITS, "refused": 1})
"""Due in the cycle after the access."""

QUEUED = data.StructLayout({"thread": THREAD_BITS})
"""A transfer or a list has joined the queue."""

LAUNCHED = data.StructLayout({**TRANSFER.members, "descriptor": ADDRESS_BITS, "last": 1})
"""A transfer has reached the head of the queue. `descriptor` is its address in a list, or else 0.

`last` is 0 if its list goes on.
"""

TRANSFERRED = data.StructLayout(
    {"kind": 2, "nodes": RECTANGLE, "bytes": ADDRESS_BITS, "rows": ROW_BITS, "cycles": 32}
)
"""A transfer whose source is this node, and which began to be read `cycles` before this event."""

ARRIVAL = data.StructLayout({"source": COORDINATE, "semaphore": SEMAPHORE_BITS, "pulled": 1})
"""A transfer whose last flit has committed here."""

ACTIVITY = data.StructLayout(
    {**{f"thread_{thread}": State for thread in range(1 << THREAD_BITS)}, **ACTIVE.members}
)
"""Sent in the cycle after any of it changes. It is all zeros at reset."""

SCALAR_PORTS = ("status", "counters", "console", "retire", "complete")
VECTOR_PORTS = {"vector_counters": "counters", "active": "active", "written": "written", "stored": "stored"}
"""The cores' outputs that are also the node's: by the node's name, the core's."""


def node_members(config: NodeConfig) -> dict[str, wiring.Member]:
    """The node's ports. docs/blocks/d1_node.md describes them."""
    scalar, vector = core_members(config), vector_members()
    link = link_signature(router.router_flit(config.router), CLASSES)
    return {
        **dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS)),
        **{name: scalar[name] for name in ("now", "start", "entry")},
        "clear": In(1),
        **{f"{side.label}_{end}": flow(link) for side in SIDES for end, flow in (("in", In), ("out", Out))},
        **{name: scalar[name] for name in SCALAR_PORTS},
        **{name: vector[theirs] for name, theirs in VECTOR_PORTS.items()},
        "watch": Out(WATCH).array(config.threads),
        "fault": Out(NODE_FAULT),
        "dma_counters": Out(DMA_COUNTERS),
        "router_fault": Out(router.FAULT),
        "router_flits": Out(router.COUNTERS),
        "router_stalls": Out(router.COUNTERS),
        "activity": Out(pulse(ACTIVITY)),
        "accessed": Out(pulse(ACCESSED)).array(LOAD_PORTS + 1),
        "queued": Out(pulse(QUEUED)),
        "launched": Out(pulse(LAUNCHED)),
        "transferred": Out(pulse(TRANSFERRED)).array(CLASSES),
        "arrival": Out(pulse(ARRIVAL)),
        "idle": Out(1),
        **(table_members(config) if isinstance(config, DieNodeConfig) else {}),
    }
