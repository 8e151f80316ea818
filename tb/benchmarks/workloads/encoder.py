"""One encoder layer with MiniLM's operators and sizes, and random weights, so that it needs no download."""

import re
from pathlib import Path

import numpy as np
import onnx

from ....sim.nn.graph import Array

WIDTH, HEADS, HIDDEN = 384, 12, 1536

_LAYER = """
<ir_version: 10, opset_import: ["": 20]>
layer (float[1, {tokens}, {width}] x) => (float[1, {tokens}, {width}] y) {{
    by_head = Constant<value_ints = [1, {tokens}, {heads}, -1]>()
    whole = Constant<value_ints = [1, {tokens}, {width}]>()
    scale = Constant<value_float = {scale}>()
    q_flat = linear(x, q_weights, bias)
    k_flat = linear(x, k_weights, bias)
    v_flat = linear(x, v_weights, bias)
    q_heads = Reshape(q_flat, by_head)
    k_heads = Reshape(k_flat, by_head)
    v_heads = Reshape(v_flat, by_head)
    q = Transpose<perm = [0, 2, 1, 3]>(q_heads)
    k = Transpose<perm = [0, 2, 3, 1]>(k_heads)
    v = Transpose<perm = [0, 2, 1, 3]>(v_heads)
    products = MatMul(q, k)
    scores = Mul(products, scale)
    shares = Softmax<axis = -1>(scores)
    mixed = MatMul(shares, v)
    mixed_heads = Transpose<perm = [0, 2, 1, 3]>(mixed)
    context = Reshape(mixed_heads, whole)
    attended = linear(context, out_weights, bias)
    residual = Add(attended, x)
    normal = LayerNormalization(residual, gain, bias)
    hidden = linear(normal, up_weights, hidden_bias)
    active = Gelu(hidden)
    fed = linear(active, down_weights, bias)
    total = Add(fed, normal)
    y = LayerNormalization(total, gain, bias)
}}
"""


def write_layer(path: Path, tokens: int) -> dict[str, Array]:
    """Saves the layer as ONNX, and returns an input for it."""
    text = _LAYER.format(tokens=tokens, width=WIDTH, heads=HEADS, scale=(WIDTH // HEADS) ** -0.5)
    text = re.sub(
        r"(\w+) = linear\((\w+), (\w+), (\w+)\)", r"\1_sums = MatMul(\2, \3) \1 = Add(\1_sums, \4)", text
    )
    model = onnx.parser.parse_model(text)
    shapes = {f"{name}_weights": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
    shapes |= {"up_weights": (WIDTH, HIDDEN), "down_weights": (HIDDEN, WIDTH)}
    shapes |= {"bias": (WIDTH,), "gain": (WIDTH,), "hidden_bias": (HIDDEN,)}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = random.standard_normal(shape, np.float32) * WIDTH**-0.5
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)
    return {"x": random.standard_normal((1, tokens, WIDTH), np.float32)}
