"""A checked program, core by core: what the builder compiles, and what a diagnosis refers to."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import FULL_TILE, DataFormat, TileShape


class Release(IntEnum):
    """The release of Metalium that decides, where two give one spelling different meanings."""

    V0_67 = 67
    V0_81 = 81


class AccessorFlags(int):
    """The first of a tensor's `accessor_args` in v0.81, so that a kernel that miscounts them can be told."""


class AccessorField(int):
    """Any other of them."""


class ArgumentRole(IntEnum):
    """What a compile-time argument is. The first tensor's flags are where v0.67 had them, and so plain."""

    PLAIN = 0
    ACCESSOR_FLAGS = 1
    ACCESSOR_FIELD = 2


class FloatBits(int):
    """The word of an argument that was a float, so that a diagnosis can point to it."""

    @property
    def value(self) -> float:
        return struct.unpack("<f", self.to_bytes(4, "little"))[0]


@dataclass(frozen=True, kw_only=True)
class BufferPlan:
    """A circular buffer, placed in L1."""

    index: int
    address: int
    page_size: int
    pages: int
    format: DataFormat
    tile: TileShape = FULL_TILE
    filled: bool = False
    on_tensor: bool = False
    tensor_format: DataFormat | None = None
    """Of the tensor that it sits on."""


@dataclass(frozen=True, kw_only=True)
class Extent:
    """A tensor or a raw buffer that a kernel was given.

    It has the bytes from `start` to `end` of each bank. Those from there to `stop` are past its end.
    """

    name: str
    is_dram: bool
    start: int
    end: int
    stop: int
    size: int
    pages: int
    page_size: int
    aligned_page_size: int
    sharded: bool
    format: DataFormat | None
    """None for a raw buffer."""
    tiled: bool = False
    """Each page is a tile."""


@dataclass(frozen=True, kw_only=True)
class ComputeOptions:
    """With the names of Metalium's `ComputeConfig`."""

    math_fidelity: str = "HiFi4"
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    bfp8_pack_precise: bool = False
    math_approx_mode: bool = False
    unpack_to_dest_mode: int = 0
    """A bit for each circular buffer whose mode is `UnpackToDestFp32`."""


class TensorBinding(NamedTuple):
    """`tensor::name`, with the words of its one tensor, or of each in its list."""

    name: str
    accessor_args: tuple[tuple[int, ...], ...]
    is_list: bool = False


@dataclass(frozen=True, kw_only=True)
class Names:
    """What a kernel knows by name, beside its `named_args`. It is false if there is nothing."""

    runtime: tuple[str, ...] = ()
    """Of the first run-time arguments. The rest are varargs."""
    common: tuple[str, ...] = ()
    """Of the first common ones. The addresses of the tensors and the scratchpads follow, and then varargs."""
    buffers: tuple[tuple[str, int], ...] = ()
    """Each with its index."""
    tensors: tuple[TensorBinding, ...] = ()
    semaphores: tuple[tuple[str, int], ...] = ()
    """Each with its id."""
    scratchpads: tuple[tuple[str, int], ...] = ()
    """Each with its size in bytes."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def tensor_words(self) -> list[int]:
        return [word for binding in self.tensors for words in binding.accessor_args for word in words]

    @property
    def common_labels(self) -> list[str]:
        """What the host's call has for each common argument before the varargs."""
        return [
            *(f"common_runtime_args[{name!r}]" for name in self.common),
            *(f"tensors[{binding.name!r}]" for binding in self.tensors for _ in binding.accessor_args),
            *(f"scratchpads[{name!r}]" for name, _ in self.scratchpads),
        ]


@dataclass(frozen=True, kw_only=True)
class KernelPlan:
    """One kernel file on one core. A compute kernel has three `processors`, and `compute`."""

    source: Path
    processors: tuple[Processor, ...]
    noc: int = 0
    compute: ComputeOptions | None = None
    release: Release = Release.V0_81
    names: Names = Names()
    compile_args: tuple[int, ...] = ()
    named_args: tuple[tuple[str, int], ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    runtime_args: tuple[int, ...] = ()
    common_runtime_args: tuple[int, ...] = ()
    extents: tuple[Extent, ...] = ()
    """A data mover's: those in L1 and then those in DRAM, by rising address."""

    def scratchpads(self) -> dict[str, range]:
        """The bytes of L1 that each has."""
        sizes = dict(self.names.scratchpads)
        last = len(self.names.common_labels)
        starts = self.common_runtime_args[last - len(sizes) : last]
        return {name: range(start, start + sizes[name]) for name, start in zip(sizes, starts, strict=True)}

    def arguments(self) -> Iterator[tuple[str, int]]:
        """Every argument's word, with its name in the host's call."""
        labels = {
            "runtime_args": [f"runtime_args[{name!r}]" for name in self.names.runtime],
            "common_runtime_args": self.names.common_labels,
            "compile_args": [],
        }
        for kind, named in labels.items():
            words = getattr(self, kind)
            yield from zip(named, words, strict=False)
            yield from ((f"{kind}[{number}]", word) for number, word in enumerate(words[len(named) :]))
        yield from ((f"named_args[{name!r}]", word) for name, word in self.named_args)


@dataclass(frozen=True, kw_only=True)
class CorePlan:
    """All that a program puts on one core. `semaphores` has (id, initial value) pairs."""

    core: Place
    kernels: tuple[KernelPlan, ...] = ()
    buffers: tuple[BufferPlan, ...] = ()
    semaphores: tuple[tuple[int, int], ...] = ()
