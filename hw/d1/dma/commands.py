"""Executes the instructions of the network group, as a coprocessor of the scalar core."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import NodeConfig
from ..guard import GUARD
from ..isa import FIELDS, NETWORK_TABLE, Network
from ..node_ports import MESH, QUEUED
from ..scalar.ports import DISPATCH, DISPATCH_WIDTH, RESULT, STOP, XLEN, Cause, pulse
from .list_parser import QUEUE_ENTRY
from .packets import COUNT_BITS, DRAM_ROWS, LARGEST_COUNT
from .peers import PEERS
from .semaphores import CHANGE
from .transfer_check import TransferCheck, is_bad_list_address

PATTERNS = {row.function: row.pattern for row in NETWORK_TABLE}

_NEEDS = data.StructLayout(
    {
        "queue": 1,  # It waits for the transfer queue: for room in it, unless the next bit is set.
        "empty_queue": 1,  # It waits until that queue is empty.
    }
)
"""What an instruction must wait for, predecoded as it arrives."""


class _Completion:
    """How the executing instruction ends, in the cycle in which it is `done`."""

    def __init__(self, m: Module) -> None:
        self._m = m
        self.done = Signal()
        self.rd_value = Signal(XLEN)
        self.cause = Signal(Cause)
        self.fault_value = Signal(STOP["value"].shape)

    def succeed(self, rd_value: ValueLike) -> None:
        self._m.d.comb += [self.done.eq(1), self.rd_value.eq(rd_value)]

    def fail(self, cause: ValueLike, fault_value: Value) -> None:
        """It writes 0 to rd. If `cause` turns out to be `NONE`, that is all, and there is no fault."""
        self._m.d.comb += [self.done.eq(1), self.cause.eq(cause), self.fault_value.eq(fault_value)]


class Commands(wiring.Component):
    """Holds one instruction for each thread, and executes one at a time, round-robin.

    An instruction executes in one cycle, but `dma_start` waits for its check, and a semaphore instruction for
    the cycle after `change`. One that needs the transfer queue is not issued until the queue is ready for it,
    so it delays no other thread's. Nothing issues while `result` is waiting.
    """

    mesh: data.View
    """The `MESH`."""
    guard: data.View
    """The node's `GUARD`."""
    starting: Signal
    """A bit for each thread that is being started, which clears its `stop`."""
    dispatch: list[stream.Interface]
    """Of `DISPATCH`, with no back-pressure. A thread sends none while it is `busy`."""
    credits: Signal
    """A bit for each thread, which returns its dispatch credit in the cycle after an instruction comes."""
    busy: Signal
    """A bit for each thread: it has an instruction here whose result has not been taken."""
    result: stream.Interface
    """Of `RESULT`: one for every instruction, even one that faults."""
    stop: list[data.View]
    """For each thread, the `STOP` of its first fault."""
    enqueue: stream.Interface
    """Of `QUEUE_ENTRY`, to the transfer queue. Once `ready` is high, it must stay so until it is used."""
    change: stream.Interface
    """Of `CHANGE`, to the semaphores."""
    semaphore_value: Signal
    """In the cycle after `change` is accepted, what its semaphore held."""
    change_refused: Signal
    """In that cycle: the result would not fit, so the semaphore stays as it is."""
    queued: stream.Interface
    """A `QUEUED` event, in the cycle after each of `enqueue`."""
    queue_empty: Signal
    """Every transfer that was queued has started, and is in `peers`."""
    peers: data.View
    """The `PEERS` that `dma_peers` gives."""
    clear_peers: Signal
    """`dma_peers` is reading them."""
    used_ports: Signal
    """The DRAM ports that `dma_ports` gives as used, a bit for each row."""
    clear_ports: Signal
    """`dma_ports` is reading them."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        threads = config.threads
        super().__init__(
            {
                "mesh": In(MESH),
                "guard": In(GUARD),
                "starting": In(threads),
                "dispatch": In(pulse(DISPATCH)).array(DISPATCH_WIDTH),
                "credits": Out(threads),
                "busy": Out(threads),
                "result": Out(stream.Signature(RESULT)),
                "stop": Out(STOP).array(threads),
                "enqueue": Out(stream.Signature(QUEUE_ENTRY)),
                "change": Out(stream.Signature(CHANGE)),
                "semaphore_value": In(COUNT_BITS),
                "change_refused": In(1),
                "queued": Out(pulse(QUEUED)),
                "queue_empty": In(1),
                "peers": In(PEERS),
                "clear_peers": Out(1),
                "used_ports": In(DRAM_ROWS),
                "clear_ports": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        current = Signal(DISPATCH, reset_less=True)
        executing = Signal()
        first_cycle = self._issue(m, current, executing)
        completion = self._execute(m, current, executing, first_cycle)
        with m.If(completion.done):
            m.d.sync += executing.eq(0)
        self._write_back(m, current, completion)

        m.d.sync += self.queued.valid.eq(self.enqueue.valid)
        with m.If(self.enqueue.valid):
            m.d.sync += self.queued.payload.thread.eq(current.thread)
        return m

    def _accept(self, m: Module, thread: int, pending: data.View) -> data.View:
        """Keeps a thread's instruction in `pending` until its result is taken. Returns its `_NEEDS`."""
        needs = Signal(_NEEDS, name=f"needs_{thread}")
        m.d.sync += self.credits[thread].eq(0)
        with m.If(self.result.valid & self.result.ready & (self.result.payload.thread == thread)):
            m.d.sync += self.busy[thread].eq(0)
        for lane in self.dispatch:
            with m.If(lane.valid & (lane.payload.thread == thread)):
                minor = lane.payload.instruction[FIELDS["minor"].bits]
                reads_peers = minor.matches(Network.DMA_PEERS, Network.DMA_PORTS)
                m.d.sync += [
                    pending.eq(lane.payload),
                    needs.queue.eq(minor.matches(Network.DMA_START, Network.DMA_LIST) | reads_peers),
                    needs.empty_queue.eq(reads_peers),
                    self.busy[thread].eq(1),
                    self.credits[thread].eq(1),
                ]
        return needs

    def _issue(self, m: Module, current: data.View, executing: Signal) -> Signal:
        """Moves one thread's instruction to `current`. Returns whether that is in its first cycle."""
        threads = range(self._config.threads)
        pending = [Signal(DISPATCH, name=f"pending_{thread}", reset_less=True) for thread in threads]
        needs = [self._accept(m, thread, pending[thread]) for thread in threads]
        needs_queue = Cat(need.queue for need in needs)
        queue_ready = Cat(Mux(need.empty_queue, self.queue_empty, self.enqueue.ready) for need in needs)

        # Other instructions move `issue_arbiter` on, so it alone could starve a thread that waits for the
        # queue. Those threads first win an arbiter of their own, which holds its grant until they finish.
        m.submodules.issue_arbiter = issue_arbiter = RoundRobin(len(threads))
        m.submodules.queue_arbiter = queue_arbiter = RoundRobin(len(threads))
        eligible = (self.busy & ~needs_queue) | (queue_ready & queue_arbiter.grant)
        m.d.comb += [
            queue_arbiter.requests.eq(self.busy & needs_queue),
            queue_arbiter.hold.eq(1),
            issue_arbiter.requests.eq(Mux(executing | self.result.valid, 0, eligible)),
        ]

        first_cycle = Signal()
        m.d.sync += first_cycle.eq(issue_arbiter.requests.any())
        with m.If(issue_arbiter.requests.any()):
            chosen = one_hot_select(issue_arbiter.grant, [each.as_value() for each in pending])
            m.d.sync += [current.eq(chosen), executing.eq(1)]
        return first_cycle

    def _execute(self, m: Module, current: data.View, executing: Signal, first_cycle: Signal) -> _Completion:
        config = self._config
        # A transfer is four words and an instruction has two operands, so `dma_set` stages the first two.
        staged = Array(Signal(2 * XLEN, name=f"staged_{thread}") for thread in range(config.threads))
        check = TransferCheck(sram_size=config.sram_size, semaphores=config.semaphores)
        m.submodules.check = shared(check)
        m.d.comb += [
            check.mesh.eq(self.mesh),
            check.guard.eq(self.guard),
            check.transfer.eq(Cat(staged[current.thread], current.rs1, current.rs2)),
            self.enqueue.payload.transfer.eq(check.transfer),
        ]

        change = self.change.payload
        minor = current.instruction[FIELDS["minor"].bits]
        m.d.comb += [
            change.thread.eq(current.thread),
            change.semaphore.eq(current.rs1),
            change.take.eq(minor == Network.SEM_TAKE),
            change.amount.eq(Mux(minor == Network.SEM_READ, 0, current.rs2)),
        ]
        changed = Signal()
        m.d.sync += changed.eq(self.change.valid & self.change.ready)

        completion = _Completion(m)
        with m.If(executing), m.Switch(current.instruction):
            with m.Case(PATTERNS[Network.DMA_SET]):
                m.d.sync += staged[current.thread].eq(Cat(current.rs1, current.rs2))
                completion.succeed(0)
            with m.Case(PATTERNS[Network.DMA_START]):
                m.d.comb += [check.start.eq(first_cycle), self.enqueue.valid.eq(check.passed)]
                with m.If(check.failed):
                    completion.fail(check.fault.cause, check.fault.value)
                with m.If(check.passed):
                    completion.succeed(0)
            with m.Case(PATTERNS[Network.DMA_LIST]):
                self._execute_list(m, current, completion)
            for function in (Network.SEM_TAKE, Network.SEM_READ, Network.SEM_ADD):
                with m.Case(PATTERNS[function]):
                    self._execute_semaphore(m, function, current, changed, completion)
            with m.Case(PATTERNS[Network.MESH_SIZE]):
                completion.succeed(Cat(self.mesh.columns, self.mesh.rows))
            with m.Case(PATTERNS[Network.DMA_PEERS]):
                m.d.comb += self.clear_peers.eq(1)
                completion.succeed(self.peers)
            with m.Case(PATTERNS[Network.DMA_PORTS]):
                m.d.comb += self.clear_ports.eq(1)
                completion.succeed(Cat(self.used_ports, self.mesh.dram_ports))
            with m.Default():
                completion.fail(Cause.ILLEGAL_INSTRUCTION, current.instruction)
        return completion

    def _execute_list(self, m: Module, current: data.View, completion: _Completion) -> None:
        """`dma_list`. Its rs1 is already where a `QUEUE_ENTRY` has the list's address."""
        m.d.comb += self.enqueue.payload.is_list.eq(1)
        with m.If(is_bad_list_address(current.rs1, self._config.sram_size)):
            completion.fail(Cause.BAD_LIST_ADDRESS, current.rs1)
        with m.Else():
            m.d.comb += self.enqueue.valid.eq(current.rs1.any())  # 0 is the empty list.
            completion.succeed(0)

    def _execute_semaphore(
        self, m: Module, function: Network, current: data.View, changed: Signal, completion: _Completion
    ) -> None:
        """`sem_take`, `sem_read` or `sem_add`. rs1 is the semaphore, and rs2 the amount."""
        is_read = function == Network.SEM_READ
        amount_too_large = 0 if is_read else current.rs2 > LARGEST_COUNT
        with m.If(changed):
            if is_read:
                completion.succeed(self.semaphore_value)
            elif function == Network.SEM_TAKE:
                completion.succeed(~self.change_refused)
            else:
                cause = Mux(self.change_refused, Cause.SEMAPHORE_OVERFLOW, Cause.NONE)
                completion.fail(cause, current.rs1)
        with m.Elif(current.rs1 >= self._config.semaphores):
            completion.fail(Cause.BAD_SEMAPHORE, current.rs1)
        with m.Elif(amount_too_large):
            completion.fail(Cause.SEMAPHORE_OVERFLOW, current.rs1)
        with m.Else():
            m.d.comb += self.change.valid.eq(1)

    def _write_back(self, m: Module, current: data.View, completion: _Completion) -> None:
        """Registers the result, and keeps each thread's first fault until the thread starts again."""
        with m.If(self.result.ready):
            m.d.sync += self.result.valid.eq(0)
        with m.If(completion.done):
            rd = current.instruction[FIELDS["rd"].bits]
            m.d.sync += [
                self.result.valid.eq(1),
                self.result.payload.eq(Cat(current.thread, rd, completion.rd_value)),
            ]
        for thread, stop in enumerate(self.stop):
            faults = (completion.cause != Cause.NONE) & (current.thread == thread)
            with m.If(self.starting[thread]):
                m.d.sync += stop.cause.eq(Cause.NONE)
            with m.Elif(faults & (stop.cause == Cause.NONE)):
                m.d.sync += stop.eq(Cat(completion.cause, current.pc, completion.fault_value))
