"""Retirement: which of the execute stage's instructions count, and what becomes of their threads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...config import ScalarConfig
from .address_unit import ACCESS
from .control_unit import EFFECTS
from .issue import lane_pools
from .pipeline import FAULT
from .ports import PC_BITS, SLOT_BITS, STATUS, STOP, THREAD_BITS, Cause, State

PLACE = data.StructLayout({"valid": 1, "thread": THREAD_BITS, "slot": SLOT_BITS, "pc": PC_BITS})
"""Which instruction is in a lane."""
STATE = data.StructLayout({name: shape for name, shape in STATUS.members.items() if name != "retired"})


class Retire(wiring.Component):
    """An instruction commits unless it faults, or an earlier one of its thread faults or redirects fetch.

    `faults` are those of the first lanes: integer, control and memory. `flush` empties a thread's pipeline
    in the same cycle, and sends it to `restart`.
    """

    lanes: Any
    faults: Any
    effects: data.View
    next_pc: Signal
    damaged: Any
    stop: Any
    start: Signal
    entry: Signal
    wake: Signal
    starting: Signal
    commit: Signal
    flush: Signal
    restart: Any
    running: Signal
    alive: Signal
    """The threads that run or sleep."""
    status: Any

    def __init__(self, config: ScalarConfig) -> None:
        self._pools, self._ports = lane_pools(config), config.memory_ports
        threads = config.threads
        super().__init__(
            {
                "lanes": In(PLACE).array(len(self._pools)),
                "faults": In(FAULT).array(config.integer_units + 1 + self._ports),
                "effects": In(EFFECTS),
                "next_pc": In(PC_BITS),
                "damaged": In(ACCESS).array(self._ports),
                "stop": In(STOP).array(threads),
                "start": In(threads),
                "entry": In(PC_BITS),
                "wake": In(threads),
                "starting": Out(threads),
                "commit": Out(len(self._pools)),
                "flush": Out(threads),
                "restart": Out(PC_BITS).array(threads),
                "running": Out(threads),
                "alive": Out(threads),
                "status": Out(STATUS).array(threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control = self._pools.index("control")
        checked = self.lanes[: len(self.faults)]
        faulty = Signal(len(self.faults))
        squashed = Signal(len(self.lanes))
        m.d.comb += faulty.eq(Cat(fault.valid for fault in self.faults))
        ends = [bit | self.effects.redirect if lane == control else bit for lane, bit in enumerate(faulty)]

        def follows_an_end(lane: Any) -> Value:
            pairs = zip(checked, ends, strict=True)
            return Cat(
                end & (other.thread == lane.thread) & (other.slot < lane.slot) for other, end in pairs
            ).any()

        m.d.comb += [
            squashed.eq(Cat(map(follows_an_end, self.lanes))),
            self.commit.eq(Cat(lane.valid for lane in self.lanes) & ~(squashed | faulty)),
        ]
        for thread in range(len(self.status)):
            status = Signal(STATE, name=f"state_{thread}")
            port = thread % self._ports
            # Of the memory lanes, a thread uses only its own.
            holds = {
                lane: checked[lane].thread == thread for lane in (*range(control + 1), control + 1 + port)
            }
            ended = Cat(here & ends[lane] for lane, here in holds.items()).any()
            damaged = self.damaged[port].valid & (self.damaged[port].thread == thread)
            alive = (status.state == State.RUNNING) | (status.state == State.SLEEPING)
            stop, starting = self.stop[thread], self.start[thread] & ~alive
            stopped = alive & (stop.cause != Cause.NONE)
            outside = damaged | stopped | starting
            m.d.comb += [
                self.starting[thread].eq(starting),
                self.flush[thread].eq(ended | outside),
                self.alive[thread].eq(alive),
                self.restart[thread].eq(Mux(starting, self.entry, self.next_pc)),
                self.running[thread].eq(status.state == State.RUNNING),
            ]
            self._count(m, thread, status)
            settled = Signal(STATE, name=f"settled_{thread}")
            m.d.comb += [
                settled.eq(status),
                settled.pc.eq(self._last_reached(m, thread, squashed, status.pc)),
            ]
            # Only a system instruction sleeps or exits, and nothing squashes one.
            self._advance(m, thread, settled, status.state == State.SLEEPING, holds[control], starting)
            with m.If(damaged):
                self._stop(m, settled, Cause.UNCORRECTABLE, self.damaged[port].pc, self.damaged[port].address)
            with m.If(stopped):
                self._stop(m, settled, stop.cause, stop.pc, stop.value)

            # The oldest fault squashes the others, so at most one lane is the culprit. It is known late, and
            # a live thread's cause and value are 0, so the culprit's are ORed in.
            culprit = Signal(len(holds), name=f"culprit_{thread}")
            blamed = (here & ~outside & faulty[lane] & ~squashed[lane] for lane, here in holds.items())
            fault = FAULT(one_hot_select(culprit, (self.faults[lane].as_value() for lane in holds)))
            m.d.comb += culprit.eq(Cat(blamed))
            m.d.sync += [
                status.state.eq(Mux(culprit.any(), State.FAULTED, settled.state)),
                status.cause.eq(Value.cast(settled.cause) | Value.cast(fault.cause)),
                status.pc.eq(settled.pc),
                status.value.eq(settled.value | fault.value),
            ]
        return m

    @staticmethod
    def _stop(m: Module, status: Any, cause: Any, pc: Value, value: Value) -> None:
        m.d.comb += [
            status.state.eq(State.FAULTED),
            status.cause.eq(cause),
            status.pc.eq(pc),
            status.value.eq(value),
        ]

    def _count(self, m: Module, thread: int, status: Any) -> None:
        """Commits are known late, so they are added to the count in the next cycle."""
        retiring = Signal(len(self.lanes), name=f"retiring_{thread}")
        m.d.comb += retiring.eq(self.commit & Cat(lane.thread == thread for lane in self.lanes))
        recent = Signal(range((1 << SLOT_BITS) + 1), name=f"recent_{thread}")
        counted = Signal.like(self.status[thread].retired, name=f"counted_{thread}")
        m.d.sync += [recent.eq(0), counted.eq(self.status[thread].retired)]
        m.d.comb += self.status[thread].eq(Cat(status, (counted + recent)[: len(counted)]))
        for slot in range(1 << SLOT_BITS):
            with m.If((retiring & Cat(lane.slot == slot for lane in self.lanes)).any()):
                m.d.sync += recent.eq(slot + 1)

    def _last_reached(self, m: Module, thread: int, squashed: Value, before: Value) -> Value:
        """The PC of the thread's youngest instruction that commits or faults, or else `before`."""
        pc = Signal(PC_BITS, name=f"last_reached_{thread}")
        m.d.comb += pc.eq(before)
        for slot in range(1 << SLOT_BITS):
            here = Cat(lane.valid & (lane.thread == thread) & (lane.slot == slot) for lane in self.lanes)
            with m.If((here & ~squashed).any()):
                m.d.comb += pc.eq(one_hot_select(here, (lane.pc for lane in self.lanes)))
        return pc

    def _advance(
        self, m: Module, thread: int, status: Any, asleep: Value, in_control: Value, starting: Value
    ) -> None:
        """A thread's next state when nothing faults."""
        # A wake that finds the thread awake is kept for its next `wfi`.
        kept = Signal(name=f"wake_kept_{thread}")
        woken = kept | self.wake[thread] | self.effects.wake[thread]
        m.d.sync += kept.eq(woken)
        with m.If(in_control & self.effects.sleep | asleep):
            m.d.comb += status.state.eq(Mux(woken, State.RUNNING, State.SLEEPING))
            m.d.sync += kept.eq(0)
        with m.If(in_control & self.effects.exit):
            exit_status = self.faults[self._pools.index("control")].value
            m.d.comb += [status.state.eq(State.EXITED), status.value.eq(exit_status)]
        with m.If(starting):
            m.d.comb += [
                status.state.eq(State.RUNNING),
                status.cause.eq(Cause.NONE),
                status.pc.eq(self.entry),
                status.value.eq(0),
            ]
            m.d.sync += kept.eq(0)
