"""What the waves of `tensix_unpack` open on."""

from ....hw.config import TensixUnpackConfig
from ...kit.view import Section, handshake, hexadecimal, row, signals
from ..view import bf16_elements, fp32_lanes, line_number


def view(config: TensixUnpackConfig) -> list[Section]:
    command = [
        *handshake("command"),
        row("address", "command_address", text=hexadecimal, hold=True),
        row("format", "command_options_format", hold=True),
        row("transpose", "command_options_transpose", hold=True),
    ]
    reads = [
        *handshake("l1_request"),
        line_number("l1_request"),
        *signals("l1_response_valid"),
        bf16_elements("line", "l1_response_data"),
    ]
    state = [
        row("steps in flight", "steps_level"),
        row("store's write pointer", "store_write_pointer"),
        row("store's read pointer", "store_read_pointer"),
        *signals("reading", "idle"),
    ]
    return [
        ("Command", command),
        ("Reads of L1", reads),
        ("Tile out, in FP32", [*handshake("o"), *fp32_lanes("o")]),
        ("State", state),
    ]
