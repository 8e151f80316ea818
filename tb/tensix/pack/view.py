"""What the waves of `tensix_pack` open on."""

from ....hw.config import TensixPackConfig
from ...kit.view import Section, handshake, row, signals
from ..view import bf16_elements, fp32_lanes, line_number, tile_command


def view(config: TensixPackConfig) -> list[Section]:
    writes = [
        *handshake("l1_request"),
        line_number("l1_request"),
        bf16_elements("line", "l1_request_data"),
        *signals("l1_response_valid"),
    ]
    state = [
        *signals("walker_locator_index", "encoder_s2_valid", "l1_read_request_valid", "writer_hazard"),
        row("writes outstanding", "writer_outstanding"),
        *signals("writing", "idle"),
    ]
    return [
        ("Command", tile_command("relu")),
        ("Tile in, in FP32", [*handshake("i"), *fp32_lanes("i")]),
        ("Writes to L1", writes),
        ("State", state),
    ]
