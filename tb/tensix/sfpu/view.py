"""What the waves of `tensix_sfpu` open on."""

from ....hw.config import TensixSfpuConfig
from ....hw.tensix.sfpu.isa import IMMEDIATE, Opcode
from ....hw.tensix.tiles import WORD_BITS
from ...kit.view import Row, Section, fp32, handshake, lane, member, name_in, row, signals

LANES_SHOWN = 3


def _instructions(stream: str) -> list[Row]:
    opcode = member(f"{stream}_payload", IMMEDIATE, "opcode")
    return [*handshake(stream), row(f"{stream} opcode", opcode, text=name_in(Opcode))]


def view(config: TensixSfpuConfig) -> list[Section]:
    reads = [
        *signals("read_valid"),
        row("tile, quad", "read_address_tile", "read_address_quad", when="read_valid"),
    ]
    writes = [
        *signals("write_valid"),
        row("tile", "write_address_tile", hold=True),
        *(
            row(f"write lane {n}", lane("write_data", n, WORD_BITS), text=fp32, hold=True)
            for n in range(LANES_SHOWN)
        ),
    ]
    registers = [row(f"lane 0 register {n}", f"lane_00.register_{n}", text=fp32) for n in range(2)]
    return [
        ("Instructions", [*_instructions("i_0"), *_instructions("i_1")]),
        ("Reads of Dst", reads),
        ("Writes to Dst", writes),
        ("State", [*registers, *signals("lane_00.enabled", "working", "finished", "idle")]),
    ]
