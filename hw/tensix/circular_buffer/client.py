"""The unit that runs one client's commands on the circular buffers."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import CircularBufferConfig
from ..faults import CAUSES, REPORT, WARNINGS, Cause
from .levels import LEVEL, LEVEL_PORT, LevelInterface
from .ports import COMMAND, PAGE_BITS, RESPONSE, WAIT, Need, Op
from .table import (
    LookupInterface,
    address_bits,
    bounds_layout,
    buffer_init_signature,
    buffer_memory,
    lookup_signature,
    paging_layout,
)
from .transfers import HazardQuery, hazard_query_signature

_ASSIGNMENTS = (Op.SET_WRITE_POINTER, Op.SET_READ_POINTER)


def _is_one_of(op: enum.EnumView, *choices: Op) -> Value:
    return op.as_value().matches(*choices)


def _at_front(op: enum.EnumView) -> Value:
    """Whether `op` is a consumer's, which works on held pages at the read pointer."""
    return _is_one_of(op, Op.WAIT, Op.POP, Op.READ_POINTER, Op.AVAILABLE, Op.SET_READ_POINTER)


class _Current:
    """The registers of the command in progress, with its buffer as it found it, or zeros if there is none."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self.command = Signal(COMMAND, name="current", reset_less=True)
        self.exists = Signal(name="current_exists", reset_less=True)
        self.bounds = Signal(bounds_layout(config), name="current_bounds", reset_less=True)
        self.paging = Signal(paging_layout(config), name="current_paging", reset_less=True)
        self.pointer = Signal(address_bits(config), name="current_pointer", reset_less=True)
        """The client's pointer at the command's side of the buffer, before any move."""
        self.block_end = Signal(address_bits(config) + 1, name="current_block_end", reset_less=True)
        """The byte after the command's pages. It means nothing if they are more than the buffer has."""
        self.level = Signal(LEVEL, name="current_level", reset_less=True)
        """Follows the buffer's level until the response is offered."""


class Client(wiring.Component):
    """Runs one client's commands, one at a time, and holds its private pointers.

    A command has three stages. As it is accepted, its buffer is looked up and its pages are multiplied out.
    In the next cycle it is checked, and executes. From the one after it responds, unless it is a RESERVE or
    a WAIT that must sleep. `command` stalls until the response has been taken.
    """

    command: stream.Interface
    """Of `COMMAND`."""
    response: stream.Interface
    """Of `RESPONSE`: one for each command."""
    wait: data.View
    """A `WAIT`: what the client sleeps for."""
    idle: Signal
    """It has no command, or is asleep."""
    stall: Signal
    """Accept no command. It must be high with `buffer_init`, and in the cycle before."""
    buffer_init: stream.Interface
    """Of `buffer_init_signature`: resets both pointers of a buffer, and ends a sleep on it."""
    lookup: LookupInterface
    """To the descriptor table."""
    level: LevelInterface
    """To the level counters."""
    hazard: HazardQuery
    """To the scoreboard of transfers."""
    tolerate: Signal
    """A bit for each cause, which turns that fault into a warning."""
    report: stream.Interface
    """Of `REPORT`, with `client` left zero: a command's fault or warning, ahead of its response."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(COMMAND)),
                "response": Out(stream.Signature(RESPONSE)),
                "wait": Out(WAIT),
                "idle": Out(1),
                "stall": In(1),
                "buffer_init": In(buffer_init_signature(config)),
                "lookup": Out(lookup_signature(config)),
                "level": Out(LEVEL_PORT),
                "hazard": Out(hazard_query_signature(config)),
                "tolerate": In(CAUSES),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        current = _Current(self._config)
        command = current.command
        free = Signal()
        accepting = Signal()
        executing = Signal()
        responding = Signal()
        may_sleep = Signal()  # The command is a RESERVE or a WAIT that has yet to find its pages.
        asleep = Signal()
        aborted = Signal()  # A setup is replacing the buffer that the client sleeps on.
        oversize = Signal()  # The command names more pages than the buffer has.
        refused = Signal()
        assigns = Signal()  # The command that is executing sets a pointer of a buffer that exists.
        beyond_l1 = Signal()
        takes_effect = executing & current.exists & ~refused
        m.d.comb += [
            free.eq(~executing & ~responding),
            self.command.ready.eq(free & ~self.stall),
            accepting.eq(self.command.valid & self.command.ready),
            asleep.eq(may_sleep & ~self.response.payload.enough),
            aborted.eq(asleep & self.buffer_init.valid & (self.buffer_init.payload.buffer == command.buffer)),
            oversize.eq(command.pages > current.paging.pages),
            assigns.eq(executing & current.exists & _is_one_of(command.op, *_ASSIGNMENTS)),
            beyond_l1.eq(command.address > self._config.l1_size),
            self.response.valid.eq(responding & ~asleep),
            self.idle.eq(free | asleep),
        ]
        m.d.sync += [
            executing.eq(accepting),
            responding.eq(executing | responding & ~(self.response.valid & self.response.ready)),
            may_sleep.eq(takes_effect & _is_one_of(command.op, Op.RESERVE, Op.WAIT) | asleep & ~aborted),
        ]

        m.d.comb += [
            self.level.buffer.eq(Mux(free, self.command.payload.buffer, command.buffer)),
            self.level.update.eq(takes_effect & _is_one_of(command.op, Op.PUSH, Op.POP)),
            self.level.delta.eq(Mux(_at_front(command.op), -command.pages, command.pages)),
        ]
        # A sleeper takes the level anew in every cycle. It then freezes, so that the response is stable.
        with m.If(accepting | executing | asleep):
            m.d.sync += current.level.eq(Mux(accepting | current.exists, self.level.next_level, 0))

        pointer = self._track_pointers(m, current, oversize, assigns & ~beyond_l1)
        self._accept(m, current, accepting, pointer)
        self._respond(m, current, asleep)
        if self._config.faults:
            causes = {Cause.NO_SUCH_BUFFER: executing & ~current.exists | aborted}
            causes |= self._check(m, current, executing & current.exists, oversize, assigns & beyond_l1)
            self._report(m, current, causes, executing | aborted, refused)
        return m

    def _track_pointers(self, m: Module, current: _Current, oversize: Value, assigns: Value) -> Value:
        """Keeps two pointers for each buffer. Returns the one that the command on the port works at."""
        offered = self.command.payload
        init = self.buffer_init
        bounds = current.bounds

        # A block that is let run past the end wraps round, so only an assignment takes a pointer out.
        next_pointer = Signal.like(current.pointer)
        wraps = oversize | (current.block_end >= bounds.end)
        overhang = Mux(oversize, 0, current.block_end - bounds.end)
        m.d.comb += next_pointer.eq(Mux(wraps, bounds.base + overhang, current.block_end))

        given_pointer = Mux(init.valid, init.payload.base, current.command.address)

        def pointer_memory(name: str, moved_by: Op, set_by: Op) -> Value:
            m.submodules[name] = memory = buffer_memory(len(next_pointer), self._config)
            write = memory.write_port()
            read = memory.read_port(domain="comb")
            moves = self.level.update & (current.command.op == moved_by)
            is_set = assigns & (current.command.op == set_by)
            # One write port is enough, as `stall` keeps a command from executing beside `buffer_init`.
            m.d.comb += [
                write.addr.eq(Mux(init.valid, init.payload.buffer, current.command.buffer)),
                write.data.eq(Mux(init.valid | assigns, given_pointer, next_pointer)),
                write.en.eq(init.valid | is_set | moves),
                read.addr.eq(offered.buffer),
            ]
            return read.data

        write_pointer = pointer_memory("write_pointers", Op.PUSH, Op.SET_WRITE_POINTER)
        read_pointer = pointer_memory("read_pointers", Op.POP, Op.SET_READ_POINTER)
        pointer = Signal.like(next_pointer)
        m.d.comb += pointer.eq(Mux(_at_front(offered.op), read_pointer, write_pointer))
        return pointer

    def _accept(self, m: Module, current: _Current, accepting: Value, pointer: Value) -> None:
        """The first stage: captures the command and its buffer's descriptor."""
        offered = self.command.payload
        lookup = self.lookup
        m.d.comb += lookup.buffer.eq(offered.buffer)
        with m.If(accepting):
            m.d.sync += [
                current.command.eq(offered),
                current.exists.eq(lookup.exists),
                current.bounds.eq(Mux(lookup.exists, lookup.bounds, 0)),
                current.paging.eq(Mux(lookup.exists, lookup.paging, 0)),
                current.pointer.eq(Mux(lookup.exists, pointer, 0)),
                current.block_end.eq(pointer + offered.pages * lookup.paging.page_size),
            ]

    def _respond(self, m: Module, current: _Current, asleep: Value) -> None:
        """The last stage: drives the response's payload and `wait`, from registers."""
        command = current.command
        response = self.response.payload
        held = current.level[:PAGE_BITS]
        present = Signal(PAGE_BITS)  # Held pages at the front, or free ones at the back.
        m.d.comb += [
            present.eq(Mux(_at_front(command.op), held, current.paging.pages - held)),
            response.pages.eq(present),
            response.enough.eq(present >= command.pages),
            response.address.eq(current.pointer),
            response.page_size.eq(current.paging.page_size),
            response.end.eq(current.bounds.end),
        ]
        with m.If(asleep):
            m.d.comb += [
                self.wait.need.eq(Mux(_at_front(command.op), Need.DATA, Need.SPACE)),
                self.wait.buffer.eq(command.buffer),
                self.wait.wanted.eq(command.pages),
                self.wait.present.eq(present),
            ]

    def _check(
        self, m: Module, current: _Current, checking: Value, oversize: Value, bad_pointer: Value
    ) -> dict[Cause, Value]:
        """The condition for each cause that a command on an existing buffer can have, in priority order."""
        op = current.command.op
        pages = current.command.pages
        pushes = Signal()
        pops = Signal()
        m.d.comb += [
            pushes.eq(checking & (op == Op.PUSH) & pages.any()),
            pops.eq(checking & (op == Op.POP) & pages.any()),
            self.hazard.push.eq(pushes & ~oversize),
            self.hazard.pop.eq(pops & ~oversize),
            self.hazard.start.eq(current.pointer),
            self.hazard.end.eq(current.block_end),
        ]
        straddles = oversize | (current.block_end > current.bounds.end)
        return {
            Cause.PAST_END: (pushes | pops) & straddles | bad_pointer,
            Cause.NEVER_MET: checking & _is_one_of(op, Op.RESERVE, Op.WAIT) & oversize,
            Cause.PUSH_INTO_FULL: pushes & (current.level + pages > current.paging.pages),
            Cause.PUSH_WHILE_FILLING: pushes & self.hazard.hit,
            Cause.POP_WHILE_UNSENT: pops & self.hazard.hit,
            Cause.POP_OF_UNPUSHED: pops & (current.level < pages) & ~current.paging.on_tensor,
        }

    def _report(
        self, m: Module, current: _Current, causes: dict[Cause, Value], capture: Value, refused: Signal
    ) -> None:
        """Reports the first fault, or else the first warning, so a tolerated cause never hides another.

        Drives `refused` if there is a fault, and on `capture` keeps the outcome for the response.
        """
        report = self.report.payload
        response = self.response.payload

        # A bit for each of `causes`.
        detected = Signal(len(causes))
        faults = Signal(len(causes))
        candidates = Signal(len(causes))
        only_warns = Cat(1 if cause.value in WARNINGS else self.tolerate[cause.value] for cause in causes)
        m.d.comb += [
            detected.eq(Cat(causes.values())),
            faults.eq(detected & ~only_warns),
            refused.eq(faults.any()),
            candidates.eq(Mux(refused, faults, detected)),
            self.report.valid.eq(detected.any()),
            report.buffer.eq(current.command.buffer),
            report.address.eq(current.pointer),
        ]
        # A priority encoder: the last assignment wins.
        for index, cause in reversed(list(enumerate(causes))):
            with m.If(candidates[index]):
                m.d.comb += report.cause.eq(cause)

        outcome_fields = Cat(response.cause, response.refused)
        outcome = Signal(len(outcome_fields), reset_less=True)
        with m.If(capture):
            m.d.sync += outcome.eq(Cat(report.cause, refused))
        m.d.comb += outcome_fields.eq(outcome)
