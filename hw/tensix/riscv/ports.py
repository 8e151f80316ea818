"""The ports of the `tensix_riscv` block, one of a Tensix core's five processors. Declarations only."""

from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import WORD_BYTES, port_signature
from ...config import LINE_BYTES
from ..faults import CAUSES, Cause
from ..isa import CALL

TRAP = data.StructLayout({"cause": Cause, "pc": 32, "address": 32})
"""`address` is that of the access or the jump, the word of an illegal instruction, or 0 for `ebreak`."""
ACCESSED = data.StructLayout(
    {
        "pc": 32,
        "address": 32,
        "size": 3,  # In bytes: 1, 2 or 4.
        "read": 1,
        "write": 1,  # An atomic both reads and writes.
        "data": 32,  # The value loaded or stored, zero-extended. For an atomic it is the new value.
    }
)
"""A load, a store or an atomic that L1 has carried out."""
RETIRED = data.StructLayout({"pc": 32, "instruction": 32, "rd": 5, "value": 32})
"""`rd` and `value` are zero if no register is written."""

RISCV_PORTS = {
    "start": In(1),
    "boot_address": In(32),
    "halt": In(1),
    "tolerate": In(CAUSES),
    "fetch": Out(port_signature(LINE_BYTES)),
    "data": Out(port_signature(WORD_BYTES)),
    "call": Out(stream.Signature(CALL)),
    "call_result": In(32),
    "trap": Out(stream.Signature(TRAP, always_ready=True)),
    "retired": Out(stream.Signature(RETIRED, always_ready=True)),
    "accessed": Out(stream.Signature(ACCESSED, always_ready=True)),
    "running": Out(1),
    "pc": Out(32),
    "idle": Out(1),
}
"""`TensixRiscv` says what each is for."""
