"""What the waves of `matmul` open on."""

from collections.abc import Sequence

from ....hw.config import MatmulConfig
from ....hw.numeric.formats import FP32, Format
from ....hw.numeric.matmul.dot_lane import BF16, TERMS
from ....hw.numeric.matmul.ports import UNIT, Geometry, Op
from ...kit.view import Row, Section, fp32, handshake, in_format, lane, lanes, member, row, signals

COLUMNS_SHOWN = range(3)


def _operand(label: str, port: str, elements: Sequence[int]) -> Row:
    """Some elements of A or B, which are BF16, or else CFloat8 codes in the port's low half."""

    def text(op: int, format: int, bias: int, *codes: int) -> str | None:
        if op not in (Op.MULTIPLY.value, Op.MULTIPLY_ADD.value, Op.MULTIPLY_ADD_MASKED.value):
            return None
        wide, narrow = codes[: len(elements)], codes[len(elements) :]
        return in_format(format, bias, *(wide if format == Format.BFLOAT16.value else narrow))

    both = (*lanes(port, elements, BF16.size), *lanes(port, elements, BF16.size // 2))
    return row(label, "i_op", f"{port}_format", f"{port}_bias", *both, text=text, hold=True)


def _unit_row(address: int) -> int:
    return address % UNIT


def view(config: MatmulConfig) -> list[Section]:
    columns = Geometry(config).columns
    commands = [
        *handshake("i"),
        row("i_op", "i_op", hold=True),
        *(_operand(f"A row {n}", "i_a", range(n * TERMS, (n + 1) * TERMS)) for n in range(2)),
        *(_operand(f"B column {n}", "i_b", range(n, TERMS * columns, columns)) for n in COLUMNS_SHOWN),
    ]
    loads = [*handshake("load"), row("load column 0", lane("load_data", 0, FP32.bits), text=fp32)]
    results = [
        *handshake("o"),
        *signals("o_row"),
        *(row(f"o_data column {n}", lane("o_data", n, FP32.bits), text=fp32) for n in COLUMNS_SHOWN),
    ]
    beat = Geometry(config).beat
    beat_starts = member("control_start", beat, "valid")
    start_row = member("control_start", beat, "row")
    beat_finishes = member("control_finish", beat, "valid")
    state = [
        *signals("command_valid", "issue"),
        row("row into lanes", start_row, text=str, when=beat_starts),
        row("row written back", "unit0_0.finish_address", text=_unit_row, when=beat_finishes),
        row("rows to drain", "control_drains_pending", text=lambda mask: mask.bit_count() or None),
        *signals("idle"),
    ]
    return [("Commands", commands), ("Results", results), ("Loads", loads), ("Control", state)]
