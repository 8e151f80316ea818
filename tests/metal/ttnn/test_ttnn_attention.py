"""ttnn's scaled dot-product attention, which is FlashAttention, by its plain and its streaming path."""

import numpy as np
import pytest
from ttnn_programs import BF16_ERROR, Operator, assert_within, dst_format, round_up, tiles

pytestmark = pytest.mark.soak
KERNELS = "operations/transformer/sdpa/device/kernels"
BF16_ONES = 0x3F80_3F80
APPROXIMATE_EXP_ERROR = 0.04


def attention(device, q, k, v, *, chunks, subblock, causal, streaming, fp32):
    """`chunks` is the tiles of queries and of keys that are taken at a time."""
    batch, heads, _, features = q.shape
    kv_heads, keys = k.shape[1:3]
    (_, q_tiles, depth), k_tiles = tiles(q), tiles(k).height
    (q_chunk, k_chunk), (height, width) = chunks, subblock
    q_chunks, k_chunks = round_up(q_tiles, q_chunk) // q_chunk, round_up(k_tiles, k_chunk) // k_chunk
    padded = not causal and keys < 32 * k_chunk * k_chunks
    partial_columns = keys % 32 if padded and streaming else 0
    light_mask = causal or (padded and streaming)
    out_width = min(width, depth)
    out = device.empty(q.shape, q.format)

    op = Operator(device, batch * heads * q_chunks)
    op.buffers(
        q.format, q=2 * q_chunk * depth, k=2 * k_chunk * depth, v=2 * k_chunk * depth, out=q_chunk * depth
    )
    mask_tiles = 1 + causal + bool(partial_columns) if light_mask else 2 * q_chunk * k_chunk
    op.buffers("bfloat16" if light_mask else "bfloat4_b", mask=mask_tiles)
    op.buffers(
        "bfloat16", scaler=1, ones=1, scratch=1, unused=1, out_a=q_chunk * depth, out_b=q_chunk * depth
    )
    op.buffers("bfloat16", max_a=q_chunk, max_b=q_chunk, correction=q_chunk)
    op.buffers(dst_format(fp32), scores=q_chunk * k_chunk, sum_a=q_chunk, sum_b=q_chunk)
    op.semaphores("chain")  # No core forwards its keys here.

    def indices(names):
        return [op.named_buffers["unused" if name == "-" else name].index for name in names.split()]

    common = [q_chunk, q_chunks, k_chunk, k_chunks]
    op.reader(
        f"{KERNELS}/dataflow/reader_interleaved.cpp",
        [
            *(batch, heads, kv_heads, kv_heads, k_chunks * k_chunk, q_tiles, k_tiles, depth, depth, *common),
            *(len(op.cores), causal, 0, 0, 0, padded, *[0] * 6, height, 0, streaming, *[0] * 8, 2, 0),
            *(*q.accessor_args, *k.accessor_args, *v.accessor_args, *q.accessor_args * 7),
            *indices("q k v mask - - - - - - - -"),
        ],
        lambda units: [q, k, v, 0, 0, 0, 0, 1, 0, 0, *[0] * (0 if causal else 12), units.start, len(units)],
    )
    op.compute(
        f"{KERNELS}/compute/sdpa.cpp",
        [
            *(k_chunks * k_chunk, depth, depth, *common),
            *(depth, width, height, q_chunk // height, k_chunk // width),
            *(k_chunk, out_width, height, q_chunk // height, depth // out_width),
            *(causal, 0, padded, 0, np.float32(features**-0.5).view(np.uint32), 0, 0, streaming),
            *(k_tiles, partial_columns, 0, 0),
            *indices("q k v mask - scaler ones - scratch out scores"),
            *indices("out_a out_b max_a max_b sum_a sum_b correction -"),
        ],
        lambda units: [1, 0, 0, 0, units.start, len(units)],
        defines={
            "EXP_APPROX_MODE": 0,
            "STATS_GRANULARITY": min(q_chunk, 4),
            "SUB_EXP_GRANULARITY": min(k_chunk, 4),
            "MUL_BCAST_GRANULARITY": min(q_chunk * k_chunk, 4),
            "DHT_GRANULARITY": min(depth, 4),
            "REDUCE_GRANULARITY": min(q_chunk, 2),
        },
        fp32_dest_acc_en=fp32,
    )
    op.writer(
        f"{KERNELS}/dataflow/writer_interleaved.cpp",
        [
            *(batch, heads, q_tiles, keys, depth, *common, BF16_ONES, len(op.cores), causal, 0, padded, 0, 0),
            *(light_mask, streaming, height, partial_columns, *[0] * 8),
            *out.accessor_args * 3,
            *indices("mask scaler ones - out - - -"),
        ],
        lambda units: [out, 1, 0, 0, 0, 0, 0, units.start, len(units), 0, 0],
    )
    op.run()
    return out.numpy()


@pytest.mark.parametrize(
    ("streaming", "causal", "fp32", "queries", "keys", "chunks", "subblock"),
    [
        (False, False, False, 128, 128, (2, 2), (2, 2)),
        (False, True, False, 128, 128, (2, 2), (1, 2)),
        (False, False, True, 64, 150, (1, 2), (1, 2)),
        (True, False, False, 128, 256, (2, 4), (1, 2)),
        (True, True, False, 256, 256, (4, 4), (2, 2)),
        (True, False, False, 64, 150, (2, 2), (2, 2)),
    ],
)
def test_attention(metal_device, streaming, causal, fp32, queries, keys, chunks, subblock):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    # Two heads of queries share one of keys. On this grid, each score is exact even in BF16.
    q = rng.integers(-2, 3, (1, 2, queries, 64)).astype(float)
    k = rng.integers(-2, 3, (1, 1, keys, 64)).astype(float)
    v = rng.integers(-32, 33, (1, 1, keys, 64)) / 8
    tensors = [device.tensor(each, "bfloat16") for each in (q, k, v)]
    options = {"chunks": chunks, "subblock": subblock, "causal": causal, "streaming": streaming, "fp32": fp32}
    actual = attention(device, *tensors, **options)

    scores = np.where(np.tri(queries, keys) if causal else True, q @ k.swapaxes(-1, -2) / 8, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    exact = weights @ v
    # An error in a weight is in the sum too, so it moves the result by that share of |v − result|.
    spread = (weights[..., None] * abs(v[:, :, None] - exact[..., None, :])).sum(-2)
    # Each chunk of keys rounds the running output and the running sum, as it rescales them and adds to them.
    roundings = 4 + 4 * round_up(keys, 32 * chunks[1]) // (32 * chunks[1])
    assert_within(actual, exact, APPROXIMATE_EXP_ERROR * spread + roundings * BF16_ERROR * (weights @ abs(v)))
    assert np.corrcoef(actual.ravel(), exact.ravel())[0, 1] > 0.999
