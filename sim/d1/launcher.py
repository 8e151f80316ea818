"""Holds buffers in the SRAM of some D1 nodes, and runs a kernel in C on them.

This is the layer beneath `Device`. The ready-made kernels in kernels/ need no more than this, and `Device`
adds them as its methods.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...hw.config import NodeConfig
from ...hw.d1.scalar.ports import Cause, State
from ..programs.compiler import Options
from ..programs.elf import Executable
from ..runtime.arguments import File, as_array, as_definitions, as_paths, check_limit
from ..runtime.device import BaseDevice
from ..runtime.errors import Deadlock, DeviceError, Fault, as_device_errors, warn
from ..tools.errors import CycleLimitError
from .arguments import check_apart, copy_back, pack
from .buffers import Buffer, SramImage
from .build import build_kernel, check_threads
from .diagnosis.permissions import Permissions
from .machine.base import DEFAULT_MAX_CYCLES, Watchers
from .machine.mesh import Mesh
from .machine.outcome import Outcome
from .regions import regions_of
from .report import MACS_PER_PRODUCT, Run
from .types import Place

STACKS_IN_RESERVE = 8
"""By default a thread's stack is one part in this many of the memory that is kept for the program."""

_ERRORS = {State.RUNNING: CycleLimitError, State.SLEEPING: Deadlock}
_CHANGES_LOST = (
    "other nodes changed {}, but an array takes only the first node's changes: "
    "pass a buffer, and use its read_each()"
)


@dataclass(frozen=True, kw_only=True)
class _Launch:
    """A call of a kernel, compiled and checked."""

    program: Executable
    launch_block: list[int]
    """The words that launch.S reads: the arguments, and then the kernel's address."""
    permissions: Permissions
    threads: int
    max_cycles: int
    timeline: Path | None


class Launcher(BaseDevice):
    """Buffers last from run to run. All else starts from reset, and a run that fails changes no buffer.

    A subclass says how its nodes are put together in the engine, in `_open`.
    """

    def __init__(self, nodes: list[Place], mesh: tuple[int, int], config: NodeConfig) -> None:
        super().__init__()
        self.nodes = nodes
        """The (x, y) of each node that computes."""
        self.mesh = mesh
        """The mesh's columns and rows."""
        self.config = config
        self._sram = SramImage(nodes, config.sram_size, self._lock)

    def close(self) -> None:
        self._sram.close()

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

    def scratch(self) -> AbstractContextManager[None]:
        """Buffers that this thread makes inside this `with` are freed at its end."""
        return self._sram.scratch()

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

            launch = _Launch(
                program=program,
                launch_block=[*words, address],
                permissions=Permissions(regions, floor=sram.floor, size=sram.size),
                threads=int(threads),
                max_cycles=int(max_cycles),
                timeline=timeline,
            )
            run = self._simulate(launch, macs)

            names = {region.span.start: region.name for region in regions}
            for key, copy in copies.items():
                if not copy_back(copy, arrays[key]):
                    run = replace(run, warnings=(*run.warnings, _CHANGES_LOST.format(names[copy.address])))
        warn(run.warnings)
        return run

    @abstractmethod
    def _open(self, timeline: Path | None, mark: int) -> Mesh:
        """The nodes in a new engine, just out of reset. `mark` is the PC from which cycles are counted."""

    @property
    def _definitions(self) -> Mapping[str, object]:
        """The macros that tell the C headers about this kind of device."""
        return {}

    def _check_buffers(self, values: Sequence[Any]) -> None:
        for value in values:
            if isinstance(value, Buffer) and not self._sram.holds(value):
                raise DeviceError(f"{value} is another device's, or was freed when its scratch() ended")

    def _simulate(self, launch: _Launch, macs: int | None) -> Run:
        """Loads the program and the buffers, runs, and reads the buffers back if all went well."""
        program = launch.program
        floor = self._sram.floor
        end = max(segment.address + segment.size for segment in program.segments)
        if end > floor:
            raise DeviceError(
                f"{program.name} needs {end:,} bytes of SRAM with its stacks, but the buffers leave {floor:,}"
            )
        buffers = self._sram.image[:, floor:]
        with self._open(launch.timeline, mark=program.address("__launch_call")) as mesh:
            mesh.permissions = launch.permissions
            mesh.load_program(program)
            for node in mesh.nodes:
                mesh.load(node, program.address("__launch_block"), np.array(launch.launch_block, "<u8"))
                mesh.load(node, floor, buffers[mesh.first + node])
            first_cycle = mesh.engine.cycle
            outcome = mesh.run(program, launch.threads, launch.max_cycles, Watchers())
            _raise_if_failed(outcome, launch.permissions)
            counters = dict(zip(self.nodes, mesh.counters(), strict=True))
            buffers[:] = mesh.ranks.all_gather(
                mesh.read(node, floor, buffers.shape[1]) for node in mesh.nodes
            )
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
    return path


def _raise_if_failed(outcome: Outcome, permissions: Permissions) -> None:
    """The error's notes have the run's warnings and output, as there is no `Run` to hold them."""
    if not (outcome.failed or any(thread.value for thread in outcome.threads)):
        return
    error_type = _ERRORS.get(outcome.failed or State.EXITED, Fault)
    error = error_type(outcome.explain("max_cycles=", "stack="))
    out_of_range = (thread.value for thread in outcome.threads if thread.cause == Cause.ACCESS_OUT_OF_RANGE)
    if address := next(filter(permissions.is_just_beyond, out_of_range), None):
        error.add_note(f"Address {address:#x} is {permissions.describe(address)}")
    for warning in outcome.warnings:
        error.add_note(f"Warning: {warning}")
    if outcome.output:
        error.add_note(f"The kernel printed:\n{outcome.output.decode(errors='replace').rstrip()}")
    raise error
