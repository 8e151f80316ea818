"""What the vector pipeline shows to the rest of the node, and the operands that its programs pack."""

from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...numeric.formats import BIAS_BITS, FLAGS, Format, Rounding
from ..isa import FORMAT_ENTRIES, VECTOR_BYTES
from ..scalar.ports import COUNTER_BITS, DISPATCH, DISPATCH_WIDTH, PC_BITS, RESULT, STOP, THREAD_BITS, pulse

THREADS = 1 << THREAD_BITS
VECTOR_BITS = 8 * VECTOR_BYTES
LOAD_PORTS = 2

ENTRY = data.StructLayout({"type": Format, "rounding": Rounding, "bias": BIAS_BITS})
"""An entry of the format table, and the low bits of `vformat`'s rs1."""

ENTRY_TYPES = tuple(Format(n) if n < len(Format) else Format.FLOAT32 for n in range(FORMAT_ENTRIES))
"""What the table holds when a thread starts, each with its default bias and nearest rounding."""

PAIR = data.StructLayout({"x": 32, "y": 32})
"""`vwindow`'s width and height, which are unsigned, and `vpadded`'s place, which is signed."""

SHAPE = data.StructLayout({"stride": ADDRESS_BITS, "rows": 16, "columns": 16})
"""`mstore`'s rs2. More than 16 rows or columns count as 16."""

VECTOR_FLAGS = data.StructLayout({**FLAGS.members, "inexact": 1})
"""What `vflags` gives. Only a format's conversions raise `denormal`, and only the SIMD unit `inexact`."""


class Writer(enum.Enum, shape=2):
    """The register file's write ports."""

    SIMD, LOAD_0, LOAD_1, MATRIX = range(4)


WRITTEN = data.StructLayout({"thread": THREAD_BITS, "vd": 5, "data": VECTOR_BITS})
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
    dict.fromkeys(
        ("issued", "simd", "products", "loads", "stores", "lost_dependency", "lost_unit", "lost_order"),
        COUNTER_BITS,
    )
)
"""Instructions issued, with a reduction as four: all, SIMD, `mma` and `mmul`, loads, and stores.

Then the cycles in which some waited and none issued, by what the lowest such thread waited for.
"""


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
