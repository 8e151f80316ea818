"""What the SIMD unit takes and gives."""

from amaranth import Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...isa import VECTOR_BYTES, Simd
from ...scalar.ports import XLEN
from ..ports import SIZE_BITS, VECTOR_BITS, VECTOR_FLAGS

LATENCY = 5
"""Cycles from an operation's `valid` to its `result`, whatever the function. The unit never stalls."""

OPERATION = data.StructLayout(
    {
        "function": Simd,
        "size": SIZE_BITS,  # Elements have 8 << size bits.
        # A reduction combines a[i] with a[i ^ (8 >> step)]. `vmul` has a step for each byte of an element.
        "step": range(XLEN // 8),
        "mask": VECTOR_BYTES,  # A bit an element. Where it is 0 the result is d's, and no flag is raised.
        "scalar": XLEN,  # rs1, or `amount`.
    }
)


class SimdPorts:
    """The types and meanings of `simd_members`, apart from `flags`."""

    valid: Signal
    """An operation starts. It is decoded in this cycle, and its three operands follow in the next."""
    operation: data.View
    """Its `OPERATION`."""
    a: Signal
    """The value of va."""
    b: Signal
    """The value of vb."""
    d: Signal
    """The old value of vd."""
    result: Signal
    """The new value of vd. It means something only in the cycle in which the latency ends."""


def simd_members() -> dict[str, wiring.Member]:
    """The ports of the SIMD unit, which its functional units have too."""
    return {
        "valid": In(1),
        "operation": In(OPERATION),
        "a": In(VECTOR_BITS),
        "b": In(VECTOR_BITS),
        "d": In(VECTOR_BITS),
        "result": Out(VECTOR_BITS),
        "flags": Out(VECTOR_FLAGS),
    }
