"""What the FP32 kernels' wrappers share: checking arrays, and dealing their rows to a mesh's nodes."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import LINE_BYTES
from ...golden.vector_math import Floats
from ...runtime.arguments import as_array
from ..buffers import Buffer
from ..build import SOFTWARE
from ..errors import DeviceError
from ..report import Run
from .operands import padded

if TYPE_CHECKING:
    from ..device import Device


P = ParamSpec("P")
T = TypeVar("T")

SOURCES = SOFTWARE / "kernels"
FLOAT_BYTES = np.dtype(np.float32).itemsize
LONG = np.dtype(np.int64)
OPTIONS = ("timeline", "max_cycles", "level")
"""Those of `Device.run` that cannot change a result. A kernel chooses the others, such as its threads."""


def exclusive(kernel: Callable[P, T]) -> Callable[P, T]:
    """Keeps a kernel's device to one thread, from when it plans its buffers until it ends."""

    @wraps(kernel)
    def holding(*arguments: P.args, **options: P.kwargs) -> T:
        with cast("Device", arguments[0] if arguments else options["device"]).exclusive():
            return kernel(*arguments, **options)

    return holding


def checked(options: Mapping[str, Any]) -> Mapping[str, Any]:
    if unknown := [name for name in options if name not in OPTIONS]:
        raise DeviceError(
            f"this kernel has no option `{unknown[0]}`: of run's, it takes {', '.join(OPTIONS)}"
        )
    return options


def reals(name: str, x: ArrayLike) -> NDArray[Any]:
    """An array of at least one real number, in its own type."""
    if isinstance(x, Buffer):
        raise DeviceError(f"{name} must be an array on the host, not a buffer: use its read() or read_each()")
    array = as_array(x, name=name)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DeviceError(f"{name} must hold real numbers, not {array.dtype}")
    if not array.size:
        raise DeviceError(f"{name} is empty: its shape is {array.shape}")
    return array


@np.errstate(over="ignore", invalid="ignore")
def floats(x: ArrayLike) -> Floats:
    return np.asarray(x, np.float32)


def footprint(sizes: Iterable[int]) -> int:
    """The SRAM that buffers of these sizes take."""
    return sum(size + -size % LINE_BYTES for size in sizes)


def check_fits(device: "Device", job: str, needed: int) -> None:
    if needed > device.free_bytes:
        raise DeviceError(
            f"{job} on a {'×'.join(map(str, device.mesh))} mesh needs {needed:,} bytes of SRAM in a node, "
            f"but {device.free_bytes:,} are free"
        )


def shares(count: int, parts: int) -> list[slice]:
    """Consecutive, and as even as can be."""
    return [slice(*ends) for ends in pairwise(-(-count * part // parts) for part in range(parts + 1))]


@exclusive
def map_rows(
    device: "Device",
    name: str,
    source: str,
    x: NDArray[Any],
    columns: int,
    *arguments: int | float | Floats,
    defines: Mapping[str, object] | None = None,
    **options: Any,
) -> tuple[Floats, Run]:
    """Runs `kernel(float* x, const long* rows, arguments…)` in place on each node's share of the rows of `x`.

    Every node gets a copy of an argument that is an array.
    """
    parts = shares(x.size // columns, len(device.nodes))
    counts = [part.stop - part.start for part in parts]
    copied = [argument.nbytes for argument in arguments if isinstance(argument, np.ndarray)]
    needed = footprint([max(counts) * columns * FLOAT_BYTES, LONG.itemsize, *copied])
    check_fits(device, f"{name} of shape {x.shape}", needed)

    rows = floats(x).reshape(-1, columns)
    with device.scratch():
        data, own_rows = device.empty((max(counts), columns), np.float32), device.empty((), LONG)
        data.write_each([padded(rows[part], *data.shape) for part in parts])
        own_rows.write_each(counts)
        threads = device.config.vector.vector_threads
        run = device.run(
            SOURCES / source, data, own_rows, *arguments, threads=threads, defines=defines, **checked(options)
        )
        results = [each[:count] for each, count in zip(data.read_each(), counts, strict=True)]
    return np.concatenate(results).reshape(x.shape), run
