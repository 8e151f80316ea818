"""A node's counting semaphores, and the watches through which threads sleep on them."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.select import one_hot_select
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
    """From the semaphores: an increment that comes two cycles later will have a place."""


INCREMENT = wiring.Signature({"valid": Out(1), "semaphore": Out(SEMAPHORE_BITS), "room": In(1)})
INCREMENT_SLOTS = 4
_IN_FLIGHT = 3
"""The increment that `room` admits, and the two that may be in the pipeline ahead of it."""


class Semaphores(wiring.Component):
    """`count` semaphores, with one read-modify-write a cycle, round-robin among `increments` and `change`.

    Each thread has a watch, so that it can sleep rather than poll. A take that fails arms the watch, which
    wakes the thread once the semaphore holds enough. The thread then tries again.
    """

    increments: list[IncrementInterface]
    """Two, for `sent` and for `arrived`. Each has a FIFO, so its increment is made a cycle later at best."""
    change: stream.Interface
    """Of `CHANGE`. It is made in the cycle in which it is accepted."""
    value: Signal
    """While `change` is accepted, what its semaphore held."""
    refused: Signal
    """While `change` is accepted: the result would be negative or too large, so nothing changes."""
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
        queues = [self._queue_increments(m, index, port) for index, port in enumerate(self.increments)]
        change = self.change.payload
        from_thread = self.change.ready

        m.submodules.arbiter = arbiter = RoundRobin(len(queues) + 1)
        requests = [queue.r_rdy for queue in queues] + [self.change.valid]
        grants = [queue.r_en for queue in queues] + [self.change.ready]
        numbers = [queue.r_data for queue in queues] + [change.semaphore]
        number = Signal(range(self._count))
        m.d.comb += [
            arbiter.requests.eq(Cat(requests)),
            Cat(grants).eq(arbiter.grant),
            number.eq(one_hot_select(arbiter.grant, numbers)),
        ]

        # The result has one more bit, which is the carry of an addition or the borrow of a take.
        addend = Mux(from_thread, change.amount, 1)
        result = Signal(COUNT_BITS + 1)
        write = Signal()
        m.d.comb += [
            result.eq(Mux(from_thread & change.take, self.value - change.amount, self.value + addend)),
            self.refused.eq(result[COUNT_BITS]),
            write.eq(arbiter.requests.any() & ~self.refused),
        ]
        self._store(m, number, write, result[:COUNT_BITS])
        # A thread's own overflow is its instruction's fault, and is not reported here.
        with m.If(arbiter.requests.any() & ~from_thread & self.refused):
            m.d.comb += [self.fault.cause.eq(Cause.SEMAPHORE_OVERFLOW), self.fault.value.eq(number)]

        # The watches snoop each write in the cycle after it is made.
        written = Signal()
        written_number = Signal.like(number)
        written_value = Signal(COUNT_BITS)
        m.d.sync += written.eq(write)
        with m.If(write):
            m.d.sync += [written_number.eq(number), written_value.eq(result)]
        for thread, watch in enumerate(self.watch):
            hit = written & (watch.semaphore == written_number)
            self._watch(m, thread, hit, written_value)
        m.d.comb += self.idle.eq(~arbiter.requests.any() & ~written & ~self.wake.any())
        return m

    def _queue_increments(self, m: Module, index: int, port: IncrementInterface) -> SyncFIFO:
        queue = SyncFIFO(width=(self._count - 1).bit_length(), depth=INCREMENT_SLOTS)
        m.submodules[f"increments_{index}"] = queue
        m.d.comb += [
            queue.w_en.eq(port.valid & (port.semaphore < self._count)),
            queue.w_data.eq(port.semaphore),
            port.room.eq(queue.w_level <= INCREMENT_SLOTS - _IN_FLIGHT),
        ]
        return queue

    def _store(self, m: Module, number: Signal, write: Signal, result: Value) -> None:
        """A memory with a valid bit for each word, so that it needs no reset and clears in one cycle."""
        m.submodules.values = values = Memory(shape=COUNT_BITS, depth=self._count, init=[])
        read_port = values.read_port(domain="comb")
        write_port = values.write_port()
        valid = Signal(self._count)
        m.d.comb += [
            read_port.addr.eq(number),
            self.value.eq(Mux(valid.bit_select(number, 1), read_port.data, 0)),
            write_port.en.eq(write),
            write_port.addr.eq(number),
            write_port.data.eq(result),
        ]
        with m.If(self.clear):
            m.d.sync += valid.eq(0)
        with m.Elif(write):
            m.d.sync += valid.eq(valid | (1 << number))

    def _watch(self, m: Module, thread: int, hit: Value, value: Signal) -> None:
        """One thread's watch. `hit`: its semaphore has just been written with `value`."""
        watch = self.watch[thread]
        change = self.change.payload
        m.d.sync += self.wake[thread].eq(0)
        with m.If(watch.armed & hit):
            enough = value >= watch.wanted
            m.d.sync += [watch.value.eq(value), watch.armed.eq(~enough), self.wake[thread].eq(enough)]
        # A take that fails arms the watch in the same cycle, so no wake-up can be lost between the two.
        with m.If(self.change.ready & change.take & (change.thread == thread)):
            armed = self.refused
            m.d.sync += watch.eq(Cat(armed, change.semaphore, change.amount, self.value))
        with m.If(self.clear):
            m.d.sync += watch.value.eq(0)
        with m.If(self.starting[thread]):
            m.d.sync += watch.armed.eq(0)
