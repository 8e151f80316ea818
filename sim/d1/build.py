"""Makes a program for the D1's scalar core from sources, with the library in sw/d1."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory

from ...hw.config import ScalarConfig
from ...hw.d1.scalar_ports import XLEN, Csr
from ..compiler import CXX_SUFFIXES, SUFFIXES, Options, Target, link
from ..elf import MAGIC, Executable
from ..errors import UsageError

SOFTWARE = Path(str(resources.files("dojix.sw"))) / "d1"
TARGET = Target(
    XLEN,
    "ma",
    (
        "-isystem",
        str(SOFTWARE / "include"),
        f"-fdebug-prefix-map={SOFTWARE}=sw/d1",
        *(f"-DD1_CSR_{csr.name}={csr:#x}" for csr in Csr),
    ),
)
STACK_ALIGNMENT = 64
SMALLEST_STACK = 256


def default_stack(config: ScalarConfig, threads: int) -> int:
    """A tenth of the SRAM for a lone thread, and a twentieth for each of several."""
    return max(SMALLEST_STACK, config.sram_size // (10 if threads == 1 else 20))


def _libraries(*, cxx: bool) -> list[Path]:
    """C++'s part is slow to compile, so it waits until a program needs it."""
    folder, flags = SOFTWARE / "lib", ("-O2", "-fno-builtin")
    headers = sorted([*folder.glob("*.h"), *SOFTWARE.glob("include/*")])
    libraries = [TARGET.library("the C library", sorted(folder.glob("*.[cS]")), flags, headers)]
    if cxx:
        libraries += [
            TARGET.library("C++ support", [folder / "cxx.cpp"], flags, headers),
            TARGET.cxx_library(),
        ]
    return [*libraries, *TARGET.c_libraries()]


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        raise UsageError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.suffix == ".elf":
            return True
    if path.suffix not in SUFFIXES:
        raise UsageError(f"{path} is neither an ELF file nor a source, which ends in {', '.join(SUFFIXES)}")
    return False


def build(
    files: Sequence[Path],
    config: ScalarConfig = ScalarConfig(),  # noqa: B008 - it is frozen
    options: Options = Options(),  # noqa: B008
    *,
    threads: int = 1,
    stack: int | None = None,
) -> Executable:
    """Compiles and links sources, with `stack` bytes for each of `threads`; or reads one ready ELF file."""
    files = [Path(file) for file in files]
    if not files:
        raise UsageError("a program needs at least one file")
    check_threads(config, threads)
    if elves := [file for file in files if _is_elf(file)]:
        if len(files) > 1:
            raise UsageError(f"{elves[0]} is an ELF file, which runs alone")
        return Executable.read(elves[0], XLEN)
    stack = default_stack(config, threads) if stack is None else stack
    if not SMALLEST_STACK <= stack <= config.sram_size // threads:
        raise UsageError(
            f"stack must be {SMALLEST_STACK} to {config.sram_size // threads} bytes, not {stack}"
        )
    stack += -stack % STACK_ALIGNMENT
    sizes = {"__stack_size": stack, "__stack_count": threads, "__sram_size": config.sram_size}
    with TemporaryDirectory(prefix="dojix-") as name:
        objects, product = TARGET.compile(files, options.flags, Path(name)), Path(name) / "program"
        libraries = _libraries(cxx=any(file.suffix in CXX_SUFFIXES for file in files))
        link([*objects, *libraries], SOFTWARE / "link.ld", sizes, product)
        return Executable(product.read_bytes(), str(files[0]), XLEN)


def check_threads(config: ScalarConfig, threads: int) -> None:
    if threads not in range(1, config.threads + 1):
        raise UsageError(f"threads must be 1 to {config.threads}, not {threads}")
