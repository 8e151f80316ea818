"""Builds the D1's libraries: sw/d1/libc and runtime, the parts of musl that they host, and sw/common."""

from pathlib import Path

from ..programs.compiler import Target
from ..programs.libraries import COMMON, MUSL, archive, c_libraries, cxx_library, musl_flags

# By folder. None of these calls Linux, and sw/d1/libc/musl has all that they need.
_FROM_MUSL = {
    "stdio": """printf fprintf sprintf snprintf asprintf vprintf vsprintf vsnprintf vasprintf
        sscanf vsscanf vfscanf __towrite __toread __uflow""",
    "internal": "intscan shgetc",
    "stdlib": "atof strtod",
    "errno": "strerror",
    "string": "strerror_r",
    "time": """clock time timespec_get gettimeofday difftime gmtime gmtime_r localtime localtime_r
        mktime timegm asctime asctime_r ctime ctime_r strftime
        __month_to_secs __secs_to_tm __tm_to_secs __year_to_secs""",
    "locale": "c_locale langinfo __lctrans",
    "multibyte": "internal mbrtowc mbsinit wcrtomb wctomb",
}
_USE_SEMAPHORES = ("all_reduce.c", "gemm_mesh.c", "transfers.c")
"""The library's are the node's top eight, so these are compiled for each number of them."""


def _musl(target: Target, port: Path, headers: list[Path]) -> list[Path]:
    """Compiled for size, so that printf and sscanf fit a small SRAM. Only printf's speed matters too."""
    flags = [*musl_flags(target), "-Oz", "-include", str(port / "port.h")]
    printf = port / "printf.c"
    scanner = port / "floatscan_double.c"
    sources = [
        *(MUSL / f"src/{folder}/{name}.c" for folder, names in _FROM_MUSL.items() for name in names.split()),
        *sorted(MUSL.glob("src/setjmp/riscv64/*.S")),
        *sorted(set(port.glob("*.c")) - {printf, scanner}),
    ]
    return [
        archive(target, "printf", [printf], [*flags, "-Os"], headers),
        archive(target, "strtod", [scanner], [*flags, "-Xclang", "-mlong-double-64"], headers),
        archive(target, "the rest of musl", sources, flags, headers),
    ]


def libraries(target: Target, software: Path, *, cxx: bool, semaphores: int) -> list[Path]:
    """The archives to link a program with. C++'s are slow to compile, so they wait until `cxx` is set."""
    libc = software / "libc"
    runtime = software / "runtime"
    flags = ("-O2", "-fno-builtin")
    headers = sorted(
        path for each in (libc, runtime, software / "include", COMMON) for path in each.rglob("*.h")
    )
    of_mesh = [runtime / name for name in _USE_SEMAPHORES]
    sources = sorted({*libc.glob("*.c"), *runtime.glob("*.[cS]")} - {*of_mesh}, key=lambda path: path.name)
    archives = [
        archive(target, "the C library", sources, flags, headers),
        archive(target, "the mesh's library", of_mesh, (*flags, f"-DD1_SEMAPHORES={semaphores}"), headers),
    ]
    if cxx:
        archives += [
            archive(target, "C++ support", [libc / "cxx.cpp"], flags, headers),
            cxx_library(target),
        ]
    return [*archives, *_musl(target, libc / "musl", headers), *c_libraries(target)]
