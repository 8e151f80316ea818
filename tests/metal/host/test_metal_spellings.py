"""Our own kernels use only what v0.81 has and does not deprecate, though older spellings compile here."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
KERNELS = sorted(
    path
    for folder in ("examples/metal", "sw/metal/kernels")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".cpp", ".h") and "tt-metalium/host_api.hpp" not in path.read_text()
)
DROPPED = re.compile(
    r"""\b(?: mm_(?:block_)?init\w* | \w+_init_common | init_sfpu | init_bcast | \w+_init_short\w*
            | (?:add|sub|mul)_tiles_init | copy_tile_init | transpose_wh\w* | (?:acquire|release)_dst
            | noc_async_(?:read|write)_tile | experimental:: | NAMESPACE | MAIN | ENDL | dojix | DOJIX_\w+ )\b
        | DPRINT\ <<""",
    re.VERBOSE,
)
# Each header that one may include, and the names that need it on a card. Here a kernel gets more unasked.
HEADERS = {
    "api/compute/bcast.h": r"\w+_bcast_\w+",
    "api/compute/common.h": r"tile_regs_\w+",
    "api/compute/compute_kernel_api.h": "log_tile",
    "api/compute/compute_kernel_hw_startup.h": "compute_kernel_hw_startup",
    "api/compute/eltwise_binary.h": "add_tiles",
    "api/compute/eltwise_binary_sfpu.h": r"\w+_binary_tile",
    "api/compute/eltwise_unary/binop_with_scalar.h": r"\w+_unary_tile",
    **{
        f"api/compute/eltwise_unary/{name}.h": f"{name}_tile"
        for name in ("exp", "gelu", "negative", "recip", "relu", "rsqrt", "sqrt")
    },
    "api/compute/matmul.h": r"matmul_\w+",
    "api/compute/reduce.h": r"reduce_(init|tile)",
    "api/compute/tile_move_copy.h": "copy_tile",
    "api/core_local_mem.h": "CoreLocalMem",
    "api/dataflow/dataflow_api.h": "TensorAccessor",
    "api/dataflow/dataflow_buffer.h": "DataflowBuffer",
    "api/dataflow/endpoints.h": r"\w+Endpoint",
    "api/dataflow/noc.h": "Noc",
    "api/dataflow/noc_semaphore.h": "Semaphore",
    "api/scratchpad.h": "Scratchpad",
    "api/tensor/noc_traits.h": "page_id",
    "experimental/kernel_args.h": "get_arg|TT_KERNEL",
}


def code_of(path):
    """With no comments, and with the headers from its own folder in place."""
    code = re.sub(r"//.*|/\*.*?\*/", "", path.read_text())
    return re.sub(r'#include "([^/"]+)"', lambda match: code_of(path.with_name(match[1])), code)


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_kernel_of_ours_would_build_for_a_card(path):
    code = code_of(path)
    included = set(re.findall(r'#include ["<](.*)[">]', code))
    code = re.sub("#include.*", "", code)
    assert not DROPPED.findall(code)
    assert included <= HEADERS.keys()
    assert {header for header, names in HEADERS.items() if re.search(rf"\b({names})\b", code)} <= included
    if "tile_regs_acquire" in code:
        assert code.count("compute_kernel_hw_startup") == 1
