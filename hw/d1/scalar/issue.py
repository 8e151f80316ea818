"""The issue stage: picks instructions, reads their operands, and registers them at their lanes."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import ScalarConfig
from .issue_queue import IssueQueue
from .pipeline import DECODED, ISSUED, OPERANDS, WRITEBACK
from .ports import DISPATCH_WIDTH, XLEN, Stall
from .registers import RegisterFile
from .scheduler import Scheduler, lane_pools, may_use
from .scoreboard import UNIT_STATUS, Scoreboard


class _Candidate(NamedTuple):
    """An instruction in a thread's issue window, with its operands."""

    thread: int
    slot: int
    decoded: data.View
    rs1_value: Value
    rs2_value: Value


class Issue(wiring.Component):
    """Each thread's issue queue, scoreboard and registers, with the scheduler that they share.

    An instruction that issues shows on `ops` in the next cycle. Execute never stalls, so an instruction is
    held here until its unit is sure to take it.
    """

    decoded: list[list[data.View]]
    """For each half of decode, its `DECODED` instructions."""
    enqueue_counts: list[Signal]
    """For each thread, how many of its half's instructions are its own."""
    free_entries: list[Signal]
    """For each thread, the most that its count may be."""
    unit_status: list[data.View]
    """A `UNIT_STATUS` for each thread."""
    flush: Signal
    """A bit for each thread whose queued and issuing instructions are squashed."""
    advance: Signal
    """Rotates the threads' priority."""
    writebacks: list[data.View]
    """A `WRITEBACK` from each integer unit, the control unit, each address unit and the multicycle unit."""
    values: list[Signal]
    """The value of each writeback."""
    claims: list[data.View]
    """A `WRITEBACK` from each lane whose result comes later: memory, multicycle and then dispatch."""
    ops: list[data.View]
    """For each lane, the `ISSUED` instruction that executes."""
    operands: list[data.View]
    """Its `OPERANDS`."""
    stalls: list[enum.EnumView]
    """For each thread, the `Stall` that ended its issue in the cycle before."""
    issued: Signal
    """A bit for each lane that was issued to in the cycle before, even if a flush then squashed it."""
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
                "decoded": In(DECODED).array(min(threads, 2), half_width),
                "enqueue_counts": In(range(half_width + 1)).array(threads),
                "free_entries": Out(range(half_width + 1)).array(threads),
                "unit_status": In(UNIT_STATUS).array(threads),
                "flush": In(threads),
                "advance": In(1),
                "writebacks": In(WRITEBACK).array(writebacks),
                "values": In(XLEN).array(writebacks),
                "claims": In(WRITEBACK).array(config.memory_ports + 1 + DISPATCH_WIDTH),
                "ops": Out(ISSUED).array(lanes),
                "operands": Out(OPERANDS).array(lanes),
                "stalls": Out(Stall).array(threads),
                "issued": Out(lanes),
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
            self._load_lane(m, lane, eligible, scheduler)
        return m

    def _late_writebacks(self, thread: int) -> list[int]:
        """Which of `writebacks` bring a thread its late results: its own address unit's, and the last."""
        config = self._config
        first_memory = config.integer_units + 1
        return [first_memory + thread % config.memory_ports, first_memory + config.memory_ports]

    def _queue(self, m: Module, thread: int, scheduler: Scheduler) -> IssueQueue:
        queue = IssueQueue(width=self._config.thread_width, decode_width=self._config.decode_width // 2)
        m.submodules[f"queue_{thread}"] = shared(queue)
        m.d.comb += [
            queue.enqueue_count.eq(self.enqueue_counts[thread]),
            queue.take.eq(scheduler.take[thread]),
            queue.flush.eq(self.flush[thread]),
            self.free_entries[thread].eq(queue.free_entries),
        ]
        half = thread % len(self.decoded)
        for port, decoded in zip(queue.decoded, self.decoded[half], strict=True):
            m.d.comb += port.eq(decoded)
        for unit, entry in zip(scheduler.units[thread], queue.window, strict=True):
            m.d.comb += unit.eq(entry.control.unit)
        return queue

    def _scoreboard(self, m: Module, thread: int, queue: IssueQueue, scheduler: Scheduler) -> None:
        # Of the address units, a thread hears only from its own.
        ports = self._config.memory_ports
        claims = [self.claims[thread % ports], *self.claims[ports:]]
        scoreboard = Scoreboard(width=self._config.thread_width, claims=len(claims))
        m.submodules[f"scoreboard_{thread}"] = shared(scoreboard)
        m.d.comb += [
            scoreboard.thread.eq(thread),
            scoreboard.present.eq(queue.present),
            scoreboard.units.eq(self.unit_status[thread]),
            scoreboard.take.eq(scheduler.take[thread]),
            scheduler.ready[thread].eq(scoreboard.ready),
        ]
        m.d.sync += self.stalls[thread].eq(scoreboard.stall)
        for port, entry in zip(scoreboard.window, queue.window, strict=True):
            m.d.comb += port.eq(entry)
        for port, claim in zip(scoreboard.claims, claims, strict=True):
            m.d.comb += port.eq(claim)
        for port, number in zip(scoreboard.writebacks, self._late_writebacks(thread), strict=True):
            m.d.comb += port.eq(self.writebacks[number])

    def _read_operands(self, m: Module, thread: int, queue: IssueQueue) -> list[_Candidate]:
        """Reads the registers of the whole window, in parallel with the choice of what issues."""
        config = self._config
        writers = [*range(config.integer_units + 1), *self._late_writebacks(thread)]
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

        candidates = []
        for slot, entry in enumerate(queue.window):
            rs1_port = 2 * slot
            rs2_port = 2 * slot + 1
            # An unused operand reads x0.
            m.d.comb += [
                registers.sources[rs1_port].eq(Mux(entry.control.reads_rs1, entry.instruction.rs1, 0)),
                registers.sources[rs2_port].eq(Mux(entry.control.reads_rs2, entry.instruction.rs2, 0)),
            ]
            operands = registers.operands
            candidates.append(_Candidate(thread, slot, entry, operands[rs1_port], operands[rs2_port]))
        return candidates

    def _load_lane(self, m: Module, lane: int, candidates: list[_Candidate], scheduler: Scheduler) -> None:
        """One output of the issue crossbar: a one-hot multiplexer into the lane's pipeline register."""
        grant = Signal(len(candidates), name=f"lane_{lane}_grant")
        m.d.comb += grant.eq(Cat(scheduler.lanes[each.thread][each.slot][lane] for each in candidates))
        flushed = Cat(self.flush[each.thread] for each in candidates)
        op = self.ops[lane]
        operands = self.operands[lane]
        m.d.sync += [
            self.issued[lane].eq(grant.any()),
            op.valid.eq((grant & ~flushed).any()),
            op.thread.eq(one_hot_select(grant, (each.thread for each in candidates))),
            op.slot.eq(one_hot_select(grant, (each.slot for each in candidates))),
            op.entry.eq(one_hot_select(grant, (each.decoded.as_value() for each in candidates))),
            operands.a.eq(one_hot_select(grant, (each.rs1_value for each in candidates))),
            operands.b.eq(one_hot_select(grant, (each.rs2_value for each in candidates))),
        ]
