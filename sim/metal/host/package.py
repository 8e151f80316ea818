"""What a host program is built against: the headers, the library's sources, and the CMake package of both."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...tools.cache import cached
from ...tools.errors import ToolError
from ...tools.toolchain import HOST_LIBRARIES
from ..build.headers import SOFTWARE

HOST = SOFTWARE / "host"
API_HEADER = "tt-metalium/host_api.hpp"

_METALIUM = """allocator base_types bfloat16 bfloat4 bfloat8 buffer buffer_constants buffer_types
circular_buffer circular_buffer_config command_queue constants core_coord data_types device
dispatch_core_common distributed global_semaphore hal hal_types kernel_types math mesh_buffer
mesh_command_queue mesh_config mesh_coord mesh_device mesh_event mesh_trace_id mesh_workload program
runtime_args_data shape2d system_mesh tensor_accessor_args tile tilize_utils tt_align tt_backend_api_types
tt_metal tt_metal_profiler util work_split assert logger"""
OTHER_HEADERS = (
    *(f"tt-metalium/{name}.hpp" for name in _METALIUM.split()),
    *("tt-metalium/circular_buffer_constants.h", "tt-logger/tt-logger.hpp"),
    *("tt_stl/assert.hpp", "tt_stl/span.hpp", "hostdevcommon/common_values.hpp"),
    *("hostdevcommon/kernel_structs.h", "hostdevcommon/tensor_accessor/arg_config.hpp"),
    *(f"umd/device/types/{name}.hpp" for name in ("arch", "core_coordinates", "xy_pair")),
)
"""Each of these only includes `API_HEADER`."""
_LIBRARY = "library.cpp"
_FMT = HOST / "src/fmt.cpp"
"""An object of its own, so that it is left out of a program that has its own copy of fmt."""


@dataclass(frozen=True)
class Package:
    includes: tuple[Path, ...]
    sources: tuple[Path, ...]
    """Of the library."""


def _cpp_string(text: str) -> str:
    escaped = text.encode(errors="surrogateescape")
    return '"' + "".join(f"\\{byte:03o}" for byte in escaped) + '"'


def _cmake_list(paths: Iterable[Path]) -> str:
    """In bracket arguments, which CMake takes as they are."""
    texts = [str(path) for path in paths]
    if odd := [text for text in texts if set(text) & set(";[]")]:
        raise ToolError(f"CMake cannot use the path {odd[0]!r}, which has a semicolon or a bracket")
    return " ".join(f"[=[{text}]=]" for text in texts)


def _library(runtime_module: str) -> str:
    """A unity build, which reads the large headers only once."""
    parts = sorted(path.name for path in (HOST / "src").glob("*.cpp") if path != _FMT)
    command = ", ".join(map(_cpp_string, (sys.executable, "-P", "-m", runtime_module)))
    includes = "".join(f"#include <../src/{part}>\n" for part in parts)
    return f"{includes}const char* const dojix::RUNTIME_COMMAND[] = {{{command}, nullptr}};\n"


def _generated(files: dict[str, str]) -> Path:
    """Kept with the tools, which are never pruned, as a CMake project's build folder refers to it."""

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")

    return cached("tools", files, ".", make)


def package(runtime_module: str) -> Package:
    """A program that is started by itself has this Python run `runtime_module`."""
    files = {f"include/{name}": f"#include <{API_HEADER}>\n" for name in OTHER_HEADERS}
    folder = _generated(files | {_LIBRARY: _library(runtime_module)})
    libraries = HOST_LIBRARIES.prefix()
    includes = (HOST / "include", folder / "include", *([libraries / "include"] if libraries else []))
    return Package(includes, (folder / _LIBRARY, _FMT))


def cmake_prefix(package: Package) -> Path:
    """A folder in which `find_package(TT-Metalium)` finds it."""
    lines = [
        f"set(DOJIX_METALIUM_INCLUDES {_cmake_list(package.includes)})",
        f"set(DOJIX_METALIUM_SOURCES {_cmake_list(package.sources)})",
        f"include({_cmake_list([HOST / 'TT-Metalium.cmake'])})",
    ]
    return _generated({"TT-MetaliumConfig.cmake": "".join(f"{line}\n" for line in lines)})
