"""The all-reduce: the model's bits on every node, and the bound of docs/reference/kernels.md."""

import numpy as np
import pytest

from dojix.sim import d1
from dojix.sim.golden.all_reduce import all_reduce

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
MESH = (3, 2)


def scattered(*shape):
    """Of many sizes, so that another order of summing would show."""
    random = np.random.default_rng(0)
    return np.ldexp(random.standard_normal(shape, np.float32), random.integers(-8, 8, shape, np.int32))


@pytest.mark.parametrize(
    ("mesh", "shape"),
    [
        ((1, 1), (5,)),
        ((1, 3), (130,)),
        ((4, 1), (7, 9)),
        (MESH, ()),
        (MESH, (37, 53)),
        (MESH, (8_001,)),
        pytest.param((2, 2), (37, 129, 53), marks=pytest.mark.soak),
        pytest.param((18, 1), (5_001,), marks=pytest.mark.soak),
    ],
)
def test_every_node_gets_the_same_sum(device, mesh, shape):
    parts = scattered(mesh[0] * mesh[1], *shape)
    totals, _ = device(mesh).all_reduce(parts)
    model = np.broadcast_to(all_reduce(parts, mesh), parts.shape)
    np.testing.assert_array_equal(totals.view(np.uint32), model.view(np.uint32), strict=True)
    parts = parts.astype(np.float64)
    assert (np.abs(totals - parts.sum(axis=0)) <= sum(mesh) * 2.0**-24 * np.abs(parts).sum(axis=0)).all()


def test_a_users_kernel_calls_it_again_and_again(device, tmp_path):
    """On unaligned, overlapping parts of an array, with the nodes out of step, and scalar stores between."""
    source = tmp_path / "train.c"
    source.write_text(
        """#include <d1.h>
        void kernel(float* x, const long* spans, long calls) {
          const long node = node_y() * mesh_columns() + node_x();
          for (long call = 0; call < calls; call++, spans += 2) {
            for (uint64_t until = cycles() + (call % 6 == node) * 250; cycles() < until;) {}
            x[spans[0]] = x[node];
            mesh_all_reduce(x + spans[0], spans[1]);
          }
        }"""
    )
    spans = np.array([(3, 500), (7, 1), (0, 0), (490, 110), (1, 17), (5, 333)])
    mesh, parts = device(MESH), scattered(6, 601)
    x = mesh.empty(601, np.float32)
    x.write_each(parts)
    mesh.run(source, x, spans, len(spans))
    for start, count in spans:
        parts[:, start] = parts.diagonal()
        parts[:, start : start + count] = all_reduce(parts[:, start : start + count], MESH)
    np.testing.assert_array_equal(x.read_each().view(np.uint32), parts.view(np.uint32))


def test_signed_zeros_infinities_and_nans(device):
    parts = np.full((6, 4), -0.0, np.float32)
    parts[1, 1:], parts[5, 2] = [np.inf, np.inf, np.nan], -np.inf
    totals, _ = device(MESH).all_reduce(parts)
    assert (totals.view(np.uint32) == np.float32([-0.0, np.inf, np.nan, np.nan]).view(np.uint32)).all()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (np.ones((5, 8)), r"first axis of 6, one for each node, not shape \(5, 8\)"),
        (1.0, "first axis of 6"),
        ([[1, 2]] * 5 + [[1]], "parts is not an array"),
        (np.broadcast_to(1.0, (6, 400_000)), "needs 1,600,000 bytes of SRAM in a node"),
    ],
)
def test_a_wrong_call_is_refused(device, parts, message):
    with pytest.raises(d1.DeviceError, match=message):
        device(MESH).all_reduce(parts)
