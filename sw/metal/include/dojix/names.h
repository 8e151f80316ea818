// The names and constants that every kind of kernel sees.
#pragma once

#include <dojix/buffer_interface.h>
#include <dojix/standard.h>

#define FORCE_INLINE inline __attribute__((always_inline))
#define ALWI inline __attribute__((always_inline))
#define tt_l1_ptr
#define tt_reg_ptr

using uint = unsigned int;
using DataFormat = dojix::DataFormat;

constexpr uint32_t INVALID = 0, VALID = 1;

using dojix::DRAM_ALIGNMENT, dojix::L1_ALIGNMENT;
constexpr uint32_t NUM_CIRCULAR_BUFFERS = dojix::BUFFERS;

namespace tt {

using DataFormat = dojix::DataFormat;

#define DOJIX_EIGHT(name) name##0, name##1, name##2, name##3, name##4, name##5, name##6, name##7
#define DOJIX_TEN(name) DOJIX_EIGHT(name), name##8, name##9
enum CBIndex : uint8_t {
  DOJIX_TEN(c_), DOJIX_TEN(c_1), DOJIX_TEN(c_2), DOJIX_TEN(c_3), DOJIX_TEN(c_4), DOJIX_TEN(c_5),
  c_60, c_61, c_62, c_63, SIZE
};
enum CB : uint8_t { DOJIX_EIGHT(c_in), DOJIX_EIGHT(dataflow), DOJIX_EIGHT(c_out), DOJIX_EIGHT(c_intermed) };
#undef DOJIX_TEN
#undef DOJIX_EIGHT

namespace constants {
constexpr uint32_t TILE_HEIGHT = dojix::TILE, TILE_WIDTH = dojix::TILE, TILE_HW = TILE_HEIGHT * TILE_WIDTH;
constexpr uint32_t FACE_HEIGHT = dojix::FACE, FACE_WIDTH = dojix::FACE, FACE_HW = FACE_HEIGHT * FACE_WIDTH;
constexpr uint32_t BFLOAT8_B_TILE_HW = TILE_HW + dojix::EXPONENT_BYTES;
constexpr uint32_t BFLOAT4_B_TILE_HW = TILE_HW / 2 + dojix::EXPONENT_BYTES;
}  // namespace constants

}  // namespace tt

DOJIX_INLINE constexpr DataFormat get_dataformat(uint32_t cb) { return dojix::buffer(cb).format; }
DOJIX_INLINE constexpr uint32_t get_tile_size(uint32_t cb) { return dojix::tile_size(cb); }
DOJIX_INLINE constexpr uint32_t get_tile_hw(uint32_t cb) { return dojix::tile_shape(cb).elements(); }
DOJIX_INLINE constexpr uint32_t get_tile_num_faces(uint32_t cb) { return dojix::tile_shape(cb).faces(); }

namespace dojix {

// Some shared headers name these in functions that few kernels call.
[[gnu::error("the clock has no address: call get_timestamp()")]] uintptr_t clock_register();

}  // namespace dojix

#define CB_RD_PTR(cb) dojix::read_pointer(cb)
#define CB_WR_PTR(cb) dojix::write_pointer(cb)

#define RISCV_DEBUG_REG_WALL_CLOCK_L dojix::clock_register()
#define RISCV_DEBUG_REG_WALL_CLOCK_H dojix::clock_register()

#define MEM_L1_BASE 0
#define MEM_ZEROS_BASE int(dojix::ZEROS_BASE)
#define MEM_ZEROS_SIZE int(dojix::ZEROS_SIZE)

// `alignment` is a power of two.
DOJIX_INLINE constexpr uint32_t align(uint32_t size, uint32_t alignment) { return (size + alignment - 1) & -alignment; }
DOJIX_INLINE constexpr uint32_t align_power_of_2(uint32_t size, uint32_t alignment) { return align(size, alignment); }
DOJIX_INLINE constexpr bool is_power_of_2(uint32_t n) { return n && !(n & (n - 1)); }

// There is no data cache, so only the compiler can hold a stale value.
DOJIX_INLINE void invalidate_l1_cache() { dojix::compiler_fence(); }
DOJIX_INLINE void clobber_all_memory() { dojix::compiler_fence(); }

DOJIX_INLINE uint64_t get_timestamp() { return dojix::clock(); }
DOJIX_INLINE uint32_t get_timestamp_32b() { return dojix::clock_low(); }

DOJIX_INLINE void riscv_wait(uint32_t cycles) {
  for (const uint32_t start = dojix::clock_low(); dojix::clock_low() - start < cycles;) {
  }
}
