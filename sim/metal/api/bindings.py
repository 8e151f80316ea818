"""What a kernel binds by name: circular buffers, tensors, semaphores and scratchpads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....hw.tensix.faults import BUFFER_BITS
from ...runtime.arguments import as_integer
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..build.memory_map import SEMAPHORES
from ..build.plan import Release, TensorBinding
from ..cores import CoreRangeSet
from .arguments import as_names
from .buffer import Buffer
from .circular_buffer import MAX_BYTES, CircularBuffer

Tensors = Mapping[str, Buffer | Sequence[Buffer]]


@dataclass(frozen=True)
class Scratchpad:
    """L1 that one kernel has to itself, at the same `address` on all its `cores`."""

    name: str
    cores: CoreRangeSet
    address: int
    size: int

    def __str__(self) -> str:
        return f"scratchpad {self.name}"


def as_buffer_indices(what: str, buffers: Mapping[str, CircularBuffer | int] | None) -> dict[str, int]:
    return {
        name: buffer.index
        if isinstance(buffer, CircularBuffer)
        else as_integer(f"{what}[{name!r}], if it is no circular buffer,", buffer, 0, (1 << BUFFER_BITS) - 1)
        for name, buffer in as_names(what, buffers).items()
    }


def as_semaphore_ids(what: str, semaphores: Mapping[str, int] | None) -> dict[str, int]:
    ids = as_names(what, semaphores)
    return {name: as_integer(f"{what}[{name!r}]", id, 0, SEMAPHORES - 1) for name, id in ids.items()}


def as_tensors(what: str, tensors: Tensors | None) -> dict[str, Buffer | tuple[Buffer, ...]]:
    def checked(name: str, tensor: object) -> Buffer:
        if not isinstance(tensor, Buffer):
            kind = type(tensor).__name__
            raise DeviceError(f"{what}[{name!r}] must be a device's tensor or a list of them, not a {kind}")
        return tensor

    return {
        name: tuple(checked(name, each) for each in value)
        if isinstance(value, list | tuple)
        else checked(name, value)
        for name, value in as_names(what, tensors).items()
    }


def members(bound: Buffer | tuple[Buffer, ...]) -> tuple[Buffer, ...]:
    return bound if isinstance(bound, tuple) else (bound,)


def tensor_binding(name: str, bound: Buffer | tuple[Buffer, ...]) -> TensorBinding:
    words = tuple(tuple(each.describe_in(Release.V0_81).compile_args) for each in members(bound))
    return TensorBinding(name, words, is_list=isinstance(bound, tuple))


def place_scratchpads(
    what: str, sizes: Mapping[str, int] | None, cores: CoreRangeSet, address: int
) -> dict[str, Scratchpad]:
    """One after another, from `address` up."""
    placed = {}
    for name, size in as_names(what, sizes).items():
        size = as_integer(f"{what}[{name!r}], a size in bytes,", size, 1, MAX_BYTES)
        placed[name] = Scratchpad(name, cores, address, size)
        address = round_up(address + size)
    return placed
