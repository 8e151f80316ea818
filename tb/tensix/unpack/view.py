"""What the waves of `tensix_unpack` open on."""

from ....hw.config import TensixUnpackConfig
from ...kit.view import Section, handshake, row, signals
from ..view import bf16_elements, fp32_lanes, line_number, tile_command


def view(config: TensixUnpackConfig) -> list[Section]:
    reads = [
        *handshake("l1_request"),
        line_number("l1_request"),
        *signals("l1_response_valid"),
        bf16_elements("line", "l1_response_data"),
    ]
    state = [
        row("steps in flight", "steps_fifo_level"),
        row("store's write pointer", "store_write_pointer"),
        row("store's read pointer", "store_read_pointer"),
        *signals("reading", "idle"),
    ]
    return [
        ("Command", tile_command("transpose")),
        ("Reads of L1", reads),
        ("Tile out, in FP32", [*handshake("o"), *fp32_lanes("o", hold=True)]),
        ("State", state),
    ]
