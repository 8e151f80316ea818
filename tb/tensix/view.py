"""The rows that the views of the Tensix blocks share, and a tile that is easy to read in them."""

import numpy as np

from ...hw.config import LINE_BYTES
from ...hw.tensix.tiles import LANES, TILE_BEATS, WORD_BITS
from ...sim.golden.fp32 import Bits
from ..kit.view import Row, bf16, fp32, handshake, hexadecimal, lane, lanes, row

LANES_SHOWN = 3
BEATS_A_STEP = 4


def staircase_tile() -> Bits:
    """Lane n holds n + 0.5, and rises by 10 every few beats, so that a value stays long enough to be read."""
    steps = np.arange(TILE_BEATS) // BEATS_A_STEP
    return np.add.outer(10 * steps, np.arange(LANES) + 0.5).astype(np.float32).view(np.uint32).ravel()


def fp32_lanes(stream: str, count: int = LANES_SHOWN, *, hold: bool = False) -> list[Row]:
    """The first lanes of a stream of tiles."""
    return [
        row(f"{stream} lane {n}", lane(f"{stream}_data", n, WORD_BITS), text=fp32, hold=hold)
        for n in range(count)
    ]


def bf16_elements(label: str, signal: str, count: int = 2, *, hold: bool = False) -> Row:
    """The first elements of a line of L1 or DRAM, if it is part of a BF16 tile."""
    return row(f"{label} as BF16", *lanes(signal, range(count), 16), text=bf16, hold=hold)


def line_number(stream: str) -> Row:
    """An address, in lines: it changes every cycle, and must be short."""
    return row(f"address / {LINE_BYTES}", f"{stream}_address", text=lambda address: address // LINE_BYTES)


def tile_command(option: str) -> list[Row]:
    """The packer's or an unpacker's command, with one of its options beside the format."""
    return [
        *handshake("command"),
        row("address", "command_address", text=hexadecimal, hold=True),
        *(row(name, f"command_options_{name}", hold=True) for name in ("format", option)),
    ]
