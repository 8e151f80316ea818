"""Seeded random ONNX models with awkward shapes, and random devices to run them on."""

from math import prod
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from dojix.sim.d1 import Device, Dram

MESHES = [*((x, y) for x in (1, 2, 3) for y in (1, 2, 3)), (4, 1), (1, 4), (5, 2)]
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 48, 65)
LONG_SIZES = (130, 257, 300, 530, 801, 1030, 2049, 4100)

PLAIN = (
    *("Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Erf", "Tanh", "Sigmoid", "Softplus", "Softsign"),
    *("Relu", "Relu", "Relu", "Mish", "HardSwish", "HardSigmoid", "Selu", "Gelu"),
)
WITH_ALPHA = ("LeakyRelu", "ThresholdedRelu", "Elu", "Celu")


def leave_sram(device, nbytes):
    """Takes the rest of the SRAM, so that the compiler has about `nbytes`, or the least that it can have."""
    device.empty(min(device.free_bytes, device.buffer_floor - nbytes), np.uint8)
    return device


def random_device(seed, **options):
    rng = np.random.default_rng([seed, 1])
    mesh = MESHES[rng.integers(len(MESHES))]
    rows = rng.permutation(mesh[1])[: rng.integers(1, 3)].tolist()
    dram = Dram(
        rows, latency=int(rng.choice([1, 30, 200, 700])), bytes_per_cycle=int(rng.choice([64, 64, 24]))
    )
    device = Device(mesh, dram=dram, **options)
    kibibytes = int(rng.choice([0, 0, 128, 128, 256]))
    return leave_sram(device, 1024 * kibibytes) if kibibytes else device


class Floats(NamedTuple):
    name: str
    shape: tuple


class RandomGraph:
    """Each `add_` method takes a tensor of floats, and gives another, or None if that does not suit."""

    def __init__(self, seed, most_elements=12_000):
        self.rng = np.random.default_rng(seed)
        self.most = most_elements
        self.nodes, self.weights, self.inputs, self.also_shown = [], {}, {}, []
        self.made = [self.input(self.shape())]
        methods = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        methods += [self.add_binary, self.add_matmul, self.add_conv, self.add_transpose, self.add_reshape]
        count = self.integer(2, 12)
        while len(self.made) <= count:
            x = self.made[-1] if self.chance(0.7) else self.pick(self.made)
            before = len(self.nodes), len(self.also_shown)
            if (y := self.pick(methods)(x)) and prod(y.shape) <= 2 * self.most:
                self.made.append(y)
            else:
                del self.nodes[before[0] :], self.also_shown[before[1] :]

    @property
    def model(self):
        read = {name for node in self.nodes for name in node.input}
        rng = np.random.default_rng(len(read))
        shown = [x.name for x in self.made[1:] if x.name not in read or rng.random() < 0.15]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in self.inputs.items()
        ]
        outputs = [ValueInfoProto(name=name) for name in (*shown, *self.also_shown)]
        weights = [numpy_helper.from_array(value, name) for name, value in self.weights.items()]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, weights)
        return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", 24)])

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self):
        while True:
            shape = [self.pick(SIZES) for _ in range(self.pick((0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5)))]
            if shape and self.chance(0.3):
                shape[self.pick((-1, -1, 0))] = self.pick(LONG_SIZES)
            if prod(shape) <= self.most:
                return tuple(shape)

    def node(self, kind, *inputs, **attributes):
        """An input is a name, a tensor, or the value of a constant."""
        names = [
            x if isinstance(x, str) else x.name if isinstance(x, Floats) else self.constant(x) for x in inputs
        ]
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], f"{kind}_{name}", **attributes))
        return name

    def constant(self, value):
        name, value = f"w{len(self.weights)}", np.asarray(value)
        self.weights[name] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return name

    def given(self, value):
        self.inputs[name := f"x{len(self.inputs)}"] = np.asarray(value)
        return name

    def input(self, shape):
        return Floats(self.given(self.rng.standard_normal(shape, np.float32)), tuple(shape))

    def operand(self, shape, scale=1):
        """A constant, an input, or an earlier tensor that has as many elements."""
        earlier = [x for x in self.made if prod(x.shape) == prod(shape)]
        if earlier and self.chance(0.6):
            return self.reshaped(self.pick(earlier), shape)
        values = (self.rng.standard_normal(shape) * scale).astype(np.float32)
        return Floats(self.constant(values) if self.chance(0.6) else self.given(values), tuple(shape))

    def broadcasting(self, shape):
        sizes = [size if self.chance(0.7) else 1 for size in shape]
        return self.operand(sizes[self.integer(0, len(sizes)) * self.chance() :])

    def reshaped(self, x, shape):
        shape = tuple(shape)
        return x if x.shape == shape else Floats(self.node("Reshape", x, np.array(shape, np.int64)), shape)

    def with_rank(self, x, rank):
        """The same elements, with the size's prime factors dealt out anew."""
        if len(x.shape) == rank and self.chance(0.8):
            return x
        shape, rest, factor = [1] * rank, prod(x.shape), 2
        while rest > 1:
            if rest % factor:
                factor += 1
            else:
                shape[self.integer(0, rank - 1)] *= factor
                rest //= factor
        return self.reshaped(x, shape)

    def clipped(self, x, limit=4.0):
        return self.node("Clip", x, -limit, limit)

    def positive(self, x):
        return self.node("Add", self.node("Abs", x), 0.5)

    def axis(self, x):
        return self.pick([*range(len(x.shape)), len(x.shape) - 1])

    def add_unary(self, x):
        return x._replace(name=self.node(self.pick(PLAIN), x))

    def add_unary_in_its_domain(self, x):
        choices = [
            lambda: self.node(self.pick(WITH_ALPHA), x, alpha=self.pick((0.25, 1.5))),
            lambda: self.node(self.pick(("Exp", "Sin", "Cos")), self.clipped(x)),
            lambda: self.node(self.pick(("Log", "Sqrt", "Reciprocal")), self.positive(x)),
            lambda: self.node("Pow", self.positive(self.clipped(x)), self.pick((2.0, -3.0, 0.5, 1.7))),
            lambda: self.node("Gelu", x, approximate="tanh"),
            lambda: self.node("Swish", x),
        ]
        return x._replace(name=self.pick(choices)())

    def add_binary(self, x):
        kind = self.pick(("Add", "Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "PRelu"))
        y = self.broadcasting(x.shape)
        if kind == "Div":
            return x._replace(name=self.node(kind, x, self.positive(y)))
        return x._replace(name=self.node(kind, *((x, y) if kind == "PRelu" or self.chance() else (y, x))))

    def add_outer(self, x):
        y = self.operand([size if size > 1 else self.pick(SIZES[:9]) for size in (1, *x.shape)][-5:])
        return Floats(self.node("Add", x, y), np.broadcast_shapes(x.shape, y.shape))

    def add_where(self, x):
        def comparison():
            return self.node(self.pick(("Less", "GreaterOrEqual", "Equal")), x, self.broadcasting(x.shape))

        truths = self.node("Not", self.node("IsNaN", x)) if self.chance(0.2) else comparison()
        if self.chance():
            truths = self.node(self.pick(("And", "Or", "Xor")), truths, comparison())
        self.also_shown += [truths] * self.chance(0.3)
        return x._replace(name=self.node("Where", truths, self.broadcasting(x.shape), x))

    def add_integers(self, x):
        kind, dtype = self.pick(((TensorProto.INT32, np.int32), (TensorProto.INT64, np.int64)))
        whole = self.node("Cast", self.node("Mul", self.clipped(x), 9.0), to=kind)
        other = self.rng.choice([-7, -2, 1, 3, 5], x.shape[-1:]).astype(dtype)
        whole = self.node(self.pick(("Add", "Sub", "Mul", "Div", "Max", "Mod")), whole, other)
        self.also_shown += [whole] * self.chance(0.3)
        return x._replace(name=self.node("Mul", self.node("Cast", whole, to=TensorProto.FLOAT), 0.0625))

    def add_rounding(self, x):
        half = self.node("Cast", self.clipped(x, 1e3), to=TensorProto.BFLOAT16)
        self.also_shown += [half] * self.chance(0.3)
        return x._replace(name=self.node("Cast", half, to=TensorProto.FLOAT))

    def add_reshape(self, x):
        return self.with_rank(x, self.integer(1, 5))

    def add_transpose(self, x):
        if x.shape:
            axes = self.rng.permutation(len(x.shape)).tolist()
            return Floats(self.node("Transpose", x, perm=axes), tuple(x.shape[axis] for axis in axes))

    def add_expand(self, x):
        shape = tuple(size if size > 1 else self.integer(1, 5) for size in (1, *x.shape))[-5:]
        return Floats(self.node("Expand", x, np.array(shape)), shape)

    def add_slice(self, x):
        if x.shape:
            axis, step = self.axis(x), self.pick((1, 1, 2, 3, -1, -2))
            low, high = sorted(self.integer(0, x.shape[axis] - 1) for _ in range(2))
            start, stop = (low, high + 1) if step > 0 else (high, low - 1 - x.shape[axis])
            size = (high - low) // abs(step) + 1
            return Floats(self.node("Slice", x, [start], [stop], [axis], [step]), _with(x.shape, axis, size))

    def add_concat(self, x):
        if x.shape:
            axis = self.axis(x)
            sizes = [self.pick((1, 5, x.shape[axis])) for _ in range(self.integer(1, 3))]
            parts = [self.operand(_with(x.shape, axis, size)) for size in sizes]
            parts.insert(self.integer(0, len(parts)), x)
            shape = _with(x.shape, axis, x.shape[axis] + sum(sizes))
            return Floats(self.node("Concat", *parts, axis=axis), shape)

    def add_pad(self, x):
        if x.shape:
            mode = self.pick(("constant", "constant", "edge", "reflect", "wrap"))
            most = [3 if mode in ("constant", "edge") else min(3, size - 1) for size in x.shape]
            pads = np.array([[self.integer(0, each) * self.chance() for each in most] for _ in range(2)])
            name = self.node("Pad", x, pads.ravel(), self.pick((0.0, -1.3)), mode=mode)
            return Floats(name, tuple((x.shape + pads.sum(0)).tolist()))

    def add_gather(self, x):
        if x.shape:
            axis = self.axis(x)
            shape = self.pick(((), (1,), (3,), (2, 5), (37,), (300,)))
            indices = np.asarray(self.rng.integers(-x.shape[axis], x.shape[axis], shape))
            name = self.node("Gather", x, self.given(indices) if self.chance(0.7) else indices, axis=axis)
            if len(shape := (*x.shape[:axis], *shape, *x.shape[axis + 1 :])) <= 5:
                return Floats(name, shape)

    def add_index(self, x):
        """Looks up where the extremes are."""
        if x.shape:
            axis, last = self.axis(x), self.chance()
            kind = self.pick(("ArgMax", "ArgMin"))
            indices = self.node(kind, x, axis=axis, keepdims=0, select_last_index=last)
            self.also_shown.append(indices)
            table = self.operand((x.shape[axis], self.pick(SIZES[:9])))
            shape = (*x.shape[:axis], *x.shape[axis + 1 :], table.shape[1])
            return Floats(self.node("Gather", table, indices), shape)

    def add_reduction(self, x):
        if x.shape:
            axes, keeps = sorted({self.axis(x) for _ in range(self.integer(1, 3))}), self.chance()
            kind = self.pick(("Sum", "Mean", "Max", "Min", "Prod"))
            terms = self.node("Add", self.node("Mul", self.clipped(x), 2e-4), 1.0) if kind == "Prod" else x
            shape = [1 if n in axes else size for n, size in enumerate(x.shape) if keeps or n not in axes]
            return Floats(self.node(f"Reduce{kind}", terms, axes, keepdims=keeps), tuple(shape))

    def add_softmax(self, x):
        if x.shape:
            return x._replace(name=self.node(self.pick(("Softmax", "LogSoftmax")), x, axis=self.axis(x)))

    def add_norm(self, x):
        if x.shape:
            axis, kind = self.axis(x), self.pick(("LayerNormalization", "RMSNormalization"))
            return x._replace(name=self.node(kind, x, self.operand(x.shape[axis:]), axis=axis, epsilon=0.1))

    def add_matmul(self, x):
        x = self.with_rank(x, max(2, len(x.shape)))
        *batch, rows, columns = x.shape
        other = [size if self.chance(0.6) else 1 for size in batch] * self.chance()
        size = self.pick((*SIZES, 130, 300))
        if prod(other) * size * max(rows, columns) <= 8 * self.most:
            if self.chance(0.25):
                a = self.operand((*other, size, rows), rows**-0.5)
                return Floats(self.node("MatMul", a, x), (*batch, size, columns))
            b = self.operand((*other, columns, size), columns**-0.5)
            return Floats(self.node("MatMul", x, b), (*batch, rows, size))

    def window(self, x):
        """Gives the image, a window's attributes, and the positions."""
        x = self.with_rank(x, self.pick((3, 4, 4, 4, 5)))
        taps = [self.pick((1, 2, 3, 3, 3, 5)) for _ in x.shape[2:]]
        strides, dilations = ([self.pick((1, 1, 1, 2, 3)) for _ in taps] for _ in range(2))
        pads = np.array([[self.integer(0, size - 1) for size in taps] for _ in range(2)])
        positions = (x.shape[2:] + pads.sum(0) - (np.array(taps) - 1) * dilations - 1) // strides + 1
        attributes = {"kernel_shape": taps, "strides": strides, "dilations": dilations}
        return x, {**attributes, "pads": pads.ravel().tolist()}, positions.tolist()

    def add_conv(self, x):
        x, attributes, positions = self.window(x)
        channels = x.shape[1]
        group = self.pick([1, 1, *(n for n in range(1, channels + 1) if channels % n == 0)])
        count = group * self.pick(SIZES if group < 4 else (1, 1, 2))
        shape = (count, channels // group, *attributes["kernel_shape"])
        if min(positions) > 0 and prod(shape) <= 8 * self.most:
            weights = self.operand(shape, prod(shape[1:]) ** -0.5)
            bias = [self.operand((count,))] * self.chance()
            name = self.node("Conv", x, weights, *bias, group=group, **attributes)
            return Floats(name, (x.shape[0], count, *positions))

    def add_pool(self, x):
        x, attributes, positions = self.window(x)
        # ONNX does not say what a window gives that sees only padding.
        if min(positions) > 0 and all(np.array(attributes["dilations"]) <= x.shape[2:]):
            if self.chance():
                return Floats(self.node("MaxPool", x, **attributes), (*x.shape[:2], *positions))
            name = self.node("AveragePool", x, count_include_pad=self.chance(), **attributes)
            return Floats(name, (*x.shape[:2], *positions))

    def add_attention(self, x):
        q = self.with_rank(x, 4)
        batch, heads, queries, size = q.shape
        groups = self.pick([n for n in range(1, heads + 1) if heads % n == 0])
        keys, width = self.pick((*SIZES, queries, 300, 2100)), self.pick((size, 5, 32))
        if batch * heads * keys * max(queries, size, width) <= 8 * self.most:
            k, v = (self.operand((batch, groups, keys, each)) for each in (size, width))
            mask = [self.operand((self.pick((1, heads)), queries, keys))] * self.chance()
            name = self.node("Attention", q, k, v, *mask, is_causal=keys == queries and self.chance())
            return Floats(name, (batch, heads, queries, width))

    def add_rotation(self, x):
        x = self.with_rank(x, 4)
        if x.shape[3] % 2 == 0:
            tables = (self.operand((x.shape[0], x.shape[2], x.shape[3] // 2)) for _ in range(2))
            return x._replace(name=self.node("RotaryEmbedding", x, *tables, interleaved=self.chance()))


def _with(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])
