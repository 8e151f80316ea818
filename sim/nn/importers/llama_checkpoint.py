"""Reads the settings and the weights of a Llama-family model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf, pi
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ..graph import BFLOAT16, Array, ModelError, Shape, Tensor
from ..passes.folding import read_only
from .repository import Repository, checked, first_line, read_json

FAMILY = ("llama", "mistral", "qwen2")

_FLOAT32 = np.dtype(np.float32)
_MAX_HEAD_SIZE = 1 << 16


@dataclass(frozen=True, eq=False)
class LlamaConfig:
    layers: int
    width: int
    inner_width: int
    heads: int
    groups: int
    head_size: int
    vocabulary: int
    positions: int
    epsilon: float
    frequencies: Array
    """RoPE's angle for each pair of a head's elements, in radians a position."""
    is_tied: bool
    end_tokens: frozenset[int]


def read_config(repository: Repository) -> LlamaConfig:
    path = repository.file("config.json")
    if path is None:
        raise repository.lacks("has weights, but no config.json")
    config = read_json(path)
    if (family := config.get("model_type") or config.get("architecture")) not in FAMILY:
        raise repository.lacks(
            f"has no ONNX file, and is a {family} model, where only {', '.join(FAMILY)} "
            "can be built from safetensors: export it to ONNX"
        )
    for key, supported in (
        ("hidden_act", "silu"),
        ("quantization_config", None),
        ("partial_rotary_factor", 1),
    ):
        if config.get(key, supported) not in (supported, None):
            raise ModelError(f"{path} sets {key}, and only {supported or 'a model without it'} is supported")
    settings = _Settings(str(path), config)
    width = settings.count("hidden_size")
    heads = settings.count("num_attention_heads")
    groups = settings.count("num_key_value_heads", heads)
    head_size = settings.count("head_dim", width // heads)
    if heads % groups or head_size % 2 or head_size > _MAX_HEAD_SIZE:
        raise ModelError(
            f"{path} is damaged: there cannot be {heads} heads of {head_size} in {groups} groups"
        )
    positions = settings.count("max_position_embeddings", 2048)
    if config.get("use_sliding_window", family == "mistral"):
        # Up to the window's length, the window hides nothing.
        positions = min(positions, settings.count("sliding_window", positions))
    ends = [
        each.get("eos_token_id") for each in (config, read_json(repository.file("generation_config.json")))
    ]
    return LlamaConfig(
        layers=settings.count("num_hidden_layers"),
        width=width,
        inner_width=settings.count("intermediate_size"),
        heads=heads,
        groups=groups,
        head_size=head_size,
        vocabulary=settings.count("vocab_size"),
        positions=positions,
        epsilon=settings.number("rms_norm_eps", 1e-6),
        frequencies=_frequencies(settings, head_size),
        is_tied=bool(config.get("tie_word_embeddings")),
        end_tokens=frozenset(
            token
            for end in ends
            for token in (end if isinstance(end, list) else [end])
            if isinstance(token, int)
        ),
    )


@dataclass(frozen=True)
class _Settings:
    file: str
    values: Mapping[str, Any]

    def number(self, key: str, default: float | None = None) -> float:
        value = default if self.values.get(key) is None else self.values[key]
        if not isinstance(value, int | float) or not 0 < value < inf:
            raise ModelError(f"{self.file} must give {key} as a positive number, not {value!r}")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if not isinstance(value := self.number(key, default), int):
            raise ModelError(f"{self.file} must give {key} as a whole number, not {value!r}")
        return value


def _frequencies(settings: _Settings, head_size: int) -> Array:
    scaling = settings.values.get("rope_parameters") or settings.values.get("rope_scaling") or {}
    if not isinstance(scaling, dict):
        raise ModelError(f"{settings.file} is damaged: its RoPE scaling is {scaling!r}")
    rope = _Settings(settings.file, scaling)
    base = rope.number("rope_theta", settings.number("rope_theta", 10000))
    frequencies = float(base) ** -(np.arange(0, head_size, 2) / head_size)
    match kind := scaling.get("rope_type", scaling.get("type", "default")):
        case "default":
            return frequencies
        case "linear":
            return frequencies / rope.number("factor")
        case "llama3":
            # Slow rotations are slowed by the factor, fast ones are kept, and those between are blended.
            turns = frequencies * rope.number("original_max_position_embeddings") / (2 * pi)
            limits = [rope.number("low_freq_factor"), rope.number("high_freq_factor")]
            return frequencies * np.interp(turns, limits, [1 / rope.number("factor"), 1])
    raise ModelError(
        f"{settings.file} asks for {kind} RoPE scaling, and only linear and llama3 are supported"
    )


def read_weights(repository: Repository, config: LlamaConfig) -> dict[str, Tensor]:
    """By their names in the file. A projection's is a transposed view, to be a `MatMul`'s second input."""
    stored = _read_tensors(repository)
    if "lm_head.weight" in stored and config.is_tied:
        del stored["lm_head.weight"]
    weights = {}
    for name, shape in _shapes(config):
        value = stored.pop(name, None)
        if value is None and name == "lm_head.weight" and config.is_tied:
            value = weights["model.embed_tokens.weight"].value
        if value is None and name.endswith(".bias"):
            continue
        if value is None:
            raise repository.lacks(f"lacks the weight {name}")
        if value.shape != shape:
            raise repository.lacks(
                f"has {name} as {list(value.shape)}, and its config.json says {list(shape)}"
            )
        value = value if name == "model.embed_tokens.weight" else value.T
        weights[name] = Tensor(name, value.shape, _FLOAT32, value)
    if extra := sorted(name for name in stored if not name.endswith("inv_freq")):
        raise repository.lacks(f"has a weight that a Llama does not use: {extra[0]}")
    return weights


def _shapes(config: LlamaConfig) -> Iterator[tuple[str, Shape]]:
    width = config.width
    queries = config.heads * config.head_size
    keys = config.groups * config.head_size
    projections = {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (config.inner_width, width),
        "mlp.up_proj": (config.inner_width, width),
        "mlp.down_proj": (width, config.inner_width),
    }
    yield "model.embed_tokens.weight", (config.vocabulary, width)
    for layer in range(config.layers):
        for name in ("input_layernorm", "post_attention_layernorm"):
            yield f"model.layers.{layer}.{name}.weight", (width,)
        for name, shape in projections.items():
            yield f"model.layers.{layer}.{name}.weight", shape
            yield f"model.layers.{layer}.{name}.bias", shape[:1]
    yield "model.norm.weight", (width,)
    yield "lm_head.weight", (config.vocabulary, width)


def _read_tensors(repository: Repository) -> dict[str, Array]:
    if whole := repository.file("model.safetensors"):
        files = {"model.safetensors": checked(whole)}
    else:
        index = read_json(repository.file("model.safetensors.index.json")).get("weight_map")
        if not isinstance(index, dict):
            raise repository.lacks("has no model.safetensors that can be read, nor a sound index of shards")
        files = {file: repository.data(file) for file in sorted(set(map(str, index.values())))}
    tensors = {}
    for file, path in files.items():
        try:
            with safe_open(path, "numpy") as stored:
                for name in stored.keys():  # noqa: SIM118 - it is not a dictionary
                    if (dtype := stored.get_slice(name).get_dtype()) not in ("BF16", "F16", "F32"):
                        raise repository.lacks(
                            f"has {name} in {dtype}, and only BF16, F16 and F32 are supported"
                        )
                    value = stored.get_tensor(name)
                    tensors[name] = read_only(
                        value if value.dtype == BFLOAT16 else np.asarray(value, _FLOAT32)
                    )
        except SafetensorError as error:
            raise ModelError(
                f"{file} of {repository.name} is damaged or cut short: {first_line(error)}"
            ) from None
    return tensors
