"""The calls on the tile engine."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream
from amaranth.lib.wiring import Out
from amaranth.utils import ceil_log2

from ...config import L1_SIZES, LINE_BYTES
from ..faults import Cause
from ..isa import Group
from ..math.ports import MathOp, call_signature
from ..noc.l1 import OFFSET_BITS
from ..tiles import BLOCK_FORMATS, STRIDE_BITS, TILE, TILE_BYTES, DataFormat
from ..torus.packet import L1_ADDRESS_BITS
from .calls import Service, is_call


class TileCalls(Service):
    """Queues a tile on the one of `commands` that the call's place among `functions` names.

    A first cycle checks that the tile starts a line and lies in L1, so that a fault has its own call's `pc`.
    """

    commands: Any

    def __init__(
        self, group: Group, functions: tuple[int, ...], command: data.StructLayout, *, l1_size: int
    ) -> None:
        self._group, self._functions, self._l1_size = group, functions, l1_size
        super().__init__({"commands": Out(stream.Signature(command)).array(len(functions))})

    def serves(self, call: Any) -> Value:
        return is_call(call, self._group, *self._functions)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        layout = self.commands[0].payload.shape()["options"].shape
        options = layout(call.b[: layout.size])
        checked, bad, too_wide, offering = (
            Signal(name=name) for name in ("checked", "bad", "too_wide", "offering")
        )
        end = call.a[OFFSET_BITS:L1_ADDRESS_BITS] + self._lines(m, options)
        m.d.comb += [
            too_wide.eq(call.a[L1_ADDRESS_BITS:].any()),
            offering.eq(self.active & checked & ~bad),
            self.waiting.eq(offering & ~self.done),
            self.idle.eq(checked | ~self.active),
        ]
        m.d.sync += [checked.eq((checked | self.active) & ~self.done), bad.eq(0)]
        with m.If(self.active & ~checked):
            m.d.sync += bad.eq(too_wide | call.a[:OFFSET_BITS].any() | (end > self._l1_size // LINE_BYTES))
        with m.If(bad):
            m.d.comb += [self.cause.eq(Cause.BAD_TILE_ADDRESS), self.address.eq(call.a)]
        for function, command in zip(self._functions, self.commands, strict=True):
            m.d.comb += [
                command.valid.eq(offering & (call.function == function)),
                command.payload.address.eq(Mux(too_wide, L1_SIZES[-1], call.a)),
                command.payload.options.eq(options),
            ]
            with m.If(command.valid & command.ready):
                m.d.comb += self.done.eq(1)
        return m

    @staticmethod
    def _lines(m: Module, options: Any) -> Signal:
        """From the tile's first line of L1 to just after its last."""
        lines = Signal(STRIDE_BITS + ceil_log2(TILE))
        gaps = options.stride * TILE - options.stride

        def in_rows_or_faces(format: DataFormat) -> Value:
            whole = TILE_BYTES[format] // LINE_BYTES
            return Mux(options.stride.any(), gaps + whole // TILE, whole)

        with m.Switch(options.format):
            for format in BLOCK_FORMATS:
                with m.Case(format):
                    m.d.comb += lines.eq(TILE_BYTES[format] // LINE_BYTES)
            with m.Case(DataFormat.Float16_b):
                m.d.comb += lines.eq(in_rows_or_faces(DataFormat.Float16_b))
            with m.Default():
                m.d.comb += lines.eq(in_rows_or_faces(DataFormat.Float32))
        return lines


class EngineCalls(Service):
    """Passes calls whose function is one of `ops` straight to a `port` of the math block."""

    port: Any

    def __init__(self, group: Group, ops: type[enum.Enum]) -> None:
        self._group, self._ops = group, ops
        super().__init__({"port": Out(call_signature(ops))})

    def serves(self, call: Any) -> Value:
        return is_call(call, self._group, *self._ops)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call, port = self.call, self.port
        m.d.comb += [
            port.valid.eq(self.active),
            Value.cast(port.op).eq(call.function),
            port.a.eq(call.a),
            port.b.eq(call.b),
            self.done.eq(self.active & port.ready),
            self.waiting.eq(self.active & ~port.ready),
        ]
        with m.If(self.done):
            m.d.comb += self.cause.eq(port.cause)
        with m.If(self.cause == Cause.DST_INDEX):
            second = is_call(call, Group.MATH, MathOp.TILES) & (call.b > call.a)
            m.d.comb += self.address.eq(Mux(second, call.b, call.a))
        return m
