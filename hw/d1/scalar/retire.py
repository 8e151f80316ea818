"""Retirement: which of the execute stage's instructions commit, and what becomes of their threads."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.stage import delayed
from ...config import ScalarConfig
from .address_unit import ACCESS
from .control_unit import EFFECTS
from .counters import count_up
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
    """Commits instructions in the cycle in which they execute, and updates each thread's status in the next.

    An instruction commits unless it faults, or an older one of its thread faults or redirects fetch. So
    faults are precise with no reorder buffer. That is known late in the cycle, so the rest of the thread's
    pipeline is flushed in the next, along with whatever has reached execute by then.
    """

    lanes: list[data.View]
    """A `LANE` for each execution lane."""
    faults: list[data.View]
    """A `FAULT` for each lane that can fault. Those come first: integer, control and memory."""
    effects: data.View
    """The `EFFECTS` of the control lane's instruction, if that is `live`."""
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
    live: Signal
    """A bit for each lane with an instruction that is not being flushed."""
    commit: Signal
    """Those that retire."""
    committed: list[data.View]
    """The last cycle's `lanes`, of which those that retired are valid."""
    flush: Signal
    """A bit for each thread whose instructions are squashed, in every stage. It comes from a register, and
    stays high while the thread does not run."""
    running: Signal
    """A bit for each thread that runs. It falls a cycle before the status shows an exit or a sleep."""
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
                "uncorrectable": In(ACCESS).array(config.memory_ports),
                "coprocessor_faults": In(STOP).array(threads),
                "start": In(threads),
                "entry": In(PC_BITS),
                "wake": In(threads),
                "starting": Out(threads),
                "live": Out(len(pools)),
                "commit": Out(len(pools)),
                "committed": Out(LANE).array(len(pools)),
                "flush": Out(threads, init=(1 << threads) - 1),
                "running": Out(threads),
                "alive": Out(threads),
                "status": Out(STATUS).array(threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control = self.lanes[self._control_lane]
        faulty = Signal(len(self.faults))
        reached = Signal(len(self.lanes))  # Nothing older squashes it.
        behind_fault = Cat((faulty & self._older_than(lane)).any() for lane in self.lanes)
        behind_redirect = Cat(self.effects.redirect & _is_older(control, lane) for lane in self.lanes)
        m.d.comb += [
            faulty.eq(Cat(fault.valid for fault in self.faults)),
            self.live.eq(Cat(lane.valid & ~self.flush.bit_select(lane.thread, 1) for lane in self.lanes)),
            reached.eq(self.live & ~behind_redirect & ~behind_fault),
            self.commit.eq(reached & ~Cat(faulty, Const(0, len(reached) - len(faulty)))),
        ]

        # The oldest fault squashes the others, so at most one of a thread's lanes is to blame.
        blamed = Signal(len(self.faults))
        m.d.sync += blamed.eq(reached & faulty)
        for number, (lane, committed) in enumerate(zip(self.lanes, self.committed, strict=True)):
            retires = Signal(name=f"lane_{number}_retired")
            m.d.sync += retires.eq(self.commit[number])
            m.d.comb += [
                committed.eq(delayed(m, lane, 1, name=f"last_lane_{number}", enable=lane.valid)),
                committed.valid.eq(retires),
            ]
        faults = [
            FAULT(delayed(m, fault, 1, name=f"last_fault_{number}", enable=self.lanes[number].valid))
            for number, fault in enumerate(self.faults)
        ]
        for thread in range(len(self.status)):
            self._thread(m, thread, blamed, faults)
        return m

    def _older_than(self, lane: data.View) -> Value:
        """A bit for each lane that can fault, and has an older instruction of the same thread."""
        return Cat(_is_older(other, lane) for other in self.lanes[: len(self.faults)])

    def _thread(self, m: Module, thread: int, blamed: Value, faults: list[data.View]) -> None:
        """One thread's flush, and its status register."""
        status = Signal(_THREAD_STATUS, name=f"thread_{thread}")
        next_status = Signal(_THREAD_STATUS, name=f"next_thread_{thread}")
        # Of the memory lanes, a thread uses only its own.
        port = thread % self._ports
        fault_lanes = (*range(self._control_lane + 1), self._control_lane + 1 + port)

        # Only a system instruction sleeps or exits, and nothing older issues with one.
        in_control = self.lanes[self._control_lane].thread == thread
        slept = Signal(name=f"slept_{thread}")
        exited = Signal(name=f"exited_{thread}")
        stops = in_control & (self.effects.sleep | self.effects.exit)
        runs = (next_status.state == State.RUNNING) & ~stops
        faults_now = Cat(self.faults[n].valid & (self.lanes[n].thread == thread) for n in fault_lanes).any()
        # The instructions that a flush squashes may fault as well, and must not prolong it.
        squashes = (in_control & self.effects.redirect) | (faults_now & ~self.flush[thread])
        m.d.sync += [
            slept.eq(in_control & self.effects.sleep),
            exited.eq(in_control & self.effects.exit),
            self.running[thread].eq(runs),
            self.flush[thread].eq(~runs | squashes),
            status.eq(next_status),
        ]

        alive = self.alive[thread]
        m.d.comb += [
            alive.eq((status.state == State.RUNNING) | (status.state == State.SLEEPING)),
            self.starting[thread].eq(self.start[thread] & ~alive),
            self.status[thread].eq(Cat(status, self._count_retired(m, thread))),
            next_status.eq(status),
        ]

        # Later assignments have priority. A thread that an imprecise fault has stopped keeps that status.
        faulted = Signal(len(fault_lanes), name=f"faulted_lane_{thread}")
        m.d.comb += faulted.eq(Cat(blamed[n] & (self.committed[n].thread == thread) for n in fault_lanes))
        self._sleep(m, thread, status, next_status, slept)
        with m.If(alive):
            m.d.comb += next_status.pc.eq(self._youngest_pc(m, thread, blamed, status.pc))
            with m.If(exited):
                m.d.comb += next_status.state.eq(State.EXITED)
            with m.If(faulted.any()):
                m.d.comb += next_status.state.eq(State.FAULTED)
            # The control lane's value is also an exit's status. A live thread's cause and value are 0.
            causes = (Value.cast(faults[lane].cause) for lane in fault_lanes)
            values = (faults[lane].value for lane in fault_lanes)
            m.d.comb += [
                next_status.cause.eq(one_hot_select(faulted, causes)),
                next_status.value.eq(one_hot_select(faulted | (exited << self._control_lane), values)),
            ]
        with m.If(self.starting[thread]):
            m.d.comb += [
                next_status.eq(0),
                next_status.state.eq(State.RUNNING),
                next_status.pc.eq(self.entry),
            ]
        access = self.uncorrectable[port]
        with m.If(access.valid & (access.thread == thread)):
            _set_fault(m, next_status, Cause.UNCORRECTABLE, access.pc, access.address)
        stop = self.coprocessor_faults[thread]
        with m.If(alive & (stop.cause != Cause.NONE)):
            _set_fault(m, next_status, stop.cause, stop.pc, stop.value)

    def _count_retired(self, m: Module, thread: int) -> Value:
        """The thread's `instret`."""
        # A thread's commits fill its slots from 0, so the highest slot gives their count with no adder.
        just_retired = Signal(range(_SLOTS + 1), name=f"just_retired_{thread}")
        ours = Cat(lane.valid & (lane.thread == thread) for lane in self.committed)
        for slot in range(_SLOTS):
            with m.If((ours & Cat(lane.slot == slot for lane in self.committed)).any()):
                m.d.comb += just_retired.eq(slot + 1)
        retired = Signal.like(self.status[thread].retired, name=f"retired_{thread}")
        with m.If(ours.any()):
            count_up(m, retired, just_retired, name=f"retired_{thread}")
        return retired

    def _youngest_pc(self, m: Module, thread: int, blamed: Value, otherwise: Value) -> Value:
        """The PC of the thread's youngest instruction that has just committed or faulted, if there is one."""
        lanes = self.committed
        reached = Signal(len(lanes), name=f"reached_{thread}")
        youngest = Signal(len(lanes), name=f"youngest_{thread}")
        has_younger = (reached & Cat(other.slot > lane.slot for other in lanes) for lane in lanes)
        m.d.comb += [
            reached.eq((Cat(lane.valid for lane in lanes) | blamed) & Cat(n.thread == thread for n in lanes)),
            youngest.eq(reached & ~Cat(others.any() for others in has_younger)),
        ]
        return Mux(reached.any(), one_hot_select(youngest, (lane.pc for lane in lanes)), otherwise)

    def _sleep(self, m: Module, thread: int, status: data.View, next_status: data.View, slept: Value) -> None:
        """Sleeping and waking. A wake that finds the thread awake is kept for its next `wfi`."""
        wake_pending = Signal(name=f"wake_pending_{thread}")
        woken = wake_pending | self.wake[thread] | self.effects.wake[thread]
        asleep = slept | (status.state == State.SLEEPING)
        m.d.sync += wake_pending.eq(woken & ~asleep & self.alive[thread])
        with m.If(asleep & self.alive[thread]):
            m.d.comb += next_status.state.eq(Mux(woken, State.RUNNING, State.SLEEPING))


def _is_older(other: data.View, lane: data.View) -> Value:
    return (other.thread == lane.thread) & (other.slot < lane.slot)


def _set_fault(m: Module, status: data.View, cause: ValueLike, pc: Value, value: Value) -> None:
    m.d.comb += [
        status.state.eq(State.FAULTED),
        status.cause.eq(cause),
        status.pc.eq(pc),
        status.value.eq(value),
    ]
