"""A mesh of D1 nodes that takes numpy arrays, runs a kernel in C on them, and gives arrays back."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...hw.config import NodeConfig
from ...hw.d1.scalar.ports import Cause, State
from ..programs.compiler import Options
from ..programs.elf import Executable
from ..runtime.arguments import File, as_array, as_definitions, as_paths, check_limit
from ..tools.errors import CycleLimitError, warn
from .arguments import check_apart, copy_back, pack
from .buffers import Buffer, Memory
from .build import build_kernel, check_threads
from .diagnosis.permissions import Permissions
from .errors import Deadlock, DeviceError, Fault, as_device_errors
from .kernels import all_reduce, conv3x3, elementwise, matmul, rows
from .machine.base import DEFAULT_MAX_CYCLES, Watchers
from .machine.bridged_mesh import BridgedMesh
from .machine.outcome import Outcome
from .mesh import Mesh, mesh_places
from .regions import regions_of
from .report import MACS_PER_PRODUCT, Run

_ERRORS = {State.RUNNING: CycleLimitError, State.SLEEPING: Deadlock}
_LOST = (
    "other nodes changed {}, but an array takes only the first node's changes: "
    "pass a buffer, and use its read_each()"
)
MACHINES: Mapping[str, type[Mesh]] = {"direct": Mesh, "bridge": BridgedMesh}
"""The ways to load, start and read the nodes."""
STACKS_IN_RESERVE = 8
"""A thread's stack is this part of the memory that is kept for the program."""


class Device:
    """Buffers last from run to run. All else starts from reset, and a run that fails changes no buffer.

    Threads may share one, and then take turns.
    """

    def __init__(
        self,
        mesh: tuple[int, int] = (1, 1),
        config: NodeConfig = NodeConfig(),  # noqa: B008 - it is frozen
        *,
        load: str = "direct",
    ) -> None:
        if not (isinstance(load, str) and load in MACHINES):
            raise DeviceError(f"load must be {' or '.join(map(repr, MACHINES))}, not {load!r}")
        self.machine = MACHINES[load]
        if not isinstance(config, NodeConfig):
            raise DeviceError(f"config must be a NodeConfig, not {type(config).__name__}")
        with as_device_errors():
            self.nodes = mesh_places(mesh)
        self.mesh, self.config = (int(mesh[0]), int(mesh[1])), config
        self._memory = Memory(self.nodes, config.sram_size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._memory.close()

    @property
    def free_bytes(self) -> int:
        """Of each node, for more buffers. Each takes a multiple of 64."""
        return self._memory.free_bytes

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Buffer:
        """A buffer of zeros."""
        return self._memory.allocate(shape, dtype)

    def buffer(self, values: ArrayLike) -> Buffer:
        """A buffer that holds a copy of `values` in every node."""
        array = as_array(values)
        buffer = self.empty(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def scratch(self) -> AbstractContextManager[None]:
        """Buffers that this thread makes inside this `with` are freed at its end."""
        return self._memory.scratch()

    def exclusive(self) -> AbstractContextManager[object]:
        """Other threads wait to use the device until the end of this `with`."""
        return self._memory.lock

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
        memory, files = self._memory, as_paths(sources)
        with as_device_errors(), self.exclusive(), self.scratch():
            _ = memory.image
            check_threads(self.config, threads)
            check_limit(max_cycles)
            for name, count in (("macs", macs), ("stack", stack)):
                if not (count is None or (isinstance(count, Integral) and count >= 0)):
                    raise DeviceError(f"{name} must be a whole number, not {count!r}")
            timeline = None if timeline is None else as_paths([timeline])[0]
            if timeline and timeline.resolve() in [file.resolve() for file in files]:
                raise DeviceError(f"the timeline would overwrite {timeline}")
            arrays = {id(value): value for value in arguments if isinstance(value, np.ndarray)}
            copies = dict(zip(arrays, memory.copy_in([*map(as_array, arrays.values())]), strict=True))
            values = [self._own(copies.get(id(value), value)) for value in arguments]
            definitions = as_definitions(defines)
            program, address = build_kernel(
                files,
                function,
                self.config,
                Options(str(level), as_paths(includes), definitions + as_definitions(self._definitions)),
                threads=int(threads),
                stack=memory.reserved // STACKS_IN_RESERVE if stack is None else int(stack),
                memory=memory.floor,
            )
            words = [*pack(function, parameters := program.parameters(address), values), address]
            check_apart(parameters, arguments)
            read_only = [copies[key] for key, array in arrays.items() if not array.flags.writeable]
            regions = regions_of(memory.buffers, parameters, values, defines=definitions, read_only=read_only)
            permissions = Permissions(regions, floor=memory.floor, size=memory.size)
            run = self._launch(program, words, permissions, int(threads), int(max_cycles), timeline, macs)
            names = {region.span.start: region.name for region in regions}
            lost = [names[copy.address] for key, copy in copies.items() if not copy_back(copy, arrays[key])]
        run = replace(run, warnings=(*run.warnings, *map(_LOST.format, lost)))
        warn(run.warnings)
        return run

    matmul = matmul.matmul
    conv3x3 = conv3x3.conv3x3
    softmax = rows.softmax
    layer_norm = rows.layer_norm
    gelu = elementwise.gelu
    all_reduce = all_reduce.all_reduce

    @property
    def _definitions(self) -> Mapping[str, object]:
        """What the headers are told of this kind of device."""
        return {}

    def _open(self, timeline: Path | None, mark: int) -> Mesh:
        return self.machine(self.mesh, self.config, timeline=timeline, mark=mark)

    def _own(self, value: Any) -> Any:
        if isinstance(value, Buffer) and not self._memory.holds(value):
            raise DeviceError(f"{value} is another device's, or was freed when its scratch() ended")
        return value

    def _launch(
        self,
        program: Executable,
        words: list[int],
        permissions: Permissions,
        threads: int,
        max_cycles: int,
        timeline: Path | None,
        macs: int | None,
    ) -> Run:
        floor, call = self._memory.floor, program.address("__launch_call")
        if (end := max(segment.address + segment.size for segment in program.segments)) > floor:
            raise DeviceError(
                f"{program.name} needs {end:,} bytes of SRAM with its stacks, but the buffers leave {floor:,}"
            )
        buffers = self._memory.image[:, floor:]
        with self._open(timeline, call) as mesh:
            mesh.permissions = permissions
            mesh.load_program(program)
            for node in mesh.nodes:
                mesh.load(node, program.address("__launch_block"), np.array(words, "<u8"))
                mesh.load(node, floor, buffers[mesh.first + node])
            first = mesh.engine.cycle
            outcome = mesh.run(program, threads, max_cycles, Watchers())
            _check(outcome, permissions)
            counters = dict(zip(self.nodes, mesh.counters(), strict=True))
            buffers[:] = mesh.ranks.join(mesh.read(node, floor, buffers.shape[1]) for node in mesh.nodes)
        products, history = sum(counts["vector_products"] for counts in counters.values()), mesh.history
        return Run(
            cycles=history.end - (history.start or first),
            macs_done=products * MACS_PER_PRODUCT if macs is None else int(macs),
            activity=mesh.activity(),
            counters=counters,
            output=outcome.output.decode(errors="replace"),
            seconds=mesh.seconds,
            simulated_cycles=outcome.end - first,
            config=self.config,
            warnings=outcome.warnings,
        )


def _check(outcome: Outcome, permissions: Permissions) -> None:
    if outcome.failed or any(thread.value for thread in outcome.threads):
        error = _ERRORS.get(outcome.failed or State.EXITED, Fault)(outcome.explain("max_cycles=", "stack="))
        strays = (thread.value for thread in outcome.threads if thread.cause == Cause.ACCESS_OUT_OF_RANGE)
        if address := next(filter(permissions.is_just_beyond, strays), None):
            error.add_note(f"Address {address:#x} is {permissions.describe(address)}")
        for warning in outcome.warnings:
            error.add_note(f"Warning: {warning}")
        if outcome.output:
            error.add_note(f"The kernel printed:\n{outcome.output.decode(errors='replace').rstrip()}")
        raise error
