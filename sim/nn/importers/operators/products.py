"""Matrix products."""

from math import prod

from ...graph import Tensor
from ...passes.builder import Builder
from .node import Converters, Node, UnsupportedError

CONVERTERS = Converters()


@CONVERTERS.of("MatMul")
def _matmul(builder: Builder, node: Node) -> Tensor:
    return _product(builder, *node.tensors)


def _product(builder: Builder, a: Tensor, b: Tensor) -> Tensor:
    """As numpy's, which takes vectors too."""
    is_row, is_column = len(a.shape) == 1, len(b.shape) == 1
    product = builder.matmul(
        builder.reshape(a, (1, a.size)) if is_row else a, builder.reshape(b, (b.size, 1)) if is_column else b
    )
    *batch, rows, columns = product.shape
    return builder.reshape(product, (*batch, *[rows] * (not is_row), *[columns] * (not is_column)))


@CONVERTERS.of("Gemm")
def _gemm(builder: Builder, node: Node) -> Tensor:
    a, b, *bias = node.tensors
    a = builder.transpose_matrices(a) if node["transA"] and len(a.shape) > 1 else a
    y = _product(builder, a, builder.transpose_matrices(b) if node["transB"] else b)
    if y.dtype.kind in "iu" and (node["alpha"] % 1 or node["beta"] % 1):
        raise UnsupportedError("on integers, with a fractional scale")
    if node["alpha"] != 1:
        y = builder.apply("Mul", y, node["alpha"])
    if bias and node["beta"]:
        y = builder.apply(
            "Add", y, bias[0] if node["beta"] == 1 else builder.apply("Mul", bias[0], node["beta"])
        )
    return y


_Labelled = tuple[Tensor, str]
"""A tensor, and a letter for each of its axes."""


@CONVERTERS.of("Einsum")
def _einsum(builder: Builder, node: Node) -> Tensor:
    """Contracts the operands from left to right."""
    terms, result = _labels(node)
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("with a diagonal")
    operands = list(zip(node.tensors, terms, strict=True))
    total = operands[0]
    for index, operand in enumerate(operands[1:], 2):
        total = _contract(builder, total, operand, result + "".join(terms[index:]))
    return _arranged(builder, _summed(builder, total, result), result)


def _labels(node: Node) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with digits for the axes that an ellipsis stands for."""
    left, arrow, result = node["equation"].replace(" ", "").partition("->")
    terms = left.split(",")
    counts = [
        len(x.shape) - len(term) + 3 if "..." in term else 0
        for x, term in zip(node.tensors, terms, strict=True)
    ]
    batch = "0123456789"[: max(counts)]
    if not arrow:
        result = "..." + "".join(
            sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        )
    terms = [
        term.replace("...", batch[len(batch) - count :]) for term, count in zip(terms, counts, strict=True)
    ]
    return terms, result.replace("...", batch)


def _summed(builder: Builder, operand: _Labelled, kept: str) -> _Labelled:
    x, letters = operand
    axes = [axis for axis, letter in enumerate(letters) if letter not in kept]
    return builder.reduce("ReduceSum", x, axes, keep=False), "".join(each for each in letters if each in kept)


def _arranged(builder: Builder, operand: _Labelled, order: str) -> Tensor:
    return builder.transpose(operand[0], map(operand[1].index, order))


def _contract(builder: Builder, a: _Labelled, b: _Labelled, kept: str) -> _Labelled:
    a = _summed(builder, a, kept + b[1])
    b = _summed(builder, b, kept + a[1])
    batch = "".join(letter for letter in a[1] if letter in b[1] and letter in kept)
    inner = "".join(letter for letter in a[1] if letter not in kept)
    rows = "".join(letter for letter in a[1] if letter not in b[1])
    columns = "".join(letter for letter in b[1] if letter not in a[1])

    def sizes(operand: _Labelled, letters: str) -> list[int]:
        return [operand[0].shape[operand[1].index(letter)] for letter in letters]

    def matrices(operand: _Labelled, first: str, second: str) -> Tensor:
        shape = (*sizes(operand, batch), prod(sizes(operand, first)), prod(sizes(operand, second)))
        return builder.reshape(_arranged(builder, operand, batch + first + second), shape)

    left, right = matrices(a, rows, inner), matrices(b, inner, columns)
    product = builder.matmul(left, right) if inner else builder.apply("Mul", left, right)
    return builder.reshape(
        product, (*product.shape[:-2], *sizes(a, rows), *sizes(b, columns))
    ), batch + rows + columns
