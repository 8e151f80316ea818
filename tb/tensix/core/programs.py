"""A directed program that uses all five processors of a Tensix core as a tile pipeline.

It reads two tiles over the NoC, unpacks and multiplies them, applies a vector function, and then packs and
writes the result. The `tensix_core` and `tensix_grid` regressions both run it.
"""

from dataclasses import dataclass

import numpy as np

from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp, MatrixOp
from ....hw.tensix.sfpu import isa as sfpu
from ....hw.tensix.tiles import DST_MODE, FACE, FACES, TILE, TILE_BEATS, TILE_BYTES, DataFormat
from ....sim.golden.tiles import pack_host, tilize, unpack_host, untilize
from .code import (
    BUFFERS,
    DATA,
    RESULT,
    bits,
    buffer,
    control,
    drain,
    math,
    matrix,
    noc,
    pack,
    repeat,
    set_up,
    unpack,
    vector,
)

A, B, OUT = NUMBERS = (0, 1, 2)
BF16_HALF, BF16_ONE = 0x3F00, 0x3F80
TILE_ROWS = FACES * FACE


@dataclass(frozen=True)
class Pipeline:
    """A program that computes a·b / 2 + 1 for each of `tiles` pairs of tiles.

    Its data starts at the NoC address `remote`: every a, then every b, then the results.
    """

    tiles: int
    remote: int = DATA
    formats: tuple[DataFormat, ...] = (DataFormat.Float16_b,) * 3
    pages: int = 2
    wide: bool = False

    def size(self, number: int) -> int:
        return TILE_BYTES[self.formats[number]]

    def offset(self, number: int) -> int:
        return self.tiles * sum(map(self.size, range(number)))

    @property
    def data_size(self) -> int:
        return self.offset(len(NUMBERS))

    def operands(self, rng: np.random.Generator) -> bytes:
        """Random input tiles, to be stored at `remote`."""
        values = (tilize(rng.standard_normal((self.tiles * TILE, TILE), np.float32)) for _ in (A, B))
        return b"".join(pack_host(each, self.formats[n]).tobytes() for n, each in enumerate(values))

    def check(self, data: bytes) -> None:
        """Checks the `data` from `remote` against NumPy, not the model, to within Dst's roundings."""
        a, b, out = (
            untilize(
                unpack_host(data[self.offset(n) : self.offset(n + 1)], self.formats[n]),
                (self.tiles, TILE, TILE),
            ).astype(np.float64)
            for n in NUMBERS
        )
        np.testing.assert_allclose(out, a @ b / 2 + 1, rtol=2**-5, atol=2**-3)

    def setup(self) -> dict[Processor, str]:
        """The program that configures the three circular buffers. It must run before `kernels`."""
        bases = [BUFFERS + self.pages * sum(map(self.size, range(number))) for number in NUMBERS]
        return {Processor.BRISC: "".join(set_up(n, bases[n], self.size(n), self.pages) for n in NUMBERS)}

    def kernels(self) -> dict[Processor, str]:
        """Each processor's source: the reader, the three compute kernels and the writer."""
        places = "".join(
            f"li x{21 + n}, {remote % 2**32}; li x{24 + n}, {remote >> 32}; li x{27 + n}, {self.size(n)};"
            for n, remote in enumerate(self.remote + self.offset(n) for n in NUMBERS)
        )
        finish = control(Control.FINISH)
        configure = math(MathOp.CONFIGURE, bits(DST_MODE, wide=self.wide))
        return {
            Processor.NCRISC: places + repeat(self.tiles, self._read()),
            Processor.UNPACK: repeat(self.tiles, self._unpack()) + finish,
            Processor.MATH: configure + repeat(self.tiles, self._math()) + finish,
            Processor.PACK: repeat(self.tiles, self._pack()) + finish,
            Processor.BRISC: places
            + repeat(self.tiles, self._write())
            + noc(noc_ports.Op.WRITE_BARRIER, on=1),
        }

    @staticmethod
    def _transfer(n: int, pointer: Op, op: noc_ports.Op, on: int) -> str:
        hold = control(Control.HOLD, f"x{21 + n}", f"x{24 + n}") + f"add x{21 + n}, x{21 + n}, x{27 + n};"
        return hold + buffer(pointer, n, 0) + noc(op, RESULT, f"x{27 + n}", on=on)

    def _read(self) -> str:
        reads = (
            buffer(Op.RESERVE, n) + self._transfer(n, Op.WRITE_POINTER, noc_ports.Op.READ, 0) for n in (A, B)
        )
        return "".join(reads) + noc(noc_ports.Op.READ_BARRIER) + buffer(Op.PUSH, A) + buffer(Op.PUSH, B)

    def _unpack(self) -> str:
        steps = (
            buffer(Op.WAIT, n) + buffer(Op.READ_POINTER, n, 0) + unpack(src, RESULT, self.formats[n])
            for n, src in ((A, 1), (B, 0))  # The left factor goes through Src B.
        )
        return "".join(steps) + buffer(Op.POP, A) + buffer(Op.POP, B)

    @staticmethod
    def _each_vector(source: int, target: int, operation: str) -> str:
        """Takes each vector of tile `source` through `operation`, on register 0, to tile `target`."""

        def access(opcode: sfpu.Opcode, tile: int, modifier: int) -> str:
            return vector(sfpu.MEMORY, opcode=opcode, address=TILE_ROWS * tile, modifier=modifier)

        step = vector(
            sfpu.SETTING, opcode=sfpu.Opcode.SETC16, index=sfpu.Setting.ADDRESS_MODIFIER + 1, value=2
        )
        rewind = vector(sfpu.COUNTER, opcode=sfpu.Opcode.SETRWC, set_dst=1)
        body = access(sfpu.Opcode.SFPLOAD, source, 0) + operation + access(sfpu.Opcode.SFPSTORE, target, 1)
        return step + rewind + repeat(TILE_BEATS, body, counter="x19")

    def _math(self) -> str:
        product = matrix(MatrixOp.PRODUCT, 1, free={"a": 1, "b": 1}, last_phase=3)
        halve = vector(sfpu.LONG_IMMEDIATE, opcode=sfpu.Opcode.SFPMULI, imm16=BF16_HALF)
        add_one = vector(sfpu.LONG_IMMEDIATE, opcode=sfpu.Opcode.SFPADDI, imm16=BF16_ONE, inline=False)
        function = math(MathOp.TILES, 1, 2) + self._each_vector(1, 2, halve + add_one)
        return math(MathOp.ACQUIRE) + product + function + math(MathOp.COMMIT)

    def _pack(self) -> str:
        write = buffer(Op.WRITE_POINTER, OUT, 0) + pack(RESULT, self.formats[OUT]) + drain(DrainOp.SEND, 2)
        return (
            drain(DrainOp.WAIT)
            + buffer(Op.RESERVE, OUT)
            + write
            + drain(DrainOp.RELEASE)
            + buffer(Op.PUSH, OUT)
        )

    def _write(self) -> str:
        write = self._transfer(OUT, Op.READ_POINTER, noc_ports.Op.WRITE, 1)
        return buffer(Op.WAIT, OUT) + write + noc(noc_ports.Op.WRITES_FLUSHED, on=1) + buffer(Op.POP, OUT)
