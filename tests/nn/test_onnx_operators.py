"""Each converter means what ONNX says: on ONNX's own node tests, and against onnxruntime."""

import numpy as np
import onnx
import pytest
from evaluate import evaluate, widened
from onnx import numpy_helper
from tiny_models import checked_graph, model_of, normal

from dojix.sim.nn.graph import ModelError
from dojix.sim.nn.importers import CONVERTERS, open_source

EXCLUDED = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts what ceil_mode adds as padding, which onnxruntime does not"
    ),
}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@pytest.fixture(scope="module")
def cases(onnx_cases):
    return [case for case in onnx_cases if case.name not in EXCLUDED]


def passes(case, *, as_constants):
    """False if the case is refused as unsupported."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    given, wanted = ([as_array(value) for value in values] for values in case.data_sets[0])
    if not all(isinstance(value, np.ndarray | np.generic) for value in given):
        return False
    inputs = {each.name: np.asarray(value) for each, value in zip(model.graph.input, given, strict=True)}
    if as_constants:
        model.graph.initializer.extend(
            numpy_helper.from_array(inputs.pop(name), name) for name in list(inputs)
        )
    try:
        graph = open_source(model).graph(inputs)
    except ModelError as error:
        assert "not supported" in str(error) or (as_constants and "too long" in str(error)), case.name
        return False
    assert not (as_constants and graph.operators), case.name
    for (name, found), value in zip(evaluate(graph, inputs).items(), wanted, strict=True):
        assert (graph.outputs[name].shape, graph.outputs[name].dtype) == (value.shape, value.dtype), case.name
        tolerance = 2e-2 if value.dtype.itemsize == 2 else 1e-3
        np.testing.assert_allclose(found, widened(value), tolerance, tolerance / 100, err_msg=case.name)
    return True


@pytest.mark.parametrize("as_constants", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_onnxs_node_tests_pass_unless_they_are_refused(cases, as_constants):
    single = [case for case in cases if len(case.model.graph.node) == 1]
    passed = [case for case in single if passes(case, as_constants=as_constants)]
    tested = {case.model.graph.node[0].op_type for case in single}
    assert tested & set(CONVERTERS) <= {case.model.graph.node[0].op_type for case in passed}
    assert len(passed) > 1000


@pytest.mark.soak
def test_onnxs_expanded_functions_pass_unless_they_are_refused(cases):
    assert sum(passes(case, as_constants=False) for case in cases if len(case.model.graph.node) > 1) > 400


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Softmax(x)"),
        (6, "y = Relu(x)"),
        (11, "y = LogSoftmax <axis = -2> (x)"),
        (9, "y = Slice <starts = [1, -3], ends = [9, -1], axes = [1, 3]> (x)"),
        (10, "y = Clip <min = -0.5> (x)"),
        (10, "y = Pad <pads = [0, 0, 1, -1, 0, 0, -2, 3], value = 2.0> (x)"),
        (11, "u = Unsqueeze <axes = [-1, 0]> (x); y = Squeeze <axes = [0]> (u)"),
        (11, "a, y = Split <axis = 1, split = [1, 3]> (x)"),
        (11, "y = ReduceL2 <axes = [3, 1], keepdims = 0> (x)"),
        (7, 'y = Upsample <scales = [1.0, 1.0, 2.0, 3.0], mode = "nearest"> (x)'),
        (10, 'y = Resize <mode = "linear"> (x, `[1.0, 1.0, 2.0, 1.5]`)'),
        (9, "d, mask = Dropout(x); y = Neg(d)"),
        (18, "y = Slice(x, `[-99, 9]`, `[-99, 0]`, `[2, 3]`, `[-1, -2]`)"),
        (18, "y = Gather <axis = 2> (x, `[[-1, 0], [2, 2]]`)"),
        (18, "y = Tile(x, `[1, 2, 1, 3]`)"),
        (
            18,
            "y = AveragePool <kernel_shape = [3, 2], strides = [2, 3], pads = [1, 0, 1, 1], "
            "ceil_mode = 1> (x)",
        ),
        (
            19,
            "y = AveragePool <kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1, "
            "count_include_pad = 1> (x)",
        ),
        (18, 'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 1], group = 2> (x, w)'),
        (
            18,
            "y = ConvTranspose <strides = [2, 3], pads = [3, 0, 1, 2], dilations = [1, 2], group = 2> (x, w)",
        ),
        (18, 'y = Einsum <equation = "bchw,cdef,bchv->wbdv"> (x, w, x)'),
        (18, "e = Slice(x, `[0]`, `[0]`); r = Relu(e); y = Concat <axis = 0> (r, x, x)"),
    ],
)
def test_old_operator_sets_and_corners_agree_with_onnxruntime(opset, body):
    inputs = {"x": normal(2, 4, 5, 6)}
    assert checked_graph(model_of(body, inputs, opset=opset, w=normal(4, 2, 2, 3)), inputs).operators
