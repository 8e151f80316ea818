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

    BRISC, NCRISC, UNPACK, MATH, PACK = range(5)


DATA_MOVERS = (Processor.BRISC, Processor.NCRISC)


class Group(enum.Enum, shape=3):
    """CONTROL and BUFFER are open to all.

    BUFFER: the function is an `Op` of the circular buffers, on buffer `a` and `b` pages. The result is the
    pointer, or for RESERVABLE and AVAILABLE, 1 or 0. The unpack processor's POP first waits until both
    unpackers have read their tiles, and the pack processor's PUSH until the packer has written its own.

    NOC_0 and NOC_1, for the data movers: the function is a `NOC_FUNCTION`. `remote` is the held pair, low
    word first, and `num_dests` the last DESTS. `a` is `local` and `compare`, and `b` is `length` and `value`.
    The result is the response's `value`.

    UNPACK, for its processor: queues the tile at address `a`, with the `UNPACK_OPTIONS` in `b`, for Src A if
    the function is 0, or Src B if it is 1.

    MATH, for its processor: the function is a `MathOp`.

    PACK, for its processor: the function is a `DrainOp`, or `PACK_WRITE`. That queues a write of the next
    tile sent to address `a`, with the `PACK_OPTIONS` in `b`.
    """

    CONTROL, BUFFER, NOC_0, NOC_1, UNPACK, MATH, PACK = range(7)


PACK_WRITE = 3


class Control(enum.Enum, shape=4):
    """HOLD keeps `a` and `b`, and DESTS keeps `a`, for later calls.

    SETUP makes buffer `a` from the `BUFFER_SHAPE` in `b`, with the held pair as its base and page size.
    FINISH waits until the processor's own part of the tile engine has finished.
    NOTE does nothing, but its event carries `a` and `b` to the host. It is how a kernel prints.
    RAISE reports the `Cause` in `a`, with `b` as its address.
    CLOCK gives the low word of `now`, or the high word if `a` is 1. PLACE gives x + 256 × y.
    """

    HOLD, DESTS, SETUP, FINISH, NOTE, RAISE, CLOCK, PLACE = range(8)


BUFFER_SHAPE = data.StructLayout({"pages": PAGE_BITS, "filled": 1, "on_tensor": 1})
NOC_FUNCTION = data.StructLayout({"op": noc_ports.Op, "fetch": 1, "multicast": 1, "loopback": 1})

CALL = data.StructLayout({"pc": 32, "group": 3, "function": 7, "a": 32, "b": 32})
