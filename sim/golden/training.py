"""Data-parallel training of a multilayer perceptron: as sw/d1/kernels/train.c does it, or in plain FP32."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...hw.d1.isa import LANES
from ...hw.numeric.formats import BIASES, FORMATS, FP32, Format
from . import formats, random_source
from .matmul import matmul
from .vector_math import Floats, fma, multiply, subtract

SEED_STEP = 0x1_0000
"""From one pass's seeds to the next's. Node n adds n."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Hidden layers are ReLU, the last is linear, and the loss is half the squared error."""

    sizes: tuple[int, ...]
    """Of the inputs, each hidden layer and the outputs."""
    format: str = "bfloat16"
    """Of every operand of a product: the inputs, weights, activations and errors."""
    rounding: str = "nearest"
    batch: int = 32
    """Samples a step on each node."""
    momentum: float = 0.9
    seed: int = 0

    @property
    def widths(self) -> list[int]:
        """The layers' sizes, padded to whole tiles.

        All but the outputs have one more unit, which starts as 1 and so gives the biases.
        """
        units = [size + 1 for size in self.sizes[:-1]] + [self.sizes[-1]]
        return [size + -size % LANES for size in units]

    def initial_weights(self) -> list[Floats]:
        rng = np.random.default_rng(self.seed)
        layers = []
        for number, (shape, (fan_in, fan_out)) in enumerate(
            zip(pairwise(self.widths), pairwise(self.sizes), strict=True), 2
        ):
            weights = np.zeros(shape, np.float32)
            layers.append(weights)
            weights[:fan_in, :fan_out] = rng.normal(0, fan_in**-0.5, (fan_in, fan_out))
            if number < len(self.sizes):
                weights[fan_in, fan_out] = 1
        return layers

    def widen_inputs(self, inputs: ArrayLike) -> Floats:
        wide = _widen(inputs, self.widths[0])
        wide[..., self.sizes[0]] = 1
        return wide

    def widen_targets(self, targets: ArrayLike) -> Floats:
        return _widen(targets, self.widths[-1])

    def seed_of(self, passes: int) -> int:
        """The seed of node 0's stochastic rounding, after that many passes."""
        return (self.seed + passes * SEED_STEP) % (1 << 32)


def _widen(values: ArrayLike, width: int) -> Floats:
    array = np.asarray(values, np.float32)
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])])


def tensor_bias(values: Floats, format: str) -> int:
    """Per-tensor scaling: the exponent bias that puts the greatest magnitude in the last binade but one.

    A format with a fixed bias gives that.
    """
    spec = FORMATS[Format[format.upper()]]
    exponent = (int(np.abs(values).view(np.uint32).max()) >> FP32.fraction_bits) - FP32.bias
    chosen = np.clip(2**spec.exponent_bits - 2 - exponent, BIASES[0], BIASES[-1])
    return int(chosen) if spec.configurable else spec.bias


class _Tensor(NamedTuple):
    values: Floats
    bias: int | None

    @property
    def T(self) -> "_Tensor":
        return _Tensor(self.values.T, self.bias)


class _Arithmetic:
    """One node's rounding and products for one pass, with its stream of random draws."""

    def __init__(self, format: str, seed: int | None) -> None:
        self._format = format
        self._seed = seed
        self._counts = count()

    def round(self, values: Floats) -> _Tensor:
        if self._format == "float32":
            return _Tensor(values, None)
        bias = tensor_bias(values, self._format)
        draws = None
        if self._seed is not None:
            counts = list(islice(self._counts, values.size // LANES))
            draws = random_source.draws(self._seed, counts, LANES).reshape(values.shape)
        codes, _ = formats.encode_with_draws(values, self._format, bias, draws)
        return _Tensor(formats.decode(codes, self._format, bias), bias)

    def product(self, a: _Tensor, b: _Tensor) -> Floats:
        if self._format == "float32":
            return a.values @ b.values
        return matmul(a.values, b.values, format=self._format, bias=(a.bias, b.bias))

    def forward(self, inputs: _Tensor, layers: list[Floats]) -> tuple[Floats, list[tuple[_Tensor, _Tensor]]]:
        """The outputs, and each layer's inputs and weights as they were rounded."""
        kept = [(inputs, self.round(layers[0]))]
        for weights in layers[1:]:
            # ReLU. Adding 0 turns −0 into +0.
            kept.append((self.round(np.maximum(self.product(*kept[-1]), 0) + 0), self.round(weights)))
        return self.product(*kept[-1]), kept

    def backward(self, errors: Floats, kept: list[tuple[_Tensor, _Tensor]]) -> list[Floats]:
        """Backpropagates the output `errors`, and returns each layer's weight gradient."""
        gradients = []
        for inputs, weights in reversed(kept):
            rounded = self.round(errors)
            gradients.insert(0, self.product(inputs.T, rounded))
            if len(gradients) < len(kept):
                errors = np.where(inputs.values > 0, self.product(rounded, weights.T), np.float32(0))
        return gradients


class Model:
    """Has the methods of `d1.Trainer`, and its results bit for bit. Its format may also be "float32".

    `all_reduce` sums an array over its first axis, in the device's order.
    """

    def __init__(
        self, recipe: Recipe, nodes: int, all_reduce: Callable[[Floats], Floats] = lambda parts: parts.sum(0)
    ) -> None:
        self.recipe = recipe
        self._nodes = nodes
        self._all_reduce = all_reduce
        self._passes = 0
        self._weights = [np.stack([layer] * nodes) for layer in recipe.initial_weights()]
        self._velocities = [np.zeros_like(layer) for layer in self._weights]

    def weights(self) -> list[Floats]:
        return [layer.copy() for layer in self._weights]

    def fit(self, inputs: ArrayLike, targets: ArrayLike, *, rate: float, share: bool = True) -> Floats:
        """One pass of SGD with momentum, with gradients all-reduced if `share`. Returns losses by step and
        node.
        """
        recipe = self.recipe
        nodes = range(self._nodes)
        wanted = self.recipe.widen_targets(targets)
        first = recipe.seed_of(self._passes)
        seeds = [(first + node) % (1 << 32) if recipe.rounding == "stochastic" else None for node in nodes]
        units = [_Arithmetic(recipe.format, seed) for seed in seeds]
        losses = []
        self._passes += 1
        for rows, given in self._batches(inputs):
            runs = [units[n].forward(given[n], [layer[n] for layer in self._weights]) for n in nodes]
            errors = [subtract(outputs, wanted[n, rows]) for n, (outputs, _) in enumerate(runs)]
            gradients = [units[n].backward(errors[n], kept) for n, (_, kept) in enumerate(runs)]
            losses.append([np.square(error).sum() / (2 * recipe.batch) for error in errors])
            step = rate / (recipe.batch * (self._nodes if share else 1))
            for weights, velocity, *parts in zip(self._weights, self._velocities, *gradients, strict=True):
                gradient = self._all_reduce(np.stack(parts)) if share else np.stack(parts)
                velocity[:] = fma(velocity, recipe.momentum, gradient)
                weights[:] = fma(-velocity, step, weights)
        return np.array(losses, np.float32)

    def average(self) -> None:
        """Replaces each node's weights by the mean of all the nodes'."""
        for weights in self._weights:
            weights[:] = multiply(self._all_reduce(weights), 1 / self._nodes)

    def predict(self, inputs: ArrayLike) -> Floats:
        unit = _Arithmetic(self.recipe.format, None)
        outputs = [
            [unit.forward(each, [layer[n] for layer in self._weights])[0] for n, each in enumerate(given)]
            for _, given in self._batches(inputs)
        ]
        return np.concatenate(outputs, axis=1)[:, : np.shape(inputs)[1], : self.recipe.sizes[-1]]

    def _batches(self, inputs: ArrayLike) -> list[tuple[slice, Sequence[_Tensor]]]:
        """The inputs are rounded once, to nearest, with one bias for all. The last batch ends in zeros."""
        size = self.recipe.batch
        wide = self.recipe.widen_inputs(inputs)
        wide = np.pad(wide, ((0, 0), (0, -wide.shape[1] % size), (0, 0)))
        values, bias = _Arithmetic(self.recipe.format, None).round(wide)
        spans = [slice(start, start + size) for start in range(0, wide.shape[1], size)]
        return [(rows, [_Tensor(each[rows], bias) for each in values]) for rows in spans]
