"""Generates headers: the hardware's declarations, and a forwarder for each other include path."""

from functools import cache
from importlib import resources
from pathlib import Path

from ...tools.cache import cache_root, cached
from .declarations import declarations
from .sfpi.macros import macros

SOFTWARE = Path(str(resources.files("dojix.sw"))) / "metal"
INCLUDE = SOFTWARE / "include"

_UNARY = """activations addcdiv addcmul binop_with_scalar bitwise bitwise_and bitwise_not bitwise_or
bitwise_xor cbrt clamp comp digamma dropout elu erf_erfc erfinv exp fill fmod gelu hardmish hardtanh i0 i1
identity isinf_isnan left_shift lerp lgamma log1p logical_not mac mish negative polygamma prelu rand rdiv
recip relu remainder reverseops right_shift rounding rpow rsqrt rsub selu sfpu_int_sum sfpu_split_includes
shift snake_beta softcap softplus sqrt tanh_derivative tanhshrink threshold trigonometry typecast where
xielu"""
_OTHER = """add_int_sfpu atan2 binary_bitwise_sfpu binary_comp binary_fmod binary_max_min binary_remainder
binary_shift clamped_silu_glu copy_dest_values cumsum div_int32_floor div_int32_sfpu eltwise_binary_sfpu ema
gcd isclose layernorm lcm logaddexp logaddexp2 logsigmoid mask mul_int_sfpu nextafter quantization
remainder_int32 reshuffle sfpu_binary_bcast situ_glu softmax sub_int_sfpu topk triangle_solve welford xlogy"""
_LOW_LEVEL = """io_pack io_unpack math_binary_api math_eltwise_binary pack_common pack_common_api
pack_tile_api unpack_AB_api unpack_common"""
_ROUTINES = "binary binop_with_unary converter exp gelu recip sigmoid silu"
_ARITIES = ("unary", "binary", "ternary")
_LAUNCH_PARTS = ("", "_params", "_init", "_macros")
_ALIASES = {
    "api/compute/compute_kernel_api.h": (
        *("compute_kernel_api.h", "ckernel_sfpu_copy_dest_values.h"),
        *(f"api/compute/eltwise_unary/{name}.h" for name in _UNARY.split()),
        *(f"api/compute/{name}.h" for name in _OTHER.split()),
    ),
    "dojix/sfpi/low_level.h": (
        *(f"llk_math_eltwise_{kind}_sfpu{part}.h" for kind in _ARITIES for part in _LAUNCH_PARTS),
        *("llk_math_eltwise_sfpu_common.h", "llk_sfpu_types.h", "cmath_common.h"),
    ),
    "dojix/sfpi/parameters.h": ("ckernel_ops.h", "ckernel_instr_params.h", "ckernel_addrmod.h"),
    "dojix/sfpi/routines.h": (
        *(f"{folder}ckernel_sfpu_{name}.h" for name in _ROUTINES.split() for folder in ("", "sfpu/")),
        "ckernel_sfpu.h",
    ),
    "api/compute/experimental/sdpa_sub_custom.h": ("api/compute/experimental/indexer_mul_custom.h",),
    "sfpi.h": ("sfpi_fp16.h", "sfpi_constants.h"),
    "api/compute/common.h": (
        *("api/compute/sentinel/compute_kernel_sentinel.h", "api/compute/blank.h", "api/compute/src_order.h"),
        *(f"llk_{name}.h" for name in _LOW_LEVEL.split()),
    ),
    "api/compute/transpose.h": tuple(f"api/compute/transpose_{n}.h" for n in ("dest", "wh", "wh_dest")),
    "dojix/mailbox.h": ("ckernel.h", "ckernel_defs.h"),
    "api/semaphore.h": ("api/dataflow/noc_semaphore.h",),
    "api/dataflow/dataflow_buffer.h": ("api/dataflow/dfb_access.h",),
    "internal/mod_div_lib.h": ("mod_div_lib.h",),
    "api/dataflow/dataflow_api.h": (
        *("dataflow_api.h", "dataflow_api_addrgen.h", "internal/dataflow/dataflow_api_addrgen.h"),
        *("noc_parameters.h", "noc/noc_parameters.h"),
    ),
    "api/tensor/tensor_accessor.h": ("accessor/tensor_accessor.h",),
    "api/tensor/tensor_accessor_args.h": ("accessor/tensor_accessor_args.h",),
    "api/debug/dprint.h": ("dprint.h",),
    "api/debug/dprint_pages.h": ("dprint_pages.h",),
    "tools/profiler/kernel_profiler.hpp": (
        "tt_metal/tools/profiler/kernel_profiler.hpp",
        "api/debug/kernel_profiler.hpp",
    ),
    # Kernels include these and use nothing of them. The first is from GCC's standard library.
    "dojix/standard.h": ("debug/debug.h", "api/remote_circular_buffer.h"),
    "dojix/arguments.h": ("api/compile_time_args.h", "compile_time_args.h"),
    "dojix/names.h": (
        *("hostdevcommon/kernel_structs.h", "hostdevcommon/common_values.hpp", "tensix_types.h"),
        *("tt-metalium/constants.hpp", "api/tt-metalium/constants.hpp", "api/alignment.h"),
        *("internal/risc_attribs.h", "risc_attribs.h", "dev_mem_map.h"),
        *("internal/tt-1xx/risc_common.h", "risc_common.h"),
        *("internal/circular_buffer_interface.h", "circular_buffer.h"),
    ),
}
_OLDER_FOLDERS = {"api/compute": "compute_kernel_api", "api/debug": "debug", "api/numeric": "utils"}


def _forwards() -> dict[str, str]:
    """Each other path, and the header that it stands for."""
    forwards = {alias: header for header, aliases in _ALIASES.items() for alias in aliases}
    paths = sorted([*forwards, *(path.relative_to(INCLUDE).as_posix() for path in INCLUDE.rglob("*.h"))])
    for folder, older in _OLDER_FOLDERS.items():
        forwards |= {path.replace(folder, older): path for path in paths if path.startswith(f"{folder}/")}
    return forwards


@cache
def _folder_in(_root: Path) -> Path:
    headers = {alias: f"#include <{header}>\n" for alias, header in _forwards().items()}
    headers["dojix/declarations.h"] = declarations()
    headers["dojix/sfpi/macros.h"] = macros()
    # The standard one is precompiled, so it would not come to our <math.h>.
    headers["cmath"] = "#include_next <cmath>\n#include <math.h>\n"

    def make(folder: Path) -> None:
        for name, text in headers.items():
            (path := folder / "include" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")

    return cached("runtimes", headers, "include", make)


def generated_headers() -> Path:
    """Their folder, in the user's cache."""
    return _folder_in(cache_root())
