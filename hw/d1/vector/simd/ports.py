"""What the SIMD unit takes and gives."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...isa import REDUCTION_STEPS, VECTOR_BYTES, Simd
from ...scalar.ports import XLEN
from ..ports import VECTOR_BITS, VECTOR_FLAGS

LATENCY = 5
"""Cycles from an operation's `valid` to its `result`, whatever the function. The unit never stalls."""

OPERATION = data.StructLayout(
    {
        "function": Simd,
        "size": 2,
        "step": range(REDUCTION_STEPS),  # A reduction combines a[i] with a[i ^ 8 >> step].
        "mask": VECTOR_BYTES,  # A bit an element. Where it is 0 the result is d's, and no flag is raised.
        "scalar": XLEN,  # rs1, or `amount`.
    }
)


def simd_members() -> dict[str, wiring.Member]:
    """`a`, `b` and `d` come with `valid`. `result` and `flags` mean something only `LATENCY` cycles later."""
    operands = dict.fromkeys("abd", In(VECTOR_BITS))
    outputs = {"result": Out(VECTOR_BITS), "flags": Out(VECTOR_FLAGS)}
    return {"valid": In(1), "operation": In(OPERATION), **operands, **outputs}
