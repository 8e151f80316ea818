"""What an ONNX source promises about its graphs, its inputs, and the operators that it lacks."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.defs import onnx_opset_version
from tiny_models import checked_graph, kinds, model_of, normal

from dojix.sim.nn.graph import HOST, ModelError
from dojix.sim.nn.importers import open_source

X = {"x": normal(2, 6)}


def refusal(model, inputs=X, **options):
    with pytest.raises(ModelError) as caught:
        open_source(model).graph(inputs, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_shape_arithmetic_a_settled_branch_and_dead_code_leave_no_operator():
    body = """
        d = Det(x); a = Asin(x); s = Shape(a); n = Gather(s, `[1]`); h = Div(n, `2`); c = Equal(h, `[3]`)
        t = Concat <axis = 0> (`[-1]`, h)
        y = If <then_branch = yes () => (p) { p = Reshape(x, t) },
                else_branch = no () => (q) { q = Acos(x) }> (c)
    """
    (operator,) = open_source(model_of(body, X)).graph(X).operators
    assert (operator.kind, operator.output.shape) == ("Reshape", (4, 3))


def test_a_models_functions_are_inlined():
    function = '<domain: "local", opset_import: ["": 18]> silu (a) => (b) { s = Sigmoid(a)\n b = Mul(a, s) }'
    model = model_of("z = local.silu(x); y = local.silu(z)", X, functions=function)
    assert kinds(checked_graph(model, X)) == {"Swish": 2}


def test_an_input_that_decides_a_shape_is_built_in_and_graphs_are_cached_by_its_value():
    inputs = X | {"shape": np.array([3, 4])}
    source = open_source(model_of("y = Reshape(x, shape)", inputs))
    first = source.graph(inputs)
    assert list(first.inputs) == ["x"]
    inputs["shape"][:] = (4, 3)
    assert source.graph(inputs).outputs["y"].shape == (4, 3)
    assert source.graph({"x": normal(2, 6, seed=1), "shape": [3, 4]}) is first


def test_an_input_that_also_decides_a_shape_is_still_data():
    inputs = X | {"n": np.array([3, 2])}
    graph = checked_graph(
        model_of("s = Add(n, `[0, 2]`); y = Reshape(x, s); z = Neg(s)", inputs, "y z"), inputs
    )
    assert set(graph.inputs) == {"x", "n"} and kinds(graph) == {"Add": 1, "Reshape": 1, "Neg": 1}


def test_a_shape_that_depends_on_data_is_refused():
    inputs = X | {"mask": np.ones((1, 2), np.int64)}
    model = model_of("n = ReduceSum <keepdims = 0> (mask, `[1]`); y = Slice(x, `[0]`, n)", inputs)
    assert "Slice with a shape or a setting that depends on data" in refusal(model, inputs)


def test_a_weight_is_one_read_only_array_in_every_graph_even_if_it_is_folded():
    body = "z = Gemm <transB = 1> (x, w, v); n = BatchNormalization(z, v, v, v, v); y = MatMul(n, w)"
    model = model_of(body, X, w=normal(400, 6), v=np.exp(normal(400)))
    before = model.SerializeToString()
    source = open_source(model)
    buffers = [SimpleNamespace(shape=(rows, 6), dtype=np.dtype(np.float32)) for rows in (1, 3)]
    first, second = ([each.inputs[1].value for each in source.graph({"x": x}).operators] for x in buffers)
    assert len(first) == 3 and list(map(id, first)) == list(map(id, second))
    assert not any(weight.flags.writeable for weight in first)
    assert model.SerializeToString() == before


def test_an_invented_name_is_none_of_the_models():
    model = model_of("y = Gemm(x, w, `1.0`); z = Neg(y)", X, "z", w=normal(6, 2))
    invented = open_source(model).graph(X).operators[0].output.name
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = invented
    assert len({operator.output.name for operator in checked_graph(model, X).operators}) == 3


def test_there_is_a_reference_for_the_latest_operator_set():
    source = open_source(model_of("y = Neg(x)", X, opset=onnx_opset_version()))
    np.testing.assert_array_equal(source.reference(X, ["y"])["y"], -X["x"])


UNSUPPORTED = "a = Atan(x); b = Atan(a); v, i = TopK(b, `[2]`); y = Relu(v)"


def test_all_unsupported_operators_are_listed_at_once():
    message = refusal(model_of(UNSUPPORTED, X, "y i"))
    assert "Atan (×2), TopK (×1)" in message and 'fallback="host" runs' in message


def test_the_host_runs_them_on_request():
    graph = checked_graph(model_of(UNSUPPORTED, X, "y i"), X, fallback=True)
    assert [each.attributes["kind"] for each in graph.operators if each.kind == HOST] == [
        "Atan",
        "Atan",
        "TopK",
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = NonZero(x)", "NonZero gives no tensor of a static shape"),
        ("a = local.Mine(x)", "not one of ONNX's"),
    ],
)
def test_the_list_goes_on_past_an_unknown_shape_and_says_what_the_host_cannot_do(body, cause):
    model = model_of(f"{body}; b = Cast <to = 1> (a); y = Asin(b)", X)
    assert "Asin (×1)" in refusal(model) and cause in refusal(model)
    assert cause in refusal(model, fallback=True)


def test_a_node_that_does_not_fit_its_inputs_is_named():
    assert "MatMul_0 (MatMul) cannot take float32 [2, 6], float32 [2, 6]" in refusal(
        model_of("y = MatMul(x, x)", X)
    )
    assert "needs 'w', which no earlier node gives" in refusal(model_of("y = Add(x, w)", X))


@pytest.mark.parametrize(
    "body",
    [
        "c = ConstantOfShape(`[100000, 100000]`)",
        "c = Range(`0.0`, `1e12`, `1.0`)",
        "c = Tile(`[1.0]`, `[1000000000000]`)",
        "c = Pad(`[1.0]`, `[0, 1000000000000]`)",
        "a = ConstantOfShape(`[4000, 4000]`); c = MatMul(a, a)",
        "c = MaxPool <kernel_shape = [1000000000], pads = [999999999, 0]> (`[[[1.0]]]`)",
        'c = Resize <mode = "cubic"> (`[[1.0]]`, , `[3000.0, 3000.0]`)',
        "c = Resize(x, , `[1.0, 1e12]`)",
    ],
)
def test_a_tiny_model_cannot_ask_for_unbounded_memory_or_time(body):
    assert "the model's constants" in refusal(model_of(f"{body}; y = ReduceSum(c)", X))


@pytest.mark.parametrize("callee", [lambda level: level + 1, lambda level: level])
def test_functions_that_double_or_recurse_are_refused(callee):
    functions = "".join(
        f'<domain: "local", opset_import: ["local": 1]> f{level} (a) => (c) '
        f"{{ b = local.f{callee(level)}(a)\n c = local.f{callee(level)}(b) }}\n"
        for level in range(40)
    )
    assert "with its functions inlined" in refusal(model_of("y = local.f0(x)", X, functions=functions))


@pytest.fixture(scope="module")
def encoder():
    model = model_of("e = Gather(table, ids); y = Mul(e, gains)", {}, table=normal(10))
    model.graph.input.append(helper.make_tensor_value_info("ids", TensorProto.INT64, [1, "tokens"]))
    model.graph.input.append(helper.make_tensor_value_info("gains", TensorProto.FLOAT, ["tokens"]))
    return open_source(model)


def test_inputs_are_converted_and_buffers_pass_through(encoder):
    values = encoder.check({"gains": [1, 2.5], "ids": np.array([[3, 9]], np.int32)})
    assert [(name, value.dtype) for name, value in values.items()] == [
        ("ids", np.int64),
        ("gains", np.float32),
    ]
    buffer = SimpleNamespace(shape=(2,), dtype=np.dtype(np.float32))
    assert encoder.check(values | {"gains": buffer})["gains"] is buffer


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": None}, r"'ids' is missing: it takes ids \(int64 \[1, tokens\]\)"),
        ({"idz": 1}, "no input 'idz'"),
        ({"ids": [1, 2]}, r"shape \[1, tokens\], not \[2\]"),
        ({"ids": [[1, 2], [3, 4]]}, r"not \[2, 2\]"),
        ({"ids": [[1, 2, 3]]}, "tokens is 3 long in 'ids', but 2 in 'gains'"),
        ({"ids": [[1.0, 2.0]]}, "must hold int64, not float64"),
        ({"ids": [[1, 10]]}, "holds 10, but indexes a table of 10 rows"),
        ({"ids": np.array([[1, 1 << 63]], np.uint64)}, "do not fit in int64"),
        ({"ids": [[1], [1, 2]]}, "not an array"),
        ({"gains": [1, 1e300]}, "do not fit in float32"),
        ({"gains": ["a", "b"]}, "must hold float32"),
        ({"gains": [1j, 2]}, "must hold float32"),
        ({"gains": np.ma.array([1.0, 2.0])}, "masked array"),
        ({"gains": SimpleNamespace(shape=(2,), dtype=np.dtype(np.int8))}, "its buffer holds int8"),
    ],
)
def test_a_bad_input_gets_a_sentence(encoder, change, message):
    inputs = {"ids": [[1, 2]], "gains": [1.0, 2.0]} | change
    with pytest.raises(ModelError, match=message):
        encoder.check({name: value for name, value in inputs.items() if value is not None})
