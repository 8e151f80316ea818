"""Turns a checked program into the bytes that each core's L1 needs."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

from ....hw.config import LINE_BYTES, TensixGridConfig
from ....hw.tensix.grid.floorplan import Place, floorplan
from ....hw.tensix.isa import BUFFER_SHAPE, Processor
from ...programs.compiler import ZIG_LIBRARY, CompileError
from ...programs.elf import Executable
from ...runtime.sizes import round_up
from ...tools.errors import UsageError
from ...tools.process import in_parallel
from . import atomics, memory_map
from .entry import find_entry
from .extents import ExtentTable, extent_table
from .headers import SOFTWARE, generated_headers
from .kernel import DEBUG_PREFIX, Job, compile_kernel, link_kernel
from .plan import BufferPlan, CorePlan, KernelPlan
from .sources import Sources
from .tags import Tag, read_tags

Write = tuple[int, bytes]


@dataclass(frozen=True)
class Binary:
    """A kernel as one processor runs it."""

    kernel: KernelPlan
    executable: Executable

    @property
    def tags(self) -> dict[Tag, dict[int, int]]:
        """For each tag, the detail of every call instruction that has it, by its PC."""
        return read_tags(self.executable)

    def source_line(self, pc: int) -> str | None:
        """Where a PC is, as `path:line`, in the innermost function that is not from our headers."""
        lines = [self.executable.line(pc), *(line for _, line in self.executable.inlined_calls(pc))]
        return next((line for line in lines if line and line.startswith("/") and not _is_library(line)), None)

    def locate(self, pc: int) -> str | None:
        """The same with no folder, as `read.cpp:14`."""
        return PurePath(line).name if (line := self.source_line(pc)) else None

    def is_exit(self, pc: int) -> bool:
        """Whether the kernel has returned, and the processor only waits for what it left in flight."""
        return self.executable.function(pc) == "__exit"

    def string(self, address: int) -> str:
        """The string literal at an address of the kernel."""
        for start, content, _ in self.executable.segments:
            if 0 <= address - start < len(content):
                return content[address - start :].partition(b"\0")[0].decode(errors="replace")
        return f"<no text at {address:#x}>"


def _is_library(line: str) -> bool:
    return line.startswith((DEBUG_PREFIX, str(ZIG_LIBRARY), str(generated_headers())))


@dataclass(frozen=True)
class CoreImage:
    """BRISC runs alone after the writes of `setup`, if there are any. `processors` run after `launch`."""

    setup: list[Write]
    launch: list[Write]
    processors: dict[Processor, Binary]


@contextmanager
def _naming_kernel_in_errors(kernel: KernelPlan) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        reason = str(error).removeprefix("the program does not build:")
        separator = "" if reason.startswith("\n") else " "
        raise CompileError(f"{kernel.source.name} does not build:{separator}{reason}") from None


def _words(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}I", *(value % (1 << 32) for value in values))


def _arguments(kernel: KernelPlan, table: ExtentTable) -> Write:
    own = kernel.runtime_args
    common = kernel.common_runtime_args
    if (count := len(own) + len(common)) > memory_map.MAX_RUNTIME_ARGS:
        limit = memory_map.MAX_RUNTIME_ARGS
        raise UsageError(f"{kernel.source.name} has {count} run-time arguments, but the limit is {limit}")
    launch = _words([len(own), len(common), *table.lists]).ljust(LINE_BYTES, b"\0")
    return memory_map.arguments_address(kernel.processors[0]), launch + _words([*own, *common])


def _setup_kernel(buffers: Sequence[BufferPlan]) -> KernelPlan:
    """The firmware that sets up a core's circular buffers, with four arguments for each."""
    words = []
    for buffer in buffers:
        shape = BUFFER_SHAPE.const({name: int(getattr(buffer, name)) for name in BUFFER_SHAPE.members})
        words += [buffer.address, buffer.page_size, buffer.index, shape.as_bits()]
    return KernelPlan(
        source=SOFTWARE / "firmware/setup.cpp", processors=(Processor.BRISC,), runtime_args=tuple(words)
    )


def _usual_address(processor: Processor) -> int:
    return memory_map.CODE_BASE + processor * memory_map.CODE_STEP


class _ImageBuilder:
    """Compiles each distinct job of one launch once."""

    def __init__(self, config: TensixGridConfig) -> None:
        self._config = config
        self._sources = Sources()
        self._entry = cache(lambda path: find_entry(path.read_text(encoding="utf-8", errors="replace")))
        self._objects: dict[Job, Path] = {}

    def jobs(self, plan: CorePlan) -> dict[Processor, tuple[KernelPlan, Job]]:
        def job(kernel: KernelPlan, processor: Processor) -> Job:
            with _naming_kernel_in_errors(kernel):
                return Job.of(kernel, processor, plan.buffers, self._config, self._entry(kernel.source))

        return {p: (kernel, job(kernel, p)) for kernel in plan.kernels for p in kernel.processors}

    def compile(self, plans: Sequence[CorePlan]) -> None:
        distinct = {job: (kernel, p) for plan in plans for p, (kernel, job) in self.jobs(plan).items()}

        def compile_one(job: Job) -> None:
            kernel, processor = distinct[job]
            with _naming_kernel_in_errors(kernel):
                self._objects[job] = compile_kernel(job, self._sources)
            self._link(kernel, job, processor, _usual_address(processor))

        list(in_parallel(compile_one, distinct))

    def _link(self, kernel: KernelPlan, job: Job, processor: Processor, address: int) -> Executable:
        ram_size = self._config.ram_size
        with _naming_kernel_in_errors(kernel):
            executable = link_kernel(self._objects[job], processor, address, ram_size)
            if (pc := atomics.missing_atomic(executable)) is not None:
                place = Binary(kernel, executable).locate(pc) or executable.function(pc)
                raise CompileError(f"{place} {atomics.ADVICE}")
        used = executable.address("__variables_size")
        room = ram_size - memory_map.SMALLEST_STACK
        if used > room:
            raise UsageError(
                f"{kernel.source.name} is too large for {processor.name}'s private RAM: its variables take "
                f"{used:,} bytes, and {room:,} are free beside the stack"
            )
        return executable

    def place(self, plan: CorePlan) -> tuple[dict[Processor, Binary], list[Write]]:
        """Lays out a core's kernels one after another, and then their tables of extents."""
        binaries = {}
        writes = []
        end = 0
        for processor, (kernel, job) in sorted(self.jobs(plan).items()):
            address = max(_usual_address(processor), round_up(end))
            executable = self._link(kernel, job, processor, address)
            end = executable.address("__code_end")
            if end > memory_map.USER_BASE:
                raise UsageError(
                    f"{kernel.source.name} is too large for {processor.name} on core {plan.core}: it takes "
                    f"{end - address:,} bytes, and {memory_map.USER_BASE - address:,} are free"
                )
            binaries[processor] = Binary(kernel, executable)
            writes += [(start, content) for start, content, _ in executable.segments if content]
        for kernel in plan.kernels:
            start = round_up(end, 4)
            table = extent_table(kernel.extents, start)
            writes.append(_arguments(kernel, table))
            if kernel.compute:
                continue
            end = start + 4 * len(table.words)
            if end > memory_map.USER_BASE:
                raise UsageError(
                    f"the code on core {plan.core} leaves no room for the list of {kernel.source.name}'s "
                    f"{len(kernel.extents):,} tensors"
                )
            writes.append((start, _words(table.words)))
        return binaries, writes


def _low_memory(plan: CorePlan, place: Place) -> Write:
    """The start of a core's L1: its coordinates, its semaphores, and zeros up to the arguments."""
    low = bytearray(memory_map.ARGUMENTS_BASE)
    struct.pack_into("6B", low, memory_map.PLACE_BASE, place[0], place[0], place[1], place[1], *plan.core)
    for id, value in plan.semaphores:
        struct.pack_into("<I", low, memory_map.semaphore_address(id), value % (1 << 32))
    return memory_map.PLACE_BASE, bytes(low[memory_map.PLACE_BASE :])


def build(plans: Sequence[CorePlan], config: TensixGridConfig) -> dict[Place, CoreImage]:
    """Each logical core's image. Raises `CompileError` with the compiler's message, or `UsageError`."""
    setups = {p.core: CorePlan(core=p.core, kernels=(_setup_kernel(p.buffers),)) for p in plans if p.buffers}
    builder = _ImageBuilder(config)
    places = floorplan(config).cores
    images = {}
    builder.compile([*plans, *setups.values()])
    for plan in plans:
        binaries, writes = builder.place(plan)
        setup = builder.place(setups[plan.core])[1] if plan.buffers else []
        images[plan.core] = CoreImage(setup, [_low_memory(plan, places[plan.core]), *writes], binaries)
    return images
