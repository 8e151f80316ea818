"""The causes of the Tensix blocks' faults and warnings, and the sticky register that records them."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

CLIENT_BITS = 3
"""The width of a client's number. A client is a user of a block's command ports, such as a processor."""
BUFFER_BITS = 6
"""The width of a circular buffer's number."""


class Cause(enum.Enum, shape=5):
    """Why a fault or a warning was raised. Each block's page in docs/blocks defines its own causes."""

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

    # Irregularities that working kernels have too, so these are never more than warnings.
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
"""The width of a mask with a bit for each `Cause`."""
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


class FaultPorts(Protocol):
    """A block that has the `FAULT_PORTS`."""

    tolerate: Signal
    """A bit for each cause, which turns that fault into a warning."""
    fault: data.View
    """A `REPORT` of the first fault. Its cause is NONE until there is one."""
    warning: data.View
    """A `REPORT` of the first warning, likewise."""
    warnings: Signal
    """A bit for each cause that has come as a warning."""
    fault_clear: Signal
    """Clears `fault`, `warning` and `warnings`."""


class FaultRegister(wiring.Component):
    """Sticky status: holds the first fault and the first warning, from the next cycle until `fault_clear`.

    The lowest-numbered report wins a tie, and one that comes in the cycle of a clear is kept.
    """

    reports: list[stream.Interface]
    """Of `REPORT`, one for each source. They have no back-pressure."""

    # See `FaultPorts`.
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal

    def __init__(self, *, reporters: int) -> None:
        report = stream.Signature(REPORT, always_ready=True)
        super().__init__({"reports": In(report).array(reporters), **FAULT_PORTS})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        warning_causes = Signal(CAUSES)
        m.d.comb += warning_causes.eq(self.tolerate | WARNING_MASK)
        with m.If(self.fault_clear):
            m.d.sync += Cat(self.fault, self.warning).eq(0)

        # The last assignment wins: a report overrides the clear, and report 0 overrides the others.
        reported = 0
        for report in reversed(self.reports):
            cause = report.payload.cause.as_value()
            is_warning = warning_causes.bit_select(cause, 1)
            for register, selected in ((self.fault, ~is_warning), (self.warning, is_warning)):
                is_empty = self.fault_clear | (register.cause == Cause.NONE)
                with m.If(report.valid & selected & is_empty):
                    m.d.sync += register.eq(report.payload)
            reported |= Mux(report.valid, 1 << cause, 0)

        kept = self.warnings & ~self.fault_clear.replicate(CAUSES)
        m.d.sync += self.warnings.eq(kept | reported & warning_causes)
        return m


def connect_fault_ports(m: Module, *, outer: FaultPorts, inner: FaultPorts) -> None:
    """Brings the `FAULT_PORTS` of the submodule `inner` out to those of its parent, `outer`."""
    m.d.comb += [
        inner.tolerate.eq(outer.tolerate),
        inner.fault_clear.eq(outer.fault_clear),
        outer.fault.eq(inner.fault),
        outer.warning.eq(inner.warning),
        outer.warnings.eq(inner.warnings),
    ]
