"""The matrix units, as the vector pipeline feeds and drains them."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import MatmulConfig
from ...numeric.matmul import Matmul
from ...numeric.matmul.ports import SET_BITS, Op
from ..isa import LANES, Matrix, Store
from .decode import does, field
from .elements import below
from .ports import SHAPE, VECTOR_BITS
from .registers import READ, WRITE, read
from .scheduler import ISSUE
from .state import ENTRIES
from .store import ROW

_OPS = {
    Matrix.MULTIPLY_ADD: Op.MULTIPLY_ADD,
    Matrix.MULTIPLY: Op.MULTIPLY,
    Matrix.CLEAR: Op.CLEAR,
    Matrix.PUT: Op.LOAD,
    Matrix.GET: Op.DRAIN,
    Store.MATRIX: Op.DRAIN,
}
_TARGET = data.StructLayout({"register": WRITE.members["address"].shape, "stored": 1})
"""Where a drain's rows go."""


class MatrixUnit(wiring.Component):
    """Holds one command, whose operands wait at the register file's outputs, until the engine takes it.

    `operands` are A's two registers and then B's.
    """

    issue: Any
    operands: Any
    write: Any
    rows: Any
    idle: Signal

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        registers = {"operands": Out(READ).array(4), "write": Out(WRITE)}
        super().__init__(
            {"issue": In(ISSUE), **registers, "rows": Out(stream.Signature(ROW)), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine = Matmul(self._config)
        m.submodules.matmul = shared(engine)
        m.submodules.puts = puts = fifo.SyncFIFO(width=VECTOR_BITS, depth=3)
        m.submodules.targets = targets = fifo.SyncFIFO(width=_TARGET.size, depth=6)
        held, op, target = self._hold(m, engine.i.payload)
        sent, oldest, drained = engine.i.valid & engine.i.ready, _TARGET(targets.r_data), engine.o.payload
        m.d.comb += [
            engine.i.valid.eq(held & ((op != Op.LOAD) | puts.w_rdy) & ((op != Op.DRAIN) | targets.w_rdy)),
            self.issue.free.eq(~held | sent),
            puts.w_en.eq(sent & (op == Op.LOAD)),
            puts.w_data.eq(self.operands[0].data),
            puts.r_en.eq(engine.load.ready),
            engine.load.valid.eq(puts.r_rdy),
            engine.load.payload.eq(puts.r_data),
            targets.w_en.eq(sent & (op == Op.DRAIN)),
            targets.w_data.eq(target),
            targets.r_en.eq(engine.o.valid & engine.o.ready & drained.last),
            engine.o.ready.eq(~oldest.stored | self.rows.ready),
            self.rows.valid.eq(engine.o.valid & oldest.stored),
            self.rows.payload.eq(Cat(drained.data, drained.last)),
            self.write.enable.eq(engine.o.valid & ~oldest.stored),
            self.write.address.eq(oldest.register),
            self.write.data.eq(drained.data),
            self.idle.eq(~held & engine.idle),
        ]
        return m

    def _hold(self, m: Module, command: Any) -> tuple[Signal, Any, Any]:
        issue, decoded = self.issue, self.issue.op
        held = Signal()
        op = Signal(Op)
        target = Signal(_TARGET)
        set_index = Signal(SET_BITS)
        rows = Signal(LANES)
        entries = Signal(ENTRIES)
        a, b = (field(decoded, name) for name in ("va", "vb"))
        for port, register in zip(self.operands, (a, a + 1, b, b + 1), strict=True):
            read(m, port, issue.valid, issue.thread, register[: len(a)])

        with m.If(issue.free):
            m.d.sync += held.eq(issue.valid)
        with m.If(issue.valid):
            stores, count = does(decoded, Store.MATRIX), SHAPE(decoded.rs2).rows[: LANES.bit_length()]
            one_row = Mux(does(decoded, Matrix.CLEAR), -1, 1 << field(decoded, "row"))
            m.d.sync += [
                set_index.eq(field(decoded, "set")),
                rows.eq(Mux(stores, below(count, LANES), one_row)),
                entries.eq(issue.entries),
                target.eq(Cat(field(decoded, "vd"), issue.thread, stores)),
            ]
            for function, code in _OPS.items():
                with m.If(does(decoded, function)):
                    m.d.sync += op.eq(code)
        formats = (Cat(entry.type, entry.bias) for entry in (entries.a, entries.b))
        m.d.comb += command.eq(Cat(op, set_index, rows, *formats, *(port.data for port in self.operands)))
        return held, op, target
