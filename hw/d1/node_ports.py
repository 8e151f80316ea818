"""What a D1 node shows to the mesh, to its control registers and to a simulator."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.sram.protocol import ADDRESS_BITS, WORD_BITS, WORD_BYTES
from ..config import DieNodeConfig, NodeConfig
from ..noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE, link_signature
from ..noc.router import top as router
from ..noc.table.lookup import table_members
from ..noc.topology import SIDES
from .dma.packets import CLASSES, COUNT_BITS, DRAM_ROWS, ROW_BITS, SEMAPHORE_BITS, TRANSFER
from .scalar.ports import COUNTER_BITS, THREAD_BITS, Cause, State, core_members, pulse
from .vector.ports import ACCESSED, ACTIVE, LOAD_PORTS, vector_members

MESH = data.StructLayout({"columns": COORDINATE_BITS, "rows": COORDINATE_BITS, "dram_ports": DRAM_ROWS})
"""The mesh's size, and a bit for each row that ends in a DRAM port."""

WATCH = data.StructLayout(
    {
        "armed": 1,  # The other fields mean something only while this is set.
        "semaphore": SEMAPHORE_BITS,
        "wanted": COUNT_BITS,  # What the thread tried to take.
        "value": COUNT_BITS,  # What the semaphore holds.
    }
)
"""The semaphore that a thread failed to take, and on which it will be woken."""

NODE_FAULT = data.StructLayout(
    {
        "cause": Cause,
        "value": ADDRESS_BITS,  # docs/blocks/d1_node.md gives it for each cause.
        "descriptor": ADDRESS_BITS,  # The address of the descriptor at fault in a list, or else 0.
        "node": COORDINATE,  # Where the address or the semaphore is.
    }
)
"""An asynchronous fault: one that no instruction waited for, and so stops no thread."""

DMA_COUNTERS = data.StructLayout(
    {
        "transfers": COUNTER_BITS,  # Transfers started.
        "descriptors": COUNTER_BITS,  # Descriptors fetched.
        "sent": COUNTER_BITS,  # Flits sent as requests.
        "served": COUNTER_BITS,  # Flits sent as responses.
        "received": COUNTER_BITS,  # Flits received.
        "blocked": COUNTER_BITS,  # Cycles in which a flit waited for the router, and none went.
    }
)

REGISTER_REQUEST = data.StructLayout(
    {"write": 1, "address": ADDRESS_BITS, "mask": WORD_BYTES, "data": WORD_BITS}
)
"""An access to a control register. `mask` has a write enable for each byte."""
REGISTER_RESPONSE = data.StructLayout({"data": WORD_BITS, "refused": 1})
"""Due in the cycle after the request. `refused`: there is no such register, or it cannot be written."""

# The events. A host draws timelines from them, and finds races.

QUEUED = data.StructLayout({"thread": THREAD_BITS})
"""A thread's transfer or list has joined the queue."""

LAUNCHED = data.StructLayout(
    {
        **TRANSFER.members,
        "descriptor": ADDRESS_BITS,  # Its address in a list, or else 0.
        "last": 1,  # 0 if its list goes on.
    }
)
"""A transfer has reached the head of the queue."""

TRANSFERRED = data.StructLayout(
    {
        "kind": 2,  # A `Kind`.
        "nodes": RECTANGLE,  # Where the data went.
        "bytes": ADDRESS_BITS,  # In a row.
        "rows": ROW_BITS,
        "cycles": 32,  # How long before this event it began to be read.
    }
)
"""A transfer whose source is this node has been read."""

ARRIVAL = data.StructLayout({"source": COORDINATE, "semaphore": SEMAPHORE_BITS, "pulled": 1})
"""A transfer's last flit has committed here, or this node's push has in DRAM. `semaphore` is `arrived`."""

_THREAD_STATES = {f"thread_{thread}": State for thread in range(1 << THREAD_BITS)}
ACTIVITY = data.StructLayout({**_THREAD_STATES, **ACTIVE.members})
"""Every thread's state, and which vector units have work. It is all zeros at reset."""

SCALAR_PORTS = ("status", "counters", "console", "retire", "complete")
"""The scalar core's outputs that are also the node's."""
VECTOR_PORTS = {"vector_counters": "counters", "active": "active", "written": "written", "stored": "stored"}
"""The vector pipeline's outputs that are also the node's: for each name at the node, the pipeline's own."""
TRACE_PORTS = (
    *("retire", "complete", "written", "stored", "accessed"),
    *("queued", "launched", "transferred", "arrival", "activity"),
    *("active", "watch", "counters", "vector_counters", "dma_counters", "router_flits", "router_stalls"),
)
"""The streams of events, and the counters. A node has them only if its configuration has `trace`."""


def node_members(config: NodeConfig) -> dict[str, wiring.Member]:
    """The node's ports, with all of the `TRACE_PORTS`. `Node` gives their meanings."""
    scalar = core_members(config)
    vector = vector_members()
    link = link_signature(router.router_flit(config.router), CLASSES)
    links = {}
    for side in SIDES:
        links[f"{side.label}_in"] = In(link)
        links[f"{side.label}_out"] = Out(link)
    # A routing table has no entries for a column of DRAM ports, so a node has one or the other.
    routing = table_members(config) if isinstance(config, DieNodeConfig) else {"dram_ports": In(DRAM_ROWS)}
    return {
        "x": In(COORDINATE_BITS),
        "y": In(COORDINATE_BITS),
        "columns": In(COORDINATE_BITS),
        "rows": In(COORDINATE_BITS),
        "now": scalar["now"],
        "start": scalar["start"],
        "entry": scalar["entry"],
        "clear": In(1),
        **links,
        **{name: scalar[name] for name in SCALAR_PORTS},
        **{name: vector[inner_name] for name, inner_name in VECTOR_PORTS.items()},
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
        **routing,
    }
