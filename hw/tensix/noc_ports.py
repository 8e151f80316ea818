"""What a client of the `tensix_noc` block sends and receives.

Beside a `TorusNode`'s pins and links, the block has:

- `client_<n>`, a `CLIENT` for each client: `client_<n>_command`, `client_<n>_response`, `client_<n>_wait`
- `l1_port_<n>`, a port of the SRAM for each of `config.l1_ports`
- `transfers`, for the circular buffers. NoC n has the tags from n × `config.transfers`
- `FAULT_PORTS`, and `idle`
"""

from typing import Protocol

from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.interface import Interface
from ..config import LINE_BYTES, SramConfig, SramPort, TensixNocConfig
from .faults import Cause
from .torus.packet import REMOTE_ADDRESS_BITS

NOCS = 2
PLACE_BITS = 6
"""The width of a coordinate in a `NOC_ADDRESS`."""
DESTS_BITS = 16
"""The width of a count of a multicast's receivers."""
CHUNK_BYTES = 16
"""A transfer's two ends must be congruent modulo this."""
SEMAPHORE_BYTES = 4
"""The size and alignment of a semaphore, and of the word that an atomic acts on."""


class Op(enum.Enum, shape=4):
    """The first five are answered as soon as they are queued on `noc`, and go on in the background.

    READ copies `length` bytes from `remote` to `local`, and WRITE from `local` to `remote`. A length of 0
    is checked like any other, and then sends nothing.

    INCREMENT adds `value` to the word at `remote`, SWAP stores it, and COMPARE_SWAP stores it if the word
    equals `compare`. With `fetch`, the response waits for the atomic and gives the word's old value.

    With `multicast`, a WRITE or an atomic goes to every Tensix node in `remote`'s rectangle, but to its
    sender only with `loopback`. `num_dests` is the caller's count of those receivers. With `linked`, it
    keeps its path for the next multicast, which matters only to the timing.

    SEMAPHORE_SET stores `value` in the word at `local`. SEMAPHORE_WAIT sleeps until that word equals
    `value`, and SEMAPHORE_WAIT_MIN until it is at least `value`, unsigned. Both give the word as found.

    A barrier covers this client's earlier commands on `noc`. READ_BARRIER waits until the reads' data is
    in L1, WRITE_BARRIER and ATOMIC_BARRIER until every receiver has committed, and WRITES_FLUSHED until
    the writes' data has left, so that their sources may be overwritten.
    """

    READ = 0
    WRITE = 1
    INCREMENT = 2
    SWAP = 3
    COMPARE_SWAP = 4
    SEMAPHORE_SET = 5
    SEMAPHORE_WAIT = 6
    SEMAPHORE_WAIT_MIN = 7
    READ_BARRIER = 8
    WRITE_BARRIER = 9
    WRITES_FLUSHED = 10
    ATOMIC_BARRIER = 11


ATOMICS = (Op.INCREMENT, Op.SWAP, Op.COMPARE_SWAP)
SEMAPHORE_WAITS = (Op.SEMAPHORE_WAIT, Op.SEMAPHORE_WAIT_MIN)
BARRIERS = (Op.READ_BARRIER, Op.WRITE_BARRIER, Op.WRITES_FLUSHED, Op.ATOMIC_BARRIER)

NOC_ADDRESS = data.StructLayout(
    {
        "address": REMOTE_ADDRESS_BITS,
        "x": PLACE_BITS,
        "y": PLACE_BITS,
        "start_x": PLACE_BITS,
        "start_y": PLACE_BITS,
        "reserved": 4,
    }
)
"""As kernels write it. A multicast runs from the start corner to (x, y) in its NoC's direction of travel,
and may wrap round the torus. A unicast's start corner is zero, as `reserved` always is."""

COMMAND = data.StructLayout(
    {
        "op": Op,
        "noc": range(NOCS),
        "local": 32,  # A byte address in this node's L1.
        "remote": NOC_ADDRESS.size,
        "length": 32,  # In bytes.
        "value": 32,  # The operand of an atomic or of a semaphore op.
        "compare": 32,
        "fetch": 1,  # Wait for the atomic, and return the word's old value.
        "multicast": 1,
        "loopback": 1,  # The multicast goes to its sender too.
        "num_dests": DESTS_BITS,
        "linked": 1,  # The next multicast need not reserve a path.
    }
)
"""An op ignores the fields that it does not use. A multicast cannot READ or `fetch`."""

RESPONSE = data.StructLayout({"cause": Cause, "value": 32})
"""One for each command, in order, two cycles after it at the soonest.

`cause` names the fault that refused the command, or that a `fetch` met, unless it is tolerated. Faults
that come later go to the fault register alone, and are there by the time that a barrier returns.
`value` is zero except after a `fetch` or a semaphore wait.
"""

WAIT = data.StructLayout(
    {"blocked": 1, "op": Op, "noc": range(NOCS), "address": NOC_ADDRESS.size, "wanted": 32, "found": 32}
)
"""What holds a client up: a semaphore, a barrier, a `fetch` or the lack of a free tag. Otherwise all zero.

`address` is the command's `local` or `remote`. `wanted` and `found` are a semaphore's values.
"""


class NocClientInterface(Interface, Protocol):
    """One client's port of the `tensix_noc` block."""

    command: stream.Interface
    """Of `COMMAND`, from the client."""
    response: stream.Interface
    """Of `RESPONSE`: one for each command, in order."""
    wait: data.View
    """A `WAIT`: why the client is stalled."""


CLIENT = wiring.Signature(
    {
        "command": Out(stream.Signature(COMMAND)),
        "response": In(stream.Signature(RESPONSE)),
        "wait": In(WAIT),
    }
)
"""As the client sees it. Commands run in order, up to one a cycle. No output depends on an input."""

OWN_L1_PORTS = (
    *(SramPort(LINE_BYTES, "read", buffered=False), SramPort(LINE_BYTES, buffered=False)) * NOCS,
    SramPort(8, "read_write", buffered=False),
)
"""Each NoC's read port and write port, and the semaphores' port. The core's ports follow."""


def l1_config(config: TensixNocConfig) -> SramConfig:
    """The `Sram` named `l1` inside the block."""
    return SramConfig.of_ports(OWN_L1_PORTS + config.core_ports, size=config.l1_size, banks=config.l1_banks)


def noc_address(x: int, y: int, address: int, *, start: tuple[int, int] = (0, 0)) -> int:
    """A command's `remote`. For a multicast, (x, y) is the end corner."""
    fields = {"address": address, "x": x, "y": y, "start_x": start[0], "start_y": start[1]}
    for name, value in fields.items():
        largest = (1 << NOC_ADDRESS[name].width) - 1
        if not 0 <= value <= largest:
            raise ValueError(f"{name} must be 0 to {largest}, not {value}")
    return sum(int(value) << NOC_ADDRESS[name].offset for name, value in fields.items())
