"""The ports of the `tensix_riscv` block, one of a Tensix core's five processors. Declarations only."""

from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import WORD_BYTES, port_signature
from ...config import LINE_BYTES
from ..faults import CAUSES, Cause
from ..isa import CALL

TRAP = data.StructLayout({"cause": Cause, "pc": 32, "address": 32})
STORED = data.StructLayout({"pc": 32, "address": 32})
"""A store that is on its way to L1."""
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
    "stored": Out(stream.Signature(STORED, always_ready=True)),
    "running": Out(1),
    "pc": Out(32),
    "idle": Out(1),
}
"""`start`, while not `running`, empties the instruction cache and runs from `boot_address`, until `wfi` or a
trap that is not tolerated. While `halt`, no instruction starts an access or a call.

`fetch` and `data` go to L1. Their requests and `call` come from registers, and their responses, which are
always taken, may come any number of cycles later. `call_result` is read in the cycle of a call's handshake.

`pc` is that of the oldest instruction not retired. While `idle`, no state changes until `start`, a call's
handshake or the end of `halt`.
"""
