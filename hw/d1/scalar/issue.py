"""The issue stage: picks instructions, reads their operands, and registers them at their lanes."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import ScalarConfig
from ...riscv.isa import Alu
from .issue_queue import IssueQueue
from .pipeline import CLAIM, DESTINATION, ISSUED, OPERANDS, QUEUED
from .ports import DISPATCH_WIDTH, PC_BITS, XLEN, Stall
from .registers import RegisterFile
from .scheduler import Scheduler, lane_pools, may_use
from .scoreboard import UNIT_STATUS, Scoreboard


class _Source(NamedTuple):
    """Where an operand is."""

    value: Value
    """Its value, or 0 if an integer unit has a newer one."""
    bypasses: Value
    """A bit for each integer unit. At most one is set, which has the newest value."""


class _Candidate(NamedTuple):
    """An instruction in a thread's issue window, with its operands."""

    thread: int
    slot: int
    decoded: data.View
    rs1: _Source
    rs2: _Source


class Issue(wiring.Component):
    """Each thread's issue queue, scoreboard and registers, with the scheduler that they share.

    An instruction that issues shows on `ops` in the next cycle. Execute never stalls, so an instruction is
    held here until its unit is sure to take it.
    """

    decoded: list[list[data.View]]
    """For each half of decode, its `QUEUED` instructions."""
    decoded_pcs: list[Signal]
    """For each half, the PC of the first."""
    rotations: list[Signal]
    """For each thread, which of its half's instructions must be the first."""
    enqueue: list[Signal]
    """For each thread, a bit for each of its half's instructions that is its own."""
    free: list[Signal]
    """For each thread, a bit for each that it has room for."""
    unit_status: list[data.View]
    """A `UNIT_STATUS` for each thread."""
    flush: Signal
    """A bit for each thread whose queue is emptied. It issues nothing."""
    advance: Signal
    """Rotates the threads' priority."""
    writebacks: list[data.View]
    """A `DESTINATION` from each integer unit, the control unit, each address unit and the multicycle unit."""
    values: list[Signal]
    """The value of each writeback."""
    results: list[data.View]
    """The `DESTINATION` of each integer unit and the control unit, a cycle before their writebacks."""
    result_values: list[Signal]
    """The value of each result."""
    claims: list[data.View]
    """A `CLAIM` from each lane whose result comes later: memory, multicycle and then dispatch."""
    next_writebacks: list[data.View]
    """The next cycle's writeback of each address unit, and of the multicycle unit."""
    ops: list[data.View]
    """For each lane, the `ISSUED` instruction that executes."""
    operands: list[data.View]
    """Its `OPERANDS`."""
    stalls: list[enum.EnumView]
    """For each thread, the `Stall` that ended its issue in the cycle before."""
    divides: Signal
    """A division issues."""
    round_ends: Signal
    """The rotating priority is at its last thread."""

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        threads = config.threads
        half_width = config.decode_width // 2
        lanes = len(lane_pools(config))
        writebacks = config.integer_units + 1 + config.memory_ports + 1
        super().__init__(
            {
                "decoded": In(QUEUED).array(min(threads, 2), half_width),
                "decoded_pcs": In(PC_BITS).array(min(threads, 2)),
                "rotations": Out(range(half_width)).array(threads),
                "enqueue": In(half_width).array(threads),
                "free": Out(half_width).array(threads),
                "unit_status": In(UNIT_STATUS).array(threads),
                "flush": In(threads),
                "advance": In(1),
                "writebacks": In(DESTINATION).array(writebacks),
                "values": In(XLEN).array(writebacks),
                "results": In(DESTINATION).array(config.integer_units + 1),
                "result_values": In(XLEN).array(config.integer_units + 1),
                "claims": In(CLAIM).array(config.memory_ports + 1 + DISPATCH_WIDTH),
                "next_writebacks": In(DESTINATION).array(config.memory_ports + 1),
                "ops": Out(ISSUED).array(lanes),
                "operands": Out(OPERANDS).array(lanes),
                "stalls": Out(Stall).array(threads),
                "divides": Out(1),
                "round_ends": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        scheduler = Scheduler(config)
        m.submodules.scheduler = shared(scheduler)
        m.d.comb += [
            scheduler.advance.eq(self.advance),
            self.round_ends.eq(scheduler.round_ends),
        ]
        candidates = []
        for thread in range(config.threads):
            queue = self._queue(m, thread, scheduler)
            self._scoreboard(m, thread, queue, scheduler)
            candidates += self._read_operands(m, thread, queue)
        for lane, pool in enumerate(lane_pools(config)):
            eligible = [each for each in candidates if may_use(config, each.thread, pool)]
            self._load_lane(m, lane, eligible, scheduler, is_integer=pool == "integer")
        divisions = (
            scheduler.take[each.thread][each.slot] & each.decoded.needs.divide for each in candidates
        )
        m.d.comb += self.divides.eq(Cat(divisions).any())
        return m

    def _writers(self, thread: int) -> list[int]:
        """Which of `writebacks` can be a thread's: all but those of other threads' address units."""
        config = self._config
        first_memory = config.integer_units + 1
        return [*range(first_memory), first_memory + thread % config.memory_ports, len(self.writebacks) - 1]

    def _queue(self, m: Module, thread: int, scheduler: Scheduler) -> IssueQueue:
        queue = IssueQueue(width=self._config.thread_width, decode_width=self._config.decode_width // 2)
        m.submodules[f"queue_{thread}"] = shared(queue)
        half = thread % len(self.decoded)
        m.d.comb += [
            queue.decoded_pc.eq(self.decoded_pcs[half]),
            queue.enqueue.eq(self.enqueue[thread]),
            queue.take.eq(scheduler.take[thread]),
            queue.flush.eq(self.flush[thread]),
            self.rotations[thread].eq(queue.rotation),
            self.free[thread].eq(queue.free),
        ]
        for port, decoded in zip(queue.decoded, self.decoded[half], strict=True):
            m.d.comb += port.eq(decoded)
        for needs, entry in zip(scheduler.needs[thread], queue.window, strict=True):
            m.d.comb += needs.eq(entry.needs)
        return queue

    def _scoreboard(self, m: Module, thread: int, queue: IssueQueue, scheduler: Scheduler) -> None:
        # Of the address units, a thread hears only from its own.
        ports = self._config.memory_ports
        claims = [self.claims[thread % ports], *self.claims[ports:]]
        scoreboard = Scoreboard(width=len(queue.window), upcoming=len(queue.upcoming), claims=len(claims))
        m.submodules[f"scoreboard_{thread}"] = shared(scoreboard)
        m.d.comb += [
            scoreboard.thread.eq(thread),
            scoreboard.present.eq(queue.present),
            scoreboard.units.eq(self.unit_status[thread]),
            scoreboard.next_writebacks[0].eq(self.next_writebacks[thread % ports]),
            scoreboard.next_writebacks[1].eq(self.next_writebacks[-1]),
            scoreboard.take.eq(scheduler.take[thread]),
            scheduler.ready[thread].eq(scoreboard.ready),
        ]
        m.d.sync += self.stalls[thread].eq(scoreboard.stall)
        for port, entry in zip(scoreboard.window, queue.window, strict=True):
            m.d.comb += port.eq(entry)
        for port, claim in zip(scoreboard.claims, claims, strict=True):
            m.d.comb += port.eq(claim)
        for port, entry in zip(scoreboard.upcoming, queue.upcoming, strict=True):
            m.d.comb += port.eq(entry)

    def _read_operands(self, m: Module, thread: int, queue: IssueQueue) -> list[_Candidate]:
        """Reads the registers of the whole window, in parallel with the choice of what issues."""
        config = self._config
        writers = self._writers(thread)
        registers = RegisterFile(
            reads=2 * config.thread_width, writes=len(writers), lvt=config.fpga_registers
        )
        m.submodules[f"registers_{thread}"] = shared(registers)
        m.d.comb += registers.thread.eq(thread)
        for port, number in enumerate(writers):
            m.d.comb += [
                registers.writebacks[port].eq(self.writebacks[number]),
                registers.values[port].eq(self.values[number]),
            ]

        def read(port: int, is_read: Value, register: Value) -> _Source:
            m.d.comb += registers.sources[port].eq(Mux(is_read, register, 0))  # An unused operand reads x0.

            def matches(write: data.View) -> Value:
                return is_read & write.valid & (write.thread == thread) & (write.rd == register)

            # A result need not wait for its commit: whatever squashes the writer squashes this reader too.
            name = f"thread_{thread}_port_{port}"
            results = Signal(len(self.results), name=f"{name}_results")
            writebacks = Signal(len(writers), name=f"{name}_writebacks")
            value = Signal(XLEN, name=f"{name}_value")
            selects = (~Cat(results, writebacks).any(), results[-1], *writebacks)
            values = (registers.operands[port], self.result_values[-1], *(self.values[n] for n in writers))
            m.d.comb += [
                results.eq(Cat(matches(result) for result in self.results)),
                writebacks.eq(Mux(results.any(), 0, Cat(matches(self.writebacks[n]) for n in writers))),
                value.eq(one_hot_select(selects, values)),
            ]
            return _Source(value, results[:-1])

        candidates = []
        for slot, entry in enumerate(queue.window):
            rs1 = read(2 * slot, entry.control.reads_rs1, entry.instruction.rs1)
            rs2 = read(2 * slot + 1, entry.control.reads_rs2, entry.instruction.rs2)
            candidates.append(_Candidate(thread, slot, entry, rs1, rs2))
        return candidates

    def _load_lane(
        self, m: Module, lane: int, candidates: list[_Candidate], scheduler: Scheduler, *, is_integer: bool
    ) -> None:
        """One output of the issue crossbar: a one-hot multiplexer into the lane's pipeline register."""
        grant = Signal(len(candidates), name=f"lane_{lane}_grant")
        m.d.comb += grant.eq(Cat(scheduler.lanes[each.thread][each.slot][lane] for each in candidates))
        issues = Cat(scheduler.take[each.thread][each.slot] for each in candidates)
        if is_integer:
            candidates = [_with_integer_operands(each) for each in candidates]

        op = self.ops[lane]
        executing = Signal(ISSUED.size - 1, name=f"lane_{lane}_instruction", reset_less=True)
        valid = Signal(name=f"lane_{lane}_valid")
        operands = Signal(OPERANDS, name=f"lane_{lane}_operands", reset_less=True)
        tagged = (
            Cat(Const(each.thread, len(op.thread)), Const(each.slot, len(op.slot)), each.decoded)
            for each in candidates
        )
        m.d.sync += [
            valid.eq((grant & issues).any()),
            executing.eq(one_hot_select(grant, tagged)),
            operands.a.eq(self._operand(m, grant, [each.rs1 for each in candidates], name=f"lane_{lane}_a")),
            operands.b.eq(self._operand(m, grant, [each.rs2 for each in candidates], name=f"lane_{lane}_b")),
        ]
        m.d.comb += [op.eq(Cat(valid, executing)), self.operands[lane].eq(operands)]

    def _operand(self, m: Module, grant: Value, sources: list[_Source], *, name: str) -> Value:
        """The value of the granted source. The integer units' results are late, so skip the crossbar."""
        bypasses = Signal(self._config.integer_units, name=f"{name}_bypasses")
        m.d.comb += bypasses.eq(one_hot_select(grant, (source.bypasses for source in sources)))
        value = one_hot_select(grant, (source.value for source in sources))
        return value | one_hot_select(bypasses, self.result_values[:-1])


def _with_integer_operands(candidate: _Candidate) -> _Candidate:
    """Puts an immediate, and the PC of `auipc`, in place of the registers that they leave unread."""
    entry = candidate.decoded
    pc = Mux(entry.control.function == Alu.ADD_PC, entry.pc, 0)
    constant = Mux(entry.control.immediate, entry.constant.as_signed(), 0)
    return candidate._replace(
        rs1=candidate.rs1._replace(value=candidate.rs1.value | pc),
        rs2=candidate.rs2._replace(value=(candidate.rs2.value | constant)[:XLEN]),
    )
