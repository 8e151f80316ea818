"""Checks that a matrix lies within the bus's addresses, before any of it is touched."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.register_map import REGISTER_BITS
from .ports import FP32_BYTES
from .registers import LARGEST_SIZE, SIZE_BITS


class ExtentCheck(wiring.Component):
    """Finds where a matrix ends, with a shift-and-add multiplier. That takes a cycle a bit of `last_row`."""

    start: Signal
    """Takes the inputs, which must then hold still."""
    address: Signal
    """The matrix's, with all 64 bits."""
    stride: Signal
    """Bytes from one row to the next."""
    last_row: Signal
    """Its rows, less one."""
    row_bytes: Signal
    """The bytes in a row."""
    busy: Signal
    """High from the cycle after `start` until `out_of_range` is known."""
    out_of_range: Signal
    """Some byte of it has an address of more than `address_bits`."""

    def __init__(self, *, address_bits: int) -> None:
        self._address_bits = address_bits
        super().__init__(
            {
                "start": In(1),
                "address": In(2 * REGISTER_BITS),
                "stride": In(REGISTER_BITS),
                "last_row": In(SIZE_BITS),
                "row_bytes": In(range(FP32_BYTES * LARGEST_SIZE + 1)),
                "busy": Out(1),
                "out_of_range": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = self._address_bits
        multiplier = Signal(SIZE_BITS)
        multiplicand = Signal(REGISTER_BITS + SIZE_BITS - 1, reset_less=True)
        end = Signal(max(bits, REGISTER_BITS + SIZE_BITS) + 1, reset_less=True)
        with m.If(self.start):
            m.d.sync += [
                multiplier.eq(self.last_row),
                multiplicand.eq(self.stride),
                end.eq(self.address[:bits] + self.row_bytes),
            ]
        with m.Elif(self.busy):
            m.d.sync += [
                multiplier.eq(multiplier.shift_right(1)),
                multiplicand.eq(multiplicand.shift_left(1)),
            ]
            with m.If(multiplier[0]):
                m.d.sync += end.eq(end + multiplicand)
        past_the_top = end[bits + 1 :].any() | (end[bits] & end[:bits].any())
        m.d.comb += [
            self.busy.eq(multiplier.any()),
            self.out_of_range.eq(self.address[bits:].any() | past_the_top),
        ]
        return m
