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
from .kernels.common import FLOAT_BYTES, LONG, SOURCES, as_float32, as_reals, check_fits
from .kernels.operands import Clipping, Encoding, element_bytes, with_clipping
from .machine.base import DEFAULT_MAX_CYCLES
from .report import Run
from .types import Floats

ROUNDINGS = {each.name.lower(): each.value for each in Rounding}


def _buffer_sizes(recipe: Recipe, size: int) -> dict[str, list[int]]:
    """The bytes of each buffer, grouped by what it is for. `size` is the bytes in an operand's element."""
    batch = recipe.batch
    layers = [rows * columns for rows, columns in pairwise(recipe.widths)]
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
    sizes = {name: footprint(each) for name, each in _buffer_sizes(recipe, size).items()}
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
    """Data-parallel SGD with momentum. Every node has a copy of the network, which stays in its SRAM.

    Arrays are indexed by node, sample and unit. `runs` has the figures of each call. A call that fails leaves
    the network as it was.
    """

    def __init__(self, device: Device, recipe: Recipe, *, max_cycles: int = DEFAULT_MAX_CYCLES) -> None:
        _check(recipe)
        self.recipe = recipe
        self._device = device
        self._max_cycles = max_cycles
        self._passes = 0
        self.runs: list[Run] = []
        sizes = _buffer_sizes(recipe, element_bytes(recipe.format))
        check_fits(device, f"a network of {recipe.sizes}", sum(map(footprint, sizes.values())))
        buffers = {name: [device.empty(size, np.uint8) for size in each] for name, each in sizes.items()}
        self._weights = buffers["state"][0]
        self._weights.write(
            np.concatenate([each.ravel() for each in recipe.initial_weights()]).view(np.uint8)
        )
        self._network = device.buffer(self._network_struct(buffers))

    def fit(self, inputs: ArrayLike, targets: ArrayLike, *, rate: float, share: bool = True) -> Floats:
        """One pass, a step for each batch. Returns the mean loss before each step, by step and node.

        With `share` the nodes sum their gradients in every step. Without it, each learns alone.
        """
        recipe = self.recipe
        device = self._device
        inputs = self._checked_array("inputs", inputs, 0)
        targets = self._checked_array("targets", targets, -1)
        if (samples := inputs.shape[1]) % recipe.batch or targets.shape[1] != samples:
            raise DeviceError(
                f"a pass needs whole batches of {recipe.batch} with a target for each input, "
                f"not {samples} inputs and {targets.shape[1]} targets"
            )
        if not (isinstance(rate, Real) and 0 <= rate < math.inf):
            raise DeviceError(f"rate must be a number from 0 up, not {rate!r}")
        step = rate / (recipe.batch * (len(device.nodes) if share else 1))
        with device.exclusive(), device.scratch():
            given, clipping = self._encode_inputs(inputs)
            wanted = self._scatter(recipe.widen_targets(targets))
            losses = device.empty(samples // recipe.batch)
            settings = (recipe.momentum, step, bool(share), ROUNDINGS[recipe.rounding])
            self._run(
                "fit", *given, wanted, losses, *settings, recipe.seed_of(self._passes), inputs=[clipping]
            )
            self._passes += 1
            return as_float32(losses.read_each().T / (2 * recipe.batch))

    def average(self) -> None:
        """Gives every node the mean of their weights. Each keeps its own velocities."""
        self._run("average", 1 / len(self._device.nodes))

    def predict(self, inputs: ArrayLike) -> Floats:
        """Each node's outputs for its own inputs, of any number. It always rounds to nearest."""
        recipe = self.recipe
        inputs = self._checked_array("inputs", inputs, 0)
        with self._device.exclusive(), self._device.scratch():
            (*given, batches), clipping = self._encode_inputs(inputs)
            outputs = self._device.empty((batches * recipe.batch, recipe.widths[-1]))
            self._run("predict", *given, batches, outputs, inputs=[clipping])
            return outputs.read_each()[:, : inputs.shape[1], : recipe.sizes[-1]]

    def weights(self) -> list[Floats]:
        """For each layer: by node, input and output, at the recipe's `widths`."""
        flat = self._weights.read_each().view(np.float32)
        shapes = list(pairwise(self.recipe.widths))
        parts = np.split(flat, np.cumsum(np.prod(shapes, axis=1))[:-1], axis=1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]

    def _network_struct(self, buffers: dict[str, list[Buffer]]) -> NDArray[Any]:
        """The words of train.c's `network`. The first is its count of clipped values."""
        addresses = {name: [buffer.address for buffer in group] for name, group in buffers.items()}
        format = Format[self.recipe.format.upper()]
        spec = FORMATS[format]
        greatest = formats.decode(spec.greatest_code, format, 0 if spec.configurable else None)
        shapes = list(pairwise(self.recipe.widths))
        *offsets, parameters = accumulate(map(math.prod, shapes), initial=0)

        words = [0, format.value, 2**spec.exponent_bits - 1, int(greatest.view(np.uint32))]
        words += [self.recipe.batch, parameters, len(shapes)]
        words += addresses["state"] + addresses["sums"] + addresses["work"]
        inputs = [0, *addresses["activations"]]  # The first layer's are an argument of each call.
        for shape, offset, layer_inputs, weights in zip(
            shapes, offsets, inputs, addresses["weights"], strict=True
        ):
            words += [*shape, offset, layer_inputs, weights, 0, 0]
        return np.array(words, LONG)

    def _checked_array(self, name: str, values: ArrayLike, layer: int) -> Floats:
        array = as_float32(as_reals(name, values))
        nodes = len(self._device.nodes)
        units = self.recipe.sizes[layer]
        if array.ndim != 3 or array.shape[::2] != (nodes, units):
            raise DeviceError(f"{name} must have the shape ({nodes}, samples, {units}), not {array.shape}")
        if not np.isfinite(array).all():
            raise DeviceError(f"{name} must be finite in FP32")
        return array

    def _scatter(self, arrays: NDArray[Any]) -> Buffer:
        """A buffer in which node n holds `arrays[n]`."""
        buffer = self._device.empty(arrays.shape[1:], arrays.dtype)
        buffer.write_each(arrays)
        return buffer

    def _encode_inputs(self, inputs: Floats) -> tuple[tuple[Buffer, int, int], Clipping]:
        """Puts the inputs on the nodes, padded to whole batches.

        Gives the kernel's arguments for them (their buffer, their format and the number of batches), and what
        was clipped.
        """
        recipe = self.recipe
        wide = self.recipe.widen_inputs(inputs)
        encoding = Encoding.choose(wide, recipe.format, input_bias(wide, recipe.format))
        codes, clipping = encoding.encode("inputs", wide)
        codes = np.pad(codes, ((0, 0), (0, -wide.shape[1] % recipe.batch), (0, 0)))
        return (self._scatter(codes), encoding.entry, codes.shape[1] // recipe.batch), clipping

    def _run(self, function: str, *arguments: Any, inputs: Sequence[Clipping] = ()) -> None:
        """Calls a function of train.c, and then reads and clears each node's count of clipped values."""
        source = SOURCES / "train.c"
        limit = self._max_cycles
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
        on_device = Clipping(clipped, [warning] if clipped else [])
        self.runs.append(with_clipping(run, *inputs, on_device))
