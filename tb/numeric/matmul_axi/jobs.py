"""Constrained-random jobs, whose rows often cross a 4 KiB boundary and whose addresses carry a long way."""

from random import Random

from ....hw.common.axi import PAGE_BYTES
from ....hw.config import MatmulAxiConfig
from ....hw.numeric.formats import BIASES, Format
from ....hw.numeric.matmul.ports import OPERAND_FORMATS, Geometry
from ....sim.golden.matmul.peripheral import Job, Matrix

RAM_BITS = 62
"""cocotbext-axi's RAM cannot be larger, so higher addresses alias."""
BF16 = Format.BFLOAT16.value
FP32 = Format.FLOAT32.value


class Jobs:
    """Each matrix of a job lies in a quarter of the memory that the other two leave alone."""

    def __init__(self, config: MatmulAxiConfig, random: Random) -> None:
        self._config, self._random = config, random
        self._quarter_bits = min(config.address_bits, RAM_BITS) - 2
        tile = Geometry(config.engine)
        self.block = (2 * tile.rows, 2 * tile.columns, 2 * tile.columns)
        """The M, K and N that the block works on at once."""

    def shape(self, blocks: int = 2) -> tuple[int, int, int]:
        """Each size is up to `blocks` blocks and a bit, and is often at or beside the edge of a tile."""

        def size(step: int) -> int:
            edge = self._random.randint(0, 2 * blocks) * step // 2 + self._random.randint(-1, 1)
            return max(1, self._random.choice((edge, self._random.randint(1, blocks * step))))

        m, k, n = map(size, self.block)
        return m, k, n

    def draw(self, m: int, k: int, n: int, *, accumulate: bool | None = None) -> Job:
        random = self._random
        formats = (*(random.choice((BF16, random.choice(OPERAND_FORMATS).value)) for _ in "ab"), FP32)
        shapes = ((m, k), (k, n), (m, n))
        a, b, c = map(self._matrix, random.sample(range(4), 3), formats, shapes)
        return Job(m, k, n, a, b, c, random.random() < 0.5 if accumulate is None else accumulate)

    def dense(self, m: int, k: int, n: int) -> Job:
        """In BF16, with no gaps between rows, and with each matrix at the start of a page."""
        a, b, c = (quarter << self._quarter_bits for quarter in range(3))
        return Job(m, k, n, Matrix(a, 2 * k, BF16), Matrix(b, 2 * n, BF16), Matrix(c, 4 * n))

    def _matrix(self, quarter: int, format: int, shape: tuple[int, int]) -> Matrix:
        random, (rows, columns) = self._random, shape
        size = Matrix(0, 0, format).element_bytes
        width, room = columns * size, 1 << self._quarter_bits
        longest = min((room - width) // max(rows - 1, 1), (1 << 32) - 1)
        # An operand's rows may overlap.
        least = width if format == FP32 else random.choice((0, width, width, width))
        strides = (
            least,
            least + random.randrange(80),
            PAGE_BYTES + random.randint(-8, 8),
            random.randint(0, longest),
        )
        stride = min(max(random.choice(strides), least), longest) // size * size

        # Some row crosses a multiple of a large power of two.
        span = (rows - 1) * stride + width
        boundary = random.randrange(room) & -1 << random.randint(12, self._quarter_bits)
        offset = boundary - random.randrange(rows) * stride - random.randrange(width)
        offset = min(max(offset, 0), room - span) // size * size
        alias = random.getrandbits(max(self._config.address_bits - RAM_BITS, 0)) << RAM_BITS
        bias = 0 if format == FP32 else random.choice(BIASES)
        return Matrix(alias + quarter * room + offset, stride, format, bias)
