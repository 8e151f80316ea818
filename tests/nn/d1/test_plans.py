"""Any shape gets a plan, on any mesh, in which no two tasks race. None of this needs the RTL."""

from itertools import product

import numpy as np
import pytest
from checks import checked_plan, lowered_for
from hazards import check_plan
from tiny_models import model_of

from dojix.hw.config import NodeConfig
from dojix.hw.numeric.formats import Format
from dojix.sim import nn
from dojix.sim.d1 import Device, Dram
from dojix.sim.nn.d1.launch import machine_of
from dojix.sim.nn.d1.machine import LEAST_SRAM
from dojix.sim.nn.d1.planning.top import plan

PRODUCT = "p = MatMul(x, w); y = Relu(p)"
DYNAMIC = "y = MatMul(x, v)"
CONVOLUTION = "c = Conv <pads = [1, 1, 1, 1]> (x, w); y = Relu(c)"
LAYER = (
    "p = MatMul(x, w); h = Reshape(p, `[1, -1, 4, 32]`); q = Transpose <perm = [0, 2, 1, 3]> (h);"
    "a = Attention(q, q, q); t = Transpose <perm = [0, 2, 1, 3]> (a); f = Reshape(t, `[-1, 128]`);"
    "o = MatMul(f, w); s = Add(o, x); g = ReduceMean(x, `[0]`); y = LayerNormalization(s, g)"
)

# The body, and the shapes of the inputs x and v, and of the weights w.
SHAPES = {
    "a layer": (LAYER, {"x": (200, 128), "w": (128, 128)}),
    "a long K": (PRODUCT, {"x": (3, 70_001), "w": (70_001, 5)}),
    "a long K, computed": (DYNAMIC, {"x": (17, 20_001), "v": (20_001, 17)}),
    "many rows": (PRODUCT, {"x": (30_001, 3), "w": (3, 2)}),
    "many columns": (PRODUCT, {"x": (1, 9), "w": (9, 50_001)}),
    "tiny matrices": (DYNAMIC, {"x": (20_001, 2, 3), "v": (20_001, 3, 2)}),
    "a long row": ("s = Softmax(x); y = ArgMax <axis = 1> (s)", {"x": (2, 150_001)}),
    "a long column": ("y = ReduceSum(x, `[0]`)", {"x": (5001, 17)}),
    "the longest short column": ("m = Mul(x, v); y = ReduceSum(m, `[0]`)", {"x": (256, 40), "v": (256, 40)}),
    "the longest short row": ("m = Mul(x, v); y = Softmax(m)", {"x": (9, 2048), "v": (9, 2048)}),
    "a transpose": ("y = Transpose(x)", {"x": (301, 3, 203)}),
    "long items": ("i = ArgMax(v); y = Gather(x, i)", {"x": (3, 100_001), "v": (3, 2)}),
    "many keys": ("y = Attention(x, v, v)", {"x": (1, 4, 3, 8), "v": (1, 2, 9001, 8)}),
    "a wide image": (CONVOLUTION, {"x": (1, 3, 2, 9001), "w": (4, 3, 3, 3)}),
    "a tall image": (CONVOLUTION, {"x": (1, 3, 9001, 1), "w": (4, 3, 3, 3)}),
    "many channels": (CONVOLUTION, {"x": (1, 2001, 4, 4), "w": (17, 2001, 3, 3)}),
    "a long filter": ("y = Conv(x, w)", {"x": (1, 1, 40_010), "w": (2, 1, 40_001)}),
    "large patches": ("y = Conv <strides = [64, 64]> (x, w)", {"x": (1, 3, 64, 1024), "w": (8, 3, 64, 64)}),
    "a wide dilation": ("y = Conv <dilations = [36, 36]> (x, w)", {"x": (1, 16, 80, 90), "w": (8, 16, 3, 3)}),
    "a volume": ("y = Conv(x, w)", {"x": (2, 5, 12, 20, 21), "w": (6, 5, 3, 3, 3)}),
    "a large window": ("y = MaxPool <kernel_shape = [150, 150]> (x)", {"x": (1, 2, 151, 152)}),
    "the largest small window": ("y = AveragePool <kernel_shape = [16, 16]> (x)", {"x": (1, 33, 18, 20)}),
    "far windows": ("y = MaxPool <kernel_shape = [2, 2], strides = [90, 90]> (x)", {"x": (1, 17, 200, 200)}),
}

DEVICES = {
    "one node": {},
    "2x2": {"mesh": (2, 2)},
    "one thread": {"mesh": (3, 1), "config": NodeConfig(threads=1, sram_size=2 * LEAST_SRAM)},
    "5x3": {"mesh": (5, 3), "dram": Dram([0, 2, 1])},
    "18x20": {"mesh": (18, 20), "dram": Dram([0, 7, 19])},
}


def loaded(name):
    body, shapes = SHAPES[name]
    inputs = {each: np.ones(shape, np.float32) for each, shape in shapes.items()}
    weights = {"w": inputs.pop("w")} if "w" in inputs else {}
    return nn.load(model_of(body, inputs, opset=23, **weights)), inputs


QUICK = [
    *((name, "2x2") for name in SHAPES),
    *(("a layer", device) for device in ("one node", "one thread", "5x3")),
    *((name, "18x20") for name in ("a long K", "many columns", "many keys")),
]
PAIRS = [
    pytest.param(*pair, marks=[] if pair in QUICK else pytest.mark.soak) for pair in product(SHAPES, DEVICES)
]


@pytest.mark.parametrize(("name", "device"), PAIRS)
def test_an_extreme_shape_has_a_plan_with_no_races(name, device):
    format = Format.CFLOAT8_143 if device == "5x3" else Format.BFLOAT16
    assert checked_plan(*loaded(name), Device(**DEVICES[device]), format).tasks


def test_the_least_sram_has_room_for_most_tiles_and_refuses_the_rest():
    device = Device((2, 1), NodeConfig(sram_size=LEAST_SRAM))
    assert checked_plan(*loaded("many columns"), device).tasks
    with pytest.raises(nn.ModelError, match="the smallest tiles of Softmax_0 do not fit in the 65,536 bytes"):
        checked_plan(*loaded("the longest short row"), device)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda task: task.after.clear(), "races with|overwrite what"),
        (lambda task: task.is_awaited or task.calls.clear(), "never written"),
    ],
)
def test_a_spoilt_plan_is_found_out(spoil, message):
    device = Device((2, 2))
    lowered, machine = lowered_for(*loaded("a layer"), device), machine_of(device)
    planned = plan(lowered, machine)
    for task in planned.tasks[-20:]:
        spoil(task)
    with pytest.raises(AssertionError, match=message):
        check_plan(planned, machine, lowered)


def test_a_plan_can_be_printed():
    model, inputs = loaded("a layer")
    *rows, total = str(model.plan(Device((2, 2)), inputs)).splitlines()
    assert any("nodes 4" in row and "matrix" in row for row in rows) and total.endswith("cycles")
