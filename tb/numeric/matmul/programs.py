"""Command sequences for the `matmul` block: tiled matrix products, and constrained-random mixes.

The tests in `regression.py` send them through the driver in `driver.py`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ....hw.config import MatmulConfig
from ....hw.numeric.formats import BIASES, FORMATS, Format
from ....hw.numeric.matmul.dot_lane import STAGES, TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS, UNIT, Geometry, Op
from ....sim.golden import formats
from ....sim.golden.matmul import Command, Floats, Operand


def operand(x: Floats, format: Format = Format.BFLOAT16, bias: int | None = None) -> Operand:
    """Encodes `x` as an operand in `format`, rounded to nearest."""
    return Operand(formats.encode(x, format, bias), format, bias or 0)


def beats_of(config: MatmulConfig, op: Op, rows: Iterable[int]) -> int:
    """The cycles for which a product occupies the lanes."""
    if op is not Op.MULTIPLY_ADD_MASKED:
        return Geometry(config).beats
    return max((row % UNIT // config.rows_per_cycle + 1 for row in rows), default=0)


def gemm(config: MatmulConfig, a: Operand, b: Operand, c: Floats | None = None) -> list[Command]:
    """Computes `c` + `a`·`b` a block at a time, and drains the blocks in row-major order.

    The shapes must be whole blocks. Enough blocks are open at once to hide the lanes' latency. They
    end at even intervals, so that one drains and one loads while the others compute.
    """
    geometry = Geometry(config)
    (height, depth), width = a.codes.shape, b.codes.shape[1]
    every_row, steps = range(geometry.rows), depth // TERMS
    blocks = [
        np.s_[top : top + geometry.rows, left : left + geometry.columns]
        for top, left in product(range(0, height, geometry.rows), range(0, width, geometry.columns))
    ]
    ways = min(max(STAGES // geometry.beats, 1), config.sets)

    def turn(block: int, step: int) -> tuple[int, int]:
        return block * steps // ways + step, block % ways

    def load(block: int) -> list[Command]:
        if c is None or block >= len(blocks):
            return []
        return [Command(Op.LOAD, block % config.sets, every_row, data=c[blocks[block]])]

    program = [command for block in range(config.sets) for command in load(block)]
    spare: list[Command] = []  # Loads and drains wait for the free cycles between multiplications.
    for block, step in sorted(product(range(len(blocks)), range(steps)), key=lambda item: turn(*item)):
        (rows, columns), k, index = (
            blocks[block],
            np.s_[step * TERMS : (step + 1) * TERMS],
            block % config.sets,
        )
        while any(command.set == index for command in spare):
            program.append(spare.pop(0))
        op = Op.MULTIPLY if c is None and step == 0 else Op.MULTIPLY_ADD
        x, y = replace(a, codes=a.codes[rows, k]), replace(b, codes=b.codes[k, columns])
        program.append(Command(op, index, a=x, b=y))
        if step == steps - 1:
            spare += [Command(Op.DRAIN, index, every_row), *load(block + config.sets)]
        if spare:
            program.append(spare.pop(0))
    return program + spare


def assemble(config: MatmulConfig, drained: Floats, width: int) -> Floats:
    """The matrix, `width` wide, whose rows a `gemm` program drained."""
    geometry = Geometry(config)
    blocks = drained.reshape(-1, width // geometry.columns, geometry.rows, geometry.columns)
    return blocks.swapaxes(1, 2).reshape(-1, width)


def random_commands(config: MatmulConfig, rng: np.random.Generator, count: int) -> Iterator[Command]:
    """Commands of every kind, which keep returning to the same set so that hazards are common."""
    geometry, index = Geometry(config), 0

    def random_operand(*shape: int) -> Operand:
        format = OPERAND_FORMATS[rng.integers(len(OPERAND_FORMATS))]
        if not FORMATS[format].configurable:  # The bias must be ignored.
            return replace(operand(rng.standard_normal(shape, np.float32)), bias=int(rng.choice(BIASES)))
        bias = FORMATS[format].bias + int(rng.integers(-2, 3))
        return operand(rng.standard_normal(shape, np.float32), format, bias)

    for _ in range(count):
        index = int(rng.integers(config.sets)) if rng.random() < 0.5 else index
        op = Op(rng.choice(len(Op), p=[0.15, 0.05, 0.1, 0.15, 0.3, 0.25]))
        if op is Op.MULTIPLY_ADD_MASKED and not config.masked_products:
            op = Op.MULTIPLY_ADD
        rows = np.flatnonzero(rng.random(geometry.rows) < rng.choice([0.1, 0.1, 0.5, 1])).tolist()
        if op in geometry.products:
            a, b = random_operand(geometry.rows, TERMS), random_operand(TERMS, geometry.columns)
            yield Command(op, index, rows, a, b)
        else:
            data = rng.standard_normal((len(rows), geometry.columns), np.float32) if op is Op.LOAD else None
            yield Command(op, index, rows, data=data)
