"""What the scalar core shows to the rest of the node, and to its programs."""

from enum import IntEnum

from amaranth import Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import SramInterface
from ...config import ScalarConfig
from ...noc.link.flit import COORDINATE_BITS

XLEN = 64
PC_BITS = 25
"""Enough for the address just after the largest SRAM."""
THREAD_BITS = 2
SLOT_BITS = 2
"""Enough to number, in program order, the instructions that one thread issues in a cycle."""
COUNTER_BITS = 48
DISPATCH_WIDTH = 2
"""Custom instructions that go to the coprocessor in one cycle."""
DISPATCH_CREDITS = 16
"""How many of one thread's custom instructions the coprocessor must be able to hold."""


class Csr(IntEnum):
    """The control and status registers.

    Those from 0xC00 up are read-only. `CONSOLE`, `EXIT` and `WAKE` act when written, and read as zero.
    """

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
    """A hardware thread's state."""

    UNSTARTED = 0
    RUNNING = 1
    SLEEPING = 2  # In `wfi`.
    EXITED = 3
    FAULTED = 4


class Cause(enum.Enum, shape=5):
    """Why a thread faulted.

    Faults are precise: the faulting instruction has no effect, and nor has any after it. `UNCORRECTABLE`
    and what the coprocessor reports are imprecise: they stop the thread late.
    """

    NONE = 0
    ILLEGAL_INSTRUCTION = 1  # The status's value is the instruction.
    MISALIGNED_ACCESS = 2  # For causes 2 to 6 it is the address. Misaligned comes before out of range.
    ACCESS_OUT_OF_RANGE = 3
    MISALIGNED_JUMP = 4
    JUMP_OUT_OF_RANGE = 5  # Or the thread ran off the end of the SRAM.
    UNCORRECTABLE = 6
    ECALL = 7
    EBREAK = 8
    NO_VECTOR_CONTEXT = 9  # The value is the instruction.
    BAD_FORMAT = 10  # A format that does not exist, or that the matrix units do not take: the table's entry.
    NULL_POINTER = 11  # An access or a jump in the null page. The value is the address.
    READ_ONLY = 12  # A write to the read-only region. The value is the address.
    STACK_OVERFLOW = 13  # The value is what sp would have become.
    # The node's. docs/blocks/d1_node.md gives their values.
    BAD_DESCRIPTOR = 16
    OUTSIDE_MESH = 17
    BAD_SEMAPHORE = 18
    LOCAL_OUT_OF_RANGE = 19
    REMOTE_OUT_OF_RANGE = 20
    SEMAPHORE_OVERFLOW = 21
    BAD_LIST_ADDRESS = 22
    NO_DRAM_PORT = 23
    DRAM_OUT_OF_RANGE = 24
    DRAM_ERROR = 25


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
"""One thread's status.

`pc` is that of the faulting instruction, or else of the last one to retire. `value` is the fault's detail,
or the exit status. `retired` counts instructions.
"""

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
"""A record of the retirement trace, which has a stream for each execution lane.

Among one thread's records in one cycle, the lower `slot` is the earlier.

For the integer and control units, `value` is what goes to rd, and means nothing for no rd or x0.
For the others it is rs2 (0 if unused), and rd's value comes on `complete`, in a later cycle.
`address` is a memory instruction's, and otherwise 0.
"""

RESULT = data.StructLayout({"thread": THREAD_BITS, "rd": 5, "value": XLEN})
"""A value for a scalar register, which arrives after its instruction has retired."""

DISPATCH = data.StructLayout(
    {"thread": THREAD_BITS, "instruction": 32, "rs1": XLEN, "rs2": XLEN, "pc": PC_BITS}
)
"""A custom instruction for the coprocessor, with the values of its scalar operands."""

STOP = data.StructLayout({"cause": Cause, "pc": PC_BITS, "value": 32})
"""A thread's first fault in the coprocessor, which keeps it until the thread starts again."""

CONSOLE = data.StructLayout({"thread": THREAD_BITS, "byte": 8})


def pulse(payload: data.StructLayout) -> stream.Signature:
    """A stream with no back-pressure: the receiver must take every beat."""
    return stream.Signature(payload, always_ready=True)


class ScalarPorts:
    """The types and meanings of `core_members`. Where a port has a bit for each thread, bit t is thread t."""

    x: Signal
    """The node's column, which programs read from `Csr.NODE_X`."""
    y: Signal
    """The node's row, which programs read from `Csr.NODE_Y`."""
    now: Signal
    """The cycle, which programs read from `Csr.CYCLE` and `Csr.TIME`."""
    start: Signal
    """A one-cycle pulse for each thread to start, unless it runs or sleeps."""
    entry: Signal
    """The PC at which those threads start."""
    wake: Signal
    """A bit for each thread to wake from `wfi`, now or when it next gets there."""
    status: list[data.View]
    """A `STATUS` for each thread."""
    counters: data.View
    """The performance `COUNTERS`."""
    idle: Signal
    """No thread runs and nothing is outstanding, so no state changes until an input does."""
    console: stream.Interface
    """Of `CONSOLE`: the bytes that programs print."""
    dispatch_enable: Signal
    """A bit for each thread that may use the custom opcodes."""
    dispatch: list[stream.Interface]
    """Of `DISPATCH`: retired custom instructions. Lane 0 is the earlier."""
    dispatch_credits: data.View
    """For each thread, how many of its instructions have just left the coprocessor's queue."""
    dispatch_busy: Signal
    """A bit for each thread with an unfinished custom instruction whose credit is back, or is coming back."""
    dispatch_stop: list[data.View]
    """A `STOP` for each thread: the coprocessor's fault."""
    starting: Signal
    """The bits of `start` that take effect, in the same cycle."""
    result: stream.Interface
    """Of `RESULT`: the coprocessor's value for a `custom3`'s rd."""
    retire: list[stream.Interface]
    """Of `RETIRE`, one for each execution lane: an instruction, in the cycle after it retires."""
    complete: list[stream.Interface]
    """Of `RESULT`: the late writebacks of each address unit, and then of the multicycle unit."""


class ScalarCorePorts(ScalarPorts):
    """All the ports of `ScalarCore`: the block's, and those that join the core to its SRAM."""

    data: list[SramInterface]
    """An 8-byte port for each address unit."""
    code: SramInterface
    """A 64-byte port that refills the instruction cache."""
    requesters: View
    """For each of `data`, the thread whose access it offers."""
    snoops: View
    """A `SNOOP` (hw/d1/snoop.py) for each of the SRAM's other users: what it has written."""
    guard: View
    """The `GUARD` (hw/d1/guard.py) that programs have set, for the node's other units to enforce."""


def core_members(config: ScalarConfig) -> dict[str, wiring.Member]:
    """The core's ports, apart from those to memory. docs/blocks/d1_scalar.md describes them."""
    threads = config.threads
    lanes = config.integer_units + config.memory_ports + 2 + DISPATCH_WIDTH  # 2: control and multicycle.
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
        "dispatch_credits": In(data.ArrayLayout(2, threads)),  # A two-bit count for each thread.
        "dispatch_busy": In(threads),
        "dispatch_stop": In(STOP).array(threads),
        "starting": Out(threads),
        "result": In(stream.Signature(RESULT)),
        "retire": Out(pulse(RETIRE)).array(lanes),
        "complete": Out(pulse(RESULT)).array(config.memory_ports + 1),
    }
