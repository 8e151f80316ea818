"""Graphs and values that random ones seldom reach, and values that the device must refuse."""

import numpy as np
import pytest
from checks import checked_outputs, checked_plan, lowered_for
from onnx import TensorProto
from tiny_models import model_of, normal

from dojix.sim import nn
from dojix.sim.d1 import Device
from dojix.sim.nn.d1.steps import Product
from dojix.sim.nn.graph import BFLOAT16

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.runtime.errors.DeviceWarning")

NAN, INF = np.nan, np.inf


def run(body, inputs, outputs="y", device=None, **weights):
    """On the RTL too, if there is a `device`."""
    model = nn.load(model_of(body, inputs, outputs, opset=23, **weights))
    return model.run(device or Device(), inputs, backend="rtl" if device else "golden", compare=False)[0]


def tree_of_sums(leaves):
    """All the leaves are computed first, so all would wait in registers."""
    lines = [f"t{n} = Add(x, `{n}.5`)" for n in range(leaves)]
    lines += [f"t{leaves + n} = Add(t{2 * n}, t{2 * n + 1})" for n in range(leaves - 1)]
    return ";".join([*lines, f"y = Neg(t{2 * leaves - 2})"])


def rolls(count):
    """Each reads the one before twice, and only through views."""
    roll = "a{0} = Slice(t{0}, `[1]`, `[99]`); b{0} = Slice(t{0}, `[0]`, `[1]`)"
    roll += "; t{1} = Concat <axis = 0> (a{0}, b{0})"
    return ";".join(["t0 = Neg(x)", *(roll.format(n, n + 1) for n in range(count)), f"y = Neg(t{count})"])


# The body, its outputs, the shapes of its inputs, and those of its weights.
GRAPHS = {
    "an input twice and a constant as outputs": (
        "y = Identity(x); z = Identity(x)",
        "x y z w",
        [(3, 5)],
        [(7,)],
    ),
    "an output that is read again": (
        "y = MatMul(x, w); z = Identity(y); u = Relu(y)",
        "y z u",
        [(3, 9)],
        [(9, 5)],
    ),
    "rank 0": ("a = Mul(x, w); y = Exp(a); z = Expand(a, `[2, 17]`)", "x w y z", [()], [()]),
    "a product with itself": ("p = MatMul(x, w); y = MatMul(p, p)", "y", [(5, 9)], [(9, 5)]),
    "a product joined to itself": (
        "p = MatMul(x, w); y = Concat <axis = 0> (p, x, p)",
        "y",
        [(5, 9)],
        [(9, 9)],
    ),
    "a long function of a product, squared": (
        "p = MatMul(x, w); m = Mish(p); s = Softplus(m); y = Mul(s, s)",
        "y",
        [(5, 9)],
        [(9, 5)],
    ),
    "a product as the mask of long rows": (
        "m = MatMul(x, w); k = Transpose <perm = [0, 1, 3, 2]> (w); y = Attention(x, k, k, m)",
        "y",
        [(1, 1, 2, 4)],
        [(1, 1, 4, 2051)],
    ),
    "one weight for several purposes": (
        "y = Conv(x, w); z = Conv <group = 2> (v, w); u = MatMul(x, w); t = Add(x, w)",
        "y z u t",
        [(1, 8, 8, 8), (1, 16, 8, 8)],
        [(16, 8, 8, 8)],
    ),
    "many values alive": (tree_of_sums(64), "y", [(3, 20)], []),
    "views of views": (rolls(40), "y", [(7, 3)], []),
    "K split among nodes": (
        "y = MatMul(x, w); z = MatMul(x, v)",
        "y z",
        [(2, 1, 1030), (1030, 3)],
        [(1030, 9)],
    ),
    "many tiny matrices": ("y = MatMul(x, w); z = MatMul(w, x)", "y z", [(70, 2, 9)], [(70, 9, 2)]),
    "a kernel larger than a patch": (
        "y = Conv <dilations = [90, 1], strides = [1, 50], group = 2> (x, w);"
        "z = Conv <dilations = [90, 1], strides = [1, 50], group = 2> (x, v)",
        "y z",
        [(1, 4, 92, 400), (6, 2, 2, 3)],
        [(6, 2, 2, 3)],
    ),
    "channels in several products": ("y = Conv(x, w)", "y", [(1, 700, 3, 18)], [(3, 700, 3, 3)]),
    "sparse windows": (
        "y = Conv <dilations = [20, 20], group = 3> (x, w);"
        "z = MaxPool <kernel_shape = [1, 2], strides = [9, 9]> (x)",
        "y z",
        [(1, 3, 42, 43)],
        [(3, 1, 3, 3)],
    ),
    "large pooling windows": (
        "r = Relu(x); y = MaxPool <kernel_shape = [50, 47]> (r);"
        "z = AveragePool <kernel_shape = [17, 46], strides = [17, 1]> (x)",
        "y z",
        [(1, 2, 51, 47)],
        [],
    ),
}


@pytest.fixture(scope="module")
def mesh(device):
    return device((2, 2))


@pytest.mark.parametrize("name", GRAPHS)
def test_an_awkward_graph_is_right_on_the_rtl(name, mesh):
    body, outputs, input_shapes, weight_shapes = GRAPHS[name]
    inputs = {each: normal(*shape) for each, shape in zip("xv", input_shapes, strict=False)}
    weights = {each: normal(*shape, seed=1) for each, shape in zip("w", weight_shapes, strict=False)}
    model = nn.load(model_of(body, inputs, outputs, 23, **weights))
    checked_plan(model, inputs, mesh)
    assert list(checked_outputs(model, inputs, mesh, "rtl")) == outputs.split()


def test_a_convolution_takes_its_bias_and_its_activation_as_an_epilogue():
    inputs, weights = {"x": normal(1, 4, 6, 6)}, {"w": normal(8, 4, 3, 3), "b": normal(8)}
    model = nn.load(
        model_of("c = Conv(x, w, b); r = Relu(c); y = MaxPool <kernel_shape = [2, 2]> (r)", inputs, **weights)
    )
    (product,) = (step for step in lowered_for(model, inputs, Device()).steps if isinstance(step, Product))
    assert product.group.kind == "Conv+Add+Relu" and len(product.epilogue.inputs) == 2


def test_special_values_have_the_same_bits_on_the_rtl(mesh):
    """`run` warns of any difference from the golden back end."""
    words = [0, 1, 0x7F_FFFF, 0x80_0000, 0x3300_0001, 0x3880_0000, 0x3F80_8000, 0x477F_F000, 0x4F00_0000]
    words += [0x7F7F_FFFF, 0x7F80_0000, 0x7F80_0001, 0x7FC0_0000, 0x7FFF_FFFF]
    x = np.uint32([*words, *(word | 1 << 31 for word in words)]).view(np.float32)
    halves = np.uint16([0, 1, 0x7F, 0x3FF, 0x7BFF, 0x7C00, 0x7C01, 0x7E00, 0x7F80, 0x7F81, 0x7FFF])
    halves = np.append(halves, halves | 1 << 15)
    inputs = {"x": x, "c": x[:, None], "h": halves.view(np.float16), "b": halves.view(BFLOAT16)}
    kinds = ("FLOAT", "FLOAT16", "BFLOAT16", "INT32", "UINT32", "BOOL")
    nodes = [
        *(f"{kind}(x)" for kind in ("Exp", "Log", "Sqrt", "Reciprocal", "Gelu", "Tanh", "Floor", "Relu")),
        *(f"{kind}(x, c)" for kind in ("Add", "Mul", "Div", "Pow", "Max", "Less", "Equal")),
        *(f"Cast <to = {getattr(TensorProto, kind)}> ({name})" for kind in kinds for name in "xhb"),
        *("Neg(h)", "Neg(b)", "MatMul(c, r)", "ReduceMin <keepdims = 0> (r)", "Softmax(p)", "ArgMax(p)"),
    ]
    lines = ["r = Transpose(c); p = Min(x, c)", *(f"y{n} = {node}" for n, node in enumerate(nodes))]
    outputs = run(";".join(lines), inputs, " ".join(f"y{n}" for n in range(len(nodes))), mesh)
    assert np.isnan(outputs["y0"]).tolist() == np.isnan(x).tolist()


@pytest.mark.parametrize("before", ["Identity", "Relu"])
def test_max_pool_keeps_a_nan(before):
    x = np.float32([[[-3, -2, NAN, 5, 7, -NAN, -INF, -INF, INF, 1]]])
    body = f"r = {before}(x); y = MaxPool <kernel_shape = [2], strides = [2], pads = [0, 1]> (r)"
    wanted = np.float32([-2, NAN, NAN, -INF, INF])
    np.testing.assert_array_equal(
        run(body, {"x": x})["y"].ravel(), np.maximum(wanted, 0 if before == "Relu" else -INF)
    )


@pytest.mark.parametrize("kind", ["ReduceMax", "ReduceMin", "ReduceSum", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("length", [5, 3000])
def test_a_reduction_keeps_a_nan(kind, length):
    x = normal(length)
    x[-2] = -NAN
    assert np.isnan(run(f"y = {kind}(x)", {"x": x})["y"]).all()


def test_a_query_that_may_see_no_key_gives_what_its_model_says():
    q, k, v = (normal(1, 1, 3, 4, seed=seed) for seed in range(3))
    inputs = {"q": q, "k": k, "v": v, "m": np.float32([[0, -INF, -INF], [-INF] * 3, [-3e38] * 3])}
    spelt_out = "t = Transpose <perm = [0, 1, 3, 2]> (k); s = MatMul(q, t); a = Add(s, m); p = Softmax(a)"
    outputs = run(f"{spelt_out}; y = MatMul(p, v); z = Attention(q, k, v, m)", inputs, "y z")
    for name, fill in ("y", NAN), ("z", 0):
        wanted = [v[0, 0, 0], [fill] * 4, v[0, 0].mean(0)]
        np.testing.assert_allclose(outputs[name][0, 0], wanted, atol=2**-6 * abs(v).max())


def test_16_bit_floats_are_rounded_by_a_cast_and_as_outputs_but_not_in_between():
    inputs = {"x": np.float16([60000, 2048]), "v": np.float16([60000, 1]), "f": np.float32([1e5, 2049])}
    body = "y = Add(x, v); z = Sub(y, x); h = Cast <to = 10> (f); u = Cast <to = 1> (h)"
    outputs = {name: value.tolist() for name, value in run(body, inputs, "y z u").items()}
    assert outputs == {"y": [INF, 2048], "z": [60000, 1], "u": [INF, 2048]}


def test_celu_with_a_negative_alpha_does_not_cancel():
    x = -np.logspace(-20, 1, 50, dtype=np.float32)
    found = run("y = Celu <alpha = -2.0> (x)", {"x": x})["y"]
    np.testing.assert_allclose(found, -2 * np.expm1(x.astype(float) / -2), 2e-6)


@pytest.mark.parametrize(
    ("body", "x", "message"),
    [
        ("y = Neg(x)", [2**31], "x holds 2147483648, but the device's integers have 32 bits"),
        ("y = Neg(x)", [-(2**31)], "reaches 2147483648, but the device's integers have 32 bits"),
        ("s = Mul(x, x); y = Div(s, x)", [3, 50_000], "reaches 2500000000"),
        ("y = Sub(x, `2`)", [1 - 2**31], "reaches -2147483649"),
        ("y = Pow(`2`, x)", [40], "reaches 1.099"),
        ("y = ReduceSum(x)", [2**30] * 2, "reaches 2147483648"),
        ("y = MatMul(x, x)", [2**15] * 2, "reaches 2147483648"),
        ("y = Cast <to = 7> (x)", [2.0**31], "reaches 2147483648"),
        ("y = Cast <to = 7> (x)", np.uint32([2**31]), "reaches 2147483648"),
        ("y = Div(`7`, x)", [1, 0], "divides an integer by zero"),
        ("d = Add(x, x); y = Cos(d)", np.float32([-1e6]), "the angle -2e\\+06, but .* below 1,048,576"),
    ],
)
def test_a_value_that_the_device_cannot_compute_is_refused(body, x, message):
    with pytest.raises(nn.ModelError, match=message):
        run(body, {"x": np.array(x)})


def test_int64_reaches_the_limits_of_32_bits_and_int32_wraps_round():
    inputs = {"x": np.int64([2**31 - 2, -(2**31)]), "v": np.int32([2**31 - 1])}
    outputs = run("y = Add(x, `[1, 0]`); z = Add(v, v)", inputs, "y z")
    assert (outputs["y"].tolist(), outputs["z"].tolist()) == ([2**31 - 1, -(2**31)], [-2])
