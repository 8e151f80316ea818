"""What `operations.cpp` computes, in its order: by the model, and in float64."""

import numpy as np

from dojix.sim.golden import metal as model

OPERATIONS = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
AXES = {"row": 1, "col": 0, "scalar": None}
SCALERS = (1.0, 0.1015625, 0.5)
"""Every format holds them exactly. The last tile has its weight in only `WEIGHTED` columns."""
WEIGHTED = 20


def blank(tiles):
    return np.zeros((tiles, 32, 32))


def scaler_tiles():
    """As readers make them: only the first row of each face is filled."""
    tiles = blank(len(SCALERS))
    tiles[:, [0, 16]] = np.reshape(SCALERS, (-1, 1, 1))
    tiles[-1, :, WEIGHTED:] = 0
    return tiles


def in_tile(x):
    x = np.atleast_2d(x)
    return np.pad(x, [(0, 32 - size) for size in x.shape])


class Model:
    """The model's functions, with one kernel's options. Buffer A has the first format, and B the second."""

    def __init__(self, formats, options, release="0.81"):
        self.a, self.b = formats[:2]
        self.scalers = "float16" if self.a == "float16" else "bfloat16"
        self.wide = options.get("fp32_dest_acc_en", False)
        self.fidelity = options.get("math_fidelity", "HiFi4")
        self.release = release

    def copy(self, x, format=None, flush=False):
        return model.copy(x, wide=self.wide, format=format or self.a, flush=flush)

    def binary(self, name, x, y, dst=0, formats=None):
        phases = {"fidelity": self.fidelity} if name in ("mul", "matmul") else {}
        return getattr(model, name)(x, y, dst, wide=self.wide, format=formats or (self.a, self.b), **phases)

    def reduce(self, x, op, kind, scaler):
        options = {"wide": self.wide, "fidelity": self.fidelity, "release": self.release}
        return model.reduce(x, op, kind, scaler, format=(self.a, self.scalers), **options)


def copies(a, b, m):
    faces = a[0].reshape(2, 16, 2, 16)
    for name, x in {
        "copy": a[1],
        "second copy": a[2],
        "faces exchanged": faces.transpose(2, 1, 0, 3).reshape(32, 32),
        "faces transposed": faces.transpose(0, 3, 2, 1).reshape(32, 32),
        "copy transposed": a[0].T,
    }.items():
        yield name, m.copy(x), x
    yield "transpose", m.copy(a[1].T, flush=True), a[1].T
    yield "transpose in Dst", m.copy(b[1].T, m.b), b[1].T


def elements(a, b, m):
    product = m.binary("mul", a[2], b[0])
    for dst, more in ((0, 0), (m.copy(a[3]), a[3])):
        yield "add", m.binary("add", a[0], b[1], dst), a[0] + b[1] + more
        yield "sub", m.binary("sub", a[1], b[2], dst), a[1] - b[2] + more
    yield "mul", product, a[2] * b[0]
    yield "mul onto Dst", m.binary("mul", a[3], b[1], product), a[2] * b[0] + a[3] * b[1]
    first, second = (model.reused(m.copy(a[0]), format) for format in (m.a, m.b))
    for name, exact in OPERATIONS.items():
        yield f"{name} Dst first", m.binary(name, first, b[1]), exact(a[0], b[1])
        yield f"{name} Dst second", m.binary(name, b[1], second, formats=m.b), exact(b[1], a[0])


def broadcasts(a, b, m):
    for kind, part in {"row": np.s_[:1], "col": np.s_[:, :1], "scalar": np.s_[:1, :1]}.items():
        for name, exact in OPERATIONS.items():
            yield f"{name} {kind}", m.binary(name, a[0], model.bcast(b[1], kind)), exact(a[0], b[1][part])
        spread = model.unary_bcast(b[2], kind, wide=m.wide, format=m.b)
        yield f"unary {kind}", spread, b[2][part] + blank(1)[0]
    for row in (5, 26):
        yield f"add row {row}", m.binary("add", a[0], b[1][row]), a[0] + b[1][row]


def reductions(a, m):
    def entry(x, op, kind, scaler, exact):
        return f"{op} {kind} {scaler}", in_tile(m.reduce(x, op, kind, scaler_tiles()[scaler])), in_tile(exact)

    for kind, axis in AXES.items():
        x = np.concatenate(a[:3], 1 if axis is None else axis)
        times = 2 if kind == "scalar" else 1
        total, greatest = x.sum(axis, keepdims=True), x.max(axis, keepdims=True)
        yield entry(x, "sum", kind, 0, total)
        yield entry(x, "avg", kind, 1, total * SCALERS[1] ** times)
        yield entry(x, "max", kind, 0, greatest)
        yield entry(x, "max", kind, 1, greatest / 16**times)
    part, block = a[0][:, :WEIGHTED], np.hstack(a[1:])
    yield entry(a[0], "sum", "row", 2, part.sum(1, keepdims=True) / 2)
    yield entry(block, "max", "row", 0, block.max(1, keepdims=True))
    yield entry(a[0], "max", "row", 2, part.max(1, keepdims=True) / 2)


def products(a, b, m):
    def entry(name, x, y, old=0):
        return name, m.binary("matmul", x, y, m.copy(old)), x @ y + old

    yield entry("tiles", np.hstack(a[:2]), np.vstack(b[::2]))
    yield entry("transposed onto Dst", a[0], b[1].T, a[3])
    for right in (b, b.swapaxes(1, 2)):
        for row, column in np.ndindex(2, 2):
            yield entry("block", np.hstack(a[2 * row :][:2]), np.vstack(right[column::2]))
    yield from (entry("tall block", x, b[0]) for x in a[1:])
    yield from (entry("wide block", a[0], y) for y in b[1:])


def operations(a, b, m):
    """Each one's name, what the model leaves in Dst, and the result in float64."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    with np.errstate(all="ignore"):
        found = [*copies(a, b, m), *elements(a, b, m), *broadcasts(a, b, m), *reductions(a, m)]
        return [
            *found,
            *products(a, b, m),
            *((name, m.copy(a[0]), a[0]) for name in ("relu", "relu is reset")),
        ]
