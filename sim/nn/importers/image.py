"""Turns a picture into a model's input."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..graph import Array, ModelError
from ..passes.builder import is_float
from .repository import first_line, read_json
from .source import Source

PREPROCESSING = "pretrained_cfg"
"""The key of timm's settings in its config.json. An ONNX file's metadata may hold them as JSON under it."""

_MAX_SIDE = 8192
_CHANNELS = (1, 3)


@dataclass(frozen=True)
class _Recipe:
    """The defaults are ImageNet's convention."""

    size: tuple[int, int] = (224, 224)
    """Height and width, unless the model's input fixes them."""
    crop: float = 0.875
    """The part of the resized picture's side that is kept."""
    keeps_aspect: bool = True
    resample: Image.Resampling = Image.Resampling.BILINEAR
    scale: float = 1 / 255
    mean: Any = (0.485, 0.456, 0.406)
    deviation: Any = (0.229, 0.224, 0.225)


def image_inputs(source: Source, path: str | Path) -> dict[str, Array]:
    """A batch of one picture. An input of integers gets the pixels as they are, from 0 to 255."""
    required = {name: spec for name, spec in source.inputs.items() if not spec.optional}
    name, spec = next(iter(required.items()), ("", None))
    if len(required) != 1 or spec is None or len(shape := spec.shape or "????") != 4:
        wanted = ", ".join(f"{name} ({spec})" for name, spec in required.items())
        raise ModelError(f"{source.name} takes no picture, which is one input with four axes, but {wanted}")
    is_channels_last = shape[3] in _CHANNELS and shape[1] not in _CHANNELS
    channels, *sides = (shape[3], *shape[1:3]) if is_channels_last else shape[1:]
    if isinstance(channels, int) and channels not in _CHANNELS:
        raise ModelError(f"{source.name} takes {channels} channels, and a picture has 1 or 3")
    picture = _read(Path(path)).convert("L" if channels == 1 else "RGB")
    try:
        recipe = _recipe(source)
        height, width = (
            side if isinstance(side, int) else own for side, own in zip(sides, recipe.size, strict=True)
        )
        pixels = np.atleast_3d(np.asarray(_fitted(picture, replace(recipe, size=(height, width)))))
        if is_float(spec.dtype):
            mean, deviation = (np.array(each, np.float64) for each in (recipe.mean, recipe.deviation))
            if channels == 1:
                mean, deviation = mean.mean(), deviation.mean()
            pixels = (pixels * recipe.scale - mean) / deviation
    except ModelError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError) as error:
        raise ModelError(f"the picture settings of {source.name} are damaged: {first_line(error)}") from None
    return source.check({name: (pixels if is_channels_last else pixels.transpose(2, 0, 1))[None].copy()})


def _read(path: Path) -> Image.Image:
    """Upright, in 8 bits, and with white behind what is transparent."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
        if picture.mode.startswith("I;16"):  # Converting would clip, and not scale.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        return picture.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise ModelError(f"cannot read the picture {path}: {reason}") from None


def _recipe(source: Source) -> _Recipe:
    if PREPROCESSING in source.metadata:
        return _timm_recipe(json.loads(source.metadata[PREPROCESSING]))
    if settings := read_json(source.file("preprocessor_config.json")):
        return _transformers_recipe(settings)
    return _timm_recipe(read_json(source.file("config.json")).get(PREPROCESSING, {}))


def _timm_recipe(settings: dict[str, Any]) -> _Recipe:
    usual = _Recipe()
    height, width = settings.get("input_size", usual.size)[-2:]
    return _Recipe(
        size=(height, width),
        crop=settings.get("crop_pct", usual.crop),
        keeps_aspect=settings.get("crop_mode") != "squash",
        resample=Image.Resampling[settings.get("interpolation", "bilinear").upper()],
        mean=settings.get("mean", usual.mean),
        deviation=settings.get("std", usual.deviation),
    )


def _transformers_recipe(settings: dict[str, Any]) -> _Recipe:
    def sides(size: Any) -> tuple[int, int]:
        if not isinstance(size, dict):
            return size, size
        return sides(size["shortest_edge"]) if "shortest_edge" in size else (size["height"], size["width"])

    usual = _Recipe()
    size = settings.get("size", 224)
    resized = kept = sides(size)
    crop = settings.get("crop_pct") or 1
    is_cropped = settings.get("do_center_crop") and "crop_size" in settings
    if is_cropped:
        kept = sides(settings["crop_size"])
        crop = kept[0] / resized[0]
    normalises = settings.get("do_normalize", True)
    return _Recipe(
        size=kept,
        crop=crop,
        keeps_aspect="shortest_edge" in size if isinstance(size, dict) else crop != 1 or bool(is_cropped),
        resample=Image.Resampling(settings.get("resample", usual.resample)),
        scale=settings.get("rescale_factor", usual.scale) if settings.get("do_rescale", True) else 1,
        mean=settings.get("image_mean", usual.mean) if normalises else 0,
        deviation=settings.get("image_std", usual.deviation) if normalises else 1,
    )


def _fitted(picture: Image.Image, recipe: _Recipe) -> Image.Image:
    """Resizes and crops in one step, so that a long, thin picture is not first blown up whole."""
    height, width = recipe.size
    if not 0 < min(height, width) <= max(height, width) <= _MAX_SIDE or not 0 < recipe.crop <= 1:
        raise ValueError(f"they ask for {height}×{width} pixels, from {recipe.crop} of the picture")
    across, down = int(width / recipe.crop), int(height / recipe.crop)
    if recipe.keeps_aspect:
        zoom = max(across / picture.width, down / picture.height)
        across, down = max(across, int(picture.width * zoom)), max(down, int(picture.height * zoom))
    left, top = round((across - width) / 2), round((down - height) / 2)
    box = (
        left * picture.width / across,
        top * picture.height / down,
        (left + width) * picture.width / across,
        (top + height) * picture.height / down,
    )
    return picture.resize((width, height), recipe.resample, box)
