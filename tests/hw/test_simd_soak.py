"""The SIMD unit alone against the golden model, on far more values than a program can bring to it."""

import numpy as np
import pytest

from dojix.hw.d1.isa import LANES, REDUCTION_STEPS, VECTOR_BYTES, VECTOR_TABLE, Simd
from dojix.hw.d1.vector.simd.ports import LATENCY, OPERATION
from dojix.hw.d1.vector.simd.top import SimdUnit
from dojix.sim.golden.d1.simd import EVERY_ELEMENT, execute
from dojix.tb.kit.player import Player
from dojix.tb.numeric.fma_stimulus import corners

pytestmark = pytest.mark.soak

COUNT = 40_000
ROWS = [row for row in VECTOR_TABLE if isinstance(row.function, Simd)]


def integers(random, size):
    """Runs of ones and their neighbours, which reach the ends of ranges, long carries and ties."""
    shape = (3, VECTOR_BYTES >> size)
    powers = np.uint64(1) << random.integers(8 << size, size=(2, *shape), dtype=np.uint64)
    values = powers[0] - powers[1] * random.integers(2, size=shape, dtype=np.uint64)
    return (values + random.integers(-1, 2, shape).view(np.uint64)).astype(f"<u{1 << size}")


def operands(random, size, floats):
    match random.integers(5):
        case 0:
            values = random.integers(256, size=(3, VECTOR_BYTES), dtype=np.uint8)
        case 1:
            values = integers(random, size)
        case 2:
            whole = np.tile(integers(random, size).view(f"<{random.choice(['i', 'u'])}{1 << size}"), 2)
            values = (whole[:, :LANES] + random.integers(-4, 5, (3, LANES)) / 4).astype(np.float32)
        case 3:
            values = random.permuted(floats, axis=0)
        case _:
            values = floats
    if random.random() < 0.3:  # One value in every lane, so that no other lane's flags hide its own.
        values = np.tile(values[:, :1], values.shape[1])
    values = np.ascontiguousarray(values).view(np.uint8)
    if random.random() < 0.2:
        values[1] = np.where(random.random(VECTOR_BYTES) < 0.8, values[0], values[1])
    return values


def operation(random):
    row = ROWS[random.integers(len(ROWS))]
    mask, scalar = random.integers(1 << 64, size=2, dtype=np.uint64).tolist()
    return {
        "function": row.function,
        "size": int(random.integers(4)) if "size" in row.operands else 2,
        "step": int(random.integers(REDUCTION_STEPS)),
        "mask": mask if "masked" in row.operands and random.random() < 0.5 else EVERY_ELEMENT,
        "scalar": scalar % 32 if "amount" in row.operands else scalar,
    }


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_operations_matches_the_model(seed):
    random = np.random.default_rng(seed)
    operations = [operation(random) for _ in range(COUNT)]
    floats = corners(random, COUNT * LANES).reshape(3, COUNT, LANES)
    values = np.array([operands(random, each["size"], floats[:, n]) for n, each in enumerate(operations)])
    is_valid = random.random(COUNT) < 0.9

    # A product of integers has a step for each byte of an element, and the last gives its result.
    steps = [
        range(1 << each["size"]) if each["function"] is Simd.MUL else [each["step"]] for each in operations
    ]
    lengths = [len(each) for each in steps]
    packed = [
        OPERATION.const(each | {"step": step}).as_bits().to_bytes(OPERATION.size // 8 + 1, "little")
        for each, its_steps in zip(operations, steps, strict=True)
        for step in its_steps
    ]
    # The operands come a cycle after their operation, so one more row ends the run.
    inputs = {
        "valid": np.append(is_valid.repeat(lengths), False),
        "operation": np.array([list(row) for row in (*packed, packed[0])], np.uint8),
    }
    delayed = np.concatenate([values[:1], values.repeat(lengths, axis=0)])
    inputs |= dict(zip("abd", delayed.swapaxes(0, 1), strict=True))
    played = Player(SimdUnit(), "simd", latency=LATENCY).play(inputs)
    outputs = {name: rows[np.cumsum(lengths) - 1] for name, rows in played.items()}

    for n in np.flatnonzero(is_valid):
        result, flags = execute(**operations[n], **dict(zip("abd", values[n], strict=True)))
        got = outputs["result"][n].tobytes().hex(" ", 4), outputs["flags"][n, 0]
        assert got == (result.tobytes().hex(" ", 4), flags), (
            f"{operations[n]} of {[row.tobytes().hex(' ', 4) for row in values[n]]}"
        )
