"""How `matmul_axi` divides a job, and what its parts pass each other. Declarations only.

C is computed a *block* of 2×2 *tiles* at a time, and a tile is one accumulator set. A block's sums run over K
in *chunks*. A *panel* is the part of one matrix that a chunk or a tile needs, and each of its rows is a
*line*: as many bytes as a row of a tile has. A field named `last_…` is a count less one, as AXI's `len` is.
"""

from dataclasses import dataclass

from amaranth.lib import data, enum, stream
from amaranth.utils import exact_log2

from ...common.axi import Response
from ...common.register_map import REGISTER_BITS
from ...config import MatmulAxiConfig
from ..matmul.ports import Geometry
from .registers import REGISTERS, SIZE_BITS

FP32_BYTES = 4
SKID_DEPTH = 2
"""The depth of a FIFO that runs at full rate with a registered `ready`."""


class Matrix(enum.Enum, shape=2):
    """Which matrix a line is of."""

    A = 0
    B = 1
    C = 2


def pulse(layout: data.StructLayout) -> stream.Signature:
    """A stream with no back-pressure."""
    return stream.Signature(layout, always_ready=True)


@dataclass(frozen=True)
class Tiling:
    """The sizes and payloads that follow from a configuration."""

    config: MatmulAxiConfig

    @property
    def tile(self) -> Geometry:
        return Geometry(self.config.engine)

    @property
    def line_bytes(self) -> int:
        return FP32_BYTES * self.tile.columns

    @property
    def block_lines(self) -> int:
        """The lines of C in a block."""
        return 4 * self.tile.rows

    @property
    def row_bits(self) -> int:
        """Bits of a row's number within a block. The top one tells the tile."""
        return exact_log2(2 * self.tile.rows)

    @property
    def column_bits(self) -> int:
        """The same for a column."""
        return exact_log2(2 * self.tile.columns)

    @property
    def term_bits(self) -> int:
        """Bits of a place along K within a chunk. A chunk is as deep as a line holds BF16s."""
        return self.column_bits

    @property
    def byte_bits(self) -> int:
        """Bits of a byte's number within a beat of the bus."""
        return exact_log2(self.config.data_bytes)

    @property
    def line_beats(self) -> int:
        """The most beats that a line can touch."""
        return max(self.line_bytes // self.config.data_bytes, 1) + 1

    @property
    def job(self) -> data.StructLayout:
        """The job's registers, which hold still while it runs."""
        matrix = data.StructLayout({"address": self.config.address_bits, "stride": REGISTER_BITS})
        return data.StructLayout(
            {
                "mode": data.StructLayout({field.name: field.shape for field in REGISTERS["mode"].fields}),
                **dict.fromkeys(("last_row", "last_term", "last_column"), SIZE_BITS),
                **dict.fromkeys(("a", "b", "c"), matrix),
            }
        )

    @property
    def shape(self) -> data.StructLayout:
        """The size of a chunk, and its place in its block."""
        return data.StructLayout(
            {
                "last_row": self.row_bits,
                "last_column": self.column_bits,
                "last_term": self.term_bits,
                "opens": 1,  # It is its block's first.
                "closes": 1,  # It is its block's last.
            }
        )

    @property
    def chunk(self) -> data.StructLayout:
        """A `shape`, as `sizes`, and where its part of each matrix starts."""
        return data.StructLayout({"sizes": self.shape, **dict.fromkeys("abc", self.config.address_bits)})

    @property
    def block(self) -> data.StructLayout:
        """A block of C."""
        return data.StructLayout(
            {"address": self.config.address_bits, "last_row": self.row_bits, "last_column": self.column_bits}
        )

    @property
    def panel(self) -> data.StructLayout:
        """Rows in memory, each of a line or less."""
        return data.StructLayout(
            {
                "matrix": Matrix,
                "address": self.config.address_bits,
                "stride": REGISTER_BITS,
                "last_row": max(self.row_bits, self.term_bits),
                "last_byte": range(self.line_bytes),
            }
        )

    @property
    def row(self) -> data.StructLayout:
        """One row of a panel."""
        return data.StructLayout(
            {
                "matrix": Matrix,
                "address": self.config.address_bits,
                "last_byte": range(self.line_bytes),
                "ends_panel": 1,
            }
        )

    @property
    def request(self) -> data.StructLayout:
        """What varies on AR and AW."""
        word_bits = self.config.address_bits - self.byte_bits
        return data.StructLayout({"word": word_bits, "last_beat": range(self.line_beats)})

    @property
    def burst(self) -> data.StructLayout:
        """A row, or the part of it that is on one side of a 4 KiB boundary."""
        return data.StructLayout(
            {
                "request": self.request,
                "matrix": Matrix,
                "offset": self.byte_bits,  # Where the row starts, within its first beat.
                "end_offset": self.byte_bits,  # Where its last byte is, within its last beat.
                "last_byte": range(self.line_bytes),
                "ends_row": 1,
                "ends_panel": 1,
            }
        )

    @property
    def line(self) -> data.StructLayout:
        """A row that has been fetched, from its first byte, with zeros after its last."""
        return data.StructLayout({"matrix": Matrix, "ends_panel": 1, "data": 8 * self.line_bytes})

    @property
    def fault(self) -> data.StructLayout:
        """A burst that has failed."""
        return data.StructLayout({"address": self.config.address_bits, "response": Response})
