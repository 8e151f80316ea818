"""Imported first, so that an install without the `nn` extra is told how to get it."""

from importlib.util import find_spec

_MODULES = ("huggingface_hub", "ml_dtypes", "onnx", "onnxruntime", "PIL", "safetensors", "tokenizers")

if _missing := [name for name in _MODULES if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"neural networks need {', '.join(_missing)}: "
        "run `make venv-nn`, or install Dojix with its `nn` extra",
        name=_missing[0],
    )
