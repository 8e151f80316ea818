"""The kernels, circular buffers and semaphores that run together."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from ....hw.tensix.faults import BUFFER_BITS
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ...runtime.arguments import File, as_choice, as_flag, as_integer, as_name
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..build.memory_map import SEMAPHORES, USER_BASE
from ..build.plan import ComputeOptions, FloatBits
from ..cores import CoreRangeSet, Cores
from .arguments import as_word
from .bindings import Scratchpad
from .buffer import Buffer
from .circular_buffer import Base, CircularBuffer, count_pages, paging, span_in
from .kernel import Kernel, KernelOptions

FIDELITIES = ("LoFi", "HiFi2", "HiFi3", "HiFi4")
UNPACK_TO_DEST_MODES = ("Default", "UnpackToDestFp32")
UnpackModes = Sequence[str] | Mapping[CircularBuffer | int, str]
"""A mode for each circular buffer by its index, or for only some."""
_MOVERS = {name: mover for mover in DATA_MOVERS for name in (mover.name.lower(), f"riscv_{mover.value}")}
_COMPUTE = (Processor.UNPACK, Processor.MATH, Processor.PACK)


class Program:
    """Kernels, circular buffers and semaphores, each on some cores.

    It belongs to no device, and can be run again. A call that is refused changes nothing.
    """

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        self.buffers: list[CircularBuffer] = []
        self.semaphores: list[tuple[int, CoreRangeSet, int]] = []
        """Each one's id, cores and initial value."""

    def circular_buffer(
        self,
        cores: Cores,
        index: int | None = None,
        pages: int | None = None,
        format: Any = None,
        *,
        tile: tuple[int, int] | None = None,
        page_size: int | None = None,
        size: int | None = None,
        tensor: Buffer | None = None,
        share: CircularBuffer | None = None,
        offset: int = 0,
        filled: bool = False,
    ) -> CircularBuffer:
        """Declares circular buffer `index` on the cores, by default the lowest that is free on them all.

        It lies in new memory, or `offset` bytes into an L1 `tensor` or into the buffer that it is to `share`.
        """
        where = _nonempty(cores)
        if index is None:
            taken = {other.index for other in self.buffers if where & other.cores}
            index = min(set(range(len(taken) + 1)) - taken)
        index = as_integer("index", index, 0, (1 << BUFFER_BITS) - 1)
        name = f"cb {index}"
        base = self._base(tensor, share, offset)
        for other in self.buffers:
            if other.index == index and (both := where & other.cores):
                raise DeviceError(f"{name} is declared twice on {min(both)}")
        span = None if base is None else span_in(name, base, offset, where)
        format, tile, page_size = paging(base, format, tile, page_size)
        buffer = CircularBuffer(
            cores=where,
            index=index,
            address=self._next_address(where) if span is None else span.start,
            page_size=page_size,
            pages=count_pages(name, page_size, pages, size, None if span is None else len(span)),
            format=format,
            tile=tile,
            filled=as_flag("filled", filled),
            tensor=share.tensor if share else tensor,
        )
        self.buffers.append(buffer)
        return buffer

    def semaphore(self, cores: Cores, initial: int = 0) -> int:
        """Declares a semaphore, which each run starts at `initial`.

        Returns the lowest id free on all the cores.
        """
        where = _nonempty(cores)
        free = set(range(SEMAPHORES)) - {number for number, others, _ in self.semaphores if where & others}
        if not free:
            raise DeviceError(f"a core has {SEMAPHORES} semaphores, and no id is free on all of these cores")
        if isinstance(word := as_word("a semaphore's initial value", initial), FloatBits):
            raise DeviceError(f"a semaphore's initial value must be an integer, not {initial!r}")
        self.semaphores.append((min(free), where, word))
        return min(free)

    def reader(
        self,
        source: File,
        cores: Cores,
        *,
        processor: str | Processor = "ncrisc",
        noc: int = 0,
        **options: Unpack[KernelOptions],
    ) -> Kernel:
        """Adds a kernel that moves data. A reader and a writer differ only in their defaults."""
        mover = as_choice("processor", getattr(processor, "name", processor), _MOVERS)
        where = _nonempty(cores)
        noc = as_integer("noc", noc, 0, 1)
        return self._add(Kernel(source, where, (mover,), noc, None, options, self._next_address(where)))

    def writer(
        self,
        source: File,
        cores: Cores,
        *,
        processor: str | Processor = "brisc",
        noc: int = 1,
        **options: Unpack[KernelOptions],
    ) -> Kernel:
        """As `reader`, but by default on the other processor and the other NoC."""
        return self.reader(source, cores, processor=processor, noc=noc, **options)

    def compute(
        self,
        source: File,
        cores: Cores,
        *,
        math_fidelity: str = "HiFi4",
        fp32_dest_acc_en: bool = False,
        dst_full_sync_en: bool = False,
        bfp8_pack_precise: bool = False,
        math_approx_mode: bool = False,
        unpack_to_dest_mode: UnpackModes = (),
        **options: Unpack[KernelOptions],
    ) -> Kernel:
        """Adds a compute kernel: one file, which is built for the unpack, math and pack processors."""
        compute = ComputeOptions(
            math_fidelity=as_name("math_fidelity", math_fidelity, FIDELITIES),
            fp32_dest_acc_en=as_flag("fp32_dest_acc_en", fp32_dest_acc_en),
            dst_full_sync_en=as_flag("dst_full_sync_en", dst_full_sync_en),
            bfp8_pack_precise=as_flag("bfp8_pack_precise", bfp8_pack_precise),
            math_approx_mode=as_flag("math_approx_mode", math_approx_mode),
            unpack_to_dest_mode=_buffers_unpacked_to_dst(unpack_to_dest_mode),
        )
        where = _nonempty(cores)
        return self._add(Kernel(source, where, _COMPUTE, 0, compute, options, self._next_address(where)))

    @property
    def allocations(self) -> list[CircularBuffer | Scratchpad]:
        """What takes L1 that is no tensor's."""
        scratchpads = (scratchpad for kernel in self.kernels for scratchpad in kernel.scratchpads.values())
        return [*(buffer for buffer in self.buffers if not buffer.tensor), *scratchpads]

    def _add(self, kernel: Kernel) -> Kernel:
        for other in self.kernels:
            if other.processors == kernel.processors and (both := kernel.cores & other.cores):
                names = ", ".join(processor.name for processor in kernel.processors)
                raise DeviceError(f"{other} and {kernel} are both on {names} of {min(both)}")
        self.kernels.append(kernel)
        return kernel

    def _base(self, tensor: Buffer | None, share: CircularBuffer | None, offset: int) -> Base | None:
        if not isinstance(tensor, Buffer | None):
            raise DeviceError(f"tensor must be a device's tensor or buffer, not a {type(tensor).__name__}")
        if share is not None and not any(share is buffer for buffer in self.buffers):
            raise DeviceError("share must be what this program's circular_buffer() returned")
        if tensor and share:
            raise DeviceError("give tensor= or share=, not both")
        if offset and not (tensor or share):
            raise DeviceError("offset= needs tensor= or share=")
        return tensor or share

    def _next_address(self, cores: CoreRangeSet) -> int:
        """Above every buffer on any of the cores, so that a multicast finds it at one address."""
        ends = (each.address + each.size for each in self.allocations if each.cores & cores)
        return round_up(max(ends, default=USER_BASE))


def _buffers_unpacked_to_dst(modes: UnpackModes) -> int:
    """A bit for each buffer whose mode is not the default."""
    if not isinstance(modes, Mapping | list | tuple):
        raise DeviceError(f"unpack_to_dest_mode must be a list of modes, or a dict of them, not {modes!r}")
    chosen = 0
    for buffer, mode in modes.items() if isinstance(modes, Mapping) else enumerate(modes):
        index = buffer.index if isinstance(buffer, CircularBuffer) else buffer
        index = as_integer("a buffer in unpack_to_dest_mode", index, 0, (1 << BUFFER_BITS) - 1)
        chosen |= (as_name("unpack_to_dest_mode", mode, UNPACK_TO_DEST_MODES) != "Default") << index
    return chosen


def _nonempty(cores: Cores) -> CoreRangeSet:
    if not (where := CoreRangeSet(cores)):
        raise DeviceError("the set of cores is empty")
    return where
