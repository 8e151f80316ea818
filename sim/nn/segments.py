"""Cuts a graph at the operators that must run on the host."""

from collections.abc import Iterator
from itertools import groupby

from .graph import HOST, Graph, Operator, Tensor


def segments(graph: Graph) -> Iterator[Graph | Operator]:
    """The host's operators, and a graph for each stretch between them.

    The last is always a graph, and gives all the outputs. Tensors that cross go by their names.
    """
    stretches = [
        (is_host, tuple(each)) for is_host, each in groupby(graph.operators, lambda op: op.kind == HOST)
    ]
    if not stretches or stretches[-1][0]:
        stretches.append((False, ()))
    for number, (is_host, operators) in enumerate(stretches):
        if is_host:
            yield from operators
            continue
        later = [
            tensor for _, each in stretches[number + 1 :] for operator in each for tensor in operator.inputs
        ]
        made = {operator.output for operator in operators}
        if number + 1 == len(stretches):
            outputs = dict(graph.outputs)
        else:
            outputs = {tensor.name: tensor for tensor in (*later, *graph.outputs.values()) if tensor in made}
        read: list[Tensor] = [
            *(tensor for operator in operators for tensor in operator.inputs),
            *outputs.values(),
        ]
        yield Graph(
            {each.name: each for each in read if each not in made and each.value is None}, outputs, operators
        )
