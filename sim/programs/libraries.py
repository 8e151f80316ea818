"""The libraries that both chips share: what comes with the compiler, and our corrections in sw/common.

The compiler has its C library in three parts. compiler_rt.zig has soft float and the commonest mathematics,
c.zig has strings and some more mathematics, and musl's sources have the rest.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory

from ..tools.cache import cached, say
from ..tools.process import in_parallel
from . import compiler, symbols
from .compiler import VERSION, ZIG_LIBRARY, Target, zig

COMMON = Path(str(resources.files("dojix.sw"))) / "common"
MUSL = ZIG_LIBRARY / "libc/musl"

# sw/common has a replacement for each of these, and says what is wrong with it.
_CORRECTED = """__divsf3 __divdf3 __divtf3 __multf3 log2 log10 acosh acoshf exp10 exp10f pow10 pow10f
sinl cosl tanl sincosl fma fmaf fmal remquol tolower toupper tolower_l toupper_l memccpy index rindex
strchr strchrnul strspn strcspn strpbrk strstr strsep strtok strtok_r wcstok"""
# These leave the end pointer inside a number that is too large. The D1's library has its own.
_INTEGER_PARSERS = "strtol strtoll strtoul strtoull strtoimax strtoumax"
# The parts of c.zig that call Linux, and the two functions among them that do not.
_NEEDS_LINUX = ("malloc.zig", "fcntl.zig", "stropts.zig", "unistd.zig", "sys/*.zig")
_NEEDS_NO_LINUX = {"_exit", "swab"}
# For a long double of 128 bits, musl computes these as doubles. A program that calls one does not link,
# unless compiler_rt has it.
_IMPRECISE = """acoshl asinhl atanhl coshl erfl exp10l exp2l expl expm1l lgammal log10l log1pl log2l logl powl
sinhl tanhl tgammal __polevll"""


def recipe() -> list[bytes]:
    """The code that makes and links the libraries, which is among the inputs of whatever is kept of them."""
    return [Path(file).read_bytes() for file in (__file__, compiler.__file__, symbols.__file__)]


def _cached_archive(name: str, inputs: object, make_objects: Callable[[Path], Iterable[Path]]) -> Path:
    def make(folder: Path) -> None:
        say(f"Compiling {name}")
        with TemporaryDirectory(dir=folder) as scratch:
            zig("ar", "rcs", folder / "library.a", *make_objects(Path(scratch)))

    return cached("runtimes", (VERSION, recipe(), inputs), "library.a", make)


def _is_shipped(path: Path) -> bool:
    return str(path).startswith(str(ZIG_LIBRARY))


def archive(
    target: Target, name: str, sources: Sequence[Path], flags: Sequence[str], headers: Sequence[Path] = ()
) -> Path:
    """A static library, cached by the content of `sources` and `headers`."""

    def make_objects(folder: Path) -> list[Path]:
        objects = target.compile(sources, flags, folder)
        for source, path in zip(sources, objects, strict=True):
            if source.is_relative_to(MUSL):  # Our own sources say which of their functions are weak.
                symbols.weaken(path, _CORRECTED.split())
        return objects

    # The compiler's version stands for its own sources.
    contents = [path.read_bytes() for path in (*sources, *headers) if not _is_shipped(path)]
    common = [target.flags_for(Path(f"any{suffix}")) for suffix in (".c", ".cpp")]
    return _cached_archive(name, (common, flags, [*map(str, sources)], contents), make_objects)


def musl_flags(target: Target) -> list[str]:
    """For a source that uses musl's internal headers."""
    folders = ("src/include", "src/internal", "src", f"arch/riscv{target.xlen}", "arch/generic")
    includes = (f"-I{MUSL / folder}" for folder in folders)
    return ["-O2", "-w", "-g0", "-std=c11", "-D_XOPEN_SOURCE=700", "-fno-builtin", *includes]


def _zig_archive(target: Target, root: str, system: str, removed: Sequence[str], *flags: str) -> Path:
    model = (target.tune or f"generic_rv{target.xlen}").replace("-", "_")
    arguments = (
        *("build-obj", ZIG_LIBRARY / root, "-target", f"riscv{target.xlen}-{system}", *flags),
        f"-mcpu={'+'.join([model, f'{target.xlen}bit', 'i', *target.extensions])}",
        *("-OReleaseFast", "-fno-compiler-rt", "-ffunction-sections", "-fdata-sections", "-fstrip"),
        "-fomit-frame-pointer",
    )

    def make_objects(folder: Path) -> list[Path]:
        product = folder / f"{Path(root).stem}.o"
        zig(*arguments, "--cache-dir", folder, "--global-cache-dir", folder, f"-femit-bin={product}")
        symbols.weaken(product, _CORRECTED.split(), removed)
        return [product]

    return _cached_archive(f"the compiler's {root}", arguments, make_objects)


@cache
def _calling_linux() -> set[str]:
    paths = (path for part in _NEEDS_LINUX for path in (ZIG_LIBRARY / "c").glob(part))
    texts = (path.read_text(encoding="utf-8") for path in paths)
    return {name for text in texts for name in re.findall(r'symbol\(&\w+, "(\w+)"\)', text)} - _NEEDS_NO_LINUX


def c_libraries(target: Target) -> list[Path]:
    """What needs no system: soft float, <math.h>, <ctype.h>, <string.h> and the like."""
    corrections = sorted([*COMMON.glob("*.c"), *COMMON.glob("*.cpp")])
    mathematics = sorted([*MUSL.glob("src/math/*.c"), *MUSL.glob("src/fenv/*.c")])
    mathematics = [path for path in mathematics if path.stem not in _IMPRECISE.split()]
    unwanted = [*_INTEGER_PARSERS.split(), *_calling_linux()]
    parts: list[Callable[[], Path]] = [
        lambda: _zig_archive(target, "compiler_rt.zig", "freestanding", ["fma"]),  # musl's is better.
        lambda: _zig_archive(target, "c.zig", "linux-musl", unwanted, "-lc"),
        lambda: archive(target, "<math.h>", mathematics, musl_flags(target)),
        lambda: archive(target, "sw/common", corrections, ("-Os", "-g0", "-fno-builtin")),
    ]
    return list(in_parallel(lambda part: part(), parts))  # Zig compiles each of its parts on one core.


def cxx_library(target: Target) -> Path:
    """The parts of libc++'s strings, containers and algorithms that are not in its headers."""
    names = ("algorithm", "functional", "hash", "memory", "string")
    flags = ("-O2", "-w", "-g0", "-std=gnu++23", "-D_LIBCPP_BUILDING_LIBRARY")
    return archive(target, "libc++", [ZIG_LIBRARY / f"libcxx/src/{name}.cpp" for name in names], flags)
