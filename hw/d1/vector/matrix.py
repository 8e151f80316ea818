"""Joins the matrix engine to the vector pipeline: it feeds the engine, and steers the rows that it drains."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import MatmulConfig
from ...numeric.matmul import Matmul
from ...numeric.matmul.ports import SET_BITS, Op
from ..isa import LANES, Matrix
from .decode import field, has_function
from .elements import thermometer
from .ports import SHAPE, VECTOR_BITS
from .register_ports import ADDRESS_BITS, WRITE, DeferredRead, Write, deferred_read
from .scheduler import ISSUE, IssueInterface
from .state import FORMAT_PAIR
from .store import ROW

_ENGINE_OPS = {
    Matrix.MULTIPLY_ADD: Op.MULTIPLY_ADD,
    Matrix.MULTIPLY_ADD_MASKED: Op.MULTIPLY_ADD_MASKED,
    Matrix.MULTIPLY: Op.MULTIPLY,
    Matrix.CLEAR: Op.CLEAR,
    Matrix.PUT: Op.LOAD,
    Matrix.GET: Op.DRAIN,
}

_DRAIN_CONTEXT = data.StructLayout({"register": ADDRESS_BITS, "to_store": 1})
"""Where a drain's rows go: to a register for `mget`, or to the store unit for `mstore`."""

_QUEUED_PUTS = 3
_QUEUED_DRAINS = 6


class _Command(NamedTuple):
    """The instruction that waits for the engine."""

    valid: Value
    op: "enum.EnumView[Op]"
    drain: data.View
    """Its `_DRAIN_CONTEXT`."""
    payload: Value
    """The engine's whole command, with its operands."""


class MatrixUnit(wiring.Component):
    """Holds one command until the engine takes it, at the earliest in the cycle after it issues.

    Its operands stay in the register file until then, under a claim.
    """

    issue: IssueInterface
    """It is free when it is empty, or the engine takes its command."""
    a: DeferredRead
    """A's two registers."""
    b: DeferredRead
    """B's two registers, or the one that `mput` takes. Its `ready` stands for both ports."""
    write: Write
    """The result of `mget`."""
    rows: stream.Interface
    """Of `ROW`, to the store unit. Its back-pressure stalls the engine's drains."""
    idle: Signal
    """No command is here or in the engine."""

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        super().__init__(
            {
                "issue": In(ISSUE),
                "a": Out(deferred_read(2)),
                "b": Out(deferred_read(2)),
                "write": Out(WRITE),
                "rows": Out(stream.Signature(ROW)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine = Matmul(self._config)
        m.submodules.matmul = shared(engine)
        m.submodules.put_rows = put_rows = fifo.SyncFIFO(width=VECTOR_BITS, depth=_QUEUED_PUTS)
        m.submodules.drains = drains = fifo.SyncFIFOBuffered(width=_DRAIN_CONTEXT.size, depth=_QUEUED_DRAINS)

        command = self._hold(m)
        room_for_row = (command.op != Op.LOAD) | put_rows.w_rdy
        room_for_drain = (command.op != Op.DRAIN) | drains.w_rdy
        offered = command.valid & room_for_row & room_for_drain
        sent = engine.i.valid & engine.i.ready
        m.d.comb += [
            self.a.request.eq(self.a.claim & self.b.request),
            self.b.request.eq(self.b.claim & offered & engine.i.ready),
            engine.i.valid.eq(offered & (self.b.ready | ~self.b.claim)),
            engine.i.payload.eq(command.payload),
            self.issue.free.eq(~command.valid | sent),
            self.idle.eq(~command.valid & engine.idle),
        ]

        # The engine asks for an `mput`'s row only when the command's turn comes, so the row is queued.
        m.d.comb += [
            put_rows.w_en.eq(sent & (command.op == Op.LOAD)),
            put_rows.w_data.eq(self.b.data[:VECTOR_BITS]),
            put_rows.r_en.eq(engine.load.ready),
            engine.load.valid.eq(put_rows.r_rdy),
            engine.load.payload.eq(put_rows.r_data),
        ]

        # Drains finish in order, so the oldest context is that of the rows that come out.
        drain = _DRAIN_CONTEXT(drains.r_data)
        row = engine.o.payload
        m.d.comb += [
            drains.w_en.eq(sent & (command.op == Op.DRAIN)),
            drains.w_data.eq(command.drain),
            drains.r_en.eq(engine.o.valid & engine.o.ready & row.last),
            engine.o.ready.eq(Mux(drain.to_store, self.rows.ready, self.write.ready)),
            self.rows.valid.eq(engine.o.valid & drain.to_store),
            self.rows.payload.eq(Cat(row.data, row.last)),
            self.write.enable.eq(engine.o.valid & ~drain.to_store),
            self.write.address.eq(drain.register),
            self.write.data.eq(row.data),
        ]
        return m

    def _hold(self, m: Module) -> _Command:
        """Registers an instruction as it issues, and claims its operands."""
        issue = self.issue
        decoded = issue.op
        valid = Signal()
        op = Signal(Op, reset_less=True)
        drain = Signal(_DRAIN_CONTEXT, reset_less=True)
        set_index = Signal(SET_BITS, reset_less=True)
        mask = Signal(LANES, reset_less=True)
        row = Signal(range(LANES), reset_less=True)
        stored_rows = Signal(range(LANES + 1), reset_less=True)
        formats = Signal(FORMAT_PAIR, reset_less=True)
        is_mstore = decoded.units.store
        engine_op = one_hot_select(
            (has_function(decoded, each) for each in _ENGINE_OPS), _ENGINE_OPS.values()
        )
        a_address = Signal(ADDRESS_BITS, reset_less=True)
        b_address = Signal(ADDRESS_BITS, reset_less=True)
        m.d.comb += [self.a.address.eq(a_address), self.b.address.eq(b_address)]
        m.d.sync += [
            valid.eq(issue.valid | ~issue.free),
            self.a.claim.eq((issue.valid & decoded.control.product) | (self.a.claim & ~issue.free)),
            self.b.claim.eq((issue.valid & decoded.control.va) | (self.b.claim & ~issue.free)),
        ]
        with m.If(issue.valid):
            m.d.sync += [
                a_address.eq(Cat(issue.operands.a, issue.thread)),
                b_address.eq(Cat(issue.operands.b, issue.thread)),
                op.as_value().eq(Mux(is_mstore, Op.DRAIN, engine_op)),
                set_index.eq(field(decoded, "set")),
                mask.eq(issue.state.mask),
                row.eq(field(decoded, "row")),
                stored_rows.eq(SHAPE(decoded.rs2).rows),
                formats.eq(issue.formats),
                drain.eq(Cat(field(decoded, "vd"), issue.thread, is_mstore)),
            ]

        named_rows = Mux(op == Op.CLEAR, -1, 1 << row)
        chosen_rows = Mux(op == Op.MULTIPLY_ADD_MASKED, mask, named_rows)
        row_mask = Signal(LANES)
        m.d.comb += row_mask.eq(Mux(drain.to_store, thermometer(stored_rows, LANES), chosen_rows))
        a_format = Cat(formats.a.type, formats.a.bias)
        b_format = Cat(formats.b.type, formats.b.bias)
        operands = Cat(self.a.data, self.b.data)
        return _Command(valid, op, drain, payload=Cat(op, set_index, row_mask, a_format, b_format, operands))
