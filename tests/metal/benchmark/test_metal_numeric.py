"""The conversions of <api/numeric/bfloat16.h> on the RTL, and small names that ttnn's helpers use."""

import numpy as np

from dojix.sim import metal

KERNEL = """
#include "api/numeric/bfloat16.h"
#include "ckernel_defs.h"

using Accessor = decltype(TensorAccessor(TensorAccessorArgs<0>(), 0));
static_assert(has_get_aligned_page_size_v<Accessor> && !has_get_aligned_page_size_v<int>);
static_assert(has_page_size_v<InterleavedAddrGen<true>> && !has_page_size_v<InterleavedPow2AddrGen<true>>);
static_assert(has_log_base_2_of_page_size_v<InterleavedPow2AddrGen<true>>);
static_assert(!has_log_base_2_of_page_size_v<InterleavedAddrGen<true>>);
static_assert(ckernel::TILE_HEIGHT == 32 && ckernel::FACE_WIDTH == 16);

void kernel_main() {
  auto* out = reinterpret_cast<volatile uint32_t*>(get_arg_val<uint32_t>(0));
  for (uint32_t index = 0; index < get_arg_val<uint32_t>(1); index++) {
    const float value = get_arg_val<float>(2 + index);
    *out++ = __builtin_bit_cast(uint32_t, bf16_to_fp32(fp32_to_bf16(value)));
    *out++ = __builtin_bit_cast(uint32_t, bf16_to_fp32(fp32_to_bf16_truncate(value)));
    *out++ = FloatBits(value).low16;
    *out++ = FloatBits(value).high16 & BFLOAT16_EXPONENT_MASK;
    *out++ = FloatBits(value).high16 & BFLOAT16_MANTISSA_MASK;
    *out++ = FloatBits(value).high16 & BFLOAT16_MAGNITUDE_MASK;
    clobber_all_memory();
  }
}
"""
# The bits of a float, and of the nearest BF16: below, on and above a tie, a carry, and an overflow.
NEAREST = {
    0x3F80_7FFF: 0x3F80,
    0x3F80_8000: 0x3F80,
    0x3F81_8000: 0x3F82,
    0xBF80_8001: 0xBF81,
    0x3FFF_FFFF: 0x4000,
    0x7F7F_FFFF: 0x7F80,
}


def test_floats_convert_to_and_from_bfloat16(metal_device, tmp_path):
    (source := tmp_path / "convert.cpp").write_text(KERNEL)
    device, program = metal_device(), metal.Program()
    out = device.empty((32, 32), "uint32", memory="l1")
    arguments = [out.address, len(NEAREST), *NEAREST]
    program.reader(source, (0, 0), compile_args=out.accessor_args, runtime_args=arguments)
    device.run(program)
    results = device.read_l1((0, 0), out.address, 24 * len(NEAREST), np.uint32).reshape(-1, 6)
    for (bits, nearest), result in zip(NEAREST.items(), results.tolist(), strict=True):
        high, low = divmod(bits, 1 << 16)
        assert result == [nearest << 16, high << 16, low, high & 0x7F80, high & 0x7F, high & 0x7FFF]
