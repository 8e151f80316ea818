"""Unit tests of the SIMD unit against the golden model, with an operation in nearly every cycle.

The flags of each operation are compared on their own, which a program's sticky flags do not allow.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, product
from random import Random
from typing import NamedTuple

import numpy as np

from .....hw.config import VectorConfig
from .....hw.d1.isa import LANES, REDUCTION_STEPS, VECTOR_BYTES, VECTOR_TABLE, Instruction, Simd
from .....hw.d1.scalar.ports import XLEN
from .....hw.d1.vector.ports import VECTOR_BITS, VECTOR_FLAGS
from .....hw.d1.vector.simd.convert import FloatToIntUnit, IntToFloatUnit
from .....hw.d1.vector.simd.floating import CompareUnit, FmaUnit
from .....hw.d1.vector.simd.integer import IntegerUnit
from .....hw.d1.vector.simd.multiply import MultiplyUnit
from .....hw.d1.vector.simd.permute import PermuteUnit
from .....hw.d1.vector.simd.ports import LATENCY
from .....hw.d1.vector.simd.top import SimdUnit
from .....hw.numeric.formats import FP32
from .....sim.golden import fp32
from .....sim.golden.bit_fields import split
from .....sim.golden.d1.simd import EVERY_ELEMENT, Register, execute
from ....kit import Rig, case, pack
from ....kit.pins import Pins, sparse_or_dense
from ....kit.side_by_side import SideBySide
from .operands import close_pair, fma_operands, integer, near_an_integer

ROWS = {row.function: row for row in VECTOR_TABLE if isinstance(row.function, Simd)}
FLOAT_SIZE = 2


class SimdAlone(SideBySide):
    """The top level for these tests."""

    def __init__(self, config: VectorConfig) -> None:
        super().__init__(simd=SimdUnit())


class Operation(NamedTuple):
    function: Simd
    size: int
    a: Register
    b: Register
    d: Register
    mask: int = EVERY_ELEMENT
    scalar: int = 0
    step: int = 0


def _sizes(row: Instruction) -> Iterable[int]:
    return range(4) if "size" in row.operands else (FLOAT_SIZE,)


def _register(elements: Iterable[int], size: int = FLOAT_SIZE) -> Register:
    return np.array(list(elements), f"<u{1 << size}").view(np.uint8)


def _noise(random: Random) -> Register:
    return np.frombuffer(random.randbytes(VECTOR_BYTES), np.uint8)


def _operation(random: Random, function: Simd, size: int, *operands: Register) -> Operation:
    """The operands that are left out are noise. So are the scalar, the step and sometimes the mask."""
    a, b, d = (*operands, *(_noise(random) for _ in range(3 - len(operands))))
    masked = "masked" in ROWS[function].operands and random.random() < 0.3
    mask = sparse_or_dense(random, VECTOR_BYTES) if masked else EVERY_ELEMENT
    return Operation(
        function, size, a, b, d, mask, random.getrandbits(XLEN), random.randrange(REDUCTION_STEPS)
    )


def _steps(operation: Operation | None) -> list[Operation | None]:
    """A product of integers has a step for each byte of an element."""
    if operation is None or operation.function is not Simd.MUL:
        return [operation]
    return [operation._replace(step=step) for step in range(1 << operation.size)]


def _outputs(operation: Operation) -> dict[str, int]:
    function, size, a, b, d, mask, scalar, step = operation
    result, flags = execute(function, size, a, b, d, mask=mask, scalar=scalar, step=step)
    outputs = {f"flags_{name}": bit for name, bit in split(VECTOR_FLAGS, flags).items()}
    is_partial = function is Simd.MUL and step + 1 < 1 << size
    return outputs if is_partial else outputs | {"result": pack(result, 8)}


async def _play(rig: Rig[VectorConfig], operations: Iterable[Operation]) -> None:
    """Runs the operations in a random order, with a few gaps. In a gap, `result` holds and `flags` are 0."""
    random, pins = rig.new_random(), Pins(rig, "simd_")
    waiting: list[Operation | None] = list(operations)
    waiting += [None] * (len(waiting) // 10)
    random.shuffle(waiting)
    no_flags = {f"flags_{name}": 0 for name in VECTOR_FLAGS.members}
    outputs = no_flags
    in_flight: deque[tuple[Operation | None, dict[str, int]]] = deque([(None, outputs)] * LATENCY)
    for each in (*chain.from_iterable(map(_steps, waiting)), *[None] * LATENCY):
        if each is None:
            pins.offer(random, valid=0)
        else:
            pins.write(valid=1, operation_function=each.function, operation_size=each.size)
            pins.write(operation_mask=each.mask, operation_scalar=each.scalar, operation_step=each.step)
        if before := in_flight[-1][0]:
            pins.write(a=pack(before.a, 8), b=pack(before.b, 8), d=pack(before.d, 8))
        outputs = _outputs(each) if each else outputs | no_flags
        in_flight.append((each, outputs))
        await rig.step()
        oldest, expected = in_flight.popleft()
        try:
            pins.expect(expected)
        except AssertionError as error:
            raise AssertionError(f"{error}\n  for {oldest or 'a gap'}") from None


@case(cycles=10_000, top=SimdAlone)
async def the_crossbar_takes_every_byte_to_every_place(rig: Rig[VectorConfig]) -> None:
    """Each rotation of the bytes moves values and their complements. Then every shuffle runs on noise."""
    random, operations = rig.new_random(), []
    for distance, _ in product(range(VECTOR_BYTES), range(8)):
        a, d = _noise(random), _noise(random)
        high_bits = _noise(random) & np.uint8(256 - VECTOR_BYTES)
        indices = np.roll(np.arange(VECTOR_BYTES, dtype=np.uint8), distance) | high_bits
        operations += [Operation(Simd.SHUFFLE, 0, source, indices, d) for source in (a, ~a)]
    for function, size, _ in product(PermuteUnit.FUNCTIONS, range(4), range(24)):
        operations.append(_operation(random, function, size))
    await _play(rig, operations)


@case(cycles=10_000, top=SimdAlone)
async def integer_elements_carry_compare_and_shift_within_their_own_bits(rig: Rig[VectorConfig]) -> None:
    random, operations = rig.new_random(), []
    for function, size in product(IntegerUnit.FUNCTIONS + MultiplyUnit.FUNCTIONS * 3, range(4)):
        bits, count = 8 << size, VECTOR_BYTES >> size
        edges = [integer(random, bits) for _ in range(128)]
        for _ in range(8):
            a, b = (_register(random.choices(edges, k=count), size) for _ in range(2))
            one_bit = _register((1 << random.randrange(bits + 2) & 2**bits - 1 for _ in range(count)), size)
            noise = _noise(random)
            for operands in ((), (a, b), (noise, noise ^ one_bit), (noise, ~noise ^ one_bit)):
                operations.append(_operation(random, function, size, *operands))
    await _play(rig, operations)


@case(cycles=10_000, top=SimdAlone)
async def every_float_lane_rounds_and_compares_as_the_model_does(rig: Rig[VectorConfig]) -> None:
    random, operations = rig.new_random(), []
    functions = [*FmaUnit.FUNCTIONS, *[Simd.FMADD] * 12] * 100
    values = fma_operands(rig.rng, random, LANES * len(functions)).reshape(3, -1, LANES).swapaxes(0, 1)
    for function, operands in zip(functions, np.ascontiguousarray(values).view(np.uint8), strict=True):
        operations.append(_operation(random, function, FLOAT_SIZE, *operands))
    for function in CompareUnit.FUNCTIONS * 60:
        a, b = zip(*(close_pair(random) for _ in range(LANES)), strict=True)
        operations.append(_operation(random, function, FLOAT_SIZE, _register(a), _register(b)))
    await _play(rig, operations)


@case(cycles=10_000, top=SimdAlone)
async def every_lane_converts_integers_of_every_magnitude(rig: Rig[VectorConfig]) -> None:
    random, operations = rig.new_random(), []
    for size in range(4):
        bits = 8 << size
        for function in IntToFloatUnit.FUNCTIONS * (20 << size):
            a = _register((integer(random, bits) for _ in range(VECTOR_BITS // bits)), size)
            operations.append(_operation(random, function, size, a))
        for function in FloatToIntUnit.FUNCTIONS * (10 << size):
            a = _register(near_an_integer(random, bits) for _ in range(LANES))
            operations.append(_operation(random, function, size, a))
    await _play(rig, operations)


def _with_one_lane_raising(random: Random, lane: int) -> Iterator[Operation]:
    """Operations in which all lanes but one are exact, and raise nothing."""

    def alone(value: int) -> Register:
        return _register(value if n == lane else int(fp32.ONE) for n in range(LANES))

    third, signalling = 0x3EAA_AAAB, FP32.infinity_code + 1
    for value in (third, signalling, FP32.nan_code, FP32.greatest_code, FP32.least_normal_code + 1):
        a, zero = alone(value), _register([0] * LANES)
        for function in (Simd.FMUL, Simd.FMADD, Simd.FMIN, Simd.FLT):
            for mask in (EVERY_ELEMENT, 1 << lane, EVERY_ELEMENT ^ 1 << lane):
                yield Operation(function, FLOAT_SIZE, a, a, zero, mask)
        for size in range(4):
            yield _operation(random, random.choice(FloatToIntUnit.FUNCTIONS), size, a)
    for function, size in product(IntToFloatUnit.FUNCTIONS, (2, 3)):
        elements = (third * (n == lane) for n in range(VECTOR_BYTES >> size))
        yield _operation(random, function, size, _register(elements, size))


@case(cycles=10_000, top=SimdAlone)
async def each_lane_raises_each_flag_alone_unless_it_is_masked(rig: Rig[VectorConfig]) -> None:
    """Every other function runs in between, and must pick up no flag that a lane still holds."""
    random = rig.new_random()
    operations = [each for lane in range(LANES) for each in _with_one_lane_raising(random, lane)]
    for function, row in ROWS.items():
        operations += [_operation(random, function, size) for size in _sizes(row) for _ in range(3)]
    await _play(rig, operations)
