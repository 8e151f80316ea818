"""The calls that launch a kernel's own function, and the low-level calls that attention makes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dojix.sim import metal

FIXTURES = Path(__file__).parents[2] / "fixtures/metal"
CORE = (0, 0)
# So small that every result is exact in BF16.
A, B, C = np.random.default_rng(0).integers(-2, 3, (3, 32, 32)).astype(np.float32)


@pytest.fixture(scope="module")
def run(metal_device):
    def run(one):
        device, program = metal_device(), metal.Program()
        out = device.empty((11, 32, 32), "bfloat16", memory="l1")
        operands = device.tensor(np.stack([A, B, C]), "bfloat16", memory="l1")
        program.circular_buffer(CORE, 0, tensor=operands, filled=True)
        program.circular_buffer(CORE, 1, tensor=device.empty((2, 32, 32), "bfloat16", memory="l1"))
        program.circular_buffer(CORE, 16, tensor=out)
        kernel = FIXTURES / "sfpi/launches.cpp"
        program.compute(kernel, CORE, includes=[FIXTURES / "compute"], runtime_args=[one])
        device.run(program, strict=True)
        return out.numpy()

    return run


@pytest.fixture(scope="module")
def results(run):
    return run(1)


def test_a_mode_chooses_faces(results):
    for result, (rows, columns) in zip(results, [(32, 32), (16, 32), (32, 16), (16, 16)], strict=False):
        expected = A.copy()
        expected[:rows, :columns] = 2 * A[:rows, :columns] + 1
        assert_array_equal(result, expected)


def test_functions_of_two_and_three_tiles_get_their_numbers(results):
    assert_array_equal(results[4:6], [C - B, np.where(A < 0, B, C)])


def test_named_instructions_find_the_constant_and_the_modifiers_set(results):
    assert_array_equal(results[6], -A)


def test_a_semaphore_hands_tiles_from_the_packer_to_a_strided_product(results):
    assert_array_equal(results[7:9], (B - C[:, :1]) @ np.stack([A, C]))


def test_columns_are_subtracted_in_two_parts_and_multiplied_in(results):
    assert_array_equal(results[9:], [B - A[:, :1] + A[:, 16:17], B * C[:, :1]])


def test_a_tile_that_dst_lacks_is_a_fault(run):
    with pytest.raises(metal.RunError, match=r"launches\.cpp:\d+") as caught:
        run(8)
    assert "Dst" in str(caught.value)
