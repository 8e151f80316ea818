"""Makes steps from values, as late as it can, so that a chain of operators becomes one step.

This is loop fusion by lazy evaluation. A product also waits, for the first arithmetic that is stored from it,
which becomes its epilogue.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from .....hw.numeric.formats import Format
from ...graph import ELEMENTWISE, MOVEMENTS, Array, Operator, Shape
from ...passes.builder import is_float
from ..elements import to_storage
from ..steps import Gather, Group, Map, Probe, Product, Result, Step, Weights
from ..views import Moved, Storage, Stored, View, permuted, roots, view_count, with_roots
from ..weights import Constants
from .expression import Expression, bits, formula_of, most_alive, read, terms_of, views_of, with_views
from .value import Value

MOST_INPUTS = 5
MOST_RESULTS = 4
"""A kernel keeps each operand's address and stride in scalar registers, so it can have only so many."""
MOST_TERMS = 64
"""A longer expression is stored before it is used again."""
MOST_ALIVE = 16
"""The vector registers that an operator's operands may need. Its own arithmetic has the rest."""
MOST_VIEWS = 100
"""Views of views can double with each operator. A value that has more is copied."""


class Builder:
    def __init__(self, format: Format, constants: Constants, nodes: int) -> None:
        self.format = format
        """That of the weights."""
        self.constants = constants
        self.nodes = nodes
        self.steps: list[Step] = []
        self.operator: Operator
        """The one that is being lowered."""
        self._groups: dict[Operator, Group] = {}
        self._waiting: dict[Stored, Product] = {}
        """The products that have no epilogue yet, by their sums."""
        self._makers: dict[Stored, Map] = {}
        self._copies: dict[tuple[Stored, Storage], Stored] = {}
        self._stored: dict[tuple[Expression, Shape], Stored] = {}
        """What has been stored is not computed again. It could not be, once its product's sums are gone."""

    @property
    def group(self) -> Group:
        """That of the operator that is being lowered."""
        return self._group_of([self.operator])

    def constant(self, name: str, array: Array) -> Value:
        def make() -> Stored:
            elements = to_storage(name, array).view()
            return Stored(name, array.shape, Storage(elements.dtype), elements)

        floats = is_float(array.dtype)
        if array.size > 1:
            return Value.of(self.constants.made(array, "elements", make), is_float=floats)
        word = to_storage(name, array).astype(np.float32 if floats else np.int32)
        return Value(bits(word.view(np.uint32).item()), array.shape, floats)

    def compute(self, function: Callable[..., Expression], *operands: Value, is_float: bool = True) -> Value:
        """An elementwise function of values that broadcast. Nothing is stored unless it must be."""
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        values = [self._ready_for(shape, operand) for operand in operands]
        while not self._fit(values):
            widest = max(values, key=lambda value: self._width(value.expression))
            stored = self.store(widest)
            values = [stored if value is widest else value for value in values]
        whole = [value for value in values if value.shape == shape and views_of(value.expression)]
        anchor = max(whole, key=self._claim_to_lead, default=Value(bits(0), shape, is_float))
        expression = function(*(value.seen_from(shape, anchor.permutations) for value in values))
        operators = dict.fromkeys(operator for value in values for operator in value.operators)
        return Value(expression, anchor.space, is_float, anchor.permutations, (*operators, self.operator))

    def store(self, value: Value, storage: Storage | None = None) -> Value:
        """The value as a view of memory. If `storage` is given, it is first rounded to that."""
        value = self._recalled(value)
        view = value.expression.view
        if view is None or any(root in self._waiting for root in roots(view)):
            view = self._store_anew(value)
        if storage:
            view = with_roots(view, lambda root: self._copy(root, storage))
        return replace(value, expression=read(view), operators=())

    def untangled(self, value: Value) -> Value:
        """The value, or a copy of it if it is behind too many views."""
        if sum(map(view_count, views_of(value.expression))) + len(value.permutations) <= MOST_VIEWS:
            return value
        return Value.of(self._store_anew(value.settled()), is_float=value.is_float)

    def probe(self, value: Value) -> Probe:
        expression = self._recalled(value).expression
        inputs = views_of(expression)
        return Probe(value.space, tuple(inputs), formula_of([expression], inputs)[0], value.permutations)

    def view(self, value: Value, storage: Storage | None = None) -> View:
        value = self.store(value, storage)
        assert value.expression.view
        return permuted(value.expression.view, value.permutations)

    def move(self, function: Callable[..., Array], shape: Shape, *values: Value) -> Value:
        """Any rearrangement, as `Moved` has it."""
        return Value.of(Moved(function, tuple(map(self.view, values)), shape), is_float=values[0].is_float)

    def copy(self, value: Value, storage: Storage) -> Value:
        """The value in an array of its own shape, which the DMA alone can make."""
        view = self.view(value, storage)
        copy = Stored(self.operator.name, value.shape, storage)
        self.steps.append(self._map(self.group, read(view), value.shape, [(copy, None)]))
        return Value.of(copy, is_float=value.is_float)

    def is_product(self, value: Value) -> bool:
        """Whether the value is made from a product that has no epilogue yet."""
        return any(view in self._waiting for view in views_of(value.expression))

    def export(self, value: Value, name: str, storage: Storage) -> Stored:
        """A copy of its own, with the elements in row-major order."""
        value = self._recalled(value)
        view = value.expression.view
        if not (value.keeps_order and (view is None or view in self._waiting or view in self._makers)):
            value = value.settled()
            view = None
        if not isinstance(view, Stored) or view in self._waiting:
            view = self._store_anew(value)
        return self._new_copy(view, name, storage)

    def map(self, value: Value, reducers: Sequence[str | None], depth: int = 0) -> list[Value]:
        """Stores the value, or its reduction, for each of `reducers`. Reduced axes stay, with size 1."""
        value = value.settled()
        shape = value.shape
        reduced = (*shape[: -1 - depth], *(1,) * depth, shape[-1]) if depth else (*shape[:-1], 1)
        group = self._group_of((self.operator, *value.operators))
        results = [(self._new(group, reduced if reducer else shape, value), reducer) for reducer in reducers]
        self.steps.append(self._map(group, value.expression, shape, results, depth))
        return [Value.of(stored, is_float=value.is_float) for stored, _ in results]

    def multiply(self, a: View, b: View | Weights, shape: Shape, matrices: Sequence[int] = ()) -> Value:
        """A `Product` whose sums have that shape."""
        sums = Stored(f"{self.operator.name} sums", shape, Storage.FLOAT32)
        self._waiting[sums] = Product(self.group, a, b, tuple(matrices), sums)
        return Value(read(sums), shape, is_float=True, operators=(self.operator,))

    def gather(self, table: Stored, table_shape: Shape, indices: Value) -> Stored:
        outer, _, inner = table_shape
        view = self._readable(self.view(indices.reshape(-1)))
        result = Stored(self.operator.name, (outer, indices.size, inner), table.storage)
        self.steps.append(Gather(self.group, table, table_shape, view, result))
        return result

    def _recalled(self, value: Value) -> Value:
        stored = self._stored.get((value.expression, value.space))
        return replace(value, expression=read(stored), operators=()) if stored else value

    def _ready_for(self, shape: Shape, value: Value) -> Value:
        """Stores a value whose arithmetic is long, or would be repeated by broadcasting."""
        value = self._recalled(value)
        is_repeated = value.size < prod(shape) and views_of(value.expression)
        return self.store(value) if is_repeated or len(terms_of([value.expression])) > MOST_TERMS else value

    def _fit(self, values: list[Value]) -> bool:
        """Whether one kernel has the registers for them all. Values in different spaces share no views."""
        expressions = [value.expression for value in values]
        is_one_space = len({(value.space, value.permutations) for value in values}) == 1
        inputs = len(views_of(*expressions)) if is_one_space else sum(len(views_of(e)) for e in expressions)
        return inputs <= MOST_INPUTS and most_alive(expressions) <= MOST_ALIVE

    def _width(self, expression: Expression) -> tuple[int, int]:
        return len(views_of(expression)), len(terms_of([expression]))

    def _claim_to_lead(self, value: Value) -> tuple[bool, bool]:
        """Others adopt the space of a product, or else of an array that some step has written."""
        views = views_of(value.expression)
        return any(view in self._waiting for view in views), any(view in self._makers for view in views)

    def _new(self, group: Group, shape: Shape, value: Value) -> Stored:
        return Stored(group.name, shape, Storage.FLOAT32 if value.is_float else Storage.INT32)

    def _group_of(self, operators: Iterable[Operator]) -> Group:
        """The first that does more than move elements or map them leads. The others join it, if they can."""
        operators = list(dict.fromkeys(operators)) or [self.operator]
        leader = min(operators, key=lambda each: (each.kind in MOVEMENTS, each.kind in ELEMENTWISE))
        group = self._groups.setdefault(leader, Group([leader]))
        for operator in operators:
            if self._groups.setdefault(operator, group) is group and operator not in group.operators:
                group.operators.append(operator)
        return group

    def _store_anew(self, value: Value) -> Stored:
        if stored := self._stored.get((value.expression, value.space)):
            return stored
        sums = next((view for view in views_of(value.expression) if view in self._waiting), None)
        product = self._waiting[sums] if isinstance(sums, Stored) and self._is_alone(sums, value) else None
        group = self._group_of((*(product.group.operators[:1] if product else ()), *value.operators))
        stored = self._new(group, value.space, value)
        if product:
            del self._waiting[product.sums]
            product.epilogue = self._map(group, value.expression, value.space, [(stored, None)], first=sums)
        self.steps.append(product or self._map(group, value.expression, value.space, [(stored, None)]))
        self._stored[value.expression, value.space] = stored
        return stored

    def _is_alone(self, sums: Stored, value: Value) -> bool:
        """Whether the value reads the sums only as they lie."""
        return not any(sums in roots(view) for view in views_of(value.expression) if view is not sums)

    def _map(
        self,
        group: Group,
        expression: Expression,
        shape: Shape,
        results: Sequence[tuple[Stored, str | None]],
        depth: int = 0,
        first: View | None = None,
    ) -> Map:
        expression = with_views(expression, lambda view: view if view is first else self._readable(view))
        inputs = sorted(views_of(expression), key=lambda view: view is not first)
        formula, (term,) = formula_of([expression], inputs)
        step = Map(group, shape, tuple(inputs), formula, [Result(s, term, r) for s, r in results], depth)
        self._makers |= {stored: step for stored, _ in results}
        return step

    def _readable(self, view: View) -> View:
        """The view with every product that it reads done, and with one storage."""
        for root in list(roots(view)):
            if product := self._waiting.pop(root, None):
                # Views name the sums, so these become the stored result, and the product gets others.
                product.sums = Stored(root.name, root.shape, root.storage)
                sums = product.sums
                product.epilogue = self._map(
                    product.group, read(sums), root.shape, [(root, None)], first=sums
                )
                self.steps.append(product)
        if len({root.storage for root in roots(view)}) > 1:
            return with_roots(view, lambda root: self._copy(root, Storage.FLOAT32))
        return view

    def _copy(self, stored: Stored, storage: Storage) -> Stored:
        """The same floats in another storage."""
        if stored.storage is storage:
            return stored
        if (stored, storage) not in self._copies:
            self._copies[stored, storage] = (
                self._new_copy(stored, stored.name, storage)
                if stored.value is None
                else self._converted(stored, stored.value, storage)
            )
        return self._copies[stored, storage]

    def _converted(self, stored: Stored, value: Array, storage: Storage) -> Stored:
        def make() -> Stored:
            with np.errstate(all="ignore"):
                return replace(stored, storage=storage, value=value.astype(np.float32).astype(storage.dtype))

        return self.constants.made(value, ("converted", storage), make)

    def _new_copy(self, stored: Stored, name: str, storage: Storage) -> Stored:
        """If it can, the step that makes the array stores it twice. A copy that nothing reads is dropped."""
        copy = Stored(name, stored.shape, storage)
        maker = self._makers.get(stored)
        if (
            maker
            and len(maker.results) < MOST_RESULTS
            and (stored.storage.size == 4 or stored.storage is storage)
        ):
            original = next(result for result in maker.results if result.stored is stored)
            maker.results.append(original._replace(stored=copy))
            self._makers[copy] = maker
        else:
            group = maker.group if maker else self.group
            self.steps.append(self._map(group, read(stored), stored.shape, [(copy, None)]))
        return copy
