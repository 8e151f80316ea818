"""Has Clang compile a kernel, with the headers and flags of a real launch.

It makes an object file, because some of the headers' refusals come only from the optimiser.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...hw.config import TensixGridConfig
from ...hw.tensix.faults import BUFFER_BITS
from ...hw.tensix.isa import Processor
from ...hw.tensix.tiles import TILE_BYTES, DataFormat
from ...sim.metal.build import memory_map
from ...sim.metal.build.kernel import Job
from ...sim.metal.build.plan import BufferPlan, ComputeOptions, KernelPlan, Names, TensorBinding
from ...sim.programs.compiler import CompileError
from ...sim.tools.errors import ToolError
from .errors import Error, parse
from .guess import NAMED, PLACEHOLDER, POSITIONAL_ARGUMENTS, Guess
from .kernels import Kernel

_CONFIG = TensixGridConfig()
_COMPUTE = (Processor.MATH, Processor.UNPACK, Processor.PACK)
_BUFFERS = 1 << BUFFER_BITS
_PAGE = TILE_BYTES[DataFormat.Float16_b]
_INTERLEAVED_IN_DRAM = (2, _PAGE)
_ONE_SHARD_IN_L1 = (1, _PAGE, 2, 1, 1, 1, 1, 1, 0)
_DIAGNOSTICS = ("-ferror-limit=50", "-fno-caret-diagnostics", "-fno-spell-checking")


def _buffers(format: DataFormat) -> list[BufferPlan]:
    size = TILE_BYTES[format]
    return [
        BufferPlan(
            index=n, address=memory_map.USER_BASE + 2 * size * n, page_size=size, pages=2, format=format
        )
        for n in range(_BUFFERS)
    ]


def _plan(kernel: Kernel, guess: Guess) -> KernelPlan:
    def numbered(namespace: str) -> tuple[tuple[str, int], ...]:
        return tuple((name, number % _BUFFERS) for number, name in enumerate(guess.names_of(namespace)))

    def tensor(name: str) -> TensorBinding:
        layout = _ONE_SHARD_IN_L1 if guess.sharded else _INTERLEAVED_IN_DRAM
        is_list = name in guess.lists
        return TensorBinding(name, (layout, layout) if is_list else (layout,), is_list)

    named = dict.fromkeys((*guess.names_of("args"), *guess.names_of(NAMED)))
    return KernelPlan(
        source=kernel.path,
        processors=_COMPUTE if kernel.is_compute else (Processor.NCRISC,),
        compute=ComputeOptions(fp32_dest_acc_en=guess.is_wide) if kernel.is_compute else None,
        names=Names(
            buffers=numbered("dfb"),
            tensors=tuple(map(tensor, guess.names_of("tensor"))),
            semaphores=numbered("sem"),
            scratchpads=tuple((name, _PAGE) for name in guess.names_of("scratch")),
        ),
        compile_args=tuple(map(guess.value, range(POSITIONAL_ARGUMENTS))),
        named_args=tuple((name, guess.value(name)) for name in named),
        defines=guess.defines,
        include_dirs=(*kernel.tree.include_dirs, *guess.folders),
    )


def jobs(kernel: Kernel, guess: Guess) -> list[Job]:
    """One for each of its processors."""
    plan, buffers = _plan(kernel, guess), _buffers(guess.format)
    made = (Job.of(plan, processor, buffers, _CONFIG, kernel.entry) for processor in plan.processors)
    return [replace(job, defines=PLACEHOLDER + job.defines) for job in made]


def errors_of(kernel: Kernel, guess: Guess) -> list[Error]:
    """Those of the first processor that has any."""
    for job in jobs(kernel, guess):
        with TemporaryDirectory(prefix="dojix-") as name:
            try:
                job.compile(Path(name), _DIAGNOSTICS)
            except CompileError as failure:
                if errors := parse(str(failure)):
                    return errors
                raise ToolError(f"Clang failed on {kernel.name} at no line: {failure}") from None
    return []
