"""Which bytes of L1 an unpack or a pack uses, from operand `b` of its call."""

from functools import cache
from typing import NamedTuple

from ....hw.config import LINE_BYTES
from ....hw.tensix.tiles import (
    BLOCK_FORMATS,
    ELEMENT_BITS,
    FACE,
    PACK_OPTIONS,
    TILE,
    UNPACK_OPTIONS,
    Broadcast,
    TileShape,
)
from ...golden.tiles import engine_format


class TilePlace(NamedTuple):
    span: int
    """The bytes from the first to the last."""
    alignment: int
    """What the address must be a multiple of."""
    adds: bool
    """It is a pack that reads those bytes too."""


@cache
def place_of(word: int, *, packs: bool) -> TilePlace:
    layout = PACK_OPTIONS if packs else UNPACK_OPTIONS
    options = {name: (word >> field.offset) % (1 << field.width) for name, field in layout}
    format = engine_format(options["format"])
    shape = TileShape(max(TILE >> options["height"], 1), FACE if options["narrow"] else TILE)
    adds = bool(options.get("accumulate"))
    stride_is_row = options.get("broadcast") in (Broadcast.ROW.value, Broadcast.SCALAR.value)
    if not options["stride"] or stride_is_row or format in BLOCK_FORMATS:
        size = shape.size(format)
        return TilePlace(size, min(shape.exponent_bytes(format) or size, LINE_BYTES), adds)
    row_bytes = shape.columns * ELEMENT_BITS[format] // 8
    unit = min(row_bytes, LINE_BYTES)
    return TilePlace((shape.rows - 1) * options["stride"] * unit + row_bytes, unit, adds)
