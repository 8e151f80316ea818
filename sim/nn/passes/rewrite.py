"""Replaces the subgraphs that a rule matches."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from ..graph import Graph, Operator, Tensor
from .builder import Builder, live


class Matcher:
    """What a rule may ask about the graph."""

    def __init__(self, graph: Graph, builder: Builder) -> None:
        self.builder = builder
        self._producers = {tensor: operator for operator in graph.operators for tensor in operator.outputs}
        self._users: dict[Tensor, set[Operator | None]] = defaultdict(set)
        for operator in graph.operators:
            for tensor in operator.inputs:
                self._users[tensor].add(operator)
        for tensor in graph.outputs.values():
            self._users[tensor].add(None)
        builder.producers = dict(self._producers)

    def producer(self, tensor: Tensor, *kinds: str) -> Operator | None:
        """The operator that gives `tensor`, if it is of one of `kinds`."""
        operator = self._producers.get(tensor)
        return operator if operator and operator.kind in kinds else None

    def users(self, tensor: Tensor, *kinds: str) -> list[Operator]:
        return [operator for operator in self._users[tensor] if operator and operator.kind in kinds]

    def has_one_user(self, tensor: Tensor) -> bool:
        return len(self._users[tensor]) == 1

    def ancestors(self, tensor: Tensor, through: Iterable[str], depth: int) -> list[Tensor]:
        """`tensor` and what it is computed from by at most `depth` operators of some kinds, nearest first."""
        found = {tensor: None}
        for _ in range(depth):
            for each in list(found):
                if operator := self.producer(each, *through):
                    found.update(dict.fromkeys(operator.inputs))
        return list(found)

    def claim(self, root: Operator, leaves: Container[Tensor], kind: str | None) -> bool:
        """Whether nothing else uses a tensor between `leaves` and `root`.

        If so, the operators that are built next are named for those that they replace, and for `kind`.
        """
        inside = {root}
        pending = [root]
        while pending:
            for tensor in pending.pop().inputs:
                if (
                    tensor not in leaves
                    and (earlier := self._producers.get(tensor))
                    and earlier not in inside
                ):
                    inside.add(earlier)
                    pending.append(earlier)
        if any(not self._users[each] <= inside for other in inside - {root} for each in other.outputs):
            return False
        self.builder.scope = _common_name({operator.name for operator in inside}, root.name, kind)
        return True


Rule = Callable[[Operator, Matcher], Tensor | None]
"""Builds another way to compute an operator's output, or gives None. What it builds last is that output."""


def rewrite(graph: Graph, builder: Builder, rule: Rule) -> Graph:
    matcher = Matcher(graph, builder)
    operators: list[Operator] = []
    for operator in graph.operators:
        builder.restart()
        result = rule(operator, matcher)
        if result is None:
            operators.append(operator)
            continue
        *earlier, last = live(builder.operators, [result])
        assert (result.shape, result.dtype) == (operator.output.shape, operator.output.dtype)
        operators += [*earlier, replace(last, outputs=operator.outputs)]
    return replace(graph, operators=live(operators, graph.outputs.values()))


def either_order(operator: Operator) -> Iterator[tuple[Tensor, Tensor]]:
    first, second = operator.inputs
    yield first, second
    yield second, first


def scalar(tensor: Tensor) -> float | None:
    return float(tensor.value.item()) if tensor.value is not None and tensor.size == 1 else None


def _common_name(names: set[str], last: str, kind: str | None) -> str:
    """Exporters name nodes by the path of their module, such as /layer.0/LayerNorm/Sqrt."""
    if len(names) == 1 or kind is None:
        return last
    levels = zip(*(re.findall(r"[^/.]*[/.]", name) for name in names), strict=False)
    path = "".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)).rstrip("/.")
    return path or f"{kind}({last})"
