"""Real programs on both chips give the same outputs in the engine as in plain Verilator, in every cycle."""

import runpy
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from lockstep import Lockstep

from dojix.sim import d1, metal
from dojix.sim.engine.native.instance import instances_from
from dojix.sim.metal import matmul

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def in_lockstep(*tops, least_cycles):
    """Every design of those names must run for so long, and none may differ."""
    copies = []

    def make(design):
        copies.append(Lockstep(design))
        return copies[-1]

    with instances_from(make):
        yield
    assert not [difference for copy in copies for difference in copy.differences]
    for top in tops:
        assert sum(copy.cycles for copy in copies if copy.design.top.name == top) >= least_cycles, top


def matrices(*shapes):
    return (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in shapes)


@pytest.mark.parametrize("mesh", [(2, 1), pytest.param((2, 2), marks=pytest.mark.soak)])
def test_kernels_on_d1_nodes(mesh):
    a, b = matrices((37, 65), (65, 21))
    with in_lockstep("dojix_d1_node", least_cycles=5000), d1.Device(mesh) as device:
        assert np.allclose(device.matmul(a, b)[0], a @ b, atol=0.3)
        assert np.allclose(device.softmax(a)[0].sum(axis=1), 1, atol=0.02)


def test_programs_with_transfers_on_d1_nodes(dojix):
    with in_lockstep("dojix_d1_node", least_cycles=2000):
        assert dojix("run", EXAMPLES / "ring.c", "--mesh", "2x1").status == 0


@pytest.mark.parametrize("grid", [(1, 1), pytest.param((2, 2), marks=pytest.mark.soak)])
def test_kernels_on_tensix_cores(grid):
    x, y = matrices((64, 64), (64, 64))
    softmax = runpy.run_path(str(EXAMPLES / "metal/softmax/softmax.py"))["softmax"]
    with (
        in_lockstep("dojix_tensix_core", "dojix_tensix_dram", least_cycles=1000),
        metal.Device(grid) as device,
    ):
        a, b, out = (device.tensor(z, "bfloat16") for z in (x, y, np.zeros_like(x)))
        device.run(matmul.multicast(device, a, b, out))
        assert np.allclose(out.numpy(), x @ y, atol=0.5)
        assert np.allclose(softmax(device, a)[0].numpy().sum(axis=1), 1, atol=0.05)
