"""A checked program, core by core: what the builder compiles, and what a diagnosis refers to."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import DataFormat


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


@dataclass(frozen=True, kw_only=True)
class ComputeOptions:
    """With the names of Metalium's `ComputeConfig`."""

    math_fidelity: str = "HiFi4"
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    bfp8_pack_precise: bool = False
    math_approx_mode: bool = False


@dataclass(frozen=True, kw_only=True)
class KernelPlan:
    """One kernel file on one core. A compute kernel has three `processors`, and `compute`."""

    source: Path
    processors: tuple[Processor, ...]
    noc: int = 0
    compute: ComputeOptions | None = None
    compile_args: tuple[int, ...] = ()
    named_args: tuple[tuple[str, int], ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    runtime_args: tuple[int, ...] = ()
    common_runtime_args: tuple[int, ...] = ()
    extents: tuple[Extent, ...] = ()
    """A data mover's: those in L1 and then those in DRAM, by rising address."""

    def arguments(self) -> Iterator[tuple[str, int]]:
        """Every argument's word, with its name in the host's call."""
        for kind in ("runtime_args", "common_runtime_args", "compile_args"):
            yield from ((f"{kind}[{number}]", word) for number, word in enumerate(getattr(self, kind)))
        yield from ((f"named_args[{name!r}]", word) for name, word in self.named_args)


@dataclass(frozen=True, kw_only=True)
class CorePlan:
    """All that a program puts on one core. `semaphores` has (id, initial value) pairs."""

    core: Place
    kernels: tuple[KernelPlan, ...] = ()
    buffers: tuple[BufferPlan, ...] = ()
    semaphores: tuple[tuple[int, int], ...] = ()
