"""ONNX's own node tests pass on the golden back end, and the RTL gives the same bits."""

from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx
import pytest
from error_bounds import assert_within, output_bounds
from evaluate import widened
from onnx import numpy_helper

from dojix.sim import nn
from dojix.sim.d1 import Device
from dojix.sim.nn.graph import ATTRIBUTES, HOST

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.runtime.errors.DeviceWarning")

EXCLUDED = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts what ceil_mode adds as padding, which onnxruntime does not"
    ),
    "test_averagepool_2d_ceil_last_window_starts_on_pad": "its expected values have only four digits",
    "test_log1p_near_negative_one_float64": "its input rounds to −1 in FP32",
    **dict.fromkeys(
        ("test_unpack_uint32_axis", "test_unpack_uint32_axis_expanded"), "it needs 2^31 as an int64"
    ),
    **{
        f"test_logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}": (
            "it spells out log(1 + u) for a u below 2^−24, which is 0 in FP32. LogSoftmax itself passes"
        )
        for bits in (32, 64)
        for axis in (0, 1, -1)
        for version in ("", "_ver18")
    },
}
RELATIVE = 1e-4
PRODUCTS = ("MatMul", "Conv")


class Case(NamedTuple):
    name: str
    model: nn.Model
    inputs: dict
    wanted: list
    absolute: float

    @property
    def graph(self):
        return self.model.source.graph(self.inputs)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def loaded(case, name, constants=()):
    """None if it is refused as unsupported, which test_onnx_operators.py looks into."""
    given, wanted = ([as_array(value) for value in values] for values in case.data_sets[0])
    if not all(isinstance(value, np.ndarray | np.generic) for value in given):
        return None
    proto = onnx.ModelProto()
    proto.CopyFrom(case.model)
    inputs = {each.name: np.asarray(value) for each, value in zip(proto.graph.input, given, strict=True)}
    proto.graph.initializer.extend(numpy_helper.from_array(inputs.pop(each), each) for each in constants)
    try:
        model = nn.load(proto)
        model.source.graph(inputs)
    except nn.ModelError as error:
        assert "not supported" in str(error), name
        return None
    return Case(name, model, inputs, wanted, case.atol)


@pytest.fixture(scope="module")
def cases(onnx_cases):
    """They give weights as inputs, so a product's test also comes with all but its first input constant."""
    found = []
    for each in onnx_cases:
        if each.name not in EXCLUDED and (case := loaded(each, each.name)):
            found.append(case)
            is_product = any(operator.kind in PRODUCTS for operator in case.graph.operators)
            if is_product and len(each.model.graph.node) == 1 and (weights := list(case.inputs)[1:]):
                found.append(loaded(each, f"{each.name} with constants", weights))
    return found


def check(case, device, backend):
    outputs, _ = case.model.run(device, case.inputs, backend=backend, compare=False)
    bounds = output_bounds(case.graph, case.inputs)
    for (name, found), wanted in zip(outputs.items(), case.wanted, strict=True):
        assert found.dtype == wanted.dtype, name
        bound = bounds[name]
        if widened(wanted).dtype.kind == "f":
            precision = max(RELATIVE, float(ml_dtypes.finfo(wanted.dtype).eps))
            bound = bound + precision * abs(widened(wanted)) + case.absolute
        assert_within(found, wanted, bound, name)


def check_all(cases, device, backend):
    failures = []
    for case in cases:
        try:
            check(case, device, backend)
        except Exception as error:  # One run shows every failure.
            failures.append(f"{case.name}: {error!r}")
    assert not failures, "\n".join([f"{len(failures)} of {len(cases)} failed", *failures])


def test_every_supported_node_test_passes_on_the_golden_back_end(cases):
    assert len(cases) > 1500
    check_all(cases, Device((2, 2)), "golden")


def test_a_spread_with_every_kind_of_operator_passes_on_the_rtl(cases, device):
    """A greedy set cover, of the smallest tests."""
    graphs = sorted(((case, case.graph) for case in cases), key=lambda pair: len(pair[1].operators))
    kinds = [(case, {operator.kind for operator in graph.operators}) for case, graph in graphs]
    missing = set(ATTRIBUTES) - {HOST}
    spread = [next(case for case in cases if case.name == "test_gemm_all_attributes with constants")]
    while missing:
        case, covered = max(kinds, key=lambda pair: len(pair[1] & missing))
        assert covered & missing, f"no test has {missing}"
        missing -= covered
        spread.append(case)
    check_all(spread, device((2, 1)), "rtl")


@pytest.mark.soak
@pytest.mark.parametrize("part", range(4))
def test_every_supported_node_test_passes_on_the_rtl(cases, device, part):
    check_all(cases[part::4], device((2, 1)), "rtl")
