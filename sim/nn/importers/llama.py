"""A Llama-family decoder, built from its config.json and its safetensors."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from ..graph import BFLOAT16, Array, Graph, ModelError, Tensor
from ..passes.builder import Builder
from ..passes.export import to_onnx
from ..passes.folding import Constants
from .llama_checkpoint import LlamaConfig, read_config, read_weights
from .reference import run_reference
from .repository import Repository
from .source import InputSpec, Source, is_buffer

_GRAPHS_KEPT = 8
"""Each position has a graph of its own, and a long text would keep thousands."""


class LlamaSource(Source):
    """Continues the tokens whose keys and values are in `past_key_N` and `past_value_N`, if those are given.

    The cache has a row for each token. The outputs `key_N` and `value_N` are only the rows to add to it.
    """

    def __init__(self, name: str, repository: Repository) -> None:
        self.name = name
        self.repository = repository
        self.metadata = {}
        config = self.config = read_config(repository)
        self._weights = read_weights(repository, config)
        self.layers = config.layers
        self.cache_width = config.groups * config.head_size
        self.end_tokens = config.end_tokens
        self.max_position = config.positions - 1
        """The greatest position that a token may have. The first has 0."""
        self._cached = [f"{part}_{layer}" for layer in range(self.layers) for part in ("key", "value")]
        past = InputSpec(BFLOAT16, ("past", self.cache_width), optional=True)
        self.inputs = {
            "input_ids": InputSpec(np.dtype(np.int64), (1, "tokens"), rows=config.vocabulary),
            **{f"past_{name}": past for name in self._cached},
        }
        self.outputs = ("logits", "next_token", *self._cached)
        self._is_last_only = False
        self._graphs: dict[tuple[int, int | None, bool], Graph] = {}

    def last_only(self) -> Self:
        """The same model, with the same arrays for weights, but with logits for the last token alone."""
        sibling = copy(self)
        sibling._is_last_only = True
        return sibling

    def check(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        values = super().check(inputs)
        if len(values) > 1 and (missing := [name for name in self.inputs if name not in values]):
            raise ModelError(f"the input {missing[0]!r} is missing: give the whole cache, or none of it")
        ids = values["input_ids"]
        if ids.shape[1] == 0:
            raise ModelError("the input 'input_ids' must hold at least one token")
        if not is_buffer(ids) and ids.min() < 0:
            raise ModelError(f"the input 'input_ids' holds {ids.min()}, and no token is negative")
        total = ids.shape[1] + (_past(values) or 0)
        if total > self.config.positions:
            raise ModelError(f"{self.name} takes at most {self.config.positions} tokens, not {total}")
        return values

    def graph(self, inputs: Mapping[str, Any], *, fallback: bool = False) -> Graph:
        values = self.check(inputs)
        key = (values["input_ids"].shape[1], _past(values), self._is_last_only)
        if key not in self._graphs:
            if len(self._graphs) == _GRAPHS_KEPT:
                del self._graphs[next(iter(self._graphs))]
            decoder = _Decoder(self.config, self._weights, tokens=key[0], past=key[1] or 0)
            self._graphs[key] = decoder.graph(last_only=self._is_last_only)
        return self._graphs[key]

    def reference(self, inputs: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array]:
        """All in FP32: the new keys and values are not rounded to BF16, as the graph's are."""
        values = self.check(inputs)
        graph = self.graph(values)
        model, constants = to_onnx(graph)
        computed = {operator.output.name for operator in graph.operators}
        feeds = constants | {name: values[name] for name in graph.inputs}
        return run_reference(model, feeds, [name for name in dict.fromkeys(names) if name in computed])


def _past(values: Mapping[str, Any]) -> int | None:
    return values["past_key_0"].shape[0] if "past_key_0" in values else None


class _Decoder:
    """Builds the graph for some new tokens after some past ones. Operators are named as the weights are."""

    def __init__(self, config: LlamaConfig, weights: Mapping[str, Tensor], *, tokens: int, past: int) -> None:
        self._config = config
        self._weights = weights
        self._tokens = tokens
        self._past = past
        self._inputs = {"input_ids": Tensor("input_ids", (1, tokens), np.dtype(np.int64))}
        self._outputs: dict[str, Tensor] = {}
        builder = self._builder = Builder(Constants())
        positions = np.arange(past, past + tokens)
        angles = positions[:, None, None] * config.frequencies
        builder.scope = "rotary_tables"
        self._tables = [builder.constant(function(angles), np.float32) for function in (np.cos, np.sin)]
        builder.scope = "causal_mask"
        is_later = np.arange(past + tokens) > positions[:, None]
        self._masks = [builder.constant(np.where(is_later, np.float32(-np.inf), 0))] if tokens > 1 else []

    def graph(self, *, last_only: bool) -> Graph:
        builder = self._builder
        builder.scope = "model.embed_tokens"
        x = builder.gather(self._weights["model.embed_tokens.weight"], self._inputs["input_ids"], 0)
        for layer in range(self._config.layers):
            name = f"model.layers.{layer}"
            normal = self._norm(f"{name}.input_layernorm", x)
            x = builder.apply("Add", self._attention(f"{name}.self_attn", normal, layer), x)
            normal = self._norm(f"{name}.post_attention_layernorm", x)
            x = builder.apply("Add", self._feed_forward(f"{name}.mlp", normal), x)
        if last_only:
            builder.scope = "last_token"
            x = builder.slice(x, {1: slice(-1, None)})
        logits = self._linear("lm_head", self._norm("model.norm", x))
        builder.scope = "next_token"
        token = builder.emit("ArgMax", [logits], logits.shape[:2], np.int64, axis=2, select_last_index=False)
        outputs = {"logits": logits, "next_token": token, **self._outputs}
        return builder.finish(self._inputs, outputs, {tensor: name for name, tensor in outputs.items()})

    def _linear(self, name: str, x: Tensor) -> Tensor:
        self._builder.scope = name
        y = self._builder.matmul(x, self._weights[f"{name}.weight"])
        bias = self._weights.get(f"{name}.bias")
        return self._builder.apply("Add", y, bias) if bias else y

    def _norm(self, name: str, x: Tensor) -> Tensor:
        self._builder.scope = name
        y = self._builder.emit("RMSNormalization", [x], x.shape, axis=2, epsilon=self._config.epsilon)
        return self._builder.apply("Mul", y, self._weights[f"{name}.weight"])

    def _feed_forward(self, name: str, x: Tensor) -> Tensor:
        gate = self._builder.apply("Swish", self._linear(f"{name}.gate_proj", x), alpha=1.0)
        gated = self._builder.apply("Mul", self._linear(f"{name}.up_proj", x), gate)
        return self._linear(f"{name}.down_proj", gated)

    def _attention(self, name: str, x: Tensor, layer: int) -> Tensor:
        builder = self._builder
        q = self._rotated(f"{name}.q_rotary", self._linear(f"{name}.q_proj", x))
        q = builder.transpose(q, (0, 2, 1, 3))
        k = self._cached(f"key_{layer}", self._rotated(f"{name}.k_rotary", self._linear(f"{name}.k_proj", x)))
        v = self._cached(f"value_{layer}", self._linear(f"{name}.v_proj", x))
        builder.scope = name
        y = builder.emit("Attention", [q, k, v, *self._masks], q.shape, scale=self._config.head_size**-0.5)
        y = builder.reshape(builder.transpose(y, (0, 2, 1, 3)), (1, self._tokens, -1))
        return self._linear(f"{name}.o_proj", y)

    def _rotated(self, name: str, x: Tensor) -> Tensor:
        self._builder.scope = name
        x = self._builder.reshape(x, (1, self._tokens, -1, self._config.head_size))
        return self._builder.emit("RotaryEmbedding", [x, *self._tables], x.shape, interleaved=False)

    def _cached(self, name: str, new: Tensor) -> Tensor:
        """Gives out the new rows, and returns all the rows by head.

        Attention reads the new ones as they are stored, so a token's keys are the same now as later.
        """
        builder = self._builder
        builder.scope = name
        rows = self._outputs[name] = builder.cast(builder.reshape(new, (self._tokens, -1)), BFLOAT16)
        if self._past:
            past = self._inputs[f"past_{name}"] = Tensor(
                f"past_{name}", (self._past, rows.shape[1]), BFLOAT16
            )
            rows = builder.concat([past, rows], 0)
        by_token = (1, rows.shape[0], self._config.groups, self._config.head_size)
        return builder.transpose(builder.reshape(builder.cast(rows, np.float32), by_token), (0, 2, 1, 3))
