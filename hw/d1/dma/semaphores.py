"""A node's counting semaphores, and the watches through which threads sleep on them."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram.two_port import TwoPortRam
from ..node_ports import WATCH
from ..scalar.ports import THREAD_BITS, Cause
from .packets import COUNT_BITS, SEMAPHORE_BITS
from .transfer_check import FAULT_REPORT

CHANGE = data.StructLayout(
    {
        "thread": THREAD_BITS,
        "semaphore": SEMAPHORE_BITS,
        "take": 1,  # Subtract `amount`, rather than add it.
        "amount": COUNT_BITS,
    }
)
"""A thread's operation on a semaphore. A read adds 0."""


class IncrementInterface(Interface, Protocol):
    """How the DMA adds 1 to a semaphore, from a pipeline stage that cannot stall."""

    valid: Signal
    semaphore: Signal
    """Its number. One that does not exist, such as `NO_SEMAPHORE`, is ignored."""
    room: Signal
    """From the semaphores: there is a place for a new increment, and for three ahead of it."""


INCREMENT = wiring.Signature({"valid": Out(1), "semaphore": Out(SEMAPHORE_BITS), "room": In(1)})
INCREMENT_SLOTS = 5
_IN_FLIGHT = 4
"""The increment that `room` admits, and the three that may be in the pipeline ahead of it."""


class _Stages:
    """The registers of the semaphores' pipeline, whose stage 0 chooses an operation and reads the RAM."""

    def __init__(self, count: int) -> None:
        # Stage 1 adds, and writes the RAM.
        self.s1_valid = Signal()
        self.s1_from_thread = Signal()
        self.s1_change = Signal(CHANGE, reset_less=True)
        self.s1_number = Signal(range(count), reset_less=True)
        self.s1_in_ram = Signal(reset_less=True)  # The semaphore has been written since `clear`.
        # Stage 2 shows the write to the watches, and forwards it to an operation that read too soon.
        self.s2_valid = Signal()
        self.s2_number = Signal(range(count), reset_less=True)
        self.s2_value = Signal(COUNT_BITS, reset_less=True)


class Semaphores(wiring.Component):
    """`count` semaphores in a RAM, with a read-modify-write a cycle, round-robin among their users.

    Each thread has a watch, so that it can sleep rather than poll. A take that fails arms the watch, which
    wakes the thread once the semaphore holds enough. The thread then tries again.
    """

    increments: list[IncrementInterface]
    """For `sent` and for `arrived`. Each has a FIFO, so its increment is made two cycles later at best."""
    change: stream.Interface
    """Of `CHANGE`. It is made in the cycle after it is accepted."""
    value: Signal
    """In that cycle, what its semaphore held."""
    refused: Signal
    """In that cycle: the result would be negative or too large, so nothing changes."""
    starting: Signal
    """A bit for each thread that is being started, which disarms its watch."""
    clear: Signal
    """Zeroes every semaphore."""
    wake: Signal
    """A pulse for each thread, two cycles after the change that satisfies its watch."""
    watch: list[data.View]
    """Each thread's `WATCH`."""
    fault: data.View
    """A `FAULT_REPORT`, for one cycle, of an increment that would overflow."""
    idle: Signal
    """No change or wake-up is pending."""

    def __init__(self, *, count: int, threads: int) -> None:
        self._count = count
        super().__init__(
            {
                "increments": In(INCREMENT).array(2),
                "change": In(stream.Signature(CHANGE)),
                "value": Out(COUNT_BITS),
                "refused": Out(1),
                "starting": In(threads),
                "clear": In(1),
                "wake": Out(threads),
                "watch": Out(WATCH).array(threads),
                "fault": Out(FAULT_REPORT),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = _Stages(self._count)
        ram = TwoPortRam(rows=self._count, width=COUNT_BITS, purpose="semaphore_ram")
        m.submodules.ram = shared(ram)
        # A valid bit for each word lets the RAM do without a reset, and clears it in one cycle.
        in_ram = Signal(self._count)
        self._choose(m, stages, ram, in_ram)
        self._modify(m, stages, ram, in_ram)
        for thread in range(len(self.watch)):
            self._watch(m, stages, thread)
        m.d.comb += self.idle.eq(~Cat(ram.read_enable, stages.s1_valid, stages.s2_valid, self.wake).any())
        return m

    def _choose(self, m: Module, stages: _Stages, ram: TwoPortRam, in_ram: Signal) -> None:
        """Stage 0."""
        queues = [self._queue_increments(m, index, port) for index, port in enumerate(self.increments)]
        m.submodules.arbiter = arbiter = RoundRobin(len(queues) + 1)
        requests = [queue.r_rdy for queue in queues] + [self.change.valid]
        grants = [queue.r_en for queue in queues] + [self.change.ready]
        numbers = [queue.r_data for queue in queues] + [self.change.payload.semaphore]
        m.d.comb += [
            arbiter.requests.eq(Cat(requests)),
            Cat(grants).eq(arbiter.grant),
            ram.read_enable.eq(arbiter.requests.any()),
            ram.read_row.eq(one_hot_select(arbiter.grant, numbers)),
        ]
        increment = CHANGE.const({"amount": 1})
        m.d.sync += [stages.s1_valid.eq(ram.read_enable), stages.s1_from_thread.eq(self.change.ready)]
        with m.If(ram.read_enable):
            m.d.sync += [
                stages.s1_change.eq(Mux(self.change.ready, self.change.payload, increment)),
                stages.s1_number.eq(ram.read_row),
                stages.s1_in_ram.eq(in_ram.bit_select(ram.read_row, 1) & ~self.clear),
            ]

    def _modify(self, m: Module, stages: _Stages, ram: TwoPortRam, in_ram: Signal) -> None:
        """Stage 1."""
        change = stages.s1_change
        forwarded = stages.s2_valid & (stages.s2_number == stages.s1_number)
        # The result has one more bit, which is the carry of an addition or the borrow of a take.
        result = Signal(COUNT_BITS + 1)
        m.d.comb += [
            self.value.eq(Mux(forwarded, stages.s2_value, Mux(stages.s1_in_ram, ram.read_data, 0))),
            result.eq(Mux(change.take, self.value - change.amount, self.value + change.amount)),
            self.refused.eq(result[COUNT_BITS]),
            ram.write_enable.eq(stages.s1_valid & ~self.refused),
            ram.write_row.eq(stages.s1_number),
            ram.mask.eq(1),
            ram.write_data.eq(result),
            self.fault.value.eq(stages.s1_number),
        ]
        with m.If(self.clear):
            m.d.sync += in_ram.eq(0)
        with m.Elif(ram.write_enable):
            m.d.sync += in_ram.eq(in_ram | (1 << stages.s1_number))
        # A thread's own overflow is its instruction's fault, and is not reported here.
        with m.If(stages.s1_valid & ~stages.s1_from_thread & self.refused):
            m.d.comb += self.fault.cause.eq(Cause.SEMAPHORE_OVERFLOW)

        m.d.sync += stages.s2_valid.eq(ram.write_enable & ~self.clear)
        with m.If(stages.s1_valid):
            m.d.sync += [stages.s2_number.eq(stages.s1_number), stages.s2_value.eq(result)]

    def _queue_increments(self, m: Module, index: int, port: IncrementInterface) -> SyncFIFO:
        queue = SyncFIFO(width=(self._count - 1).bit_length(), depth=INCREMENT_SLOTS)
        m.submodules[f"increments_{index}"] = queue
        m.d.comb += [
            queue.w_en.eq(port.valid & (port.semaphore < self._count)),
            queue.w_data.eq(port.semaphore),
            port.room.eq(queue.w_level <= INCREMENT_SLOTS - _IN_FLIGHT),
        ]
        return queue

    def _watch(self, m: Module, stages: _Stages, thread: int) -> None:
        """One thread's watch, which snoops each write in stage 2."""
        watch = self.watch[thread]
        change = stages.s1_change
        m.d.sync += self.wake[thread].eq(0)
        with m.If(watch.armed & stages.s2_valid & (watch.semaphore == stages.s2_number)):
            enough = stages.s2_value >= watch.wanted
            m.d.sync += [
                watch.value.eq(stages.s2_value),
                watch.armed.eq(~enough),
                self.wake[thread].eq(enough),
            ]
        # A take that fails arms the watch in the same cycle, so no wake-up can be lost between the two.
        with m.If(stages.s1_from_thread & change.take & (change.thread == thread)):
            armed = self.refused
            m.d.sync += watch.eq(Cat(armed, change.semaphore, change.amount, self.value))
        with m.If(self.clear):
            m.d.sync += watch.value.eq(0)
        with m.If(self.starting[thread]):
            m.d.sync += watch.armed.eq(0)
