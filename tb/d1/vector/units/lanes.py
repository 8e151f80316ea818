"""Unit tests of single FP32 lanes: each result with its own flags, which stay until the next result."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from random import Random

import numpy as np

from .....hw.config import VectorConfig
from .....hw.d1.isa import LANES, Simd
from .....hw.numeric.fp32 import fma
from .....hw.numeric.fp32.compare import Compare, Comparison
from .....hw.numeric.fp32.integers import FloatToInteger, IntegerToFloat
from .....sim.golden import fp32
from .....sim.golden.d1.simd import execute, register
from ....kit import Rig, case
from ....kit.pins import Pins
from ....kit.side_by_side import SideBySide
from ....numeric.fma_stimulus import SPECIALS
from .operands import close_pair, fma_operands, integer, near_an_integer

Step = tuple[Mapping[str, int], Mapping[str, int]]
"""A lane's inputs, and the outputs that they lead to."""
WIDTHS = (32, 64)


class Lanes(SideBySide):
    """The top level for these tests: one lane of each kind."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(
            fma=fma.Fma(),
            compare=Compare(),
            **{f"to_float{width}": IntegerToFloat(width=width) for width in WIDTHS},
            **{f"to_integer{width}": FloatToInteger(width=width) for width in WIDTHS},
        )


async def _play(rig: Rig[VectorConfig], lane: str, latency: int, steps: Iterable[Step]) -> None:
    """Gives the lane its inputs with gaps, and checks its outputs in every cycle from the reset on."""
    random, pins = rig.new_random(), Pins(rig, f"{lane}_")
    waiting: list[Step | None] = list(steps)
    waiting += [None] * (len(waiting) // 6)
    random.shuffle(waiting)
    last: Step = ({}, {name: 0 for name in ("o", "flags", "invalid") if name in pins})
    in_flight: deque[tuple[Step, bool]] = deque([(last, False)] * latency)
    for step in (*waiting, *[None] * latency):
        if step:
            pins.write(valid=1, **step[0])
        else:
            pins.offer(random, valid=0)
        last = step or last
        in_flight.append((last, step is not None))
        await rig.step()
        (inputs, outputs), done = in_flight.popleft()
        try:
            pins.expect({**outputs, "done": done} if "done" in pins else outputs)
        except AssertionError as error:
            raise AssertionError(f"{error}, for { ({name: hex(n) for name, n in inputs.items()}) }") from None


@case(cycles=10_000, top=Lanes)
async def an_fma_lane_gives_each_result_its_own_flags(rig: Rig[VectorConfig]) -> None:
    operands = fma_operands(rig.rng, rig.new_random(), 5000)
    rows = np.vstack([operands, *fp32.fma(*operands)]).T.tolist()
    steps = [({"a": a, "b": b, "c": c}, {"o": o, "flags": flags}) for a, b, c, o, flags in rows]
    await _play(rig, "fma", fma.LATENCY, steps)


@case(cycles=10_000, top=Lanes)
async def a_comparator_orders_special_and_neighbouring_values(rig: Rig[VectorConfig]) -> None:
    random, steps = rig.new_random(), []
    models = (fp32.minimum, fp32.maximum, fp32.equal, fp32.less, fp32.less_equal)
    for comparison, model in zip(Comparison, models, strict=True):
        specials = random.sample(list(product(SPECIALS.tolist(), repeat=2)), 200)
        operands = np.array([*specials, *(close_pair(random) for _ in range(400))], np.uint32).T
        results, flags = model(*operands)
        results = -results.astype(np.uint32) if results.dtype == bool else results
        for a, b, o, invalid in np.vstack([operands, results, flags]).T.tolist():
            steps.append(({"comparison": comparison.value, "a": a, "b": b}, {"o": o, "invalid": invalid}))
    await _play(rig, "compare", 1, steps)


def _converted(function: Simd, size: int, value: int, source: str, result: str) -> dict[str, int]:
    """The model's outputs for one value. `source` and `result` are numpy types."""
    a = register(np.full(LANES // 2, value, source))
    results, flags = execute(function, size, a, a, a)
    return {"o": int(results.view(result)[0]), "flags": flags}


def _to_float(random: Random, width: int) -> Iterator[Step]:
    size = 2 + WIDTHS.index(width)
    for function in (Simd.ITOF, Simd.UTOF) * 12 * width:
        value = integer(random, width)
        outputs = _converted(function, size, value, f"<u{1 << size}", "<u4")
        yield {"i": value, "is_signed": function is Simd.ITOF}, outputs


def _to_integer(random: Random, width: int) -> Iterator[Step]:
    functions = {Simd.FTOI: (1, 0), Simd.FTOU: (0, 0), Simd.FTOIZ: (1, 1), Simd.FTOUZ: (0, 1)}
    for size, (function, (is_signed, truncate)) in product(range(3 + WIDTHS.index(width)), functions.items()):
        for _ in range(60 + (30 << size)):
            value = near_an_integer(random, 8 << size)
            outputs = _converted(function, size, value, "<u4", f"<{'i' if is_signed else 'u'}{1 << size}")
            yield {"i": value, "size": size, "is_signed": is_signed, "truncate": truncate}, outputs


@case(cycles=20_000, top=Lanes)
async def a_converter_rounds_at_every_shift_and_saturates_at_every_size(rig: Rig[VectorConfig]) -> None:
    random = rig.new_random()
    for width in WIDTHS:
        await _play(rig, f"to_float{width}", 3, _to_float(random, width))
        await _play(rig, f"to_integer{width}", 2, _to_integer(random, width))
