"""A grid of Tensix cores with its DRAM, which holds tensors and runs programs."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ....hw.config import TensixCoreConfig
from ....hw.tensix.grid.floorplan import Place, floorplan
from ....hw.tensix.tiles import FULL_TILE
from ...engine.native.engine import MOST_THREADS
from ...runtime.arguments import File, as_choice, as_integer, as_paths, as_shape, check_limit
from ...runtime.device import BaseDevice
from ...runtime.errors import DeviceError, as_device_errors, warn
from ...runtime.sizes import ceil_div
from ..build.image import build
from ..build.memory_map import USER_BASE
from ..cores import CoreCoord, CoreRange, as_core
from ..machine.grid import GridMachine
from ..machine.jitter import LARGEST_SEED
from ..runtime.execute import DEFAULT_MAX_CYCLES, DEFAULT_WATCHDOG, execute
from ..runtime.run import Run
from ..runtime.waves import Waves
from .buffer import Buffer, as_bytes, view_as
from .configure import as_release, dram_model, grid_config
from .formats import as_format, as_tile, format_for
from .memory import BankedMemory
from .planner import plan_cores
from .program import Program
from .sharding import PageMap, Sharding
from .tensor import Tensor, as_numbers


class Device(BaseDevice):
    """A `grid` of (columns, rows) Tensix cores, and their DRAM.

    L1 and DRAM keep their contents from run to run. All else starts from reset. Threads that share a device
    take turns: each call is whole before the next starts.
    """

    def __init__(
        self,
        grid: tuple[int, int] | None = None,
        *,
        preset: str | None = None,
        config: TensixCoreConfig | None = None,
        dram_banks: int | None = None,
        dram_bandwidth: float | None = None,
        dram_latency: int | None = None,
        threads: int | None = None,
        release: str = "0.81",
    ) -> None:
        super().__init__()
        self.config = grid_config(grid, preset, config, dram_banks)
        self.grid = self.config.columns, self.config.rows
        self.cores = CoreRange((0, 0), (self.config.columns - 1, self.config.rows - 1))
        self._dram_model = dram_model(self.config, dram_bandwidth, dram_latency)
        self._threads = None if threads is None else as_integer("threads", threads, 1, MOST_THREADS)
        self._dram = BankedMemory("dram", self.config, self._open, self._lock, as_release(release))
        self._l1 = BankedMemory("l1", self.config, self._open, self._lock, as_release(release))
        self.release = release
        self._machine: GridMachine | None = None
        self._closed = False

    def close(self) -> None:
        with self._lock:
            if self._machine:
                self._machine.close()
            self._machine = None
            self._closed = True

    @property
    def free_l1(self) -> int:
        """The bytes of each core that the tensors leave for circular buffers."""
        with self._lock:
            return self._l1.allocator.floor - USER_BASE

    def noc_coordinates(self, core: Place) -> CoreCoord:
        """Where kernels find a logical core, on either NoC."""
        return CoreCoord(*self._l1.banks[self._l1.check_bank(as_core(core))])

    def dram_coordinates(self, bank: int) -> CoreCoord:
        return CoreCoord(*floorplan(self.config).banks[self._bank(bank)])

    def empty(
        self,
        shape: int | Sequence[int],
        format: Any = "bfloat16",
        *,
        layout: str = "tile",
        tile: tuple[int, int] = FULL_TILE,
        memory: str | None = None,
        sharding: Sharding | None = None,
    ) -> Tensor:
        """A tensor of zeros. It is in DRAM by default, or in L1 if it is sharded."""
        if not isinstance(sharding, Sharding | None):
            raise DeviceError(f"sharding must be a metal.Sharding, not {sharding!r}")
        home = self.memory(("l1" if sharding else "dram") if memory is None else memory)
        tensor = Tensor(home, as_shape(shape), as_format(format), layout, as_tile(tile), sharding)
        tensor.clear()
        return tensor

    def tensor(
        self,
        values: ArrayLike,
        format: Any = None,
        *,
        layout: str = "tile",
        tile: tuple[int, int] = FULL_TILE,
        memory: str | None = None,
        sharding: Sharding | None = None,
        pad: float = 0,
    ) -> Tensor:
        """A copy of `values`, by default in the format nearest to their dtype."""
        array = as_numbers(values)
        format = format_for(array.dtype) if format is None else format
        tensor = self.empty(array.shape, format, layout=layout, tile=tile, memory=memory, sharding=sharding)
        try:
            tensor.write(array, pad)
        except Exception:
            tensor.free()
            raise
        return tensor

    def buffer(self, data: Any, page_size: int | None = None, *, memory: str = "dram") -> Buffer:
        """Interleaved pages that hold the bytes of `data`, or that many zeros. By default it is one page."""
        if isinstance(data, Real) and not isinstance(data, Integral):
            raise DeviceError(f"a buffer's size must be an integer, not {data!r}")
        home = self.memory(memory)
        content = None if isinstance(data, Integral) else as_bytes(data)
        size = as_integer("a buffer's size", data if content is None else content.size, 1, 1 << 40)
        page_size = size if page_size is None else as_integer("page_size", page_size, 1, 1 << 32)
        buffer = Buffer(home, size, page_size, PageMap(tuple(home.banks), (ceil_div(size, page_size), 1)))
        if content is None:
            buffer.clear()
        else:
            buffer.write(content)
        return buffer

    def write_l1(self, core: Place, address: int, data: Any) -> None:
        self._l1.load(as_core(core), address, as_bytes(data))

    def read_l1(self, core: Place, address: int, size: int, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """Reads `size` bytes, as an array of `dtype`."""
        return view_as(self._l1.read(as_core(core), address, size), dtype)

    def write_dram(self, bank: int, address: int, data: Any) -> None:
        self._dram.load(CoreCoord(self._bank(bank), 0), address, as_bytes(data))

    def read_dram(self, bank: int, address: int, size: int, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        return view_as(self._dram.read(CoreCoord(self._bank(bank), 0), address, size), dtype)

    def run(
        self,
        program: Program,
        *,
        tolerate: Any = (),
        strict: bool = False,
        jitter: int | None = None,
        max_cycles: int = DEFAULT_MAX_CYCLES,
        watchdog: int | None = DEFAULT_WATCHDOG,
        waves: Waves | File | None = None,
        timeline: File | None = None,
    ) -> Run:
        """Runs a program to its end.

        It compiles what is not in the cache, and starts all kernels in one cycle. `jitter` is a seed, from
        which it draws other starting times and latencies for this run.
        """
        with self._lock, as_device_errors():
            self._check_open()
            check_limit(max_cycles)
            seed = None if jitter is None else as_integer("jitter, a seed,", jitter, 0, LARGEST_SEED)
            plans = plan_cores(program, self.config, self._dram, self._l1)
            timeline = None if timeline is None else as_paths([timeline])[0]
            if timeline and timeline.resolve() in [kernel.source.resolve() for kernel in program.kernels]:
                raise DeviceError(f"the run would overwrite its kernel {timeline}")
            images = build(plans, self.config)
            run = execute(
                self._open(),
                plans,
                images,
                tolerate=tolerate,
                strict=bool(strict),
                jitter=seed,
                max_cycles=int(max_cycles),
                watchdog=watchdog,
                waves=waves,
                timeline=timeline,
            )
        warn(run.warnings)
        return run

    def _check_open(self) -> None:
        if self._closed:
            raise DeviceError("the device is closed")

    def _open(self) -> GridMachine:
        """The grid in the engine.

        It is made at first need, so that a mistake is refused without a wait for its build.
        """
        self._check_open()
        if self._machine is None:
            with as_device_errors():
                self._machine = GridMachine(self.config, self._dram_model, self._threads)
        return self._machine

    def memory(self, name: str) -> BankedMemory:
        """Its "dram" or its "l1", for a front end that lays out buffers of its own."""
        self._check_open()
        return as_choice("memory", name, {"dram": self._dram, "l1": self._l1})

    def _bank(self, bank: int) -> int:
        return as_integer("bank", bank, 0, self.config.dram_banks - 1)
