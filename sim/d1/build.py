"""Makes a program for a D1 node from sources, with the library in sw/d1."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib import resources
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...hw.config import NodeConfig, ScalarConfig
from ...hw.d1.isa import lookup
from ...hw.d1.scalar.ports import XLEN, Csr
from ...hw.riscv.isa import Opcode
from ..programs.compiler import CXX_SUFFIXES, SUFFIXES, Options, Target, link
from ..programs.disassembler import field
from ..programs.elf import MAGIC, Executable, global_functions
from ..runtime.sizes import round_up
from ..tools.errors import UsageError
from .library import libraries

SOFTWARE = Path(str(resources.files("dojix.sw"))) / "d1"
TARGET = Target(
    XLEN,
    "ma",
    (
        "-isystem",
        str(SOFTWARE / "include"),
        f"-fdebug-prefix-map={SOFTWARE}=sw/d1",
        *(f"-DD1_CSR_{csr.name}={csr:#x}" for csr in Csr),
        *("-include", "d1_prelude.h"),
        # The optimiser would otherwise hide these mistakes: it deletes a null access, an endless loop, a path
        # with no `return`, and a block that is only allocated and freed.
        *("-fno-delete-null-pointer-checks", "-fno-finite-loops", "-fsanitize=return", "-fno-builtin-free"),
    ),
    tune="sifive-7-series",  # Two-wide and in order, like one thread of the core.
)
STACK_ALIGNMENT = 64
SMALLEST_STACK = 256
CUSTOM_OPCODES = [int(Opcode[f"CUSTOM_{number}"]) for number in range(4)]


def default_stack(config: ScalarConfig, threads: int) -> int:
    """A tenth of the SRAM for a lone thread, and a twentieth for each of several."""
    return max(SMALLEST_STACK, config.sram_size // (10 if threads == 1 else 20))


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        raise UsageError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.suffix == ".elf":
            return True
    if path.suffix not in SUFFIXES:
        raise UsageError(f"{path} is neither an ELF file nor a source, which ends in {', '.join(SUFFIXES)}")
    return False


def _paths(files: Sequence[Path | str]) -> list[Path]:
    if not files:
        raise UsageError("a program needs at least one file")
    return [Path(file) for file in files]


def _semaphores(config: ScalarConfig) -> int:
    return (config if isinstance(config, NodeConfig) else NodeConfig()).semaphores


def _flags(config: ScalarConfig, options: Options) -> list[str]:
    return [f"-DD1_SEMAPHORES={_semaphores(config)}", *options.flags]


def _size_symbols(memory: int, threads: int, stack: int) -> dict[str, int]:
    """The symbols from which the linker script lays out the SRAM."""
    if not SMALLEST_STACK <= stack <= memory // threads:
        raise UsageError(f"stack must be {SMALLEST_STACK} to {memory // threads} bytes, not {stack}")
    return {"__stack_size": round_up(stack, STACK_ALIGNMENT), "__stack_count": threads, "__sram_size": memory}


def _link(
    files: Sequence[Path],
    objects: Sequence[Path],
    config: ScalarConfig,
    symbols: Mapping[str, int | str],
    *flags: str,
) -> Executable:
    cxx = any(file.suffix in CXX_SUFFIXES for file in files)
    archives = libraries(TARGET, SOFTWARE, cxx=cxx, semaphores=_semaphores(config))
    with TemporaryDirectory(prefix="dojix-") as folder:
        product = Path(folder) / "program"
        link([*objects, *archives], SOFTWARE / "runtime/link.ld", symbols, product, *flags)
        return Executable(product.read_bytes(), str(files[0]), XLEN)


def build(
    files: Sequence[Path | str],
    config: ScalarConfig = ScalarConfig(),  # noqa: B008 - it is frozen
    options: Options = Options(),  # noqa: B008
    *,
    threads: int = 1,
    stack: int | None = None,
    memory: int | None = None,
) -> Executable:
    """Compiles and links sources, with `stack` bytes for each of `threads`; or reads one ready ELF file.

    The heap ends at the address `memory`, or by default where the SRAM does.
    """
    files = _paths(files)
    check_threads(config, threads)
    if elves := [file for file in files if _is_elf(file)]:
        if len(files) > 1:
            raise UsageError(f"{elves[0]} is an ELF file, which runs alone")
        return Executable.read(elves[0], XLEN)
    memory = config.sram_size if memory is None else memory
    if not 0 < memory <= config.sram_size:
        raise UsageError(f"memory must be 1 to {config.sram_size} bytes, not {memory}")
    sizes = _size_symbols(memory, threads, default_stack(config, threads) if stack is None else stack)
    with TemporaryDirectory(prefix="dojix-") as folder:
        objects = TARGET.compile(files, _flags(config, options), Path(folder))
        program = _link(files, objects, config, sizes)
        if _custom_instructions(program) & {
            "dma_start",
            "dma_list",
        }:  # `exit` calls this only if it is there.
            program = _link(files, objects, config, sizes, "--undefined=d1_finish_transfers")
    return program


def compile_cached(source: Path, config: ScalarConfig, options: Options) -> Path:
    """An object file, which is kept in the user's cache."""
    return TARGET.cached_object(source, _flags(config, options))


def link_objects(
    sources: Sequence[Path],
    objects: Sequence[Path],
    config: ScalarConfig,
    *,
    threads: int,
    stack: int,
    keep: Sequence[str],
) -> Executable:
    """A program of `objects` and `sources`. It has the functions in `keep`, although nothing calls them."""
    with TemporaryDirectory(prefix="dojix-") as folder:
        objects = [*objects, *TARGET.compile(sources, _flags(config, Options()), Path(folder))]
        sizes = _size_symbols(config.sram_size, threads, stack)
        return _link(sources, objects, config, sizes, *(f"--undefined={name}" for name in keep))


def build_kernel(
    files: Sequence[Path | str],
    function: str,
    config: NodeConfig,
    options: Options,
    *,
    threads: int,
    stack: int,
    memory: int,
) -> tuple[Executable, int]:
    """A program, for the first `memory` bytes, whose main is launch.S; and the address of its `function`."""
    files = _paths(files)
    if elves := [file for file in files if _is_elf(file)]:
        raise UsageError(f"{elves[0]} is an ELF file, but a kernel is built from its sources")
    if function == "main":
        raise UsageError("a kernel cannot be called main: rename it, or use `dojix run`")
    symbols = {**_size_symbols(memory, threads, stack), "main": "__launch"}
    # A tail call would leave the kernel's own line out of a fault's message.
    flags = ["-fno-optimize-sibling-calls", *_flags(config, options)]
    objects = [TARGET.cached_object(file, flags) for file in files]
    return _link_kernel(tuple(files), tuple(objects), str(function), config, tuple(symbols.items()))


@lru_cache(maxsize=64)
def _link_kernel(
    files: tuple[Path, ...],
    objects: tuple[Path, ...],
    function: str,
    config: NodeConfig,
    symbols: tuple[tuple[str, int | str], ...],
) -> tuple[Executable, int]:
    """An object's path is named by its content. Linking again would take longer than a short kernel runs."""
    name = _symbol_of(function, files, objects)
    program = _link(files, objects, config, dict(symbols), f"--undefined={name}")
    return program, program.address(name)


def _symbol_of(function: str, files: Sequence[Path], objects: Sequence[Path]) -> str:
    """The function's symbol: its plain name in C, or else its mangled name in C++."""
    names = {name for path in objects for name in global_functions(path)}
    parts = "".join(f"{len(part)}{part}" for part in function.split("::"))
    mangled = f"_ZN{parts}E" if "::" in function else f"_Z{parts}"
    found = {function} & names or {name for name in names if name.startswith(mangled)}
    if len(found) != 1:
        reason = "is overloaded" if found else "is missing or static"
        raise UsageError(f"the function `{function}` {reason} in {', '.join(map(str, files))}")
    return found.pop()


def _custom_instructions(program: Executable) -> set[str]:
    """The names of the D1's own instructions that the program holds."""
    words = np.concatenate([np.frombuffer(code, "<u4", len(code) // 4) for code in program.code])
    custom = words[np.isin(field(words, "opcode"), CUSTOM_OPCODES)]
    return {row.name for word in np.unique(custom).tolist() if (row := lookup(word))}


def needs_node(program: Executable) -> bool:
    """Whether the program holds an instruction that the scalar core alone cannot run."""
    return bool(_custom_instructions(program))


def check_threads(config: ScalarConfig, threads: int) -> None:
    if not (isinstance(threads, Integral) and 1 <= int(threads) <= config.threads):
        raise UsageError(f"threads must be 1 to {config.threads}, not {threads!r}")
