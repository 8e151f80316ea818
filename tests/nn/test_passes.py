"""Layers are recognised however they are spelt, what only looks like one is not, and no value changes."""

import numpy as np
import pytest
from tiny_models import checked_graph, kinds, model_of, normal

X = {"x": normal(2, 5, 8)}
MEAN = "m = ReduceMean(x, `[-1]`); d = Sub(x, m);"
VARIANCE = "s = Pow(d, `2.0`); v = ReduceMean(s, `[-1]`); e = Add(v, `1e-2`); r = Sqrt(e);"
SQUARES = "s = Mul(x, x); v = ReduceMean(s, `[2]`); e = Add(`1e-2`, v);"
ERF = "a = Div(x, `1.4142135`); e = Erf(a);"

SPELLINGS = [
    ("LayerNormalization", f"{MEAN} {VARIANCE} y = Div(d, r)"),
    ("LayerNormalization", f"{MEAN} {VARIANCE} i = Reciprocal(r); y = Mul(i, d)"),
    ("LayerNormalization", f"{MEAN} {VARIANCE} m2 = ReduceMean(x, `[2]`); d2 = Sub(x, m2); y = Div(d2, r)"),
    ("LayerNormalization", f"{MEAN} {VARIANCE} y = Div(d, r)".replace("[-1]", "[1, 2]")),
    ("LayerNormalization Mul", f"{MEAN} {VARIANCE} i = Div(`1.0`, r); j = Mul(i, gain); y = Mul(d, j)"),
    ("LayerNormalization Mul", f"{MEAN} {VARIANCE} n = Div(d, r); y = Mul(gain, n)"),
    (
        "LayerNormalization",
        f"{MEAN} s = Mul(x, x); t = ReduceMean(s, `[-1]`); u = Mul(m, m); v = Sub(t, u);"
        "e = Add(v, `1e-2`); r = Sqrt(e); y = Div(d, r)",
    ),
    (
        "LayerNormalization",
        "t = ReduceSum <keepdims = 0> (x, `[2]`); u = Unsqueeze(t, `[2]`); m = Div(u, `8.0`); d = Sub(x, m);"
        f"{VARIANCE} y = Div(d, r)",
    ),
    ("RMSNormalization", f"{SQUARES} r = Sqrt(e); i = Div(`1.0`, r); y = Mul(x, i)"),
    ("RMSNormalization", f"{SQUARES} i = Pow(e, `-0.5`); y = Mul(i, x)"),
    ("Gelu", f"{ERF} p = Add(e, `1.0`); q = Mul(x, p); y = Mul(q, `0.5`)"),
    ("Gelu", f"{ERF} p = Add(`1.0`, e); h = Div(x, `2.0`); y = Mul(p, h)"),
    ("Gelu", "a = Mul(`0.70710678`, x); e = Erf(a); h = Mul(e, `0.5`); p = Add(h, `0.5`); y = Mul(p, x)"),
    (
        "Gelu",
        "c = Pow(x, `3.0`); k = Mul(c, `0.044715`); s = Add(x, k); a = Mul(s, `0.7978846`); t = Tanh(a);"
        "p = Add(t, `1.0`); h = Mul(x, `0.5`); y = Mul(h, p)",
    ),
    (
        "Gelu",
        "b = Mul(x, `0.044715`); c = Mul(b, x); s = Add(`1.0`, c); k = Mul(x, `0.7978845608`); a = Mul(k, s);"
        "t = Tanh(a); p = Add(`1.0`, t); h = Mul(`0.5`, x); y = Mul(h, p)",
    ),
    ("Swish", "s = Sigmoid(x); y = Mul(s, x)"),
    ("Swish", "a = Mul(x, `1.702`); s = Sigmoid(a); y = Mul(x, s)"),
    ("Swish", "n = Neg(x); e = Exp(n); d = Add(e, `1.0`); y = Div(x, d)"),
    ("Mul Swish", "z = Mul(x, gain); s = Sigmoid(z); y = Mul(z, s)"),
]


@pytest.mark.parametrize(("wanted", "body"), SPELLINGS)
def test_a_norm_or_an_activation_is_recognised(wanted, body):
    graph = checked_graph(model_of(body, X, gain=normal(8)), X)
    assert [operator.kind for operator in graph.operators] == wanted.split()


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        (f"{MEAN} {VARIANCE} y = Div(d, r)", "y v"),
        (f"{MEAN} {VARIANCE} y = Div(d, r)".replace("[-1]", "[1]"), "y"),
        (f"{MEAN} {VARIANCE} y = Div(x, r)", "y"),
        (f"{MEAN} {VARIANCE} y = Div(d, e)", "y"),
        (f"{MEAN} {VARIANCE} y = Div(d, r)".replace("ReduceMean(s", "ReduceSum(s"), "y"),
        ("s = Mul(x, x); v = ReduceMean(s, `[2]`); r = Sqrt(v); e = Add(r, `0.1`); y = Div(x, e)", "y"),
        (f"{ERF} p = Add(e, `1.0`); q = Mul(x, p); y = Mul(q, `0.5`)", "y e"),
        (f"{ERF} p = Add(e, `1.0`); q = Mul(x, p); y = Mul(q, `0.51`)", "y"),
        (f"{ERF} p = Add(e, `1.0`); q = Mul(x, p); y = Mul(q, `0.5`)".replace("1.4142135", "1.4"), "y"),
        ("q = Mul(x, x); a = Sqrt(q); s = Sigmoid(a); y = Mul(x, s)", "y"),
    ],
)
def test_a_look_alike_or_a_layer_whose_inside_is_used_is_left_alone(body, outputs):
    graph = checked_graph(model_of(body, X, outputs), X)
    assert not {"LayerNormalization", "RMSNormalization", "Gelu", "Swish"} & set(kinds(graph))


def test_a_recognised_layer_is_named_for_the_module_that_its_nodes_share():
    model = model_of(f"{MEAN} {VARIANCE} y = Div(d, r)", X)
    for index, node in enumerate(model.graph.node):
        node.name = f"/layer.0/norm/Node_{index}"
    (operator,) = checked_graph(model, X).operators
    assert (operator.name, operator.output.name) == ("/layer.0/norm", "y")


ALLOWED = normal(2, 1, 5, 6) > -0.5
ALLOWED[0, 0, 1] = False  # A query that may see no key.
HEADS = {
    "q": normal(2, 4, 5, 8),
    "k": normal(2, 4, 6, 8),
    "v": normal(2, 4, 6, 3),
    "k2": normal(2, 2, 6, 8),
    "v2": normal(2, 2, 6, 3),
    "mask": normal(2, 1, 1, 6),
    "allowed": ALLOWED,
}
KT = "t = Transpose <perm = [0, 1, 3, 2]> (k);"
SCORES = f"{KT} s = MatMul(q, t);"
WEIGH = "p = Softmax(z); y = MatMul(p, v)"


def repeated(name, size, axis):
    sizes = "[2, 2, 2, 1, 1]"
    return (
        f"{name}u = Unsqueeze({name}2, `[{axis}]`); {name}e = Expand({name}u, `{sizes}`);"
        f"{name}r = Reshape({name}e, `[2, 4, 6, {size}]`);"
    )


GROUPED = "t = Transpose <perm = [0, 1, 3, 2]> (kr); z = MatMul(q, t); p = Softmax(z); y = MatMul(p, vr)"
ATTENTIONS = [
    ("", f"{KT} z = MatMul(q, t); {WEIGH}"),
    ("", f"{SCORES} d = Div(s, `2.8`); z = Add(mask, d); {WEIGH}"),
    ("", f"{KT} a = Mul(q, `0.6`); b = Mul(`0.6`, t); z = MatMul(a, b); {WEIGH}"),
    ("", f"b = Div(k, `3.0`); t = Transpose <perm = [0, 1, 3, 2]> (b); z = MatMul(q, t); {WEIGH}"),
    ("Mul", f"{SCORES} a = Add(s, mask); z = Mul(a, `0.3`); {WEIGH}"),
    ("Neg", f"{SCORES} z = Sub(s, mask); {WEIGH}"),
    ("Where", f"{SCORES} z = Where(allowed, s, `-1e4`); {WEIGH}"),
    ("Where", f"{SCORES} z = Where(allowed, `-3e38`, s); {WEIGH}"),
    ("Where Add", f"{SCORES} w = Where(allowed, s, `-3e38`); z = Add(w, mask); {WEIGH}"),
    (
        "Where ReduceMax Equal Where",
        f"{SCORES} m = Where(allowed, `0.0`, `-Infinity`); z = Add(s, m); p = Softmax(z); n = IsNaN(p);"
        "g = Where(n, `0.0`, p); y = MatMul(g, v)",
    ),
    (
        "",
        "f = Reshape(k, `[8, 6, 8]`); t = Transpose <perm = [0, 2, 1]> (f); u = Reshape(t, `[2, 4, 8, 6]`);"
        f"b = Mul(u, `0.5`); z = MatMul(q, b); {WEIGH}",
    ),
    (
        "Reshape",
        "q3 = Reshape(q, `[8, 5, 8]`); k3 = Reshape(k, `[8, 6, 8]`); v3 = Reshape(v, `[8, 6, 3]`);"
        "t = Transpose <perm = [0, 2, 1]> (k3); s = MatMul(q3, t); s4 = Reshape(s, `[2, 4, 5, 6]`);"
        "a = Add(s4, mask); z = Reshape(a, `[8, 5, 6]`); p = Softmax(z); y = MatMul(p, v3)",
    ),
    ("", repeated("k", 8, 2) + repeated("v", 3, 2) + GROUPED),
]


@pytest.mark.parametrize(("others", "body"), ATTENTIONS)
def test_attention_is_recognised(others, body):
    graph = checked_graph(model_of(body, HEADS), HEADS)
    assert sorted(operator.kind for operator in graph.operators) == sorted(["Attention", *others.split()])


def test_heads_that_are_tiled_and_not_repeated_are_no_groups():
    graph = checked_graph(model_of(repeated("k", 8, 1) + repeated("v", 3, 1) + GROUPED, HEADS), HEADS)
    assert graph.operators[-1].inputs[1].shape == (2, 4, 6, 8)


@pytest.mark.parametrize("batch", [(), (3,), (2, 3, 2)])
def test_attention_is_recognised_at_any_rank(batch):
    inputs = {
        "q": normal(*batch, 5, 8),
        "t": normal(8, 6),
        "v": normal(*batch, 6, 3),
        "m": normal(*batch, 1, 6),
    }
    graph = checked_graph(model_of(f"s = MatMul(q, t); z = Add(s, m); {WEIGH}", inputs), inputs)
    assert kinds(graph)["Attention"] == 1 and not kinds(graph)["MatMul"]


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        (f"{KT} z = MatMul(q, t); {WEIGH}", "y p"),
        (f"{SCORES} p = Softmax <axis = 2> (s); y = MatMul(p, v)", "y"),
        (f"{SCORES} z = Where(allowed, s, `-1.0`); {WEIGH}", "y"),
        (f"{SCORES} z = Mul(s, mask); {WEIGH}", "y"),
        (f"{SCORES} z = Sub(mask, s); {WEIGH}", "y"),
    ],
)
def test_what_is_not_attention_is_left_alone(body, outputs):
    assert not kinds(checked_graph(model_of(body, HEADS, outputs), HEADS))["Attention"]


STATISTICS = {"g": normal(4), "b": normal(4, seed=1), "m": normal(4, seed=2), "v": np.exp(normal(4, seed=3))}


@pytest.mark.parametrize(
    ("x", "layer", "outputs", "wanted"),
    [
        (normal(2, 6, 5, 5), "Conv <group = 2> (x, kernel)", "y", "Conv Add"),
        (normal(2, 6, 5, 5), "Conv <group = 2> (x, kernel, m)", "y", "Conv Add"),
        (normal(2, 6, 5, 5), "Conv <group = 2> (x, kernel)", "y z", "Conv Mul Add"),
        (normal(2, 6), "Gemm <transB = 1> (x, matrix, b)", "y", "MatMul Add"),
        (normal(2, 4, 4), "MatMul(x, square)", "y", "MatMul Mul Add"),
        (normal(2, 4, 3), "Relu(x)", "y", "Relu Mul Add"),
    ],
)
def test_a_batch_norm_is_folded_where_it_scales_the_layers_channels(x, layer, outputs, wanted):
    weights = {"kernel": normal(4, 3, 3, 3), "matrix": normal(4, 6), "square": normal(4, 4), **STATISTICS}
    model = model_of(f"z = {layer}; y = BatchNormalization(z, g, b, m, v)", {"x": x}, outputs, **weights)
    graph = checked_graph(model, {"x": x})
    assert [operator.kind for operator in graph.operators] == wanted.split()
    assert graph.operators[-1].output.name == "y"
