"""What the ready-made kernels share: checking their arguments, and dividing rows among the nodes."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...runtime.arguments import as_array
from ...runtime.errors import DeviceError
from ...runtime.sizes import footprint, split_evenly
from ..buffers import Buffer
from ..build import SOFTWARE
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .operands import padded

P = ParamSpec("P")
T = TypeVar("T")

SOURCES = SOFTWARE / "kernels"
FLOAT_BYTES = np.dtype(np.float32).itemsize
LONG = np.dtype(np.int64)
OPTIONS = ("timeline", "max_cycles", "level")
"""The options of `Device.run` that cannot change a result.

A kernel chooses the others, such as its threads.
"""


def exclusive(kernel: Callable[Concatenate[Launcher, P], T]) -> Callable[Concatenate[Launcher, P], T]:
    """Holds the device's lock for the whole call, so that no other thread takes the SRAM that it plans on."""

    @wraps(kernel)
    def holding_lock(device: Launcher, *arguments: P.args, **options: P.kwargs) -> T:
        with device.exclusive():
            return kernel(device, *arguments, **options)

    return holding_lock


def run_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options to pass on to `Device.run`. Any but `OPTIONS` is refused."""
    if unknown := [name for name in options if name not in OPTIONS]:
        raise DeviceError(
            f"this kernel has no option `{unknown[0]}`: of run's, it takes {', '.join(OPTIONS)}"
        )
    return options


def as_reals(name: str, x: ArrayLike) -> NDArray[Any]:
    """The argument as an array of at least one real number, in its own type."""
    if isinstance(x, Buffer):
        raise DeviceError(f"{name} must be an array on the host, not a buffer: use its read() or read_each()")
    array = as_array(x, name=name)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DeviceError(f"{name} must hold real numbers, not {array.dtype}")
    if not array.size:
        raise DeviceError(f"{name} is empty: its shape is {array.shape}")
    return array


@np.errstate(over="ignore", invalid="ignore")
def as_float32(x: ArrayLike) -> Floats:
    return np.asarray(x, np.float32)


def check_fits(device: Launcher, job: str, needed: int) -> None:
    """Refuses a `job` that needs more bytes of each node's SRAM than are free."""
    if needed > device.free_bytes:
        raise DeviceError(
            f"{job} on a {'×'.join(map(str, device.mesh))} mesh needs {needed:,} bytes of SRAM in a node, "
            f"but {device.free_bytes:,} are free"
        )


@exclusive
def map_rows(
    device: Launcher,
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
    parts = split_evenly(x.size // columns, len(device.nodes))
    counts = [part.stop - part.start for part in parts]
    copied = [argument.nbytes for argument in arguments if isinstance(argument, np.ndarray)]
    needed = footprint([max(counts) * columns * FLOAT_BYTES, LONG.itemsize, *copied])
    check_fits(device, f"{name} of shape {x.shape}", needed)

    rows = as_float32(x).reshape(-1, columns)
    with device.scratch():
        data = device.empty((max(counts), columns), np.float32)
        own_rows = device.empty((), LONG)
        data.write_each([padded(rows[part], *data.shape) for part in parts])
        own_rows.write_each(counts)
        threads = device.config.vector.vector_threads
        run = device.run(
            SOURCES / source,
            data,
            own_rows,
            *arguments,
            threads=threads,
            defines=defines,
            **run_options(options),
        )
        results = [each[:count] for each, count in zip(data.read_each(), counts, strict=True)]
    return np.concatenate(results).reshape(x.shape), run
