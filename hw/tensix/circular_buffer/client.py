"""One client's side of the circular buffers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import CircularBufferConfig
from ..faults import CAUSES, REPORT, WARNINGS, Cause
from .levels import LEVEL, TALLY
from .ports import COMMAND, PAGE_BITS, RESPONSE, WAIT, Need, Op
from .table import (
    address_bits,
    bounds_layout,
    buffer_memory,
    lookup_signature,
    paging_layout,
    renewal_signature,
)
from .transfers import block_signature


def _is(op: Any, *choices: Op) -> Value:
    return op.as_value().matches(*choices)


def _at_front(op: Any) -> Value:
    return _is(op, Op.WAIT, Op.POP, Op.READ_POINTER, Op.AVAILABLE)


class _Job:
    """The command in hand, and its buffer as the command found it: all zero if there was none."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self.command: Any = Signal(COMMAND, name="job", reset_less=True)
        self.exists = Signal(name="job_exists", reset_less=True)
        self.bounds: Any = Signal(bounds_layout(config), name="job_bounds", reset_less=True)
        self.paging: Any = Signal(paging_layout(config), name="job_paging", reset_less=True)
        self.pointer = Signal(address_bits(config), name="job_pointer", reset_less=True)
        self.stop = Signal(address_bits(config) + 1, name="job_stop", reset_less=True)
        """The byte after its block, unless that has more pages than the buffer."""
        self.level = Signal(LEVEL, name="job_level", reset_less=True)
        """Follows the buffer until the response is offered."""


class Client(wiring.Component):
    """Runs one client's commands, one at a time, and holds its private pointers.

    A command is looked up and multiplied out as it is taken, is checked and acts in the next cycle, and is
    answered from the one after. It takes none during `hold`, which must cover a renewal and the cycle before.
    """

    command: stream.Interface
    response: stream.Interface
    awaited: data.View
    idle: Signal
    hold: Signal
    renewal: stream.Interface
    lookup: Any
    tally: Any
    block: Any
    tolerate: Signal
    report: stream.Interface

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(COMMAND)),
                "response": Out(stream.Signature(RESPONSE)),
                "awaited": Out(WAIT),
                "idle": Out(1),
                "hold": In(1),
                "renewal": In(renewal_signature(config)),
                "lookup": Out(lookup_signature(config)),
                "tally": Out(TALLY),
                "block": Out(block_signature(config)),
                "tolerate": In(CAUSES),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = _Job(self._config)
        free, taking, acting, answering, asleep, evicted, oversize, refused = (
            Signal(name=name)
            for name in ("free", "taking", "acting", "answering", "asleep", "evicted", "oversize", "refused")
        )
        blocking = Signal()
        command, renewal, response = job.command, self.renewal, self.response
        m.d.comb += [
            free.eq(~acting & ~answering),
            self.command.ready.eq(free & ~self.hold),
            taking.eq(self.command.valid & self.command.ready),
            asleep.eq(blocking & ~response.payload.enough),
            evicted.eq(asleep & renewal.valid & (renewal.payload.buffer == command.buffer)),
            oversize.eq(command.pages > job.paging.pages),
            response.valid.eq(answering & ~asleep),
            self.idle.eq(free | asleep),
            self.tally.buffer.eq(Mux(free, self.command.payload.buffer, command.buffer)),
            self.tally.moves.eq(acting & job.exists & ~refused & _is(command.op, Op.PUSH, Op.POP)),
            self.tally.change.eq(Mux(_at_front(command.op), -command.pages, command.pages)),
        ]
        blocks = acting & job.exists & ~refused & _is(command.op, Op.RESERVE, Op.WAIT)
        m.d.sync += [
            acting.eq(taking),
            answering.eq(acting | answering & ~(response.valid & response.ready)),
            blocking.eq(blocks | asleep & ~evicted),
        ]
        with m.If(taking | acting | asleep):
            m.d.sync += job.level.eq(Mux(taking | job.exists, self.tally.next_level, 0))

        self._take(m, job, taking, self._keep_pointers(m, job, oversize))
        self._answer(m, job, asleep)
        if self._config.faults:
            causes = {Cause.NO_SUCH_BUFFER: acting & ~job.exists | evicted}
            causes |= self._check(m, job, acting & job.exists, oversize)
            self._judge(m, job, causes, acting | evicted, refused)
        return m

    def _keep_pointers(self, m: Module, job: _Job, oversize: Value) -> Value:
        """Moves and renews the pointers, and gives the one that the offered command works at."""
        offered, renewal = self.command.payload, self.renewal
        moved = Signal.like(job.pointer)
        # A block that is let run past the end wraps round, so a pointer never leaves its buffer.
        beyond = Mux(oversize, 0, job.stop - job.bounds.end)
        m.d.comb += moved.eq(Mux(oversize | (job.stop >= job.bounds.end), job.bounds.base + beyond, job.stop))
        pointers = {}
        for name, op in (("write_pointers", Op.PUSH), ("read_pointers", Op.POP)):
            m.submodules[name] = memory = buffer_memory(len(moved), self._config)
            write, read = memory.write_port(), memory.read_port(domain="comb")
            m.d.comb += [
                write.addr.eq(Mux(renewal.valid, renewal.payload.buffer, job.command.buffer)),
                write.data.eq(Mux(renewal.valid, renewal.payload.base, moved)),
                write.en.eq(renewal.valid | self.tally.moves & (job.command.op == op)),
                read.addr.eq(offered.buffer),
            ]
            pointers[op] = read.data
        pointer = Signal.like(moved)
        m.d.comb += pointer.eq(Mux(_at_front(offered.op), pointers[Op.POP], pointers[Op.PUSH]))
        return pointer

    def _take(self, m: Module, job: _Job, taking: Value, pointer: Value) -> None:
        offered, lookup = self.command.payload, self.lookup
        m.d.comb += lookup.buffer.eq(offered.buffer)
        with m.If(taking):
            m.d.sync += [
                job.command.eq(offered),
                job.exists.eq(lookup.exists),
                job.bounds.eq(Mux(lookup.exists, lookup.bounds, 0)),
                job.paging.eq(Mux(lookup.exists, lookup.paging, 0)),
                job.pointer.eq(Mux(lookup.exists, pointer, 0)),
                job.stop.eq(pointer + offered.pages * lookup.paging.page_size),
            ]

    def _answer(self, m: Module, job: _Job, asleep: Value) -> None:
        command, response, held = job.command, self.response.payload, job.level[:PAGE_BITS]
        present = Signal(PAGE_BITS)
        m.d.comb += [
            present.eq(Mux(_at_front(command.op), held, job.paging.pages - held)),
            response.pages.eq(present),
            response.enough.eq(present >= command.pages),
            response.address.eq(job.pointer),
            response.page_size.eq(job.paging.page_size),
            response.end.eq(job.bounds.end),
        ]
        with m.If(asleep):
            m.d.comb += [
                self.awaited.need.eq(Mux(_at_front(command.op), Need.DATA, Need.SPACE)),
                self.awaited.buffer.eq(command.buffer),
                self.awaited.wanted.eq(command.pages),
                self.awaited.present.eq(present),
            ]

    def _check(self, m: Module, job: _Job, checking: Value, oversize: Value) -> dict[Cause, Value]:
        """What is wrong with a command on a buffer that exists, with the first to be named first."""
        op, pages, block = job.command.op, job.command.pages, self.block
        pushes, pops = Signal(name="pushes"), Signal(name="pops")
        m.d.comb += [
            pushes.eq(checking & (op == Op.PUSH) & pages.any()),
            pops.eq(checking & (op == Op.POP) & pages.any()),
            block.pushed.eq(pushes & ~oversize),
            block.popped.eq(pops & ~oversize),
            block.start.eq(job.pointer),
            block.end.eq(job.stop),
        ]
        return {
            Cause.PAST_END: (pushes | pops) & (oversize | (job.stop > job.bounds.end)),
            Cause.NEVER_MET: checking & _is(op, Op.RESERVE, Op.WAIT) & oversize,
            Cause.PUSH_INTO_FULL: pushes & (job.level + pages > job.paging.pages),
            Cause.PUSH_WHILE_FILLING: pushes & block.in_flight,
            Cause.POP_WHILE_UNSENT: pops & block.in_flight,
            Cause.POP_OF_UNPUSHED: pops & (job.level < pages) & ~job.paging.on_tensor,
        }

    def _judge(self, m: Module, job: _Job, causes: dict[Cause, Value], due: Value, refused: Signal) -> None:
        """Names the first fault, or else the first warning, so a tolerated cause never hides another."""
        found, faults, named = (Signal(len(causes), name=name) for name in ("found", "faults", "named"))
        mild = Cat(1 if cause.value in WARNINGS else self.tolerate[cause.value] for cause in causes)
        report, response = self.report.payload, self.response.payload
        m.d.comb += [
            found.eq(Cat(causes.values())),
            faults.eq(found & ~mild),
            refused.eq(faults.any()),
            named.eq(Mux(refused, faults, found)),
            self.report.valid.eq(found.any()),
            report.buffer.eq(job.command.buffer),
            report.address.eq(job.pointer),
        ]
        for index, cause in reversed(list(enumerate(causes))):
            with m.If(named[index]):
                m.d.comb += report.cause.eq(cause)
        verdict = Signal(len(Cat(response.cause, response.refused)), reset_less=True)
        with m.If(due):
            m.d.sync += verdict.eq(Cat(report.cause, refused))
        m.d.comb += Cat(response.cause, response.refused).eq(verdict)
