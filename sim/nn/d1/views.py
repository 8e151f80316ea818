"""Arrays that steps read and write, and views that rearrange them without moving anything.

A view is a numpy function. The golden back end applies it to an array's values, and the planner to its
elements' addresses. So any rearrangement that numpy can express costs nothing until a step reads it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..graph import BFLOAT16, Array, Shape


class Storage(Enum):
    """How elements lie in memory. In a register, each is 32 bits. A true bool is all ones."""

    FLOAT32 = np.dtype(np.float32)
    BFLOAT16 = BFLOAT16
    FLOAT16 = np.dtype(np.float16)
    INT32 = np.dtype(np.int32)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.value

    @property
    def size(self) -> int:
        return self.value.itemsize


@dataclass(frozen=True, eq=False)
class Stored:
    """An array in the device's memory: an input, a constant, or the result of one step."""

    name: str
    shape: Shape
    storage: Storage
    value: Array | None = field(default=None, repr=False)
    """A constant's elements, in the storage's type."""
    is_padding: bool = False
    """Whether it is a constant whose elements are all equal, and which `Pad` reads the first of."""

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.storage.size


@dataclass(frozen=True, eq=False)
class Moved:
    """`function` of the arrays of `sources`. It may repeat elements or leave some out."""

    function: Callable[..., Array]
    sources: tuple["View", ...]
    shape: Shape


@dataclass(frozen=True, eq=False)
class Windows:
    """The sliding windows of a [batch, *image, channels] array, as [batch, *positions, *taps, channels].

    Unlike a `Moved`, it is read without a copy for each tap: the planner fetches the part of the image that
    a tile needs, and the kernel steps through that.
    """

    source: "View"
    taps: Shape
    strides: Shape
    dilations: Shape

    @property
    def sources(self) -> tuple["View", ...]:
        return (self.source,)

    @property
    def spans(self) -> Shape:
        """The pixels from a window's first tap to its last."""
        return tuple((taps - 1) * step + 1 for taps, step in zip(self.taps, self.dilations, strict=True))

    @property
    def shape(self) -> Shape:
        batch, *image, channels = self.source.shape
        sizes = zip(image, self.spans, self.strides, strict=True)
        return (batch, *((size - span) // stride + 1 for size, span, stride in sizes), *self.taps, channels)

    def function(self, image: Array) -> Array:
        axes = len(self.taps)
        windows = sliding_window_view(image, self.spans, tuple(range(1, 1 + axes)))  # pyright: ignore
        steps = (1, *self.strides, 1, *self.dilations)
        return np.moveaxis(windows[tuple(slice(None, None, step) for step in steps)], 1 + axes, -1)


View = Stored | Moved | Windows


def resolve(view: View, array_of: Callable[[Stored], Array]) -> Array:
    """The view of the arrays that `array_of` gives."""
    if isinstance(view, Stored):
        return array_of(view)
    return view.function(*(resolve(source, array_of) for source in view.sources))


def roots(view: View) -> Iterator[Stored]:
    if isinstance(view, Stored):
        yield view
    else:
        for source in view.sources:
            yield from roots(source)


def view_count(view: View) -> int:
    """How many views `resolve` visits. One that is reached in several ways counts for each."""
    return 1 if isinstance(view, Stored) else 1 + sum(map(view_count, view.sources))


def with_roots(view: View, replace: Callable[[Stored], Stored]) -> View:
    """The same view of other arrays, of the same shapes."""
    if isinstance(view, Stored):
        return replace(view)
    if isinstance(view, Windows):
        return Windows(with_roots(view.source, replace), view.taps, view.strides, view.dilations)
    return Moved(view.function, tuple(with_roots(source, replace) for source in view.sources), view.shape)


def storage_of(view: View) -> Storage:
    """A step reads only views whose roots all have one storage."""
    return next(roots(view)).storage


@dataclass(frozen=True)
class Reshape:
    before: Shape
    shape: Shape

    def __call__(self, array: Array) -> Array:
        return array.reshape(self.shape)

    @property
    def inverse(self) -> "Reshape":
        return Reshape(self.shape, self.before)


@dataclass(frozen=True)
class Transpose:
    before: Shape
    axes: Shape

    def __call__(self, array: Array) -> Array:
        return array.transpose(self.axes)

    @property
    def shape(self) -> Shape:
        return tuple(self.before[axis] for axis in self.axes)

    @property
    def inverse(self) -> "Transpose":
        return Transpose(self.shape, tuple(np.argsort(self.axes).tolist()))


Permutation = Reshape | Transpose
"""A view that keeps each element once, so that it can be undone."""


def permuted(view: View, permutations: tuple[Permutation, ...]) -> View:
    for permutation in permutations:
        view = Moved(permutation, (view,), permutation.shape)
    return view


def broadcast(view: View, shape: Shape) -> View:
    return view if view.shape == shape else Moved(lambda x: np.broadcast_to(x, shape), (view,), shape)
