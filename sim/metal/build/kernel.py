"""Compiles and links one kernel for one processor, through the user's cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ....hw.config import TensixGridConfig
from ....hw.tensix.isa import RAM_BASE, Processor
from ...programs.compiler import VERSION, CompileError, Target, link, made_afresh, may_read_files
from ...programs.elf import Executable
from ...programs.libraries import COMMON, archive, c_libraries, recipe
from ...tools.cache import cached, source_digest
from ...tools.errors import UsageError
from . import declarations, memory_map
from .entry import Entry, entry_call
from .headers import INCLUDE, SOFTWARE, generated_headers
from .names import names_header
from .plan import BufferPlan, KernelPlan
from .sfpi.lowering import compile_with_sfpi
from .sources import Sources, is_self_contained

PRELUDE = INCLUDE / "dojix/prelude.h"
DEBUG_PREFIX = "sw/metal"
"""How the debugging information spells `SOFTWARE`."""

TARGET = Target(32, "ma", (f"-fdebug-prefix-map={SOFTWARE}={DEBUG_PREFIX}",))
_FLAGS = (
    *("-O2", "-gline-tables-only", "-fno-threadsafe-statics", "-fno-c++-static-destructors", "-w"),
    "-fstack-size-section",
    # Kernels are written for GCC, which lets these pass, and for a memory that starts at address 0.
    *("-fno-strict-aliasing", "-fno-strict-return", "-fno-finite-loops", "-fno-delete-null-pointer-checks"),
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-invalid-constexpr", "-Wno-non-pod-varargs"),
    *("-Wno-missing-template-arg-list-after-template-kw", "-fbracket-depth=1024", "-ferror-limit=5"),
    "-fdeclspec",  # For the properties of <dojix/buffer_interface.h>.
)


@dataclass(frozen=True)
class Job:
    """All that decides a kernel's object file, beside the content of its sources."""

    source: Path
    include_dirs: tuple[Path, ...]
    constants: str
    defines: str
    names: str = ""
    entry: str = ""
    """The `kernel_main` of a source that has a `TT_KERNEL` function in its place."""
    reaches_vector_unit: bool = False

    @classmethod
    def of(
        cls,
        kernel: KernelPlan,
        processor: Processor,
        buffers: Sequence[BufferPlan],
        config: TensixGridConfig,
        entry: Entry | None,
    ) -> "Job":
        """`entry` is what `find_entry` gives for the source. It reads no file, and needs no device."""
        return cls(
            source=kernel.source.absolute(),
            include_dirs=tuple(folder.absolute() for folder in kernel.include_dirs),
            constants=declarations.constants(kernel, processor, buffers, config),
            defines=declarations.defines(kernel),
            names=names_header(kernel),
            entry=entry_call(entry, kernel) if entry else "",
            reaches_vector_unit=processor in (Processor.MATH, Processor.PACK),
        )

    @property
    def folders(self) -> list[Path]:
        return [self.source.parent, *self.include_dirs, INCLUDE, generated_headers()]

    def flags(self, folder: Path) -> list[str]:
        """Writes the generated headers, which they name, into `folder`."""
        (folder / "dojix").mkdir()
        headers = {"build": self.constants, "defines": self.defines, "kernel_names": self.names}
        for name, text in headers.items():
            (folder / f"dojix/{name}.h").write_text(text, encoding="utf-8")
        includes = (f"-I{path}" for path in (folder, *self.folders))
        first = ["dojix/prelude.h", "dojix/defines.h", *([str(self.source)] if self.entry else [])]
        return [*_FLAGS, *includes, *(flag for header in first for flag in ("-include", header))]

    def main_file(self, folder: Path) -> Path:
        """What to compile with `flags`: the source, or else its `entry`, which this writes into `folder`."""
        if not self.entry:
            return self.source
        (path := folder / "kernel_main.cpp").write_text(self.entry, encoding="utf-8")
        return path

    def compile(self, folder: Path, flags: Sequence[str] = ()) -> None:
        """Writes kernel.o into `folder`."""
        flags = [*standard_library(), *self.flags(folder), *flags]
        if self.reaches_vector_unit:
            compile_with_sfpi(TARGET, self.main_file(folder), flags, folder / "kernel.o", f"{DEBUG_PREFIX}/")
        else:
            TARGET.compile_to(self.main_file(folder), flags, folder / "kernel.o")

    def expanded(self) -> bytes:
        with TemporaryDirectory(prefix="dojix-") as name:
            folder = Path(name)
            return TARGET.expand(self.main_file(folder), self.flags(folder)).replace(name.encode(), b"")


def standard_library() -> list[str]:
    """The flags that include its precompiled headers."""
    return TARGET.precompiled(INCLUDE / "dojix/standard.h", _FLAGS)


@cache
def _passes_digest() -> str:
    return source_digest("sim/metal/build/sfpi")


def compile_kernel(job: Job, sources: Sources) -> Path:
    """The job's object file, from the cache if nothing that decides it has changed."""

    def make(folder: Path) -> None:
        job.compile(folder, [f"-fdebug-prefix-map={folder}=."])

    if not job.source.is_file():
        raise UsageError(f"{job.source}: no such file")
    digests = sources.digests([job.source, PRELUDE], job.folders)
    content = digests if digests and is_self_contained(job.defines.encode()) else job.expanded()
    if isinstance(content, bytes) and may_read_files(content):
        return made_afresh("kernels", "kernel.o", make)
    tools = (VERSION, TARGET.flags_for(Path("any.cpp")), _FLAGS, _passes_digest())
    return cached("kernels", (*tools, job, content), "kernel.o", make)


@cache
def _support() -> tuple[Path, list[bytes]]:
    """The library that every kernel needs, and all else that decides a link."""
    sources = [SOFTWARE / "firmware/support.c"]
    headers = [COMMON / "memory.h"]
    library = archive(TARGET, "the kernels' library", sources, ("-O2", "-fno-builtin"), headers)
    return library, [
        (SOFTWARE / "firmware/link.ld").read_bytes(),
        *recipe(),
        *map(Path.read_bytes, sorted(COMMON.iterdir())),
    ]


def _link(inputs: list[Path], symbols: dict[str, int], product: Path) -> None:
    """Links without soft float and <math.h> if it can, as they are slow to compile."""
    arguments = (SOFTWARE / "firmware/link.ld", symbols, product, "--relax-gp")
    try:
        link(inputs, *arguments)
    except CompileError as error:
        if "undefined symbol: kernel_main\n" in str(error):
            raise CompileError("it defines neither `void kernel_main()` nor `void MAIN`") from None
        link([*inputs, *c_libraries(TARGET)], *arguments)


@lru_cache(maxsize=1024)
def link_kernel(kernel: Path, processor: Processor, address: int, ram_size: int) -> Executable:
    """Links an object with its code at `address`. The name of the object file stands for its content."""
    symbols = {
        "__boot": 4 * processor,
        "__code": address,
        "__ram_end": RAM_BASE + ram_size,
        "__place": memory_map.PLACE_BASE,
        "__arguments": memory_map.arguments_address(processor),
    }
    library, rest = _support()
    inputs = [kernel, library]
    product = cached(
        "kernels",
        (inputs, rest, symbols),
        "kernel",
        lambda folder: _link(inputs, symbols, folder / "kernel"),
    )
    return Executable(product.read_bytes(), str(product), TARGET.xlen)
