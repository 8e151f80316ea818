"""Expresses each ONNX operator in the kinds that a graph has."""

from collections.abc import Mapping

from . import (
    attention,
    constants,
    elementwise,
    indexing,
    movements,
    normalisation,
    products,
    reductions,
    windows,
)
from .node import Converter

CONVERTERS: Mapping[str, Converter] = {
    kind: converter
    for module in (
        attention,
        constants,
        elementwise,
        indexing,
        movements,
        normalisation,
        products,
        reductions,
        windows,
    )
    for kind, converter in module.CONVERTERS.items()
}
"""The supported operators. So is any other that ONNX defines as a function of these."""
