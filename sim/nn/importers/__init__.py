"""Reads models, and gives their graphs: ONNX files, and Llama-family models from their safetensors."""

from pathlib import Path

import onnx

from ..graph import ModelError
from .image import image_inputs
from .llama import LlamaSource
from .llama_checkpoint import FAMILY
from .onnx_file import OnnxModel, read_onnx
from .onnx_source import OnnxSource
from .operators import CONVERTERS
from .repository import Folder, locate, read_json
from .source import InputSpec, Source
from .text import detokenise, text_inputs

__all__ = [
    "CONVERTERS",
    "InputSpec",
    "LlamaSource",
    "OnnxSource",
    "Source",
    "detokenise",
    "image_inputs",
    "open_source",
    "text_inputs",
]

_ONNX_FILES = ("model.onnx", "onnx/model.onnx")
_SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
_PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl", ".pickle")


def open_source(model: str | Path | onnx.ModelProto, *, prefer_llama: bool = False) -> Source:
    """`model` is an ONNX model or its file, a folder, or a Hugging Face name such as `owner/model`.

    Of a repository that has both, the ONNX file is taken, and not the safetensors. `prefer_llama` takes those
    of a Llama-family model, which is what generating text needs.
    """
    if isinstance(model, onnx.ModelProto):
        name = model.graph.name or "the model"
        return OnnxSource(name, OnnxModel(name, model), None)
    if not isinstance(model, str | Path):
        raise ModelError(
            f"a model is a path, a Hugging Face name or an ONNX model, not {type(model).__name__}"
        )
    name = str(model)
    place = locate(model)
    if isinstance(place, Path):
        if place.suffix in _PICKLES:
            raise ModelError(f"{name} is a pickle, which could run code when read: export the model to ONNX")
        if place.suffix == ".safetensors":
            raise ModelError(f"{name} holds only weights: give its folder, with the config.json in it")
        folder = Folder(place.parent)
        # An export often keeps its ONNX files in a folder of their own, below the tokenizer.
        is_below = place.absolute().parent.name == "onnx" and not folder.file("config.json")
        companions = Folder(place.absolute().parents[1]) if is_below else folder
        return OnnxSource(name, read_onnx(folder, place.name), companions)
    has_weights = any(file in place.names for file in _SAFETENSORS)
    if prefer_llama and has_weights and read_json(place.file("config.json")).get("model_type") in FAMILY:
        return LlamaSource(name, place)
    for file in _ONNX_FILES:
        if file in place.names:
            return OnnxSource(name, read_onnx(place, file), place)
    if has_weights:
        return LlamaSource(name, place)
    raise place.lacks(_what_is_missing(place.names))


def _what_is_missing(names: frozenset[str]) -> str:
    missing = "has no model.onnx, onnx/model.onnx or model.safetensors"
    if others := sorted(name for name in names if name.endswith(".onnx")):
        return f"{missing}: give the path of one of its ONNX files, such as {others[0]}"
    if any(name.endswith(_PICKLES) for name in names):
        return f"{missing}, only pickles, which could run code when read: export the model to ONNX"
    return missing
