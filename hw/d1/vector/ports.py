"""What the vector pipeline shows to the rest of the node, and the operands that its programs pack."""

from amaranth import Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram.protocol import ADDRESS_BITS
from ...numeric.formats import BIAS_BITS, FLAGS, Format, Rounding
from ..isa import FORMAT_ENTRIES, REGISTERS, VECTOR_BYTES
from ..scalar.ports import COUNTER_BITS, DISPATCH, DISPATCH_WIDTH, PC_BITS, RESULT, STOP, THREAD_BITS, pulse

THREADS = 1 << THREAD_BITS
VECTOR_BITS = 8 * VECTOR_BYTES
REGISTER_BITS = exact_log2(REGISTERS)
SIZE_BITS = 2
"""The width of a `size`, which says that elements have 1 << size bytes."""
LOAD_PORTS = 2

FORMAT_ENTRY = data.StructLayout({"type": Format, "rounding": Rounding, "bias": BIAS_BITS})
"""An entry of the format table, and the low bits of `vformat`'s rs1."""

INITIAL_FORMATS = tuple(Format(n) if n < len(Format) else Format.FLOAT32 for n in range(FORMAT_ENTRIES))
"""What the table holds when a thread starts, each with its default bias and nearest rounding."""

PAIR = data.StructLayout({"x": 32, "y": 32})
"""`vwindow`'s width and height, which are unsigned, and `vpadded`'s position, which is signed."""

SHAPE = data.StructLayout({"stride": ADDRESS_BITS, "rows": 16, "columns": 16})
"""`mstore`'s rs2. More than 16 rows or columns count as 16."""

VECTOR_FLAGS = data.StructLayout({**FLAGS.members, "inexact": 1})
"""What `vflags` gives. Only a format's conversions raise `denormal`, and only the SIMD unit `inexact`."""


class Writer(enum.Enum, shape=2):
    """The register file's write ports."""

    SIMD = 0
    LOAD_0 = 1
    LOAD_1 = 2
    MATRIX = 3


WRITTEN = data.StructLayout({"thread": THREAD_BITS, "vd": REGISTER_BITS, "data": VECTOR_BITS})
"""A register's new value. A reduction shows all four of its steps."""

STORED = data.StructLayout(
    {"thread": THREAD_BITS, "address": ADDRESS_BITS, "mask": VECTOR_BYTES, "data": VECTOR_BITS}
)
"""One line's part of a store, in the cycle in which the store port takes it. `mask` is never 0."""

ACCESSED = data.StructLayout(
    {"thread": THREAD_BITS, "pc": PC_BITS, "address": ADDRESS_BITS, "mask": VECTOR_BYTES}
)
"""The bytes of one line that a load or a store touches, in the cycle after its port has taken the access."""

ACTIVE = data.StructLayout({"simd": 1, "matrix": 1, "load": 1, "store": 1})
"""The units that have work."""

VECTOR_COUNTERS = data.StructLayout(
    {
        "issued": COUNTER_BITS,
        "simd": COUNTER_BITS,
        "products": COUNTER_BITS,  # `mma`, `mma_m` and `mmul`.
        "loads": COUNTER_BITS,
        "stores": COUNTER_BITS,
        "lost_dependency": COUNTER_BITS,
        "lost_unit": COUNTER_BITS,
        "lost_order": COUNTER_BITS,
    }
)
"""The performance counters. The first five count instructions issued, with a reduction as four.

The `lost_` ones count cycles in which some instruction waited and none issued, by what the lowest-numbered
such thread waited for.
"""


class VectorPorts:
    """The types and meanings of `vector_members`."""

    start: Signal
    """A pulse for each thread that is starting, while it is not `busy`. It resets the thread's state."""
    dispatch: list[stream.Interface]
    """Of `DISPATCH`, from the scalar core. Lane 0 is the earlier, and either may come alone."""
    credits: data.View
    """For each thread, how many of its instructions have just left its queue."""
    busy: Signal
    """A bit for each thread with an unfinished instruction whose credit is back, or is coming back now."""
    result: stream.Interface
    """Of `RESULT`: the value for a scalar register, from `vread` or `vflags`."""
    stop: list[data.View]
    """A `STOP` for each thread: its first fault."""
    counters: data.View
    """The `VECTOR_COUNTERS`."""
    active: data.View
    """The `ACTIVE` units."""
    written: list[stream.Interface]
    """Of `WRITTEN`, one for each `Writer`: the trace of register writes."""
    stored: stream.Interface
    """Of `STORED`: the trace of stores."""
    idle: Signal
    """No state changes until an input does."""


def vector_members() -> dict[str, wiring.Member]:
    """The pipeline's ports, apart from those to memory. docs/blocks/d1_vector.md describes them."""
    return {
        "start": In(THREADS),
        "dispatch": In(pulse(DISPATCH)).array(DISPATCH_WIDTH),
        "credits": Out(data.ArrayLayout(2, THREADS)),
        "busy": Out(THREADS),
        "result": Out(stream.Signature(RESULT)),
        "stop": Out(STOP).array(THREADS),
        "counters": Out(VECTOR_COUNTERS),
        "active": Out(ACTIVE),
        "written": Out(pulse(WRITTEN)).array(len(Writer)),
        "stored": Out(pulse(STORED)),
        "idle": Out(1),
    }
