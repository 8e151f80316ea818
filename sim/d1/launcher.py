"""Holds buffers in the SRAM and the DRAM of some D1 nodes, and runs a kernel in C on them.

This is the layer beneath `Device`. The ready-made kernels in kernels/ need no more than this, and `Device`
adds them as its methods.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...hw.config import NodeConfig
from ..programs.compiler import Options
from ..programs.elf import Executable
from ..runtime.arguments import MOST_CYCLES, File, as_array, as_definitions, as_integer, as_paths, check_limit
from ..runtime.device import BaseDevice
from ..runtime.errors import DeviceError, as_device_errors, warn
from ..runtime.timeline import check_path
from .arguments import check_apart, copy_back, pack
from .buffers import Buffer, SramImage
from .build import build_kernel, check_threads
from .diagnosis.permissions import Permissions
from .dram import Dram
from .dram_buffers import DramBuffer, DramSpace
from .execution import Loads, check_below, check_loads, execute_on
from .machine.base import DEFAULT_MAX_CYCLES, Watchers, check_program
from .machine.failure import raise_if_failed
from .machine.mesh import Mesh
from .machine.outcome import Outcome
from .machine.resident import ResidentMesh
from .regions import dram_permissions_of, regions_of
from .report import MACS_PER_PRODUCT, Execution, Run
from .types import Place

STACKS_IN_RESERVE = 8
"""By default a thread's stack is one part in this many of the memory that is kept for the program."""

_CHANGES_LOST = (
    "other nodes changed {}, but an array takes only the first node's changes: "
    "pass a buffer, and use its read_each()"
)


class Launcher(BaseDevice):
    """Buffers last from run to run. All else starts from reset, and a run that fails changes no buffer.

    A subclass says how its nodes are put together in the engine, in `_open`.
    """

    _no_dram = "the device has no DRAM: it was made with dram=None, or of a die's nodes"

    def __init__(
        self, nodes: list[Place], mesh: tuple[int, int], config: NodeConfig, dram: Dram | None
    ) -> None:
        super().__init__()
        self.nodes = nodes
        """The (x, y) of each node that computes."""
        self.mesh = mesh
        """The mesh's columns and rows."""
        self.config = config
        self.dram = dram
        self._sram = SramImage(nodes, config.sram_size, self._lock)
        self._dram_space = DramSpace(dram, self._lock, absent=self._no_dram)
        self._resident = ResidentMesh(self._sram, self._dram_space)

    def close(self) -> None:
        with self.exclusive():
            self._resident.close()
            self._sram.close()
            self._dram_space.close()

    def check_open(self) -> None:
        """Raises `DeviceError` if the device has been closed."""
        self._sram.check_open()

    @property
    def buffer_floor(self) -> int:
        """The lowest address of the SRAM that a buffer has. A program may use all that is below it."""
        with self.exclusive():
            return self._sram.floor

    @property
    def free_bytes(self) -> int:
        """The SRAM that each node has left for more buffers. A buffer takes a multiple of 64 bytes."""
        return self._sram.free_bytes

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer of zeros."""
        return self._sram.allocate(shape, dtype)

    def buffer(self, values: ArrayLike) -> Buffer:
        """A buffer that holds a copy of `values` in every node."""
        array = as_array(values)
        buffer = self.empty(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def dram_free_bytes(self, port: int = 0) -> int:
        """The size of the largest buffer that the port still has room for. `port` indexes `dram.rows`."""
        return self._dram_space.free_bytes(port)

    def dram_empty(
        self, shape: int | Sequence[int], dtype: DTypeLike = np.float32, port: int = 0
    ) -> DramBuffer:
        """A buffer of zeros in the DRAM of one port."""
        return self._dram_space.allocate(shape, dtype, port)

    def dram_buffer(self, values: ArrayLike, port: int = 0) -> DramBuffer:
        """A buffer that holds a copy of `values` in the DRAM of one port."""
        array = as_array(values)
        buffer = self.dram_empty(array.shape, array.dtype, port)
        buffer.write(array)
        return buffer

    def holds(self, buffer: DramBuffer) -> bool:
        """Whether a buffer is in this device's DRAM, and has not been freed."""
        return self._dram_space.holds(buffer)

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Buffers that this thread makes inside this `with`, in SRAM or DRAM, are freed at its end."""
        with self._sram.scratch(), self._dram_space.scratch():
            yield

    def run(
        self,
        sources: File | Sequence[File],
        *arguments: Any,
        function: str = "kernel",
        threads: int = 1,
        defines: Mapping[str, object] | None = None,
        includes: File | Sequence[File] = (),
        level: int | str = 2,
        stack: int | None = None,
        macs: int | None = None,
        timeline: File | None = None,
        max_cycles: int = DEFAULT_MAX_CYCLES,
    ) -> Run:
        """Compiles the sources, and calls `function` with `arguments` in the first `threads` of every node.

        A numpy array is copied to every node, and afterwards takes any changes made to the first one's copy.
        `macs` is how many multiply-adds are useful. docs/guides/device.md has the rest.
        """
        sram = self._sram
        files = as_paths(sources)
        with as_device_errors(), self.exclusive(), self.scratch():
            sram.check_open()
            check_threads(self.config, threads)
            check_limit(max_cycles)
            _check_whole_number("macs", macs)
            _check_whole_number("stack", stack)
            timeline = _timeline_path(timeline, files)

            # Arrays go by identity, so one that is passed twice is copied once.
            arrays = {id(value): value for value in arguments if isinstance(value, np.ndarray)}
            copies = dict(zip(arrays, sram.copy_in([*map(as_array, arrays.values())]), strict=True))
            values = [copies.get(id(value), value) for value in arguments]
            self._check_buffers(values)

            definitions = as_definitions(defines)
            program, address = build_kernel(
                files,
                function,
                self.config,
                Options(str(level), as_paths(includes), definitions + as_definitions(self._definitions)),
                threads=int(threads),
                stack=sram.reserved // STACKS_IN_RESERVE if stack is None else int(stack),
                memory=sram.floor,
            )
            parameters = program.parameters(address)
            words = pack(function, parameters, values)
            check_apart(parameters, arguments)
            read_only = [copies[key] for key, array in arrays.items() if not array.flags.writeable]
            regions = regions_of(sram.buffers, parameters, values, defines=definitions, read_only=read_only)

            permissions = Permissions(regions, floor=sram.floor, size=sram.size)
            dram_permissions = dram_permissions_of(self._dram_space, parameters, values)
            check_below(program, sram.floor)
            with self._resident.launch(self._open, permissions.written) as mesh:
                mesh.load_program(program)
                for node in mesh.nodes:
                    mesh.load(node, program.address("__launch_block"), np.array([*words, address], "<u8"))
                first_cycle = mesh.engine.cycle
                outcome = mesh.run(
                    program,
                    int(threads),
                    int(max_cycles),
                    Watchers(),
                    timeline=timeline,
                    mark=program.address("__launch_call"),
                    permissions=permissions,
                    dram_permissions=dram_permissions,
                )
                raise_if_failed(outcome, permissions)
                run = self._report(mesh, outcome, first_cycle, macs)

            names = {region.span.start: region.name for region in regions}
            for key, copy in copies.items():
                if not copy_back(copy, arrays[key]):
                    run = replace(run, warnings=(*run.warnings, _CHANGES_LOST.format(names[copy.address])))
        warn(run.warnings)
        return run

    def execute(
        self,
        program: Executable,
        *,
        threads: int,
        loads: Loads,
        max_cycles: int,
        expected_cycles: int | None = None,
    ) -> Execution:
        """Runs a whole program, from `build`, in the first `threads` of every node, with no checks for races.

        Each node's `loads`, as (address, bytes), go into its SRAM after the program. Both must lie below
        `buffer_floor`. Progress is shown against `expected_cycles`.
        """
        with as_device_errors(), self.exclusive():
            self._sram.check_open()
            if not isinstance(program, Executable):
                raise DeviceError(f"program must be an Executable, not {type(program).__name__}")
            check_program(program, self.config, threads)
            check_limit(max_cycles)
            if expected_cycles is not None:
                expected_cycles = as_integer("expected_cycles", expected_cycles, 0, MOST_CYCLES)
            check_below(program, self._sram.floor)
            check_loads(loads, set(self.nodes), self._sram.floor)
            with self._resident.launch(self._open, None) as mesh:
                return execute_on(
                    mesh,
                    program,
                    loads,
                    threads=int(threads),
                    max_cycles=int(max_cycles),
                    expected_cycles=expected_cycles,
                )

    @abstractmethod
    def _open(self) -> Mesh:
        """The nodes in a new engine, just out of reset."""

    @property
    def _definitions(self) -> Mapping[str, object]:
        """The macros that tell the C headers about this kind of device."""
        return {}

    def _check_buffers(self, values: Sequence[Any]) -> None:
        for value in values:
            if isinstance(value, Buffer) and not self._sram.holds(value):
                raise DeviceError(f"{value} is another device's, or was freed when its scratch() ended")
            if isinstance(value, DramBuffer) and not self._dram_space.holds(value):
                raise DeviceError(f"{value} is another device's, or was freed")

    def _report(self, mesh: Mesh, outcome: Outcome, first_cycle: int, macs: int | None) -> Run:
        counters = dict(zip(self.nodes, mesh.counters(), strict=True))
        products = sum(counts["vector_products"] for counts in counters.values())
        return Run(
            cycles=mesh.history.end - (mesh.history.start or first_cycle),
            macs_done=products * MACS_PER_PRODUCT if macs is None else int(macs),
            activity=mesh.activity(),
            counters=counters,
            output=outcome.output.decode(errors="replace"),
            seconds=mesh.seconds,
            simulated_cycles=outcome.end - first_cycle,
            config=self.config,
            warnings=outcome.warnings,
            dram_bytes=mesh.engine.axi_bytes,
        )


def _check_whole_number(name: str, value: int | None) -> None:
    if not (value is None or (isinstance(value, Integral) and value >= 0)):
        raise DeviceError(f"{name} must be a whole number, not {value!r}")


def _timeline_path(timeline: File | None, sources: Sequence[Path]) -> Path | None:
    if timeline is None:
        return None
    (path,) = as_paths([timeline])
    if path.resolve() in [source.resolve() for source in sources]:
        raise DeviceError(f"the timeline would overwrite {path}")
    check_path(path)
    return path
