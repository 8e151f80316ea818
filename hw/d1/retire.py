"""Retirement: which of the execute stage's instructions count, and what becomes of their threads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import one_hot_select
from ..config import ScalarConfig
from .address_unit import ACCESS
from .control_unit import EFFECTS
from .issue import lane_pools
from .pipeline import FAULT
from .scalar_ports import PC_BITS, SLOT_BITS, STATUS, STOP, THREAD_BITS, Cause, State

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
            # Only a system instruction sleeps or exits, and nothing squashes one.
            self._advance(m, thread, status, holds[control], starting)
            # The oldest fault squashes the others, so at most one lane is the culprit.
            culprit = Signal(len(holds), name=f"culprit_{thread}")
            m.d.comb += culprit.eq(Cat(here & faulty[lane] & ~squashed[lane] for lane, here in holds.items()))
            with m.If(culprit.any()):
                fault = FAULT(one_hot_select(culprit, (self.faults[lane].as_value() for lane in holds)))
                pc = one_hot_select(culprit, (checked[lane].pc for lane in holds))
                self._stop(m, status, fault.cause, pc, fault.value)
            with m.If(damaged):
                self._stop(m, status, Cause.UNCORRECTABLE, self.damaged[port].pc, self.damaged[port].address)
            with m.If(stopped):
                self._stop(m, status, stop.cause, stop.pc, stop.value)
        return m

    @staticmethod
    def _stop(m: Module, status: Any, cause: Any, pc: Value, value: Value) -> None:
        m.d.sync += [
            status.state.eq(State.FAULTED),
            status.cause.eq(cause),
            status.pc.eq(pc),
            status.value.eq(value),
        ]

    def _advance(self, m: Module, thread: int, status: Any, in_control: Value, starting: Value) -> None:
        """A thread's state when nothing faults."""
        retiring = Signal(len(self.lanes), name=f"retiring_{thread}")
        m.d.comb += retiring.eq(self.commit & Cat(lane.thread == thread for lane in self.lanes))
        # Commits are known late, so they are added to the count in the next cycle.
        recent = Signal(range((1 << SLOT_BITS) + 1), name=f"recent_{thread}")
        counted = Signal.like(self.status[thread].retired, name=f"counted_{thread}")
        m.d.sync += [recent.eq(0), counted.eq(self.status[thread].retired)]
        m.d.comb += self.status[thread].eq(Cat(status, (counted + recent)[: len(counted)]))
        for slot in range(1 << SLOT_BITS):
            with m.If((retiring & Cat(lane.slot == slot for lane in self.lanes)).any()):
                m.d.sync += recent.eq(slot + 1)
                here = (lane.valid & (lane.thread == thread) & (lane.slot == slot) for lane in self.lanes)
                m.d.sync += status.pc.eq(one_hot_select(here, (lane.pc for lane in self.lanes)))

        # A wake that finds the thread awake is kept for its next `wfi`.
        kept = Signal(name=f"wake_kept_{thread}")
        woken = kept | self.wake[thread] | self.effects.wake[thread]
        m.d.sync += kept.eq(woken)
        with m.If(in_control & self.effects.sleep | (status.state == State.SLEEPING)):
            m.d.sync += [status.state.eq(Mux(woken, State.RUNNING, State.SLEEPING)), kept.eq(0)]
        with m.If(in_control & self.effects.exit):
            exit_status = self.faults[self._pools.index("control")].value
            m.d.sync += [status.state.eq(State.EXITED), status.value.eq(exit_status)]
        with m.If(starting):
            m.d.sync += [
                status.state.eq(State.RUNNING),
                status.cause.eq(Cause.NONE),
                status.value.eq(0),
                kept.eq(0),
            ]
            m.d.sync += status.pc.eq(self.entry)
