"""Compiles C, C++ and assembly for a bare RISC-V core, with the Clang and LLD that come in `ziglang`."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import ziglang

from ..tools import process
from ..tools.cache import cached
from ..tools.errors import ToolError, UsageError

ZIG = Path(ziglang.__file__).parent / "zig"
ZIG_LIBRARY = ZIG.parent / "lib"
VERSION = version("ziglang")
CXX_SUFFIXES = (".cpp", ".cc", ".cxx")
SUFFIXES = (".c", *CXX_SUFFIXES, ".S", ".s")
LEVELS = ("0", "1", "2", "3", "s", "z", "g")

# libc++ has no configuration header here, so these stand for it: a system with no threads, files or locales.
_LIBCXX = {
    "ABI_VERSION": 1,
    "ABI_NAMESPACE": "__1",
    "HAS_MUSL_LIBC": 1,
    "PSTL_BACKEND_SERIAL": 1,
    "HARDENING_MODE": "_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT": "_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    **{f"HAS_{part}": 0 for part in ("THREADS", "FILESYSTEM", "LOCALIZATION", "WIDE_CHARACTERS")},
}
_CXX_FLAGS = (
    *("-std=gnu++20", "-fno-exceptions", "-fno-rtti", "-isystem", str(ZIG_LIBRARY / "libcxx/include")),
    *(f"-D_LIBCPP_{name}={value}" for name, value in _LIBCXX.items()),
)
# Code that should never be reached traps at its line, and does not run on into the next function. The first
# flags are for `__builtin_unreachable`, and the last for whatever the optimiser has deleted as undefined.
_TRAP_FLAGS = (
    *("-fsanitize=unreachable", "-fsanitize-trap=unreachable,return", "-fno-sanitize-merge"),
    *("-fno-sanitize-debug-trap-reasons", "-mllvm", "-trap-unreachable"),
)
TRAP_INSTRUCTION = 0xC000_1073
"""`unimp`, which is what the compiler traps with."""
# They name folders of the host's headers, or change the flags, and no cache would notice.
_IGNORED_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
_ASSEMBLER_INPUT = re.compile(rb"\.(incbin|include)\b", re.IGNORECASE)
_BETWEEN_STRINGS = re.compile(rb'"\s*"')


class CompileError(ToolError):
    """Its message is the compiler's or the linker's."""


def zig(*arguments: str | Path) -> None:
    """Runs it in the current folder, so that messages name files as the user did. Warnings go to stderr."""
    lines: list[str] = []
    environment = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    if process.run([ZIG, *arguments], cwd=None, env=environment, on_line=lines.append):
        raise CompileError(f"the program does not build:\n{''.join(lines).rstrip()}")
    sys.stderr.writelines(lines)


def plain_path(path: Path) -> str:
    """Spelt so that no tool takes it for an option, or for a file of options."""
    return str(path) if str(path)[0] not in "-@=" else f"./{path}"


def may_read_files(text: bytes) -> bool:
    """Whether a source may make the assembler read a file, which the preprocessor knows nothing of."""
    return bool(_ASSEMBLER_INPUT.search(_BETWEEN_STRINGS.sub(b"", text)))


def made_afresh(kind: str, product: str, make: Callable[[Path], None]) -> Path:
    """Like `cached`, for a file whose inputs are not all known. It is always made, and named by content."""
    with TemporaryDirectory(prefix="dojix-") as scratch:
        make(Path(scratch))
        made = Path(scratch) / product

        def keep(folder: Path) -> None:
            shutil.copyfile(made, folder / product)

        return cached(kind, (product, hashlib.sha256(made.read_bytes()).hexdigest()), product, keep)


@dataclass(frozen=True)
class Options:
    """What a user may choose. Each of `defines` is NAME or NAME=VALUE.

    `extra` holds any other compiler flags. They come last, so that they win.
    """

    level: str = "2"
    includes: Sequence[Path] = ()
    defines: Sequence[str] = ()
    extra: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise UsageError(f"the optimisation level must be one of {', '.join(LEVELS)}, not {self.level!r}")
        for define in self.defines:
            if not define.partition("=")[0].partition("(")[0].isidentifier():
                raise UsageError(f"a definition must be NAME or NAME=VALUE, not {define!r}")
        if isinstance(self.extra, str):
            raise UsageError(f"extra compiler flags must be a list of strings, not {self.extra!r}")

    @property
    def flags(self) -> list[str]:
        includes = (f"-I{plain_path(Path(folder))}" for folder in self.includes)
        return [f"-O{self.level}", *includes, *(f"-D{define}" for define in self.defines), *self.extra]


@dataclass(frozen=True)
class Target:
    """A core with soft float. The C library's headers are musl's, and C++'s are libc++'s."""

    xlen: int
    extensions: str
    """One letter each, after I."""
    flags: tuple[str, ...] = ()
    tune: str | None = None
    """The core that instructions are scheduled for, as Clang names it."""

    def flags_for(self, source: Path) -> list[str]:
        headers = ("include", f"libc/include/riscv{self.xlen}-linux-musl", "libc/include/generic-musl")
        return [
            *("--no-default-config", f"--target=riscv{self.xlen}-unknown-elf", "-nostdinc"),
            f"-march=rv{self.xlen}i{self.extensions}_zicsr_zifencei",
            "-mabi=lp64" if self.xlen == 64 else "-mabi=ilp32",
            *([f"-mtune={self.tune}"] if self.tune else []),
            *("-gdwarf-4", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections"),
            *("-ftls-model=local-exec", "-Qunused-arguments", *_TRAP_FLAGS, *self.flags),
            *(_CXX_FLAGS if source.suffix in CXX_SUFFIXES else ()),
            *(flag for folder in headers for flag in ("-isystem", str(ZIG_LIBRARY / folder))),
        ]

    def compile(self, sources: Sequence[Path], flags: Sequence[str], folder: Path) -> list[Path]:
        """Writes an object for each source into `folder`."""

        def compile_one(number: int) -> Path:
            source = sources[number]
            product = folder / f"{number}_{sources[number].stem[:100]}.o"
            zig("clang", *self.flags_for(source), *flags, "-c", plain_path(source), "-o", product)
            return product

        return list(process.in_parallel(compile_one, range(len(sources))))

    def compile_to(self, source: Path, flags: Sequence[str], product: Path, action: str = "-c") -> None:
        """As C++, whatever its suffix. The debugging information has whole paths."""
        common = (*self.flags_for(Path("any.cpp")), "-fdebug-compilation-dir=.", "-x", "c++")
        zig("clang", *common, *flags, action, plain_path(source), "-o", product)

    def compile_ir(self, source: Path, flags: Sequence[str], product: Path) -> None:
        """From the text of LLVM IR. `flags` choose what is made."""
        zig("clang", *self.flags_for(source), *flags, "-x", "ir", plain_path(source), "-o", product)

    def expand(self, source: Path, flags: Sequence[str]) -> bytes:
        """C++, after the preprocessor."""
        with TemporaryDirectory(prefix="dojix-") as folder:
            self.compile_to(source, flags, expanded := Path(folder) / "expanded", "-E")
            return expanded.read_bytes()

    def precompiled(self, header: Path, flags: Sequence[str]) -> list[str]:
        """The flags that include a C++ header, of the standard library alone, without parsing it again."""
        flags = [*flags, "-x", "c++-header", "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"]
        inputs = (VERSION, self.flags_for(Path("any.cpp")), flags, header, header.read_bytes())
        product = cached(
            "runtimes", inputs, "pch", lambda folder: self.compile_to(header, flags, folder / "pch")
        )
        return ["-include-pch", str(product)]

    def cached_object(self, source: Path, flags: Sequence[str]) -> Path:
        """Kept in the user's cache, by the text of the source and of all that it includes."""
        flags = [*self.flags_for(source), *flags, "-fdebug-compilation-dir=.", plain_path(source)]
        with TemporaryDirectory(prefix="dojix-") as folder:
            (expanded := Path(folder) / "expanded").touch()
            zig("clang", *flags, "-w", "-E", "-o", expanded)
            texts = (source.read_bytes(), expanded.read_bytes())
        name = f"{source.stem[:100]}.o"

        def make(folder: Path) -> None:
            zig("clang", *flags, "-c", "-o", folder / name)

        if any(map(may_read_files, texts)) or any(flag.startswith("@") for flag in flags):
            return made_afresh("objects", name, make)
        return cached("objects", (VERSION, flags, *texts), name, make)


def link(
    inputs: Sequence[Path], script: Path, symbols: Mapping[str, int | str], product: Path, *flags: str
) -> None:
    definitions = (f"--defsym={name}={value}" for name, value in symbols.items())
    zig(
        "ld.lld",
        "--gc-sections",
        "--nmagic",
        "--discard-locals",
        *flags,
        *definitions,
        "-T",
        script,
        *inputs,
        "-o",
        product,
    )
