"""Retirement: which of the execute stage's instructions commit, and what becomes of their threads."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...config import ScalarConfig
from .address_unit import ACCESS
from .control_unit import EFFECTS
from .pipeline import FAULT
from .ports import PC_BITS, SLOT_BITS, STATUS, STOP, THREAD_BITS, Cause, State
from .scheduler import lane_pools

LANE = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "slot": SLOT_BITS, "pc": PC_BITS})
"""Which instruction is in an execution lane. Among one thread's, the lower `slot` is the older."""

_THREAD_STATUS = data.StructLayout(
    {name: shape for name, shape in STATUS.members.items() if name != "retired"}
)
"""`STATUS` without its count, which is kept apart."""

_SLOTS = 1 << SLOT_BITS


class Retire(wiring.Component):
    """Commits instructions in the cycle in which they execute, and keeps each thread's status.

    An instruction commits unless it faults, or an older one of its thread faults or redirects fetch. So
    faults are precise with no reorder buffer. `commit` and `flush` are combinational.
    """

    lanes: list[data.View]
    """A `LANE` for each execution lane."""
    faults: list[data.View]
    """A `FAULT` for each lane that can fault. Those come first: integer, control and memory."""
    effects: data.View
    """The `EFFECTS` of the control lane's instruction."""
    next_pc: Signal
    """Where that instruction redirects fetch."""
    uncorrectable: list[data.View]
    """For each address unit, the `ACCESS` that met an uncorrectable ECC error."""
    coprocessor_faults: list[data.View]
    """A `STOP` for each thread."""
    start: Signal
    """A bit for each thread to start, unless it is alive."""
    entry: Signal
    """The PC at which those threads start."""
    wake: Signal
    """A bit for each thread to wake from `wfi`."""
    starting: Signal
    """The bits of `start` that take effect."""
    commit: Signal
    """A bit for each lane whose instruction retires."""
    flush: Signal
    """A bit for each thread whose younger instructions are squashed, in every earlier stage."""
    restart_pcs: list[Signal]
    """For each thread, where it fetches from after a flush."""
    running: Signal
    """A bit for each thread that runs."""
    alive: Signal
    """A bit for each thread that runs or sleeps."""
    status: list[data.View]
    """A `STATUS` for each thread."""

    def __init__(self, config: ScalarConfig) -> None:
        pools = lane_pools(config)
        threads = config.threads
        self._control_lane = pools.index("control")
        self._ports = config.memory_ports
        super().__init__(
            {
                "lanes": In(LANE).array(len(pools)),
                "faults": In(FAULT).array(config.integer_units + 1 + config.memory_ports),
                "effects": In(EFFECTS),
                "next_pc": In(PC_BITS),
                "uncorrectable": In(ACCESS).array(config.memory_ports),
                "coprocessor_faults": In(STOP).array(threads),
                "start": In(threads),
                "entry": In(PC_BITS),
                "wake": In(threads),
                "starting": Out(threads),
                "commit": Out(len(pools)),
                "flush": Out(threads),
                "restart_pcs": Out(PC_BITS).array(threads),
                "running": Out(threads),
                "alive": Out(threads),
                "status": Out(STATUS).array(threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        squashed = Signal(len(self.lanes))
        faulty = Signal(len(self.faults))
        m.d.comb += [
            faulty.eq(Cat(fault.valid for fault in self.faults)),
            squashed.eq(Cat(self._is_squashed(lane) for lane in self.lanes)),
            self.commit.eq(Cat(lane.valid for lane in self.lanes) & ~(squashed | faulty)),
        ]
        for thread in range(len(self.status)):
            self._thread(m, thread, squashed)
        return m

    def _squashes_younger(self, lane: int) -> Value:
        """Whether the lane's instruction faults or redirects fetch."""
        faults = self.faults[lane].valid
        return faults | self.effects.redirect if lane == self._control_lane else faults

    def _is_squashed(self, lane: data.View) -> Value:
        """Whether an older instruction of the same thread squashes the one in `lane`."""
        by_lane = []
        for number, other in enumerate(self.lanes[: len(self.faults)]):
            same_thread = other.thread == lane.thread
            by_lane.append(self._squashes_younger(number) & same_thread & (other.slot < lane.slot))
        return Cat(by_lane).any()

    def _thread(self, m: Module, thread: int, squashed: Value) -> None:
        """One thread's flush, and its status register."""
        status = Signal(_THREAD_STATUS, name=f"thread_{thread}")
        # Of the memory lanes, a thread uses only its own.
        port = thread % self._ports
        fault_lanes = (*range(self._control_lane + 1), self._control_lane + 1 + port)
        in_lane = {lane: self.lanes[lane].thread == thread for lane in fault_lanes}
        redirected = Cat(in_lane[lane] & self._squashes_younger(lane) for lane in fault_lanes).any()

        # The events that come from no instruction in execute.
        access = self.uncorrectable[port]
        stop = self.coprocessor_faults[thread]
        alive = (status.state == State.RUNNING) | (status.state == State.SLEEPING)
        ecc_error = access.valid & (access.thread == thread)
        stopped = alive & (stop.cause != Cause.NONE)
        starting = self.start[thread] & ~alive
        interrupted = ecc_error | stopped | starting
        m.d.comb += [
            self.starting[thread].eq(starting),
            self.flush[thread].eq(redirected | interrupted),
            self.alive[thread].eq(alive),
            self.restart_pcs[thread].eq(Mux(starting, self.entry, self.next_pc)),
            self.running[thread].eq(status.state == State.RUNNING),
            self.status[thread].eq(Cat(status, self._count_retired(m, thread))),
        ]

        # The next status, apart from a fault in execute. Later assignments have priority.
        next_status = Signal(_THREAD_STATUS, name=f"next_thread_{thread}")
        m.d.comb += [
            next_status.eq(status),
            next_status.pc.eq(self._youngest_pc(m, thread, squashed, status.pc)),
        ]
        self._change_state(m, thread, status, next_status, starting)
        with m.If(ecc_error):
            _set_fault(m, next_status, Cause.UNCORRECTABLE, access.pc, access.address)
        with m.If(stopped):
            _set_fault(m, next_status, stop.cause, stop.pc, stop.value)

        # The oldest fault squashes the others, so at most one lane is to blame. It is known late, and a live
        # thread's cause and value are 0, so that lane's are ORed in.
        faulting = Signal(len(fault_lanes), name=f"faulting_lane_{thread}")
        blamed = [
            in_lane[lane] & ~interrupted & self.faults[lane].valid & ~squashed[lane] for lane in fault_lanes
        ]
        fault = FAULT(one_hot_select(faulting, (self.faults[lane].as_value() for lane in fault_lanes)))
        m.d.comb += faulting.eq(Cat(blamed))
        m.d.sync += [
            status.state.eq(Mux(faulting.any(), State.FAULTED, next_status.state)),
            status.cause.eq(Value.cast(next_status.cause) | Value.cast(fault.cause)),
            status.pc.eq(next_status.pc),
            status.value.eq(next_status.value | fault.value),
        ]

    def _count_retired(self, m: Module, thread: int) -> Value:
        """The thread's `instret`. Commits are known late, so they are added in the next cycle."""
        retiring = Signal(len(self.lanes), name=f"retiring_{thread}")
        m.d.comb += retiring.eq(self.commit & Cat(lane.thread == thread for lane in self.lanes))

        # A thread's commits fill its slots from 0, so the highest slot gives their count with no adder.
        just_retired = Signal(range(_SLOTS + 1), name=f"just_retired_{thread}")
        m.d.sync += just_retired.eq(0)
        for slot in range(_SLOTS):
            with m.If((retiring & Cat(lane.slot == slot for lane in self.lanes)).any()):
                m.d.sync += just_retired.eq(slot + 1)

        counted = Signal.like(self.status[thread].retired, name=f"counted_{thread}")
        m.d.sync += counted.eq(self.status[thread].retired)
        return (counted + just_retired)[: len(counted)]

    def _youngest_pc(self, m: Module, thread: int, squashed: Value, otherwise: Value) -> Value:
        """The PC of the thread's youngest instruction that commits or faults, if there is one."""
        pc = Signal(PC_BITS, name=f"youngest_pc_{thread}")
        m.d.comb += pc.eq(otherwise)
        for slot in range(_SLOTS):
            in_slot = Cat(lane.valid & (lane.thread == thread) & (lane.slot == slot) for lane in self.lanes)
            with m.If((in_slot & ~squashed).any()):
                m.d.comb += pc.eq(one_hot_select(in_slot, (lane.pc for lane in self.lanes)))
        return pc

    def _change_state(
        self, m: Module, thread: int, status: data.View, next_status: data.View, starting: Value
    ) -> None:
        """Sleeping, waking, exiting and starting."""
        # Only a system instruction sleeps or exits, and nothing squashes one.
        in_control = self.lanes[self._control_lane].thread == thread

        # A wake that finds the thread awake is kept for its next `wfi`.
        wake_pending = Signal(name=f"wake_pending_{thread}")
        woken = wake_pending | self.wake[thread] | self.effects.wake[thread]
        m.d.sync += wake_pending.eq(woken)
        with m.If((in_control & self.effects.sleep) | (status.state == State.SLEEPING)):
            m.d.comb += next_status.state.eq(Mux(woken, State.RUNNING, State.SLEEPING))
            m.d.sync += wake_pending.eq(0)

        with m.If(in_control & self.effects.exit):
            m.d.comb += [
                next_status.state.eq(State.EXITED),
                next_status.value.eq(self.faults[self._control_lane].value),  # The exit status.
            ]
        with m.If(starting):
            m.d.comb += [
                next_status.state.eq(State.RUNNING),
                next_status.cause.eq(Cause.NONE),
                next_status.pc.eq(self.entry),
                next_status.value.eq(0),
            ]
            m.d.sync += wake_pending.eq(0)


def _set_fault(m: Module, status: data.View, cause: ValueLike, pc: Value, value: Value) -> None:
    m.d.comb += [
        status.state.eq(State.FAULTED),
        status.cause.eq(cause),
        status.pc.eq(pc),
        status.value.eq(value),
    ]
