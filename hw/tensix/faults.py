"""The mistakes that the Tensix blocks name, and the register that keeps the first of them."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

CLIENT_BITS = 3
BUFFER_BITS = 6


class Cause(enum.Enum, shape=5):
    NONE = 0

    # The circular buffers' faults.
    NO_SUCH_BUFFER = 1
    BAD_BUFFER = 2
    PAST_END = 3
    NEVER_MET = 4
    PUSH_INTO_FULL = 5
    PUSH_WHILE_FILLING = 6
    POP_WHILE_UNSENT = 7
    TRANSFER_LEAVES_BUFFER = 8

    # The NoC's faults.
    INCONGRUENT = 9
    NO_SUCH_ADDRESS = 10
    NO_SUCH_NODE = 11
    MULTICAST_COUNT = 12
    BUS_ERROR = 13

    ILLEGAL_COMMAND = 14

    # The tile engine's faults.
    DST_INDEX = 15
    BAD_TILE_ADDRESS = 16
    BAD_FORMAT = 17
    TILE_OUTSIDE_BUFFER = 18

    # The processors' faults.
    ILLEGAL_INSTRUCTION = 19
    BAD_ACCESS = 20
    MISALIGNED_ACCESS = 21
    ASSERTION = 22
    NO_SUCH_ARGUMENT = 23

    # Habits of working kernels, which are never more than warnings.
    POP_OF_UNPUSHED = 24
    UNMATCHED_COMMIT = 25
    UNMATCHED_RELEASE = 26
    MATH_WITHOUT_ACQUIRE = 27
    PACK_WITHOUT_WAIT = 28

    # The kernel headers raise these, as only they know the tensors. The last alone is a fault.
    READ_PAST_TENSOR = 29
    WRONG_PAGE_SIZE = 30
    WRITE_PAST_TENSOR = 31


CAUSES = 1 << 5
WARNINGS = range(Cause.POP_OF_UNPUSHED.value, Cause.WRITE_PAST_TENSOR.value)
"""The causes that halt nothing, whether they are tolerated or not."""
WARNING_MASK = sum(1 << cause for cause in WARNINGS)

REPORT = data.StructLayout({"cause": Cause, "client": CLIENT_BITS, "buffer": BUFFER_BITS, "address": 64})
"""`address` is an L1 address, or a NoC address as kernels write it. A field that does not apply is zero."""

FAULT_PORTS = {
    "tolerate": In(CAUSES),
    "fault": Out(REPORT),
    "warning": Out(REPORT),
    "warnings": Out(CAUSES),
    "fault_clear": In(1),
}
"""Every Tensix block has these, even with its checks left out."""


class FaultRegister(wiring.Component):
    """Keeps the first `fault` and `warning` among `reports`, from the next cycle until `fault_clear`.

    A cause whose bit is set in `tolerate` counts as a warning. `warnings` has a bit for every cause that
    has come as one. The lowest report wins a tie, and one in the cycle of a clear is kept.
    """

    reports: Any
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal

    def __init__(self, *, reporters: int) -> None:
        report = stream.Signature(REPORT, always_ready=True)
        super().__init__({"reports": In(report).array(reporters), **FAULT_PORTS})

    def serve(self, m: Module, block: Any) -> None:
        """Connects it to the `FAULT_PORTS` of the block that holds it."""
        for name, member in FAULT_PORTS.items():
            ours, theirs = getattr(self, name), getattr(block, name)
            m.d.comb += ours.eq(theirs) if member.flow == In else theirs.eq(ours)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mild = Signal(CAUSES)
        warnings = 0
        m.d.comb += mild.eq(self.tolerate | WARNING_MASK)
        with m.If(self.fault_clear):
            m.d.sync += Cat(self.fault, self.warning).eq(0)
        for report in reversed(self.reports):
            cause = report.payload.cause.as_value()
            is_mild = mild.bit_select(cause, 1)
            for kept, belongs in ((self.fault, ~is_mild), (self.warning, is_mild)):
                with m.If(report.valid & belongs & (self.fault_clear | (kept.cause == Cause.NONE))):
                    m.d.sync += kept.eq(report.payload)
            warnings |= Mux(report.valid, 1 << cause, 0)
        m.d.sync += self.warnings.eq(self.warnings & ~self.fault_clear.replicate(CAUSES) | warnings & mild)
        return m
