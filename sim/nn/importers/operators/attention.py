"""ONNX's own operators for attention and for rotary position embeddings."""

from math import inf

import numpy as np

from ...graph import Tensor
from ...passes.attention import zero_masked_rows
from ...passes.builder import Builder
from .node import Converters, Node

CONVERTERS = Converters()


def _split_heads(builder: Builder, x: Tensor, heads: int) -> Tensor:
    batch, tokens, width = x.shape
    return builder.reshape(x, (batch, tokens, heads, width // heads))


@CONVERTERS.of("Attention")
def _attention(builder: Builder, node: Node) -> list[Tensor | None]:
    q, k, v = node.tensors[:3]
    is_flat = len(q.shape) == 3
    if is_flat:
        heads = (node["q_num_heads"], node["kv_num_heads"], node["kv_num_heads"])
        split = (_split_heads(builder, x, count) for x, count in zip((q, k, v), heads, strict=True))
        q, k, v = (builder.transpose(x, (0, 2, 1, 3)) for x in split)
    past_key, past_value = node.input(4), node.input(5)
    if past_key and past_value:
        k = builder.concat([past_key, k], 2)
        v = builder.concat([past_value, v], 2)
    if q.shape[1] % k.shape[1] or k.shape[:3] != v.shape[:3] or q.shape[::3] != k.shape[::3]:
        raise ValueError("its queries, keys and values do not fit together")
    scale = node.get("scale", q.shape[3] ** -0.5)
    mask = _mask(builder, node, q.shape[2], k.shape[2])
    scores = (*q.shape[:3], k.shape[2])
    if mask and np.broadcast_shapes(mask.shape, scores) != scores:
        raise ValueError(f"its mask does not broadcast to {list(scores)}")
    if node["softcap"] > 0 or node.is_used(3):
        y, stages = _spelt_out(builder, node, (q, k, v), mask, scale)
        shown = stages[node["qk_matmul_output_mode"]]
    else:
        inputs = [q, k, builder.cast(v, q.dtype), *filter(None, [mask])]
        y = zero_masked_rows(
            builder, builder.emit("Attention", inputs, (*q.shape[:3], v.shape[3]), scale=scale), mask
        )
        shown = None
    if is_flat:
        y = builder.reshape(
            builder.transpose(y, (0, 2, 1, 3)), (q.shape[0], q.shape[2], q.shape[1] * v.shape[3])
        )
    return [y, k, v, shown]


def _mask(builder: Builder, node: Node, queries: int, keys: int) -> Tensor | None:
    """One additive mask for the node's own, its causality, its window and its lengths."""
    zero = builder.constant(0, node.x.dtype)
    mask = node.input(3)
    if mask:
        is_boolean = mask.dtype == np.bool_
        mask = builder.apply("Where", mask, zero, -inf) if is_boolean else builder.cast(mask, zero.dtype)
        mask = builder.pad(mask, {-1: (0, keys - mask.shape[-1])}, value=-inf)
    builder.reserve(queries + keys)
    columns = builder.constant(np.arange(keys))
    positions = builder.constant(np.arange(queries)[:, None])
    conditions = []
    if past := node.input(4):
        positions = builder.apply("Add", positions, past.shape[2])
    elif lengths := node.input(6):
        lengths = builder.reshape(lengths, (lengths.size, 1, 1, 1))
        positions = builder.apply("Add", builder.apply("Sub", positions, queries), lengths)
        conditions.append(builder.apply("Less", columns, lengths))
    left = node.get("left_window_size", -1)
    right = 0 if node["is_causal"] else node.get("right_window_size", -1)
    if left >= 0:
        conditions.append(builder.apply("LessOrEqual", builder.apply("Sub", positions, left), columns))
    if right >= 0:
        conditions.append(builder.apply("LessOrEqual", columns, builder.apply("Add", positions, right)))
    for allowed in conditions:
        if allowed.value is None or not allowed.value.all():
            mask = builder.apply("Where", allowed, mask or zero, -inf)
    return mask


def _spelt_out(
    builder: Builder, node: Node, operands: tuple[Tensor, Tensor, Tensor], mask: Tensor | None, scale: float
) -> tuple[Tensor, list[Tensor]]:
    """The result, and the scores at each stage that `qk_matmul_output_mode` can ask for."""
    q, k, v = operands
    batch, heads, queries, _ = q.shape
    groups, keys = k.shape[1:3]

    def product(a: Tensor, b: Tensor) -> Tensor:
        """The heads of a group are stacked as rows, so that `b` need not be repeated."""
        stacked = builder.reshape(a, (batch, groups, heads // groups * queries, a.shape[3]))
        return builder.reshape(builder.matmul(stacked, b), (batch, heads, queries, b.shape[3]))

    scores = capped = builder.apply("Mul", product(q, builder.transpose_matrices(k)), scale)
    if (cap := node["softcap"]) > 0:
        capped = builder.apply("Mul", builder.apply("Tanh", builder.apply("Div", scores, cap)), cap)
    masked = builder.apply("Add", capped, mask) if mask else capped
    weights = builder.emit("Softmax", [masked], (batch, heads, queries, keys), axis=3)
    weights = zero_masked_rows(builder, weights, mask)
    return product(weights, builder.cast(v, q.dtype)), [scores, capped, masked, weights]


@CONVERTERS.of("RotaryEmbedding")
def _rotary_embedding(builder: Builder, node: Node) -> Tensor:
    x, *tables = node.tensors[:3]
    is_flat = len(x.shape) == 3
    if is_flat:
        x = _split_heads(builder, x, node["num_heads"])
    size = node["rotary_embedding_dim"] or x.shape[3]
    if positions := node.input(3):
        tables = [builder.gather(table, positions, 0) for table in tables]
    heads = 2 if is_flat else 1
    tables = [builder.reshape(table, (*table.shape[:heads], 1, *table.shape[heads:])) for table in tables]
    halved = (*x.shape[:3], size // 2)
    if (
        size % 2
        or size > x.shape[3]
        or any(np.broadcast_shapes(each.shape, halved) != halved for each in tables)
    ):
        raise ValueError(f"its tables do not broadcast to {list(halved)}")
    part = builder.slice(x, {3: slice(size)})
    rotated = builder.emit(
        "RotaryEmbedding", [part, *tables], part.shape, interleaved=bool(node["interleaved"])
    )
    return builder.reshape(
        builder.concat([rotated, builder.slice(x, {3: slice(size, None)})], 3), node.x.shape
    )
