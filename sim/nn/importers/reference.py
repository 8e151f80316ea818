"""Runs a model in onnxruntime, for values to compare a chip's with."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from ..graph import BFLOAT16, Array, ModelError
from .repository import first_line
from .source import is_buffer

_FATAL_ERRORS_ONLY = 4


def run_reference(model: onnx.ModelProto, feeds: Mapping[str, Any], names: Sequence[str]) -> dict[str, Array]:
    """The values called `names`, which become the outputs of `model`.

    onnxruntime lags ONNX by an operator set or two, and lacks some types. ONNX's own evaluator, which is far
    slower, runs those models.
    """
    for name, value in feeds.items():
        if is_buffer(value):
            raise ModelError(
                f"the reference needs the input {name!r} as an array, not as a buffer on a device"
            )
    if not names:
        return {}
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    arrays = {name: np.require(value, requirements="C") for name, value in feeds.items()}
    try:
        results = _in_onnxruntime(model, arrays, names)
    except Exception as error:  # onnxruntime's errors have no common base.
        try:
            with np.errstate(all="ignore"):
                results = ReferenceEvaluator(model).run(None, arrays)
        except Exception:  # Nor have those of ONNX's operators.
            raise ModelError(f"onnxruntime cannot run the model for reference: {first_line(error)}") from None
    return {name: np.asarray(result) for name, result in zip(names, results, strict=True)}


def _in_onnxruntime(model: onnx.ModelProto, arrays: Mapping[str, Array], names: Sequence[str]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ERRORS_ONLY
    # An arena would keep the peak of memory, and more threads would make the sums depend on the machine.
    options.enable_cpu_mem_arena = False
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    values = {name: _wrap(array) for name, array in arrays.items()}
    return [_unwrap(result) for result in session.run_with_ort_values(names, values)]


def _wrap(array: Array) -> onnxruntime.OrtValue:
    if array.dtype == BFLOAT16:
        bits = array.view(np.uint16)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _unwrap(value: onnxruntime.OrtValue) -> Array:
    if helper.tensor_dtype_to_np_dtype(value.element_type()) == BFLOAT16:
        data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
        return np.frombuffer(data, BFLOAT16).reshape(value.shape())
    return np.array(value.numpy())
