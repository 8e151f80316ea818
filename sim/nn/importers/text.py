"""Turns a text into a model's inputs, and tokens back into a text."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

from ..graph import Array, ModelError
from .llama import LlamaSource
from .repository import checked, first_line, read_json
from .source import Source


def text_inputs(source: Source, text: str) -> dict[str, Array]:
    """One sequence, of the text as it is: no chat template is applied.

    It is padded only if the model's inputs have a fixed length and a mask, and it is never cut short.
    """
    if "input_ids" not in source.inputs:
        raise ModelError(f"{source.name} takes no text: it has no input_ids, but {', '.join(source.inputs)}")
    if not isinstance(text, str) or any("\ud800" <= character <= "\udfff" for character in text):
        raise ModelError("the text must be a string of valid Unicode")
    encoding = _tokenizer(source).encode(text, padding=None, truncation=None)
    count = len(encoding.ids)
    if count == 0:
        raise ModelError("the text is empty")
    fixed = (source.inputs["input_ids"].shape or ("?",))[-1]
    length = fixed if isinstance(fixed, int) else count
    if count > (limit := fixed if isinstance(fixed, int) else _limit(source) or count):
        raise ModelError(f"the text has {count} tokens, and {source.name} takes at most {limit}")
    if count < length and "attention_mask" not in source.inputs:
        raise ModelError(f"the text has {count} tokens, and {source.name} takes exactly {length}")
    rows = {
        "input_ids": encoding.ids,
        "attention_mask": [1] * count,
        "token_type_ids": encoding.type_ids,
        "position_ids": list(range(count)),
    }
    inputs = {}
    for name, spec in source.inputs.items():
        if name in rows:
            row = np.pad(np.array(rows[name], spec.dtype), (0, length - count))
            inputs[name] = row if spec.shape and len(spec.shape) == 1 else row[None]
        elif name.startswith("past_key_values.") and spec.shape and len(spec.shape) == 4:
            # An exported decoder starts from an empty cache of [batch, heads, past, size].
            _, heads, past, size = spec.shape
            if isinstance(heads, int) and isinstance(past, str) and isinstance(size, int):
                inputs[name] = np.zeros((1, heads, 0, size), spec.dtype)
    return source.check(inputs)


def detokenise(source: Source, ids: Iterable[int] | Array) -> str:
    """Special tokens, such as the one that ends a text, are left out."""
    tokens = np.ravel(ids if isinstance(ids, np.ndarray) else list(ids)).tolist()
    if not all(isinstance(token, int) and 0 <= token < 1 << 32 for token in tokens):
        raise ModelError("tokens must be whole numbers, and not negative")
    return _tokenizer(source).decode(tokens)


def _limit(source: Source) -> int | None:
    if isinstance(source, LlamaSource):
        return source.config.positions
    config = read_json(source.file("config.json"))
    limits = (
        config.get("max_position_embeddings"),
        config.get("n_positions"),
        read_json(source.file("tokenizer_config.json")).get("model_max_length"),
    )
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def _tokenizer(source: Source) -> CompiledTokenizer:
    path = source.file("tokenizer.json")
    if path is None:
        what = "has no tokenizer.json, which a text needs"
        raise source.repository.lacks(what) if source.repository else ModelError(f"{source.name} {what}")
    return _compile(checked(path).resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _compile(path: Path, modified: int) -> CompiledTokenizer:
    try:
        return Tokenizer.from_file(str(path)).compile()
    except Exception as error:  # The library raises nothing more exact.
        raise ModelError(f"{path} is damaged: {first_line(error)}") from None
