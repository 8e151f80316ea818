"""A node's counting semaphores, and the watches through which threads sleep on them."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ..node_ports import WATCH
from ..scalar.ports import THREAD_BITS, Cause
from .packets import COUNT_BITS, SEMAPHORE_BITS
from .transfer_check import VERDICT

CHANGE = data.StructLayout(
    {"thread": THREAD_BITS, "semaphore": SEMAPHORE_BITS, "take": 1, "amount": COUNT_BITS}
)
"""A thread's addition or take. A read adds 0."""

RAISE = wiring.Signature({"valid": Out(1), "semaphore": Out(SEMAPHORE_BITS), "room": In(1)})
"""Adds 1, unless there is no such semaphore. `room` promises a place for one that comes two cycles later."""
RAISE_SLOTS = 4


class Semaphores(wiring.Component):
    """Makes one change a cycle, for `raises` and `change` in rotation.

    While `change` is accepted, `value` is what it found, and `refused` says that the result would not fit,
    so that nothing changes. `fault` is high for one cycle.
    """

    raises: Any
    change: Any
    value: Signal
    refused: Signal
    starting: Signal
    clear: Signal
    wake: Signal
    watch: Any
    fault: data.View
    idle: Signal

    def __init__(self, *, count: int, threads: int) -> None:
        self._count = count
        super().__init__(
            {
                "raises": In(RAISE).array(2),
                "change": In(stream.Signature(CHANGE)),
                "value": Out(COUNT_BITS),
                "refused": Out(1),
                "starting": In(threads),
                "clear": In(1),
                "wake": Out(threads),
                "watch": Out(WATCH).array(threads),
                "fault": Out(VERDICT),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        queues = [self._queue(m, number, port) for number, port in enumerate(self.raises)]
        m.submodules.rotation = rotation = RoundRobin(len(queues) + 1)
        change, by_thread = self.change.payload, self.change.ready
        number = Signal(range(self._count))
        m.d.comb += [
            rotation.requests.eq(Cat(*(queue.r_rdy for queue in queues), self.change.valid)),
            Cat(*(queue.r_en for queue in queues), by_thread).eq(rotation.grant),
            number.eq(
                one_hot_select(rotation.grant, (*(queue.r_data for queue in queues), change.semaphore))
            ),
        ]
        amount = Mux(by_thread, change.amount, 1)
        result = Signal(COUNT_BITS + 1)
        changes = Signal()
        m.d.comb += [
            result.eq(Mux(by_thread & change.take, self.value - change.amount, self.value + amount)),
            self.refused.eq(result[-1]),
            changes.eq(rotation.requests.any() & ~self.refused),
        ]
        self._store(m, number, changes, result[:COUNT_BITS])
        with m.If(rotation.requests.any() & ~by_thread & self.refused):
            m.d.comb += [self.fault.cause.eq(Cause.SEMAPHORE_OVERFLOW), self.fault.value.eq(number)]

        changed = Signal()
        changed_number = Signal.like(number)
        changed_value = Signal(COUNT_BITS)
        m.d.sync += changed.eq(changes)
        with m.If(changes):
            m.d.sync += [changed_number.eq(number), changed_value.eq(result)]
        for thread in range(len(self.watch)):
            self._watch(m, thread, changed & (self.watch[thread].semaphore == changed_number), changed_value)
        m.d.comb += self.idle.eq(~rotation.requests.any() & ~changed & ~self.wake.any())
        return m

    def _queue(self, m: Module, number: int, port: Any) -> SyncFIFO:
        queue = SyncFIFO(width=(self._count - 1).bit_length(), depth=RAISE_SLOTS)
        m.submodules[f"raises_{number}"] = queue
        m.d.comb += [
            queue.w_en.eq(port.valid & (port.semaphore < self._count)),
            queue.w_data.eq(port.semaphore),
            port.room.eq(queue.w_level <= RAISE_SLOTS - 3),
        ]
        return queue

    def _store(self, m: Module, number: Signal, changes: Signal, result: Any) -> None:
        """One that has not been written since `clear` reads as 0, so the memory needs no reset."""
        m.submodules.values = values = Memory(shape=COUNT_BITS, depth=self._count, init=[])
        read = values.read_port(domain="comb")
        write = values.write_port()
        written = Signal(self._count)
        m.d.comb += [
            read.addr.eq(number),
            self.value.eq(Mux(written.bit_select(number, 1), read.data, 0)),
            write.en.eq(changes),
            write.addr.eq(number),
            write.data.eq(result),
        ]
        with m.If(self.clear):
            m.d.sync += written.eq(0)
        with m.Elif(changes):
            m.d.sync += written.eq(written | 1 << number)

    def _watch(self, m: Module, thread: int, changed: Any, value: Signal) -> None:
        watch, change = self.watch[thread], self.change.payload
        m.d.sync += self.wake[thread].eq(0)
        with m.If(watch.armed & changed):
            enough = value >= watch.wanted
            m.d.sync += [watch.value.eq(value), watch.armed.eq(~enough), self.wake[thread].eq(enough)]
        with m.If(self.change.ready & change.take & (change.thread == thread)):
            m.d.sync += watch.eq(Cat(self.refused, change.semaphore, change.amount, self.value))
        with m.If(self.clear):
            m.d.sync += watch.value.eq(0)
        with m.If(self.starting[thread]):
            m.d.sync += watch.armed.eq(0)
