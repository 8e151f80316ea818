"""Small models for the importers' tests."""

import json
import re
from collections import Counter

import numpy as np
import onnx
from evaluate import evaluate_all
from onnx import helper, numpy_helper
from safetensors.numpy import save_file

from dojix.sim.nn.graph import BFLOAT16
from dojix.sim.nn.importers import open_source


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def model_of(body, inputs, outputs="y", opset=18, functions="", **weights):
    """From ONNX's text format. In `body`, `0.5` in backticks is a constant, as is `[1, 2]`."""

    def constant(match):
        value = np.array(json.loads(match[1]))
        name = f"constant{len(weights)}"
        weights[name] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return name

    body = re.sub("`(.*?)`", constant, body).replace(";", "\n")
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} tiny () => () {{ {body} }} {functions}")
    for name, value in inputs.items():
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, kind, [None] * value.ndim))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items()
    )
    return model


def checked_graph(model, inputs, **options):
    """The graph, once each of its tensors that has a name in the model agrees with onnxruntime."""
    source = open_source(model)
    graph = source.graph(inputs, **options)
    values = evaluate_all(graph, inputs)
    named = {tensor.name: tensor for tensor in values} | dict(graph.outputs)
    reference = source.reference(inputs, named)
    assert set(graph.outputs) <= set(reference)
    for name, wanted in reference.items():
        assert (named[name].shape, named[name].dtype) == (wanted.shape, wanted.dtype), name
        scale = np.abs(wanted[np.abs(wanted) < 1e3]).max(initial=1)  # Masks are far larger than any sum.
        np.testing.assert_allclose(values[named[name]], wanted, rtol=1e-5, atol=1e-5 * scale, err_msg=name)
    return graph


def kinds(graph):
    return Counter(operator.kind for operator in graph.operators)


LLAMA = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 50,
    "max_position_embeddings": 16,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "tie_word_embeddings": True,
    "eos_token_id": 2,
}


def write_llama(folder, *, shards=1, biases=False, dtype=BFLOAT16, **settings):
    """Writes a Llama with random weights, and returns those."""
    config = LLAMA | settings
    shapes = {"model.embed_tokens.weight": (50, 32), "model.norm.weight": (32,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (50, 32)
    layer = {
        **{f"{name}_layernorm.weight": (32,) for name in ("input", "post_attention")},
        **{f"self_attn.{name}_proj.weight": (16 if name in "kv" else 32, 32) for name in "qkvo"},
        **{f"self_attn.{name}_proj.bias": (16 if name in "kv" else 32,) for name in "qkv" if biases},
        **{f"mlp.{name}_proj.weight": (48, 32) for name in ("gate", "up")},
        "mlp.down_proj.weight": (32, 48),
    }
    shapes |= {f"model.layers.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    weights = {
        name: (normal(*shape, seed=seed) / 4 + name.endswith("norm.weight")).astype(dtype)
        for seed, (name, shape) in enumerate(shapes.items())
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    files = {
        name: f"model{index % shards if shards > 1 else ''}.safetensors" for index, name in enumerate(weights)
    }
    for file in set(files.values()):
        save_file({name: weights[name] for name in weights if files[name] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return weights
