"""The programs in examples/metal, against the golden model and against float64."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dojix.sim.golden import metal as golden
from dojix.sim.golden import sfpu

EXAMPLES = Path(__file__).parents[2] / "examples/metal"
pytestmark = pytest.mark.filterwarnings("error::dojix.sim.metal.DeviceWarning")
HALF_ULP = 2**-8
"""The most that rounding to bfloat16 changes a value, as a share of it."""


@pytest.fixture
def device(metal_device):
    with metal_device((2, 2)) as device:
        yield device


def example(name, function=None):
    return runpy.run_path(str(EXAMPLES / name / f"{name}.py"))[function or name]


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


def assert_same_bits(tensor, dst):
    assert_array_equal(tensor.numpy().view(np.uint32), golden.packed(dst, tensor.format).view(np.uint32))


@pytest.mark.parametrize(
    "name", ["loopback", "add", "exp", "sfpu_chain", "sfpi", "softmax", "transfer", "matmul"]
)
def test_an_example_runs_as_a_script_from_any_folder(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name / f"{name}.py"), run_name="__main__")
    assert re.fullmatch(r"(.*\d cycles.* the bottleneck is .*\n)+", capsys.readouterr().out)
    assert not list(tmp_path.iterdir())


def test_loopback(device):
    data = np.random.default_rng(1).bytes(9 * 2048 + 5)
    assert example("loopback")(device, data)[0] == data


@pytest.mark.parametrize(("format", "error"), [("bfloat16", 2**-5), ("bfp8", 2**-3)])
def test_add(device, format, error):
    x, y = normal(2, 70, 90)
    out, _ = example("add")(device, device.tensor(x, format), device.tensor(y, format))
    assert_same_bits(out, golden.add(golden.stored(x, format), golden.stored(y, format)))
    assert_allclose(out.numpy(), x + y, rtol=0, atol=error)


def test_exp(device):
    x = golden.stored(10 * normal(40, 70), "bfloat16")
    out, _ = example("exp")(device, device.tensor(x, "bfloat16"))
    assert_same_bits(out, sfpu.exp(x, wide=False))
    assert_allclose(out.numpy(), np.exp(x, dtype=np.float64), rtol=1.04 * HALF_ULP)


def test_sfpu_chain(device):
    x = golden.stored(2 * normal(40, 70), "bfloat16")
    out, _ = example("sfpu_chain", "softplus")(device, device.tensor(x, "bfloat16"))
    assert_same_bits(out, sfpu.log(sfpu.exp(x) + 1))
    assert_allclose(out.numpy(), np.logaddexp(0, x, dtype=np.float64), rtol=1.1 * HALF_ULP)


def test_softmax(device):
    """Its values would overflow if the greatest of each row were not taken off."""
    x = golden.stored(normal(150, 80) + 100, "bfloat16")
    out, _ = example("softmax")(device, device.tensor(x, "bfloat16", pad=-np.inf))
    powers = sfpu.exp(golden.sub(x, golden.reduce(x, "max", "row")), wide=False)
    assert_same_bits(out, golden.mul(powers, sfpu.recip(golden.reduce(powers, "sum", "row"), wide=False)))
    exact = np.exp(x, dtype=np.float64)
    assert_allclose(out.numpy(), exact / exact.sum(axis=1, keepdims=True), rtol=6 * HALF_ULP)


def test_transfer(device):
    x = normal(70, 90)
    out, _ = example("transfer")(device, device.tensor(x, "bfloat16"))
    assert_same_bits(out, golden.stored(x, "bfloat16"))
    assert_allclose(out.numpy(), x, rtol=HALF_ULP)
