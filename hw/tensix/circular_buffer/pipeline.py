"""The pipeline that carries out every client's commands, one a cycle."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import encode_one_hot, one_hot_select
from ...common.stage import Stage
from ...config import CircularBufferConfig
from ...numeric.carry_save import CarrySave, compress
from ..faults import CAUSES, REPORT, WARNINGS, Cause
from .client import PipelinePort, pipeline_port_signature, result_layout
from .levels import LEVEL, LEVEL_PORT, LevelInterface
from .ports import COMMAND, PAGE_BITS, Op, at_front, is_one_of
from .table import LookupInterface, address_bits, descriptor_layout, lookup_signature
from .transfers import HazardQuery, hazard_query_signature

_HAZARDS = (Cause.PUSH_WHILE_FILLING, Cause.POP_WHILE_UNSENT)


class _Execute:
    """The registers of the last stage. A buffer that does not exist has zeros throughout."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self.client = Signal(config.clients, name="s2_client")
        """One-hot, or zero if the stage is empty."""
        self.command = Signal(COMMAND, name="s2_command", reset_less=True)
        self.front = Signal(name="s2_front", reset_less=True)
        self.exists = Signal(name="s2_exists", reset_less=True)
        self.buffer = Signal(descriptor_layout(config), name="s2_buffer", reset_less=True)
        self.level = Signal(LEVEL, name="s2_level", reset_less=True)
        self.delta = Signal(LEVEL, name="s2_delta", reset_less=True)
        """What a move adds to the level: the command's pages, negated at the front."""
        self.room = Signal(signed(LEVEL.width + 1), name="s2_room", reset_less=True)
        """The buffer's pages less `delta`. Less the level too, that is the free pages after a move."""
        self.pointer = Signal(address_bits(config), name="s2_pointer", reset_less=True)
        """The client's pointer at the command's side of the buffer, before any move."""
        self.block_end = Signal(address_bits(config) + 1, name="s2_block_end", reset_less=True)
        """The byte after the command's pages. It means nothing if they are `oversize`."""
        self.oversize = Signal(name="s2_oversize", reset_less=True)
        """The command names more pages than the buffer has."""

        # These two are not registers. The checks drive them, late in the cycle.
        self.cause = Signal(Cause, name="s2_cause")
        self.refused = Signal(name="s2_refused")


class Pipeline(wiring.Component):
    """Three stages, which never stall.

    0. A round-robin arbiter picks a client, and the buffer's descriptor and that client's pointers are read.
    1. The command's pages are multiplied out, and the buffer's level is read.
    2. The command is checked, and takes effect.
    """

    clients: list[PipelinePort]
    result: data.View
    """The `result_layout` of stage 2."""
    stall: Signal
    """Grant no turn, as a setup is under way."""
    exists: Signal
    """A bit for each buffer that is set up."""
    lookup: LookupInterface
    """To the descriptor table."""
    level: LevelInterface
    """To the level counters."""
    hazard: HazardQuery
    """To the scoreboard of transfers."""
    tolerate: Signal
    """A bit for each cause, which turns that fault into a warning."""
    reports: list[stream.Interface]
    """Of `REPORT`: a command's fault or warning, in the cycle before its response. It comes on the second if
    the scoreboard has a hit, and otherwise on the first."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "clients": In(pipeline_port_signature(config)).array(config.clients),
                "result": Out(result_layout(config)),
                "stall": In(1),
                "exists": In(config.buffers),
                "lookup": Out(lookup_signature(config)),
                "level": Out(LEVEL_PORT),
                "hazard": Out(hazard_query_signature(config)),
                "tolerate": In(CAUSES),
                "reports": Out(stream.Signature(REPORT, always_ready=True)).array(2),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = self._multiply(m, *self._arbitrate(m))
        acts = Signal()  # Stage 2 has a command on a buffer that exists.
        beyond_l1 = Signal()
        m.d.comb += [
            acts.eq(stage.client.any() & stage.exists),
            beyond_l1.eq(stage.command.address > self._config.l1_size),
            Cat(client.finishing for client in self.clients).eq(stage.client),
        ]
        self._execute(m, stage, acts, beyond_l1)
        if self._config.faults:
            causes = {Cause.NO_SUCH_BUFFER: stage.client.any() & ~stage.exists}
            self._report(m, stage, causes | self._check(m, stage, acts, beyond_l1))
        return m

    def _arbitrate(self, m: Module) -> tuple[Signal, data.View]:
        """Stage 0. Returns stage 1's registers: its client, one-hot, and its command."""
        m.submodules.arbiter = arbiter = RoundRobin(len(self.clients))
        requests = [client.request for client in self.clients]
        granted = Signal(COMMAND)
        m.d.comb += [
            arbiter.requests.eq(Mux(self.stall, 0, Cat(request.valid for request in requests))),
            Cat(request.ready for request in requests).eq(arbiter.grant),
            granted.eq(one_hot_select(arbiter.grant, (Value.cast(request.payload) for request in requests))),
            self.lookup.valid.eq(arbiter.requests.any()),
            self.lookup.buffer.eq(granted.buffer),
        ]
        s1_client = Signal(len(self.clients))
        s1_command = Signal(COMMAND, reset_less=True)
        m.d.sync += s1_client.eq(arbiter.grant)
        with m.If(self.lookup.valid):
            m.d.sync += s1_command.eq(granted)
        return s1_client, s1_command

    def _multiply(self, m: Module, client: Signal, command: data.View) -> _Execute:
        """Stage 1."""
        stage = _Execute(self._config)
        descriptor = self.lookup.descriptor
        exists = Signal()
        delta = Signal(LEVEL)
        pointer = Signal.like(stage.pointer, name="s1_pointer")
        m.d.comb += [
            exists.eq(self.exists.bit_select(command.buffer, 1)),
            pointer.eq(one_hot_select(client, (port.pointer for port in self.clients))),
            delta.eq(Mux(at_front(command.op), -command.pages, command.pages)),
            self.level.read_buffer.eq(command.buffer),
        ]
        # The pointer comes late, so it joins the partial products last.
        width = len(stage.block_end)
        partial_products = [
            Mux(bit, descriptor.page_size, 0).shift_left(n) for n, bit in enumerate(command.pages)
        ]
        product = compress(Stage(m, client.any()), partial_products, width=width)
        block_end = CarrySave(
            product.sum ^ product.carry ^ pointer,
            ((product.sum & product.carry) | ((product.sum ^ product.carry) & pointer)).shift_left(1),
        )
        m.d.sync += stage.client.eq(client)
        with m.If(client.any()):
            m.d.sync += [
                stage.command.eq(command),
                stage.front.eq(at_front(command.op)),
                stage.exists.eq(exists),
                stage.buffer.eq(Mux(exists, descriptor, 0)),
                stage.level.eq(Mux(exists, self.level.level, 0)),
                stage.delta.eq(delta),
                stage.room.eq(descriptor.pages - delta),
                stage.pointer.eq(Mux(exists, pointer, 0)),
                stage.block_end.eq(block_end.sum + block_end.carry),
                stage.oversize.eq(command.pages > descriptor.pages),
            ]
        return stage

    def _execute(self, m: Module, stage: _Execute, acts: Signal, beyond_l1: Signal) -> None:
        """Stage 2. The checks come last, so what a move would do is worked out beside them."""
        command = stage.command
        buffer = stage.buffer
        result = self.result
        response = result.response
        takes_effect = acts & ~stage.refused
        assigns = is_one_of(command.op, Op.SET_WRITE_POINTER, Op.SET_READ_POINTER)
        held = stage.level[:PAGE_BITS]
        total = Signal(signed(LEVEL.width + 1))
        free = Signal(PAGE_BITS)
        enough = Signal()
        moves = Signal()
        m.d.comb += [
            total.eq(stage.level + stage.delta),
            free.eq(buffer.pages - held),
            enough.eq(Mux(stage.front, held >= command.pages, free >= command.pages)),
            moves.eq(takes_effect & is_one_of(command.op, Op.PUSH, Op.POP)),
            result.buffer.eq(command.buffer),
            result.moves.eq(moves),
            result.held.eq(total),
            result.free.eq(stage.room - held),
            result.sleeps.eq(takes_effect & is_one_of(command.op, Op.RESERVE, Op.WAIT) & ~enough),
            response.cause.eq(stage.cause),
            response.refused.eq(stage.refused),
            response.pages.eq(Mux(stage.front, held, free)),
            response.enough.eq(enough),
            response.address.eq(stage.pointer),
            response.page_size.eq(buffer.page_size),
            response.end.eq(buffer.end),
            self.level.write.eq(moves),
            self.level.write_buffer.eq(command.buffer),
            self.level.new_level.eq(Cat(total[:PAGE_BITS], total[-1])),
        ]
        # A block that is let run past the end wraps round, so only an assignment takes a pointer out.
        wrapped = buffer.base + stage.block_end - buffer.end
        advanced = Mux(
            stage.oversize, buffer.base, Mux(stage.block_end >= buffer.end, wrapped, stage.block_end)
        )
        m.d.comb += [
            result.sets_pointer.eq(moves | (acts & assigns & ~beyond_l1)),
            result.pointer.eq(Mux(assigns, command.address, advanced)),
        ]

    def _check(self, m: Module, stage: _Execute, acts: Signal, beyond_l1: Signal) -> dict[Cause, Value]:
        """The condition for each cause that a command on an existing buffer can have, in priority order.

        The `_HAZARDS` also need a hit in the scoreboard.
        """
        op = stage.command.op
        pages = stage.command.pages
        pushes = Signal()
        pops = Signal()
        m.d.comb += [
            pushes.eq(acts & (op == Op.PUSH) & pages.any()),
            pops.eq(acts & (op == Op.POP) & pages.any()),
            self.hazard.push.eq(pushes & ~stage.oversize),
            self.hazard.pop.eq(pops & ~stage.oversize),
            self.hazard.start.eq(stage.pointer),
            self.hazard.end.eq(stage.block_end),
        ]
        straddles = stage.oversize | (stage.block_end > stage.buffer.end)
        bad_pointer = acts & is_one_of(op, Op.SET_WRITE_POINTER, Op.SET_READ_POINTER) & beyond_l1
        return {
            Cause.PAST_END: (pushes | pops) & straddles | bad_pointer,
            Cause.NEVER_MET: acts & is_one_of(op, Op.RESERVE, Op.WAIT) & stage.oversize,
            Cause.PUSH_INTO_FULL: pushes & (stage.level > stage.room),
            Cause.PUSH_WHILE_FILLING: pushes,
            Cause.POP_WHILE_UNSENT: pops,
            Cause.POP_OF_UNPUSHED: pops & (stage.level < pages) & ~stage.buffer.on_tensor,
        }

    def _report(self, m: Module, stage: _Execute, causes: dict[Cause, Value]) -> None:
        """Reports the first fault, or else the first warning, so a tolerated cause never hides another.

        The scoreboard answers last, so the outcome is worked out for both answers (Shannon expansion).
        """
        only_warns = Cat(1 if cause.value in WARNINGS else self.tolerate[cause.value] for cause in causes)
        client = Signal.like(self.reports[0].payload.client, name="s2_client_number")
        encode_one_hot(m, stage.client, index=client)
        for hit, report in enumerate(self.reports):
            # A bit for each of `causes`.
            detected = Signal(len(causes), name=f"detected_if_{('clear', 'hit')[hit]}")
            faults = Signal(len(causes), name=f"faults_if_{('clear', 'hit')[hit]}")
            m.d.comb += [
                detected.eq(
                    Cat(holds if hit or cause not in _HAZARDS else 0 for cause, holds in causes.items())
                ),
                faults.eq(detected & ~only_warns),
                report.payload.client.eq(client),
                report.payload.buffer.eq(stage.command.buffer),
                report.payload.address.eq(stage.pointer),
            ]
            # A priority encoder: the last assignment wins.
            for candidates in (detected, faults):
                for index, cause in reversed(list(enumerate(causes))):
                    with m.If(candidates[index]):
                        m.d.comb += report.payload.cause.eq(cause)
            with m.If(self.hazard.hit == hit):
                m.d.comb += [
                    report.valid.eq(detected.any()),
                    stage.refused.eq(faults.any()),
                    stage.cause.eq(report.payload.cause),
                ]
