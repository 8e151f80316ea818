"""Continues a text with a language model, one launch for each token."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from ..d1.launcher import Launcher
from ..runtime.arguments import as_integer
from .graph import BFLOAT16, Array, ModelError
from .importers import LlamaSource
from .model import Model
from .report import Report


class Token(NamedTuple):
    id: int
    logits: Array
    report: Report
    """Of the launch that chose it. The first token's has the whole prompt."""


def generate(
    model: Model,
    device: Launcher,
    prompt: Sequence[int] | Array,
    tokens: int,
    *,
    backend: str = "rtl",
    **options: Any,
) -> Iterator[Token]:
    """Chooses the likeliest token each time, up to `tokens` of them, or until the model ends its text.

    On the RTL, the keys and values stay in the device's DRAM from one launch to the next. `options` are those
    of `Model.run`.
    """
    source = model.source
    if not isinstance(source, LlamaSource):
        raise ModelError(
            f"{source.name} cannot continue a text: that needs a Llama-family model's safetensors"
        )
    ids = source.check({"input_ids": np.reshape(prompt, (1, -1))})["input_ids"]
    tokens = as_integer("tokens", tokens, 1, source.max_position + 2 - ids.size)
    return _tokens(Model(source.last_only(), model.constants), source, device, ids, tokens, backend, options)


def _tokens(
    model: Model,
    source: LlamaSource,
    device: Launcher,
    ids: Array,
    count: int,
    backend: str,
    options: dict[str, Any],
) -> Iterator[Token]:
    names = [name for name in model.outputs if f"past_{name}" in model.inputs]
    shape = (ids.size + count - 1, source.cache_width)
    with ExitStack() as stack:
        cache: dict[str, Any] = {}
        for number, name in enumerate(names):
            if backend == "rtl":
                port = number % len(device.dram.rows) if device.dram else 0
                cache[name] = device.dram_empty(shape, BFLOAT16, port)
                stack.callback(cache[name].free)
            else:
                cache[name] = np.zeros(shape, BFLOAT16)
        past = 0
        for _ in range(count):
            rows = slice(past, past + ids.size)
            inputs = {"input_ids": ids, **{f"past_{name}": cache[name][:past] for name in names if past}}
            into = {name: cache[name][rows] for name in names if backend == "rtl"}
            outputs, report = model.run(device, inputs, backend=backend, into=into, **options)
            for name in set(names) - set(into):
                cache[name][rows] = outputs[name]
            past, ids = rows.stop, outputs["next_token"]
            yield Token(ids.item(), outputs["logits"].ravel(), report)
            if ids.item() in source.end_tokens:
                return
