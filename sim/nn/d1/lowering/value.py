"""A tensor that has not been computed yet: arithmetic on views, and then a rearrangement."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ...graph import Operator, Shape
from ..views import Permutation, Reshape, Transpose, View, broadcast, permuted
from .expression import Expression, read, with_views


@dataclass(frozen=True, eq=False)
class Value:
    """`permutations` of the array that `expression` gives at each index of `space`.

    Keeping the permutations apart lets later arithmetic join the expression in the order in which its inputs
    lie. That is how a convolution's bias and ReLU become its epilogue, although they are written for NCHW.
    """

    expression: Expression
    space: Shape
    is_float: bool
    permutations: tuple[Permutation, ...] = ()
    operators: tuple[Operator, ...] = ()
    """Those whose work it holds."""

    @staticmethod
    def of(view: View, *, is_float: bool) -> "Value":
        return Value(read(view), view.shape, is_float)

    @property
    def shape(self) -> Shape:
        return self.permutations[-1].shape if self.permutations else self.space

    @property
    def size(self) -> int:
        return prod(self.space)

    @property
    def keeps_order(self) -> bool:
        """Whether its elements are in the row-major order of `space`."""
        return all(isinstance(permutation, Reshape) for permutation in self.permutations)

    @property
    def has_consecutive_rows(self) -> bool:
        """Whether its last axis is also the last of `space`."""
        array = np.empty(self.space, np.uint8)
        for permutation in self.permutations:
            array = permutation(array)
        return array.shape[-1] == 1 or array.strides[-1] == 1

    def reshape(self, *shape: int) -> "Value":
        """One size may be −1."""
        if -1 in shape:
            shape = tuple(self.size // -prod(shape) if size == -1 else size for size in shape)
        return self if shape == self.shape else self._then(Reshape(self.shape, shape))

    def transpose(self, *axes: int) -> "Value":
        transpose = Transpose(self.shape, axes)
        moved = [axis for axis in axes if self.shape[axis] > 1]
        return self.reshape(*transpose.shape) if moved == sorted(moved) else self._then(transpose)

    def move_axis(self, source: int, target: int) -> "Value":
        axes = list(range(len(self.shape)))
        axes.insert(target % len(axes), axes.pop(source))
        return self.transpose(*axes)

    def seen_from(self, shape: Shape, permutations: tuple[Permutation, ...]) -> Expression:
        """Its expression, broadcast to `shape`, in the space that `permutations` turn into that."""
        if (self.shape, self.permutations) == (shape, permutations):
            return self.expression
        undone = tuple(permutation.inverse for permutation in reversed(permutations))
        return with_views(
            self.expression,
            lambda view: permuted(broadcast(permuted(view, self.permutations), shape), undone),
        )

    def settled(self) -> "Value":
        """The same, with its permutations applied to its inputs, so that its `space` is its `shape`."""
        return replace(self, expression=self.seen_from(self.shape, ()), space=self.shape, permutations=())

    def _then(self, permutation: Permutation) -> "Value":
        return replace(self, permutations=(*self.permutations, permutation))
