"""Checks a program against a device, and sorts it by core."""

from dataclasses import replace
from functools import partial
from itertools import product

from ....hw.config import TensixGridConfig
from ....hw.tensix.isa import Processor
from ....hw.tensix.tiles import BLOCK_FORMATS, DataFormat
from ...golden.tile_formats import NAMES
from ...runtime.errors import DeviceError
from ..build.memory_map import USER_BASE
from ..build.plan import CorePlan, KernelPlan
from ..cores import CoreCoord
from .arguments import Argument
from .bindings import Scratchpad
from .buffer import Buffer
from .circular_buffer import CircularBuffer
from .extents import ExtentFinder
from .kernel import Kernel
from .memory import BankedMemory
from .program import Program


def plan_cores(
    program: Program, config: TensixGridConfig, dram: BankedMemory, l1: BankedMemory
) -> list[CorePlan]:
    """A plan for each core that has a kernel, a buffer or a semaphore, row by row."""
    if not isinstance(program, Program):
        raise DeviceError(f"expected a Program, not a {type(program).__name__}")
    if not program.kernels:
        raise DeviceError("the program has no kernels")
    users = [(str(user), user.cores) for user in (*program.kernels, *program.buffers)]
    users += [(f"semaphore {number}", cores) for number, cores, _ in program.semaphores]
    for name, cores in users:
        if outside := [core for core in cores if core not in l1.banks]:
            raise DeviceError(f"{name} is on {outside[0]}, but the grid is (0,0) to {max(l1.banks)}")

    def word(user: object, argument: Argument) -> int:
        if not isinstance(argument, Buffer):
            return argument
        if argument.owner not in (dram, l1) or argument.freed:
            why = "has been freed" if argument.freed else "is another device's"
            raise DeviceError(f"{user} uses {argument}, which {why}")
        return argument.address

    for kernel in program.kernels:
        kernel.check_files()
        _check_bindings(kernel, program)
        if Processor.MATH in kernel.processors:
            _check_exponents(kernel, program)
    for buffer in program.buffers:
        if buffer.index >= config.buffers:
            raise DeviceError(f"there is no {buffer}: this device's cores have 0 to {config.buffers - 1}")
        if buffer.tensor:
            word(buffer, buffer.tensor)
    for allocation in program.allocations:
        _check_fits(allocation, program, config.l1_size, l1.allocator.floor)
    names = {kernel: kernel.names() for kernel in program.kernels}
    finder = ExtentFinder(l1, dram, [buffer.tensor for buffer in program.buffers if buffer.tensor])

    def plan_kernel(kernel: Kernel, core: CoreCoord) -> KernelPlan:
        plan = replace(kernel.plan(core, names[kernel], partial(word, kernel)), release=l1.release)
        return plan if plan.compute else replace(plan, extents=finder.extents(plan))

    return [
        CorePlan(
            core=(core.x, core.y),
            kernels=tuple(plan_kernel(kernel, core) for kernel in program.kernels if core in kernel.cores),
            buffers=tuple(buffer.plan for buffer in program.buffers if core in buffer.cores),
            semaphores=tuple((number, value) for number, cores, value in program.semaphores if core in cores),
        )
        for core in l1.banks
        if any(core in cores for _, cores in users)
    ]


def _check_bindings(kernel: Kernel, program: Program) -> None:
    """A kernel may signal a semaphore that is only on other cores, but its circular buffers are its own."""
    indices = {buffer.index for buffer in program.buffers if buffer.cores & kernel.cores}
    ids = {id for id, _, _ in program.semaphores}
    for name, index in kernel.buffers.items():
        if index not in indices:
            raise DeviceError(f"{kernel} binds {name!r} to cb {index}, which is on none of its cores")
    for name, id in kernel.semaphores.items():
        if id not in ids:
            raise DeviceError(f"{kernel} binds {name!r} to semaphore {id}, which the program does not have")


def _check_exponents(kernel: Kernel, program: Program) -> None:
    """A compute kernel's floats have 5 bits of exponent or 8. As in Metalium, `Float32` goes with either."""
    fp16 = (buffer for buffer in program.buffers if buffer.format is DataFormat.Float16)
    formats = (DataFormat.Float16_b, DataFormat.Tf32, *BLOCK_FORMATS)
    for first, second in product(fp16, (buffer for buffer in program.buffers if buffer.format in formats)):
        if both := kernel.cores & first.cores & second.cores:
            raise DeviceError(
                f"{kernel} has {first} of float16 and {second} of {NAMES[second.format]} on {min(both)}, but "
                "a compute kernel's floats must have one width of exponent: only float32 goes with either"
            )


def _check_fits(buffer: CircularBuffer | Scratchpad, program: Program, l1_size: int, floor: int) -> None:
    if buffer.address + buffer.size <= floor:
        return
    end = max(other.address + other.size for other in program.allocations)
    users = " and scratchpads" if any(kernel.scratchpads for kernel in program.kernels) else ""
    what = "does not fit L1" if buffer.address + buffer.size > l1_size else "collides with the tensors in L1"
    taken = f", and tensors take {l1_size - floor:,} of those" if floor < l1_size else ""
    raise DeviceError(
        f"{buffer} {what}: the circular buffers{users} need {end - USER_BASE:,} bytes, "
        f"but a core has {l1_size - USER_BASE:,}{taken}"
    )
