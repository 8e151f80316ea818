"""What the scalar core shows to the rest of the node, and to its programs."""

from enum import IntEnum

from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from ...noc.link.flit import COORDINATE_BITS

XLEN = 64
PC_BITS = 25
"""Enough for the address just after the largest SRAM."""
THREAD_BITS = 2
SLOT_BITS = 2
COUNTER_BITS = 48
DISPATCH_WIDTH = 2
DISPATCH_CREDITS = 16
"""How many of one thread's custom instructions the coprocessor must be able to hold."""


class Csr(IntEnum):
    """Those from 0xC00 up are read-only. The three that act when written read as zero."""

    MSCRATCH = 0x340
    CONSOLE = 0x800  # Sends its low byte to `console`.
    EXIT = 0x801  # Ends the thread, with this status.
    WAKE = 0x802  # A bit for each thread to wake from `wfi`, now or when it next gets there.
    STACK_LIMIT = 0x803  # The least that this thread's sp may be, or 0 for no limit.
    NULL_END = 0x804  # Nothing may touch an address below this. The threads share it and the next two.
    READ_ONLY_START = 0x805  # Nothing may write from here,
    READ_ONLY_END = 0x806  # up to here.
    CYCLE = 0xC00
    TIME = 0xC01
    INSTRET = 0xC02
    NODE_X = 0xCC0
    NODE_Y = 0xCC1
    THREADS = 0xCC2  # A bit for each thread that has been started.
    MHARTID = 0xF14


FIRST_READ_ONLY_CSR = 0xC00


class State(enum.Enum, shape=3):
    UNSTARTED, RUNNING, SLEEPING, EXITED, FAULTED = range(5)


class Cause(enum.Enum, shape=5):
    """A faulting instruction has no effect, and nor has any after it.

    `UNCORRECTABLE` and what the coprocessor reports are the exceptions: they stop the thread late.
    """

    NONE = 0
    ILLEGAL_INSTRUCTION = 1  # The status's value is the instruction.
    MISALIGNED_ACCESS = 2  # For the next five it is the address. Misaligned comes before out of range.
    ACCESS_OUT_OF_RANGE = 3
    MISALIGNED_JUMP = 4
    JUMP_OUT_OF_RANGE = 5  # Or the thread ran off the end of the SRAM.
    UNCORRECTABLE = 6
    ECALL = 7
    EBREAK = 8
    NO_VECTOR_CONTEXT = 9  # The value is the instruction.
    BAD_FORMAT = 10  # A format that does not exist, or that the matrix units do not take: the table's entry.
    NULL_POINTER = (
        11  # An access or a jump in the null page. For this and the next, the value is the address.
    )
    READ_ONLY = 12
    STACK_OVERFLOW = 13  # The value is what sp would have become.
    # The node's. docs/blocks/d1_node.md gives their values.
    BAD_DESCRIPTOR = 16
    OUTSIDE_MESH = 17
    BAD_SEMAPHORE = 18
    LOCAL_OUT_OF_RANGE = 19
    REMOTE_OUT_OF_RANGE = 20
    SEMAPHORE_OVERFLOW = 21
    BAD_LIST_ADDRESS = 22


class Stall(enum.Enum, shape=4):
    """Why an issue slot retired nothing."""

    FETCH = 0  # The front end is behind.
    MISPREDICT = 1  # It is starting again after a wrong prediction, or the slot's instruction was squashed.
    ICACHE = 2
    DEPENDENCY = 3  # On an instruction that issues in the same cycle.
    LOAD = 4  # On a load's or an atomic's result.
    RESULT = 5  # On a product, a quotient or the coprocessor's result.
    UNIT = 6  # The units of that kind are taken.
    MEMORY = 7  # The SRAM has not taken earlier accesses.
    ORDER = 8  # A system instruction or `sc` waits for those before it.
    DISPATCH = 9  # The coprocessor has no room.
    THREAD_WIDTH = 10  # The thread has issued all that it may in one cycle.


STATUS = data.StructLayout({"state": State, "cause": Cause, "pc": PC_BITS, "value": XLEN, "retired": XLEN})
"""`pc` is the faulting instruction's, or else the last to retire's. `value` is also the exit status."""

COUNTERS = data.StructLayout(
    {"cycles": COUNTER_BITS, **{f"lost_{stall.name.lower()}": COUNTER_BITS for stall in Stall}}
)
"""Cycles in which a thread ran, and their issue slots that retired nothing, by `Stall`."""

RETIRE = data.StructLayout(
    {
        "thread": THREAD_BITS,
        "slot": SLOT_BITS,
        "pc": PC_BITS,
        "instruction": 32,
        "value": XLEN,
        "address": PC_BITS,
    }
)
"""There is a stream of these for each unit. Among one thread's in one cycle, the lower `slot` is the earlier.

For the integer and control units, `value` is what goes to rd, and means nothing for no rd or x0.
For the others it is rs2 (0 if unused), and rd's value comes on `complete`, in a later cycle.
`address` is a memory instruction's, and otherwise 0.
"""

RESULT = data.StructLayout({"thread": THREAD_BITS, "rd": 5, "value": XLEN})
DISPATCH = data.StructLayout(
    {"thread": THREAD_BITS, "instruction": 32, "rs1": XLEN, "rs2": XLEN, "pc": PC_BITS}
)
STOP = data.StructLayout({"cause": Cause, "pc": PC_BITS, "value": 32})
"""A thread's first fault in the coprocessor, which keeps it until the thread starts again."""

CONSOLE = data.StructLayout({"thread": THREAD_BITS, "byte": 8})


def pulse(payload: data.StructLayout) -> stream.Signature:
    """A stream that cannot be refused."""
    return stream.Signature(payload, always_ready=True)


def core_members(config: ScalarConfig) -> dict[str, wiring.Member]:
    """The core's ports, apart from those to memory. docs/blocks/d1_scalar.md describes them."""
    threads = config.threads
    return {
        "x": In(COORDINATE_BITS),
        "y": In(COORDINATE_BITS),
        "now": In(XLEN),
        "start": In(threads),
        "entry": In(PC_BITS),
        "wake": In(threads),
        "status": Out(STATUS).array(threads),
        "counters": Out(COUNTERS),
        "idle": Out(1),
        "console": Out(pulse(CONSOLE)),
        "dispatch_enable": In(threads),
        "dispatch": Out(pulse(DISPATCH)).array(DISPATCH_WIDTH),
        "dispatch_credits": In(data.ArrayLayout(2, threads)),
        "dispatch_busy": In(threads),
        "dispatch_stop": In(STOP).array(threads),
        "starting": Out(threads),
        "result": In(stream.Signature(RESULT)),
        "retire": Out(pulse(RETIRE)).array(config.integer_units + config.memory_ports + 2 + DISPATCH_WIDTH),
        "complete": Out(pulse(RESULT)).array(config.memory_ports + 1),
    }
