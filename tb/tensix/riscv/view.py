"""What the waves of `tensix_riscv` open on."""

from ....hw.common.sram.protocol import Op
from ....hw.config import TensixRiscvConfig
from ...kit.view import Section, handshake, hexadecimal, lane, row, signals
from ...riscv.view import assignment, mnemonic, refill


def view(config: TensixRiscvConfig) -> list[Section]:
    retired = [
        *signals("start", "running", "retired_valid"),
        row("pc", "retired_pc", text=hexadecimal),
        row("instruction", "retired_instruction", text=mnemonic(32)),
        row("result", "retired_rd", "retired_value", text=assignment),
    ]
    data = [
        *handshake("data_request"),
        row("op", "data_request_op"),
        row("address", "data_request_address", text=hexadecimal),
        row(
            "low word written",
            "data_request_op",
            lane("data_request_data", 0, 32),
            text=lambda op, word: None if op == Op.READ.value else word,
        ),
        *signals("data_response_valid"),
        row("low word read", lane("data_response_data", 0, 32)),
    ]
    accessed = [
        *signals("accessed_valid"),
        row("bytes at", "accessed_size", "accessed_address", text=lambda size, at: f"{size} at {at:#x}"),
        row("value", "accessed_data"),
    ]
    calls = [*signals("call_valid"), row("call's a", "call_a"), *signals("trap_cause")]
    pipeline = [
        row("cache refill", "fetcher_icache_state", text=refill),
        row("fetching", "fetcher_pc", text=hexadecimal, when="fetcher_lookup_valid"),
        *signals("execute_i_valid", "execute_multiplier_o_valid", "retire_busy"),
    ]
    return [
        ("Retired", retired),
        ("Data in L1", data),
        ("Accessed", accessed),
        ("Calls and traps", calls),
        ("Pipeline", pipeline),
    ]
