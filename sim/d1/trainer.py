"""Trains a multilayer perceptron on a device. docs/guides/training.md is the manual."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.d1.isa import LANES
from ...hw.numeric.formats import BIASES, FORMATS, Format, Rounding
from ..golden import formats
from ..golden.training import Recipe
from ..runtime.errors import DeviceError
from ..runtime.sizes import footprint
from .buffers import Buffer
from .device import Device
from .kernels.common import FLOAT_BYTES, LONG, SOURCES, check_fits, floats, reals
from .kernels.operands import Clipping, Encoding, element_bytes, with_clipping
from .machine.base import DEFAULT_MAX_CYCLES
from .report import Run
from .types import Floats

ROUNDINGS = {each.name.lower(): each.value for each in Rounding}


def _sizes(recipe: Recipe, size: int) -> dict[str, list[int]]:
    """The bytes of each buffer, by what it is for, if an operand's element has `size`."""
    batch, layers = recipe.batch, [rows * columns for rows, columns in pairwise(recipe.widths)]
    widest = batch * max(recipe.widths[1:])
    strips = [batch * max(recipe.widths), max(widest, *layers)]
    return {
        "state": [sum(layers) * FLOAT_BYTES] * 3,
        "sums": [widest * FLOAT_BYTES],
        "work": [count * size for count in (widest, *strips)],
        "activations": [batch * width * size for width in recipe.widths[1:-1]],
        "weights": [count * size for count in layers],
    }


def sram_bytes(recipe: Recipe, samples: int) -> dict[str, int]:
    """What a node holds in a pass over `samples` of its own, apart from the program. Any format will do."""
    size = FORMATS[Format[recipe.format.upper()]].bits // 8
    sizes = {name: footprint(each) for name, each in _sizes(recipe, size).items()}
    return {
        "FP32 weights, gradients and velocities": sizes.pop("state"),
        "operands and sums": sum(sizes.values()),
        "samples": samples * (recipe.widths[0] * size + recipe.widths[-1] * FLOAT_BYTES),
    }


def input_bias(inputs: Floats, format: str) -> int:
    """The exponent bias at which the host encodes a pass's inputs.

    A CFloat8's leaves one binade of headroom above the greatest magnitude, as train.c does for the tensors
    that it rounds itself.
    """
    spec = FORMATS[Format[format.upper()]]
    if not spec.configurable:
        return spec.bias
    greatest = float(np.abs(inputs).max())
    if greatest == 0:
        return BIASES[-1]
    exponent = math.frexp(greatest)[1] - 1
    top_field = (1 << spec.exponent_bits) - 1
    return min(max(top_field - 1 - exponent, BIASES[0]), BIASES[-1])


def _check(recipe: Recipe) -> None:
    if not isinstance(recipe, Recipe):
        raise DeviceError(f"recipe must be a Recipe, not {type(recipe).__name__}")
    sizes = recipe.sizes if isinstance(recipe.sizes, tuple | list) else ()
    if len(sizes) < 2 or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise DeviceError(f"sizes must be two or more positive integers, not {recipe.sizes!r}")
    if not (isinstance(recipe.batch, Integral) and recipe.batch > 0 and recipe.batch % LANES == 0):
        raise DeviceError(f"batch must be a positive multiple of {LANES}, not {recipe.batch!r}")
    if recipe.rounding not in tuple(ROUNDINGS):
        raise DeviceError(f"rounding must be {' or '.join(ROUNDINGS)}, not {recipe.rounding!r}")
    if not (isinstance(recipe.momentum, Real) and 0 <= recipe.momentum < 1):
        raise DeviceError(f"momentum must be from 0 to under 1, not {recipe.momentum!r}")
    if not (isinstance(recipe.seed, Integral) and recipe.seed >= 0):
        raise DeviceError(f"seed must be a whole number, not {recipe.seed!r}")


class Trainer:
    """Every node has a copy of the network, which stays in its SRAM. Arrays are by node, sample and unit.

    `runs` has the figures of each call. A call that fails leaves the network as it was.
    """

    def __init__(self, device: Device, recipe: Recipe, *, max_cycles: int = DEFAULT_MAX_CYCLES) -> None:
        _check(recipe)
        self.recipe, self._device, self._max_cycles, self._passes = recipe, device, max_cycles, 0
        self.runs: list[Run] = []
        sizes = _sizes(recipe, element_bytes(recipe.format))
        check_fits(device, f"a network of {recipe.sizes}", sum(map(footprint, sizes.values())))
        buffers = {name: [device.empty(size, np.uint8) for size in each] for name, each in sizes.items()}
        self._weights = buffers["state"][0]
        self._weights.write(
            np.concatenate([each.ravel() for each in recipe.initial_weights()]).view(np.uint8)
        )
        self._network = device.buffer(self._describe(buffers))

    def fit(self, inputs: ArrayLike, targets: ArrayLike, *, rate: float, share: bool = True) -> Floats:
        """One pass, a step for each batch. Returns the mean loss before each step, by step and node.

        With `share` the nodes sum their gradients in every step. Without it, each learns alone.
        """
        recipe, device = self.recipe, self._device
        inputs, targets = self._array("inputs", inputs, 0), self._array("targets", targets, -1)
        if (samples := inputs.shape[1]) % recipe.batch or targets.shape[1] != samples:
            raise DeviceError(
                f"a pass needs whole batches of {recipe.batch} with a target for each input, "
                f"not {samples} inputs and {targets.shape[1]} targets"
            )
        if not (isinstance(rate, Real) and 0 <= rate < math.inf):
            raise DeviceError(f"rate must be a number from 0 up, not {rate!r}")
        step = rate / (recipe.batch * (len(device.nodes) if share else 1))
        with device.exclusive(), device.scratch():
            given, clipping = self._give(inputs)
            wanted = self._each(recipe.widen_targets(targets))
            losses = device.empty(samples // recipe.batch)
            settings = (recipe.momentum, step, bool(share), ROUNDINGS[recipe.rounding])
            self._run(
                "fit", *given, wanted, losses, *settings, recipe.seed_of(self._passes), inputs=[clipping]
            )
            self._passes += 1
            return floats(losses.read_each().T / (2 * recipe.batch))

    def average(self) -> None:
        """Gives every node the mean of their weights. Each keeps its own velocities."""
        self._run("average", 1 / len(self._device.nodes))

    def predict(self, inputs: ArrayLike) -> Floats:
        """Each node's outputs for its own inputs, of any number. It always rounds to nearest."""
        recipe, inputs = self.recipe, self._array("inputs", inputs, 0)
        with self._device.exclusive(), self._device.scratch():
            (*given, batches), clipping = self._give(inputs)
            outputs = self._device.empty((batches * recipe.batch, recipe.widths[-1]))
            self._run("predict", *given, batches, outputs, inputs=[clipping])
            return outputs.read_each()[:, : inputs.shape[1], : recipe.sizes[-1]]

    def weights(self) -> list[Floats]:
        """For each layer: by node, input and output, at the recipe's `widths`."""
        flat, shapes = self._weights.read_each().view(np.float32), list(pairwise(self.recipe.widths))
        parts = np.split(flat, np.cumsum(np.prod(shapes, axis=1))[:-1], axis=1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]

    def _describe(self, buffers: dict[str, list[Buffer]]) -> NDArray[Any]:
        """train.c's `network`."""
        at = {name: [buffer.address for buffer in each] for name, each in buffers.items()}
        format, shapes = Format[self.recipe.format.upper()], list(pairwise(self.recipe.widths))
        *offsets, parameters = accumulate(map(math.prod, shapes), initial=0)
        spec = FORMATS[format]
        greatest = formats.decode(spec.greatest_code, format, 0 if spec.configurable else None)
        words = [0, format.value, 2**spec.exponent_bits - 1, int(greatest.view(np.uint32))]
        words += [self.recipe.batch, parameters, len(shapes)]
        words += at["state"] + at["sums"] + at["work"]
        for shape, *rest in zip(shapes, offsets, [0, *at["activations"]], at["weights"], strict=True):
            words += [*shape, *rest, 0, 0]
        return np.array(words, LONG)

    def _array(self, name: str, values: ArrayLike, layer: int) -> Floats:
        array, nodes, units = floats(reals(name, values)), len(self._device.nodes), self.recipe.sizes[layer]
        if array.ndim != 3 or array.shape[::2] != (nodes, units):
            raise DeviceError(f"{name} must have the shape ({nodes}, samples, {units}), not {array.shape}")
        if not np.isfinite(array).all():
            raise DeviceError(f"{name} must be finite in FP32")
        return array

    def _each(self, arrays: NDArray[Any]) -> Buffer:
        buffer = self._device.empty(arrays.shape[1:], arrays.dtype)
        buffer.write_each(arrays)
        return buffer

    def _give(self, inputs: Floats) -> tuple[tuple[Buffer, int, int], Clipping]:
        """Their codes in whole batches, their format and the number of batches; and what was clipped."""
        recipe, wide = self.recipe, self.recipe.widen_inputs(inputs)
        encoding = Encoding.choose(wide, recipe.format, input_bias(wide, recipe.format))
        codes, clipping = encoding.encode("inputs", wide)
        codes = np.pad(codes, ((0, 0), (0, -wide.shape[1] % recipe.batch), (0, 0)))
        return (self._each(codes), encoding.entry, codes.shape[1] // recipe.batch), clipping

    def _run(self, function: str, *arguments: Any, inputs: Sequence[Clipping] = ()) -> None:
        source, limit = SOURCES / "train.c", self._max_cycles
        with self._device.exclusive():
            run = self._device.run(source, self._network, *arguments, function=function, max_cycles=limit)
            networks = self._network.read_each()
            clipped = int(networks[:, 0].sum())
            networks[:, 0] = 0
            self._network.write_each(networks)
        warning = (
            f"{clipped:,} weights, activations and errors were NaN, Inf or too large for "
            f"{self.recipe.format} at any bias, and were clipped: lower the rate, or scale the data"
        )
        self.runs.append(with_clipping(run, *inputs, Clipping(clipped, [warning] * bool(clipped))))
