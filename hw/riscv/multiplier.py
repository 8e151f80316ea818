"""The pipelined multiplier of the M extension."""

from typing import NamedTuple

from amaranth import Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .alu import extend_word
from .isa import Multiply

REGISTERED_ROWS = 4
"""Where the pipeline register cuts the adder tree. This balances the two stages."""


def operands_layout(function: ShapeLike, xlen: int, tag: ShapeLike) -> data.StructLayout:
    """What the multiplier and the divider take."""
    return data.StructLayout(
        {
            "function": function,  # A `Multiply` or a `Divide`.
            "word": 1,  # One of RV64's 32-bit forms, such as `mulw`.
            "a": xlen,
            "b": xlen,
            "tag": tag,  # The caller's own, which comes back with the result.
        }
    )


def result_layout(xlen: int, tag: ShapeLike) -> data.StructLayout:
    """What the multiplier and the divider give."""
    return data.StructLayout({"value": xlen, "tag": tag})


class _Row(NamedTuple):
    """A term of the product, which is worth `bits` << `offset`."""

    offset: int
    bits: Value


def _add_carry_save(m: Module, rows: list[_Row], *, width: int, name: str) -> list[_Row]:
    """A row of full adders (3:2 compressors): two rows with the sum of these three, modulo 2^`width`."""
    offset = min(row.offset for row in rows)
    end = max(row.offset + len(row.bits) for row in rows)
    x, y, z = (row.bits.shift_left(row.offset - offset) for row in rows)
    # A carry needs two terms, so there is none outside the columns where rows overlap.
    carry_start = sorted(row.offset for row in rows)[1]
    carry_end = min(sorted(row.offset + len(row.bits) for row in rows)[1], width - 1)
    sums = Signal(end - offset, name=f"{name}_sums")
    carries = Signal(carry_end - carry_start, name=f"{name}_carries")
    m.d.comb += [
        sums.eq(x ^ y ^ z),
        carries.eq(((x & y) | (z & (x | y)))[carry_start - offset :]),
    ]
    return [_Row(offset, sums), _Row(carry_start + 1, carries)]


def _compress(m: Module, rows: list[_Row], *, until: int, width: int) -> list[_Row]:
    """A Wallace tree, which leaves `until` rows with the sum of `rows`."""
    while len(rows) > until:
        adders = len(rows) // 3
        compressed = []
        for number in range(adders):
            name = f"rows_{len(rows)}_adder_{number}"
            compressed += _add_carry_save(m, rows[3 * number : 3 * number + 3], width=width, name=name)
        rows = compressed + rows[3 * adders :]
    return rows


class Multiplier(wiring.Component):
    """Takes a pair of operands a cycle, and gives each result in the next. It never stalls.

    Stage 1 reduces the partial products to a few rows, in a carry-save tree. Stage 2 finishes the tree, and
    has the only carry-propagate adder. Each needs most of a cycle, so put a register on both sides.
    """

    i: stream.Interface
    """Of `operands_layout`. Always ready."""
    o: stream.Interface
    """Of `result_layout`. It must be taken at once. `valid` and the tag come from registers."""

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen = xlen
        super().__init__(
            {
                "i": In(stream.Signature(operands_layout(Multiply, xlen, tag), always_ready=True)),
                "o": Out(stream.Signature(result_layout(xlen, tag), always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        xlen = self._xlen
        width = 2 * xlen
        operands = self.i.payload
        rows = _compress(m, self._partial_products(m), until=REGISTERED_ROWS, width=width)

        s2_wants_upper = Signal()
        s2_word = Signal()
        s2_rows = [
            _Row(row.offset, Signal(len(row.bits), name=f"s2_row_{number}", reset_less=True))
            for number, row in enumerate(rows)
        ]
        m.d.sync += self.o.valid.eq(self.i.valid)
        with m.If(self.i.valid):
            m.d.sync += [stored.bits.eq(row.bits) for stored, row in zip(s2_rows, rows, strict=True)]
            m.d.sync += [
                s2_wants_upper.eq(operands.function != Multiply.MUL),
                s2_word.eq(operands.word),
                self.o.payload.tag.eq(operands.tag),
            ]

        sums, carries = _compress(m, s2_rows, until=2, width=width)
        product = Signal(width)
        m.d.comb += [
            product.eq(sums.bits.shift_left(sums.offset) + carries.bits.shift_left(carries.offset)),
            self.o.payload.value.eq(
                Mux(s2_wants_upper, product[xlen:], extend_word(product[:xlen], s2_word))
            ),
        ]
        return m

    def _partial_products(self, m: Module) -> list[_Row]:
        """A row for each bit of `b`, and three that correct the upper half for signed operands."""
        xlen = self._xlen
        operands = self.i.payload
        rows = []
        for bit in range(xlen):
            partial_product = Signal(xlen, name=f"partial_product_{bit}")
            m.d.comb += partial_product.eq(Mux(operands.b[bit], operands.a, 0))
            rows.append(_Row(bit, partial_product))

        # Read as unsigned, a negative operand is 2^xlen too large. That adds the other operand to the
        # product's upper half, so it is subtracted again: as its complement, plus 1.
        a_is_signed = (operands.function == Multiply.MULH) | (operands.function == Multiply.MULHSU)
        b_is_signed = operands.function == Multiply.MULH
        a_negative = operands.a[-1] & a_is_signed
        b_negative = operands.b[-1] & b_is_signed
        corrections = (
            Mux(a_negative, ~operands.b, 0),
            Mux(b_negative, ~operands.a, 0),
            a_negative + b_negative,
        )
        return rows + [_Row(xlen, correction) for correction in corrections]
