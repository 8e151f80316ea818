"""ResNet-18 as an ONNX model, from the weights of timm/resnet18.a1_in1k."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from .graph import Array, ModelError
from .importers.image import PREPROCESSING
from .importers.repository import Repository, locate

REPOSITORY = "timm/resnet18.a1_in1k"
PHOTOGRAPHS = tuple(
    Path(str(files("sklearn.datasets") / "images" / name)) for name in ("china.jpg", "flower.jpg")
)
"""Two that come with scikit-learn: a temple, and a dahlia."""

_PREPROCESSING = {
    "input_size": [3, 224, 224],
    "interpolation": "bicubic",
    "crop_pct": 0.95,
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}
"""As that repository's config.json has it."""

_STAGES = 4
_BLOCKS_IN_A_STAGE = 2


def pretrained() -> onnx.ModelProto:
    """Downloads the weights, unless they have been downloaded before."""
    repository = locate(REPOSITORY)
    if not (isinstance(repository, Repository) and (path := repository.file("model.safetensors"))):
        raise ModelError(f"{REPOSITORY} has no model.safetensors")
    return resnet18_onnx(load_file(path))


def resnet18_onnx(weights: Mapping[str, Array]) -> onnx.ModelProto:
    """From `image` [batch, 3, 224, 224] to `logits`. The batch norms are left for the compiler to fold."""
    nodes: list[onnx.NodeProto] = []

    def node(kind: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def conv_and_norm(x: str, conv: str, norm: str, stride: int = 1) -> str:
        pad = weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", conv, x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return node("BatchNormalization", norm, x, *statistics)

    def block(x: str, name: str, stride: int) -> str:
        y = node("Relu", f"{name}.act1", conv_and_norm(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = conv_and_norm(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = conv_and_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return node("Relu", f"{name}.act2", node("Add", f"{name}.add", y, x))

    x = node("Relu", "act1", conv_and_norm("image", "conv1", "bn1", 2))
    x = node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, _STAGES + 1):
        for index in range(_BLOCKS_IN_A_STAGE):
            x = block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
    x = node("Flatten", "flatten", node("GlobalAveragePool", "global_pool", x))
    nodes.append(helper.make_node("Gemm", [x, "fc.weight", "fc.bias"], ["logits"], "fc", transB=1))

    read = {name for each in nodes for name in each.input}
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", len(weights["fc.bias"])])],
        [numpy_helper.from_array(value, name) for name, value in weights.items() if name in read],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {PREPROCESSING: json.dumps(_PREPROCESSING)})
    return model
