"""Runs the instructions of the network group."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...config import NodeConfig
from ..guard import GUARD
from ..isa import FIELDS, NETWORK_TABLE, Network
from ..node_ports import MESH_SIZE, QUEUED
from ..scalar.ports import DISPATCH, DISPATCH_WIDTH, RESULT, STOP, XLEN, Cause, pulse
from .list_parser import ORDER
from .packets import COUNT_BITS, LARGEST_COUNT
from .peers import PEERS
from .semaphores import CHANGE
from .transfer_check import TransferCheck, is_bad_list_address

PATTERNS = {row.function: row.pattern for row in NETWORK_TABLE}
_NEEDS = data.StructLayout({"queue": 1, "drained": 1})
"""Whether an instruction uses the queue, and if so whether it needs it empty rather than with room."""


class Commands(wiring.Component):
    """Holds one instruction for each thread, and runs one at a time.

    One that needs the queue is not chosen until `orders` is ready, so it delays no other thread's.
    `dma_peers` takes its turn among those, and waits until the queue is `drained`.
    """

    mesh: data.View
    guard: data.View
    starting: Signal
    dispatch: Any
    credits: Signal
    busy: Signal
    result: Any
    stop: Any
    orders: Any
    change: Any
    value: Signal
    refused: Signal
    queued: Any
    drained: Signal
    peers: data.View
    peers_taken: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._config, threads = config, config.threads
        super().__init__(
            {
                "mesh": In(MESH_SIZE),
                "guard": In(GUARD),
                "starting": In(threads),
                "dispatch": In(pulse(DISPATCH)).array(DISPATCH_WIDTH),
                "credits": Out(threads),
                "busy": Out(threads),
                "result": Out(stream.Signature(RESULT)),
                "stop": Out(STOP).array(threads),
                "orders": Out(stream.Signature(ORDER)),
                "change": Out(stream.Signature(CHANGE)),
                "value": In(COUNT_BITS),
                "refused": In(1),
                "queued": Out(pulse(QUEUED)),
                "drained": In(1),
                "peers": In(PEERS),
                "peers_taken": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        threads = range(self._config.threads)
        waiting = [Signal(DISPATCH, name=f"waiting_{thread}") for thread in threads]
        halves = Array(Signal(2 * XLEN, name=f"first_half_{thread}") for thread in threads)
        current = Signal(DISPATCH)
        running = Signal()
        begins = Signal()
        m.submodules.rotation = rotation = RoundRobin(len(threads))
        # Other instructions move `rotation` on, so those that need the queue keep a line of their own.
        m.submodules.line = line = RoundRobin(len(threads))
        needs = [self._hold(m, thread, waiting[thread]) for thread in threads]
        queues = Cat(need.queue for need in needs)
        served = Cat(Mux(need.drained, self.drained, self.orders.ready) for need in needs)
        m.d.comb += [line.requests.eq(self.busy & queues), line.hold.eq(1)]
        able = self.busy & ~queues | served & line.grant
        m.d.comb += rotation.requests.eq(Mux(running | self.result.valid, 0, able))
        m.d.sync += begins.eq(rotation.requests.any())
        for thread in threads:
            with m.If(rotation.grant[thread]):
                m.d.sync += [current.eq(waiting[thread]), running.eq(1)]

        check = TransferCheck(sram_size=self._config.sram_size, semaphores=self._config.semaphores)
        m.submodules.check = shared(check)
        m.d.comb += [
            check.mesh.eq(self.mesh),
            check.guard.eq(self.guard),
            check.transfer.eq(Cat(halves[current.thread], current.rs1, current.rs2)),
            check.load.eq(begins),
            self.orders.payload.transfer.eq(check.transfer),
        ]
        outcome = _Outcome(m)
        with m.If(running), m.Switch(current.instruction):
            with m.Case(PATTERNS[Network.DMA_SET]):
                m.d.sync += halves[current.thread].eq(Cat(current.rs1, current.rs2))
                outcome.give(0)
            with m.Case(PATTERNS[Network.DMA_START]), m.If(~begins):
                m.d.comb += self.orders.valid.eq(check.verdict.cause == Cause.NONE)
                outcome.fail(check.verdict.cause, check.verdict.value)
            with m.Case(PATTERNS[Network.DMA_LIST]):
                self._list(m, current, outcome)
            for function in (Network.SEM_TAKE, Network.SEM_READ, Network.SEM_ADD):
                with m.Case(PATTERNS[function]):
                    self._semaphore(m, function, current, outcome)
            with m.Case(PATTERNS[Network.MESH_SIZE]):
                outcome.give(self.mesh)
            with m.Case(PATTERNS[Network.DMA_PEERS]):
                m.d.comb += self.peers_taken.eq(1)
                outcome.give(self.peers)
            with m.Default():
                outcome.fail(Cause.ILLEGAL_INSTRUCTION, current.instruction)
        with m.If(outcome.done):
            m.d.sync += running.eq(0)
        self._answer(m, current, outcome)
        m.d.sync += self.queued.valid.eq(self.orders.valid)
        with m.If(self.orders.valid):
            m.d.sync += self.queued.payload.thread.eq(current.thread)
        return m

    def _hold(self, m: Module, thread: int, waiting: Any) -> data.View:
        """Keeps a thread's instruction until its result is taken. Returns its `_NEEDS`."""
        needs = Signal(_NEEDS, name=f"needs_{thread}")
        m.d.sync += self.credits[thread].eq(0)
        with m.If(self.result.valid & self.result.ready & (self.result.payload.thread == thread)):
            m.d.sync += self.busy[thread].eq(0)
        for lane in self.dispatch:
            with m.If(lane.valid & (lane.payload.thread == thread)):
                minor = lane.payload.instruction[FIELDS["minor"].bits]
                m.d.sync += [
                    waiting.eq(lane.payload),
                    needs.queue.eq(minor.matches(Network.DMA_START, Network.DMA_LIST, Network.DMA_PEERS)),
                    needs.drained.eq(minor.matches(Network.DMA_PEERS)),
                    self.busy[thread].eq(1),
                    self.credits[thread].eq(1),
                ]
        return needs

    def _list(self, m: Module, current: Any, outcome: "_Outcome") -> None:
        """rs1 is already where a transfer has its `local` address."""
        m.d.comb += self.orders.payload.is_list.eq(1)
        with m.If(is_bad_list_address(current.rs1, self._config.sram_size)):
            outcome.fail(Cause.BAD_LIST_ADDRESS, current.rs1)
        with m.Else():
            m.d.comb += self.orders.valid.eq(current.rs1.any())
            outcome.give(0)

    def _semaphore(self, m: Module, function: Network, current: Any, outcome: "_Outcome") -> None:
        change, reads = self.change.payload, function == Network.SEM_READ
        m.d.comb += [
            change.thread.eq(current.thread),
            change.semaphore.eq(current.rs1),
            change.take.eq(function == Network.SEM_TAKE),
            change.amount.eq(0 if reads else current.rs2),
        ]
        with m.If(current.rs1 >= self._config.semaphores):
            outcome.fail(Cause.BAD_SEMAPHORE, current.rs1)
        with m.Elif(0 if reads else current.rs2 > LARGEST_COUNT):
            outcome.fail(Cause.SEMAPHORE_OVERFLOW, current.rs1)
        with m.Else():
            m.d.comb += self.change.valid.eq(1)
            with m.If(self.change.ready):
                if function == Network.SEM_ADD:
                    outcome.fail(Mux(self.refused, Cause.SEMAPHORE_OVERFLOW, Cause.NONE), current.rs1)
                else:
                    outcome.give(self.value if reads else ~self.refused)

    def _answer(self, m: Module, current: Any, outcome: "_Outcome") -> None:
        with m.If(self.result.ready):
            m.d.sync += self.result.valid.eq(0)
        with m.If(outcome.done):
            rd = current.instruction[FIELDS["rd"].bits]
            m.d.sync += [
                self.result.valid.eq(1),
                self.result.payload.eq(Cat(current.thread, rd, outcome.value)),
            ]
        for thread, stop in enumerate(self.stop):
            fails = (outcome.cause != Cause.NONE) & (current.thread == thread)
            with m.If(self.starting[thread]):
                m.d.sync += stop.cause.eq(Cause.NONE)
            with m.Elif(fails & (stop.cause == Cause.NONE)):
                m.d.sync += stop.eq(Cat(outcome.cause, current.pc, outcome.culprit))


class _Outcome:
    """How the running instruction ends, in the cycle in which it is `done`."""

    def __init__(self, m: Module) -> None:
        self._m = m
        self.done = Signal()
        self.value = Signal(XLEN, name="answer")
        self.cause = Signal(Cause)
        self.culprit = Signal(STOP["value"].shape)

    def give(self, value: Any) -> None:
        self._m.d.comb += [self.done.eq(1), self.value.eq(value)]

    def fail(self, cause: Any, culprit: Value) -> None:
        """It gives 0, and that is all if `cause` turns out to be none."""
        self._m.d.comb += [self.done.eq(1), self.cause.eq(cause), self.culprit.eq(culprit)]
