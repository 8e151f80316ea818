"""The calls by which a Tensix core's five processors use the rest of it. Declarations only.

A call is the instruction `custom3 rd, rs1, rs2`, with its `Group` in `funct3` and its function in `funct7`.
Below, `a` is the value of rs1 and `b` that of rs2. rd gets 0 unless a result is named. A call holds its
processor until it is done, and starts only after the processor's earlier stores have committed. One that
does not exist, or that belongs to another processor, is an ILLEGAL_COMMAND.
"""

from amaranth.lib import data, enum

from . import noc_ports
from .circular_buffer.ports import PAGE_BITS

RAM_BASE = 0xFFB0_0000
"""Of each processor's private RAM. L1 starts at 0."""


class Processor(enum.IntEnum, shape=3):
    """Each starts at L1 address 4 × its number, and has that number as a client of the buffers and NoCs."""

    BRISC = 0
    NCRISC = 1
    UNPACK = 2
    MATH = 3
    PACK = 4


DATA_MOVERS = (Processor.BRISC, Processor.NCRISC)
"""The processors that may use the NoCs. The other three each drive a stage of the tile engine."""


class Group(enum.Enum, shape=3):
    """The part of the core that a call goes to. CONTROL and BUFFER are open to every processor."""

    CONTROL = 0
    """The function is a `Control`."""
    BUFFER = 1
    """The function is an `Op` of the circular buffers, on buffer `a` and `b` pages.

    The result is the pointer, or for RESERVABLE and AVAILABLE, 1 or 0. The unpack processor's POP first waits
    until both unpackers have read their tiles, and the pack processor's PUSH until the packer has written
    its own. For SET_WRITE_POINTER and SET_READ_POINTER, `b` is the byte address that the caller's own pointer
    takes.
    """
    NOC_0 = 2
    """For the data movers. The function is a `NOC_FUNCTION`, and the result is the response's `value`.

    In the command, `remote` is the held pair, low word first, and `num_dests` is the last DESTS. `a` is both
    `local` and `compare`, and `b` is both `length` and `value`.
    """
    NOC_1 = 3
    """As NOC_0, on the other NoC."""
    UNPACK = 4
    """For the unpack processor. Queues the tile at address `a`, with the `UNPACK_OPTIONS` in `b`.

    It goes to Src A if the function is 0, or to Src B if it is 1.
    """
    MATH = 5
    """For the math processor. The function is a `MathOp`, other than VECTOR."""
    PACK = 6
    """For the pack processor. The function is a `DrainOp` other than VECTOR, or `PACK_WRITE`."""
    VECTOR = 7
    """For the math and pack processors, with function 0. `a` is an instruction for the vector unit.

    As on Blackhole, such an instruction may also stand in the program itself, rotated left by two bits. That
    is the same call, with no registers to load.
    """


PACK_WRITE = 3
"""Queues a write to address `a` of the next tile that Dst sends, with the `PACK_OPTIONS` in `b`.

The threshold of its ReLU is the FP32 in the low word of the held pair.
"""


class Control(enum.Enum, shape=4):
    """The functions of `Group.CONTROL`."""

    HOLD = 0
    """Keeps `a` and `b` as the held pair, for later calls that need more than two operands."""
    DESTS = 1
    """Keeps `a` as the number of receivers of later multicasts. They are `linked` unless `b` is 0."""
    SETUP = 2
    """Makes buffer `a` from the `BUFFER_SHAPE` in `b`, with the held pair as its base and page size."""
    FINISH = 3
    """Waits until the processor's own part of the tile engine has finished."""
    NOTE = 4
    """Does nothing, but its event carries `a` and `b` to the host. It is how a kernel prints."""
    RAISE = 5
    """Reports the `Cause` in `a`, with `b` as its address."""
    CLOCK = 6
    """Gives the low word of `now`, or the high word if `a` is 1."""
    PLACE = 7
    """Gives the core's place on the tori, as x + 256 × y."""


BUFFER_SHAPE = data.StructLayout({"pages": PAGE_BITS, "filled": 1, "on_tensor": 1})
"""`b` of a SETUP. The fields are those of the circular buffers' `SETUP`."""

NOC_FUNCTION = data.StructLayout({"op": noc_ports.Op, "fetch": 1, "multicast": 1, "loopback": 1})
"""`funct7` of a NoC call. The fields are those of `noc_ports.COMMAND`."""

CALL = data.StructLayout(
    {
        "pc": 32,
        "group": 3,  # funct3: a `Group`, unless the call is illegal.
        "function": 7,  # funct7.
        "a": 32,  # The value of rs1.
        "b": 32,  # The value of rs2.
    }
)
"""A call, as a processor presents it to the core."""
