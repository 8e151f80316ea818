"""The headers that no one writes: the hardware's declarations, and the other paths to our own headers."""

from functools import cache
from importlib import resources
from pathlib import Path

from ..engine.cache import cache_root, cached
from .declarations import declarations

SOFTWARE = Path(str(resources.files("dojix.sw"))) / "metal"
INCLUDE = SOFTWARE / "include"

_ALIASES = {
    "api/compute/compute_kernel_api.h": ("compute_kernel_api.h",),
}


def _forwards() -> dict[str, str]:
    """Each other path, and the header that it stands for."""
    compute = sorted(path.relative_to(INCLUDE / "api/compute") for path in INCLUDE.glob("api/compute/**/*.h"))
    older = {f"compute_kernel_api/{path}": f"api/compute/{path}" for path in compute}
    return older | {alias: header for header, aliases in _ALIASES.items() for alias in aliases}


@cache
def _folder_in(_root: Path) -> Path:
    headers = {alias: f"#include <{header}>\n" for alias, header in _forwards().items()}
    headers["dojix/declarations.h"] = declarations()

    def make(folder: Path) -> None:
        for name, text in headers.items():
            (path := folder / "include" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return cached("runtimes", headers, "include", make)


def generated_headers() -> Path:
    """Their folder, in the user's cache."""
    return _folder_in(cache_root())
