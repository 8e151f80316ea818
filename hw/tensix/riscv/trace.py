"""The trace of a processor's accesses to L1, from which a host can find data races."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import Op
from ...riscv.alu import load_lanes
from .l1 import COMPLETION
from .ports import ACCESSED


class AccessTrace(wiring.Component):
    """Describes each access in the cycle after L1's response, unless L1 refused it."""

    i: stream.Interface
    """Of `COMPLETION`."""
    o: stream.Interface
    """Of `ACCESSED`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(COMPLETION, always_ready=True)),
                "o": Out(stream.Signature(ACCESSED, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        completed = Signal(COMPLETION)
        m.d.sync += self.o.valid.eq(self.i.valid & ~self.i.payload.refused)
        with m.If(self.i.valid):
            m.d.sync += completed.eq(self.i.payload)

        moved = Mux(completed.op == Op.READ, completed.loaded, completed.data)
        value = load_lanes(m, moved, completed.address.byte, completed.log_size, signed=Const(0))
        beat = self.o.payload
        m.d.comb += [
            beat.pc.eq(completed.pc),
            beat.address.eq(completed.address),
            beat.size.eq(1 << completed.log_size),
            beat.read.eq(completed.op != Op.WRITE),
            beat.write.eq(completed.op != Op.READ),
            beat.data.eq(value),
        ]
        # L1 returns only an atomic's old value, so the new one is computed again here. A swap's is `value`.
        with m.Switch(completed.op):
            for ops, result in _atomic_results(completed.op, completed.loaded, completed.data).items():
                with m.Case(*ops):
                    m.d.comb += beat.data.eq(result)
        return m


def _atomic_results(op: enum.EnumView, old: Value, operand: Value) -> dict[tuple[Op, ...], Value]:
    """What each group of atomics leaves in memory."""
    is_signed = (op == Op.MIN) | (op == Op.MAX)
    is_maximum = (op == Op.MAX) | (op == Op.MAX_UNSIGNED)
    # Inverting both sign bits lets an unsigned comparator order signed numbers.
    bias = is_signed << len(old) - 1
    is_less = (operand ^ bias) < (old ^ bias)
    return {
        (Op.ADD,): old + operand,
        (Op.AND,): old & operand,
        (Op.OR,): old | operand,
        (Op.XOR,): old ^ operand,
        (Op.MIN, Op.MAX, Op.MIN_UNSIGNED, Op.MAX_UNSIGNED): Mux(is_less ^ is_maximum, operand, old),
    }
