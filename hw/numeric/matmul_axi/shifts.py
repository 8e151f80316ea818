"""A barrel rotator, and thermometer masks."""

from amaranth import Const, Module, Mux, Signal, Value


def rotate_right(m: Module, name: str, value: Value, amount: Value, *, unit: int) -> Value:
    """`value`, rotated by `amount` times `unit` bits. A negative `unit` rotates it left."""
    for place, bit in enumerate(amount):
        stage = Signal(len(value), name=f"{name}_by_{1 << place}")
        m.d.comb += stage.eq(Mux(bit, value.rotate_right(unit << place), value))
        value = stage
    return value


def ones(width: int) -> Const:
    return Const((1 << width) - 1, width)


def mask_up_to(last: Value, width: int) -> Value:
    """Bits 0 to `last`, of `width`."""
    return ~(Const((1 << width) - 2, width) << last)[:width]
