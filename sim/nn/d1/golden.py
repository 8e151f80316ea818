"""The golden back end: the steps of a lowered graph in numpy, with the same bits as the RTL gives.

It knows nothing of the plan. Inside a formula every value is its 32 bits, as in a register.
"""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ....hw.d1.isa import LANES
from ...golden import fp32
from ...golden.matmul import products
from ...runtime.sizes import round_up
from ...tools.progress import step_counter
from ..graph import Array, ModelError, Shape, Tensor
from ..passes.builder import is_float
from .elements import from_storage
from .steps import IDENTITIES, SUM_UNIT, Formula, Gather, Lowered, Map, Probe, Product, Step, Weights
from .views import Storage, Stored, View, resolve
from .weights import values_of

_COLUMNS_AT_ONCE = 2048
"""Weights are widened to FP32 this many columns at a time, to bound the memory."""
_DROPPED_BITS = (1 << 29) - 1
"""Those that rounding a float64 to a normal float32 drops."""


def _float(bits: Array) -> Array:
    return bits.view(np.float32)


def _signed(bits: Array) -> Array:
    return bits.view(np.int32)


def _result(values: Array) -> Array:
    return np.where(np.isnan(values), fp32.QUIET_NAN, values.view(np.uint32))


def _mask(truths: Array) -> Array:
    return -truths.astype(np.uint32)


def _fma(a: Array, b: Array, c: Array) -> Array:
    """Rounding twice, through float64, can be wrong only at a tie. Those few are done again, exactly."""
    wide = _float(a).astype(np.float64) * _float(b) + _float(c)
    result = _result(wide.astype(np.float32))
    is_tie = wide.view(np.uint64) & _DROPPED_BITS == _DROPPED_BITS // 2 + 1
    doubtful = is_tie | ((np.abs(wide) < 2.0**-126) & (wide != 0))
    result[doubtful] = fp32.fma(*(np.broadcast_to(x, wide.shape)[doubtful] for x in (a, b, c)))[0]
    return result


def _to_integer(bits: Array, rounding: np.ufunc, dtype: type[np.integer]) -> Array:
    limits = np.iinfo(dtype)
    rounded = rounding(np.nan_to_num(_float(bits).astype(np.float64), nan=limits.max))
    return np.clip(rounded, limits.min, limits.max).astype(dtype).view(np.uint32)


OPERATIONS: Mapping[str, Callable[..., Array]] = {
    "fadd": lambda a, b: _result(_float(a) + _float(b)),
    "fsub": lambda a, b: _result(_float(a) - _float(b)),
    "fmul": lambda a, b: _result(_float(a) * _float(b)),
    "fmadd": _fma,
    "fnmadd": lambda a, b, c: _fma(a ^ fp32.SIGN, b, c),
    "fmin": lambda a, b: fp32.minimum(a, b)[0],
    "fmax": lambda a, b: fp32.maximum(a, b)[0],
    "feq": lambda a, b: _mask(_float(a) == _float(b)),
    "flt": lambda a, b: _mask(_float(a) < _float(b)),
    "fle": lambda a, b: _mask(_float(a) <= _float(b)),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": lambda a, b: np.minimum(_signed(a), _signed(b)).view(np.uint32),
    "max": lambda a, b: np.maximum(_signed(a), _signed(b)).view(np.uint32),
    "minu": np.minimum,
    "maxu": np.maximum,
    "eq": lambda a, b: _mask(a == b),
    "lt": lambda a, b: _mask(_signed(a) < _signed(b)),
    "ltu": lambda a, b: _mask(a < b),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "andn": lambda a, b: a & ~b,
    "select": lambda a, b, mask: a & mask | b & ~mask,
    "itof": lambda a: _signed(a).astype(np.float32).view(np.uint32),
    "utof": lambda a: a.astype(np.float32).view(np.uint32),
    "ftoiz": lambda a: _to_integer(a, np.trunc, np.int32),
    "ftouz": lambda a: _to_integer(a, np.trunc, np.uint32),
}
_SHIFTS: Mapping[str, Callable[[Array, int], Array]] = {
    "slli": lambda a, distance: a << distance,
    "srli": lambda a, distance: a >> distance,
    "srai": lambda a, distance: (_signed(a) >> distance).view(np.uint32),
}


def load(array: Array) -> Array:
    """An array in some storage, as registers hold it."""
    return (array if array.itemsize == 4 else array.astype(np.float32)).view(np.uint32)


def store(bits: Array, storage: Storage) -> Array:
    if storage.size == 4:
        return bits.view(storage.dtype)
    quiet = np.where(np.isnan(_float(bits)), bits & fp32.SIGN | fp32.QUIET_NAN, bits)
    return _float(quiet).astype(storage.dtype)


@np.errstate(all="ignore")
def evaluate(formula: Formula, inputs: list[Array], wanted: set[int]) -> dict[int, Array]:
    """The `wanted` terms. The inputs are bits, which broadcast, and have one axis or more."""
    last_use = {operand: number for number, term in enumerate(formula) for operand in term.operands}
    terms: dict[int, Array] = {}
    for number, (op, operands, immediate) in enumerate(formula):
        if op == "input":
            terms[number] = inputs[immediate]
        elif op == "constant":
            terms[number] = np.array([immediate], np.uint32)
        elif op in _SHIFTS:
            terms[number] = _SHIFTS[op](terms[operands[0]], immediate)
        else:
            terms[number] = OPERATIONS[op](*(terms[operand] for operand in operands))
        for operand in {operand for operand in operands if last_use[operand] == number} - wanted:
            del terms[operand]
    return terms


@np.errstate(all="ignore")
def reduce(bits: Array, reducer: str, depth: int) -> Array:
    """In the order that `Map` describes."""
    combine = OPERATIONS[reducer]
    if depth:
        kept = bits.shape[: -1 - depth]
        total = np.full((*kept, bits.shape[-1]), IDENTITIES[reducer], np.uint32)
        for index in np.ndindex(bits.shape[-1 - depth : -1]):
            total = combine(total, bits[(..., *index, slice(None))])
        return total
    lanes = np.full((*bits.shape[:-1], LANES), IDENTITIES[reducer], np.uint32)
    for start in range(0, bits.shape[-1], LANES):
        part = bits[..., start : start + LANES]
        lanes[..., : part.shape[-1]] = combine(lanes[..., : part.shape[-1]], part)
    while lanes.shape[-1] > 1:
        lanes = combine(lanes[..., ::2], lanes[..., 1::2])
    return lanes


def _padded_runs(values: Array, shape: Shape, axis: int) -> Array:
    """`values` as float32 in `shape`, with its `axis`, which is a run of K, padded."""
    padding = [(0, 0)] * len(shape)
    padding[axis] = (0, round_up(shape[axis], SUM_UNIT) - shape[axis])
    return np.pad(values.astype(np.float32).reshape(shape), padding)


class Watch(NamedTuple):
    """`look` is called with the values of some of the graph's tensors, as soon as they can be computed."""

    tensors: tuple[Tensor, ...]
    look: Callable[..., None]


def run_golden(
    lowered: Lowered, inputs: Mapping[str, Array], watches: Iterable[Watch] = ()
) -> dict[Stored, Array]:
    """Gives the outputs. Each other array is dropped once its last step, or its last watch, has read it."""
    steps = lowered.steps
    made_at = {stored: at for at, step in enumerate(steps, 1) for stored in _made_by(step)}
    last_use = made_at | {stored: at for at, step in enumerate(steps, 1) for stored in step.reads}
    due: list[list[tuple[Watch, list[Probe]]]] = [[] for _ in range(len(steps) + 1)]
    for watch in watches:
        probes = [lowered.probe(tensor) for tensor in watch.tensors]
        reads = [stored for probe in probes for stored in probe.reads if stored in made_at]
        at = max((made_at[stored] for stored in reads), default=0)
        last_use |= {stored: max(at, last_use[stored]) for stored in reads}
        due[at].append((watch, probes))

    golden = _Golden({stored: inputs[name].reshape(stored.shape) for name, stored in lowered.inputs.items()})
    kept = {*lowered.inputs.values(), *lowered.outputs.values()}

    def look(at: int) -> None:
        for watch, probes in due[at]:
            watch.look(*map(golden.tensor, watch.tensors, probes))

    look(0)
    for at, step in enumerate(step_counter(steps, "golden back end"), 1):
        golden.run(step)
        look(at)
        for stored in [stored for stored in golden.arrays if stored not in kept and last_use[stored] == at]:
            del golden.arrays[stored]
    return {stored: golden.read(stored) for stored in lowered.outputs.values()}


def _made_by(step: Step) -> list[Stored]:
    return [result.stored for result in step.results] + ([step.sums] if isinstance(step, Product) else [])


class _Golden:
    def __init__(self, arrays: dict[Stored, Array]) -> None:
        self.arrays = arrays

    def read(self, view: View) -> Array:
        return resolve(view, lambda stored: self.arrays[stored] if stored.value is None else stored.value)

    def run(self, step: Step) -> None:
        if isinstance(step, Gather):
            self._gather(step)
        elif isinstance(step, Product):
            self.arrays[step.sums] = self._multiply(step)
            self._map(step.epilogue)
        else:
            self._map(step)

    @np.errstate(all="ignore")
    def tensor(self, tensor: Tensor, probe: Probe) -> Array:
        """Unlike a step's, a probe's view may mix storages. So it is taken of what registers would hold."""
        inputs = [np.atleast_1d(resolve(view, lambda root: load(self.read(root)))) for view in probe.inputs]
        last = len(probe.formula) - 1
        bits = np.broadcast_to(evaluate(probe.formula, inputs, {last})[last], probe.shape or (1,))
        bits = bits.reshape(probe.shape)
        for permutation in probe.permutations:
            bits = permutation(bits)
        return from_storage(_float(bits) if is_float(tensor.dtype) else _signed(bits), tensor.dtype)

    def _map(self, step: Map) -> None:
        inputs = [load(np.atleast_1d(self.read(view))) for view in step.inputs]
        terms = evaluate(step.formula, inputs, {result.term for result in step.results})
        for stored, term, reducer in step.results:
            bits = np.broadcast_to(terms[term], step.shape or (1,))
            if reducer:
                bits = reduce(bits, reducer, step.depth)
            with np.errstate(all="ignore"):
                self.arrays[stored] = store(bits, stored.storage).reshape(stored.shape)

    def _multiply(self, step: Product) -> Array:
        batch, rows, columns = step.sums.shape
        a = _padded_runs(self.read(step.a), (batch, rows, *step.runs), -1).reshape(batch, rows, -1)
        if not isinstance(step.b, Weights):
            return products(a, _padded_runs(self.read(step.b), step.b.shape, 1))
        sums = np.empty(step.sums.shape, np.float32)
        for start in range(0, columns, _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)
            b = values_of(step.b.codes[..., part], step.b)
            sums[..., part] = products(a, b if len(b) == 1 else b[list(step.matrices)])
        return sums

    def _gather(self, step: Gather) -> None:
        indices = self.read(step.indices).reshape(prod(step.indices.shape))
        count = step.table_shape[1]
        if (wrong := indices[(indices < -count) | (indices >= count)]).size:
            raise ModelError(f"{step.group.name} was given the index {wrong[0]}, but has only {count} items")
        self.arrays[step.result] = self.read(step.table).reshape(step.table_shape)[:, indices]
