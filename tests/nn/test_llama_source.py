"""A Llama's graph and its reference, against the few lines of numpy that define one."""

import numpy as np
import pytest
from evaluate import evaluate
from scipy.special import expit, softmax
from tiny_models import kinds, write_llama

from dojix.sim.nn.graph import BFLOAT16, ModelError
from dojix.sim.nn.importers import open_source

TOKENS = [3, 41, 7, 7, 19, 0]
FREQUENCIES = 100.0 ** -(np.arange(4) / 4)


def numpy_llama(stored, frequencies):
    weights = {name: value.astype(np.float64) for name, value in stored.items()}
    count = len(TOKENS)
    turns = np.exp(1j * np.arange(count)[:, None, None] * frequencies)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}_proj.weight"].T + weights.get(f"{name}_proj.bias", 0)

    x = weights["model.embed_tokens.weight"][TOKENS]
    for layer in ("model.layers.0", "model.layers.1"):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (linear(h, f"{layer}.self_attn.{name}").reshape(count, -1, 8) for name in "qkv")
        q, k = ((each[..., :4] + 1j * each[..., 4:]) * turns for each in (q, k))
        scores = np.einsum("qhd,khd->hqk", q, k.repeat(2, 1).conj()).real / np.sqrt(8)
        p = softmax(np.where(np.tri(count), scores, -np.inf), -1)
        x = x + linear(
            np.einsum("hqk,khd->qhd", p, v.repeat(2, 1)).reshape(count, -1), f"{layer}.self_attn.o"
        )
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = linear(h, f"{layer}.mlp.gate")
        x = x + linear(gate * expit(gate) * linear(h, f"{layer}.mlp.up"), f"{layer}.mlp.down")
    return norm(x, "model.norm") @ weights.get("lm_head.weight", weights["model.embed_tokens.weight"]).T


LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
BLEND = (32 * FREQUENCIES[1] / (2 * np.pi) - 1) / 3


@pytest.mark.parametrize(
    ("options", "slowing"),
    [
        ({}, 1),
        ({"model_type": "qwen2", "biases": True, "shards": 3, "tie_word_embeddings": False}, 1),
        ({"dtype": np.float16, "rope_scaling": {"type": "linear", "factor": 2}}, 0.5),
        ({"rope_scaling": LLAMA3}, np.array([1, BLEND + (1 - BLEND) / 8, 1 / 8, 1 / 8])),
    ],
)
def test_the_graph_and_the_reference_are_a_llama(tmp_path, options, slowing):
    wanted = numpy_llama(write_llama(tmp_path, **options), FREQUENCIES * slowing)
    source = open_source(tmp_path)
    inputs = source.check({"input_ids": [TOKENS]})
    reference = source.reference(inputs, ["logits", "next_token", "no such tensor"])
    assert list(reference) == ["logits", "next_token"]
    np.testing.assert_allclose(reference["logits"][0], wanted, atol=1e-4)
    assert reference["next_token"][0].tolist() == wanted.argmax(-1).tolist()
    # The graph rounds its keys and values to BF16.
    np.testing.assert_allclose(evaluate(source.graph(inputs), inputs)["logits"][0], wanted, atol=0.05)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    write_llama(folder)
    return open_source(folder)


def test_tokens_after_a_cache_get_the_logits_that_they_have_in_the_whole_text(llama):
    whole = evaluate(llama.graph({"input_ids": [TOKENS]}), {"input_ids": [TOKENS]})
    cache = {f"past_{name}": np.zeros((0, llama.cache_width)) for name in llama.outputs[2:]}
    for start, stop in ((0, 3), (3, 5), (5, 6)):
        inputs = llama.check({"input_ids": [TOKENS[start:stop]], **cache})
        outputs = evaluate(llama.last_only().graph(inputs), inputs)
        np.testing.assert_allclose(outputs["logits"], whole["logits"][:, stop - 1 : stop], atol=1e-9)
        reference = llama.last_only().reference(inputs, ["logits"])
        np.testing.assert_allclose(reference["logits"], outputs["logits"], atol=0.05)
        cache = {
            name: np.concatenate([rows, outputs[name.removeprefix("past_")]]) for name, rows in cache.items()
        }


def test_graphs_share_their_weights_as_bfloat16_and_one_token_needs_no_mask(llama):
    graphs = [llama.graph({"input_ids": [TOKENS]}), llama.last_only().graph({"input_ids": [[1]]})]
    first, second = (
        [each.inputs[1].value for each in graph.operators if each.kind == "MatMul"] for graph in graphs
    )
    assert len(first) == 15 and list(map(id, first)) == list(map(id, second))
    assert all(weight.dtype == BFLOAT16 for weight in first)
    assert np.shares_memory(first[-1], graphs[0].operators[0].inputs[0].value)
    assert kinds(graphs[1])["Attention"] == 2
    assert all(len(each.inputs) == 3 for each in graphs[1].operators if each.kind == "Attention")
    assert (llama.layers, llama.cache_width, llama.max_position, llama.end_tokens) == (2, 16, 15, {2})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"input_ids": [[1] * 17]}, "at most 16 tokens, not 17"),
        ({"input_ids": [[]]}, "at least one token"),
        ({"input_ids": [[50]]}, "a table of 50 rows"),
        ({"input_ids": [[-1]]}, "no token is negative"),
        ({"input_ids": [[1]], "past_key_0": np.zeros((1, 16))}, "the whole cache, or none"),
    ],
)
def test_a_bad_input_gets_a_sentence(llama, inputs, message):
    with pytest.raises(ModelError, match=message):
        llama.graph(inputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "bert"}, "is a bert model"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn RoPE scaling"),
        ({"hidden_act": "gelu"}, "sets hidden_act"),
        ({"hidden_size": "wide"}, "hidden_size as a positive number"),
        ({"num_hidden_layers": 10**12}, "lacks the weight model.layers.2"),
        ({"num_hidden_layers": 1}, "a weight that a Llama does not use"),
        ({"vocab_size": 51}, r"config.json says \[51, 32\]"),
        ({"dtype": np.int8}, "in I8"),
    ],
)
def test_a_model_that_is_no_plain_llama_gets_a_sentence(tmp_path, options, message):
    write_llama(tmp_path, **options)
    with pytest.raises(ModelError, match=message):
        open_source(tmp_path)


def test_shards_are_read_only_from_the_models_folder(tmp_path):
    write_llama(tmp_path / "other")
    write_llama(tmp_path / "model", shards=2)
    index = tmp_path / "model/model.safetensors.index.json"
    index.write_text(index.read_text().replace("model0", "../other/model"))
    with pytest.raises(ModelError, match="outside the model's own folder"):
        open_source(index.parent)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_file_that_is_cut_short_gets_a_sentence(tmp_path, file):
    write_llama(tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-9])
    with pytest.raises(ModelError, match="is damaged"):
        open_source(tmp_path)
