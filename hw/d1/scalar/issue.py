"""Issue: picks this cycle's instructions, reads their operands, and registers them at their lanes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import ScalarConfig
from .pipeline import ENTRY, ISSUED, OPERANDS, WRITE
from .ports import DISPATCH_WIDTH, XLEN, Stall
from .scheduler import Scheduler, pools
from .thread import GATES, IssueQueue, RegisterFile, Scoreboard


def lane_pools(config: ScalarConfig) -> list[str]:
    """The pool of each lane."""
    return [pool for pool, size in pools(config).items() for _ in range(size)]


class Issue(wiring.Component):
    """Holds each thread's decoded instructions and registers. `ops` and `operands` are the execute stage's.

    The register writes are, in order: the integer units', the control unit's, each memory port's, and the
    slow unit's. `claims` has one for each of the last lanes: memory, slow and dispatch.
    """

    entries: Any
    arriving: Any
    room: Any
    gates: Any
    flush: Signal
    advance: Signal
    writes: Any
    values: Any
    claims: Any
    ops: Any
    operands: Any
    stalls: Any
    issued: Signal
    round_ends: Signal

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        threads, half, lanes = config.threads, config.decode_width // 2, len(lane_pools(config))
        writes = config.integer_units + config.memory_ports + 2
        super().__init__(
            {
                "entries": In(ENTRY).array(min(threads, 2), half),
                "arriving": In(range(half + 1)).array(threads),
                "room": Out(range(half + 1)).array(threads),
                "gates": In(GATES).array(threads),
                "flush": In(threads),
                "advance": In(1),
                "writes": In(WRITE).array(writes),
                "values": In(XLEN).array(writes),
                "claims": In(WRITE).array(config.memory_ports + 1 + DISPATCH_WIDTH),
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
        m.d.comb += [scheduler.advance.eq(self.advance), self.round_ends.eq(scheduler.round_ends)]
        threads = [self._thread(m, thread, scheduler) for thread in range(config.threads)]

        for lane, pool in enumerate(lane_pools(config)):
            users = [
                t
                for t in range(config.threads)
                if pool in (f"memory_{t % config.memory_ports}", pool.split("_")[0])
            ]
            candidates = [(thread, place) for thread in users for place in range(config.thread_width)]
            chosen = Signal(len(candidates), name=f"chosen_{lane}")
            m.d.comb += chosen.eq(Cat(scheduler.lanes[thread][place][lane] for thread, place in candidates))
            op, operands = self.ops[lane], self.operands[lane]
            m.d.sync += [
                self.issued[lane].eq(chosen.any()),
                op.valid.eq((chosen & ~Cat(self.flush[thread] for thread, _ in candidates)).any()),
                op.thread.eq(one_hot_select(chosen, (thread for thread, _ in candidates))),
                op.slot.eq(one_hot_select(chosen, (place for _, place in candidates))),
                op.entry.eq(
                    one_hot_select(chosen, (threads[t][0].window[p].as_value() for t, p in candidates))
                ),
                operands.a.eq(one_hot_select(chosen, (threads[t][1].operands[2 * p] for t, p in candidates))),
                operands.b.eq(
                    one_hot_select(chosen, (threads[t][1].operands[2 * p + 1] for t, p in candidates))
                ),
            ]
        return m

    def _thread(self, m: Module, thread: int, scheduler: Scheduler) -> tuple[IssueQueue, RegisterFile]:
        config = self._config
        width, ports, early = config.thread_width, config.memory_ports, config.integer_units + 1
        # Of the memory ports, a thread hears only from its own.
        writes = [*range(early), early + thread % ports, early + ports]
        claims = [thread % ports, *range(ports, len(self.claims))]
        queue = IssueQueue(width=width, decode_width=config.decode_width // 2)
        board = Scoreboard(width=width, claims=len(claims))
        registers = RegisterFile(reads=2 * width, writes=len(writes), copies=config.fpga_registers)
        for name, part in (("queue", queue), ("scoreboard", board), ("registers", registers)):
            m.submodules[f"{name}_{thread}"] = shared(part)

        m.d.comb += [
            queue.arriving.eq(self.arriving[thread]),
            queue.take.eq(scheduler.take[thread]),
            queue.flush.eq(self.flush[thread]),
            self.room[thread].eq(queue.room),
            board.thread.eq(thread),
            board.present.eq(queue.present),
            board.gates.eq(self.gates[thread]),
            board.take.eq(scheduler.take[thread]),
            registers.thread.eq(thread),
            scheduler.ready[thread].eq(board.ready),
        ]
        m.d.sync += self.stalls[thread].eq(board.stall)
        for ours, theirs in (
            (queue.entries, self.entries[thread % len(self.entries)]),
            (board.window, queue.window),
            (board.claims, [self.claims[number] for number in claims]),
            (board.completions, [self.writes[number] for number in writes[early:]]),
            (registers.writes, [self.writes[number] for number in writes]),
            (registers.values, [self.values[number] for number in writes]),
            (scheduler.units[thread], [entry.control.unit for entry in queue.window]),
        ):
            m.d.comb += [port.eq(value) for port, value in zip(ours, theirs, strict=True)]
        for place, entry in enumerate(queue.window):
            m.d.comb += [
                registers.sources[2 * place].eq(Mux(entry.control.reads_rs1, entry.instruction.rs1, 0)),
                registers.sources[2 * place + 1].eq(Mux(entry.control.reads_rs2, entry.instruction.rs2, 0)),
            ]
        return queue, registers
