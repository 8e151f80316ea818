// Metalium's solution of a triangular system, by forward substitution.
#pragma once

#include <dojix/mailbox.h>
#include <dojix/sfpu/lanes/registers.h>

namespace dojix::vector::lanes {

// The FP32 bits of an element of the tile at `address` in L1.
template <DataFormat format>
DOJIX_INLINE uint32_t element_at(uint32_t address, uint32_t row, uint32_t column) {
  const uint32_t face = row / FACE * 2 + column / FACE, index = (face * FACE + row % FACE) * FACE + column % FACE;
  if constexpr (format == DataFormat::Float32) return reinterpret_cast<const volatile uint32_t*>(address)[index];
  else return reinterpret_cast<const volatile uint16_t*>(address)[index] << 16;
}

// Until the end, vector r of tile `out` holds all of row r of the solution.
template <DataFormat format, bool negated>
DOJIX_INLINE void substitute(uint32_t address, uint32_t in, uint32_t out) {
  constexpr Register SOLVED = R4, FACTOR = R5;
  const auto place_of = [=](uint32_t row) { return out * TILE_VECTORS + vector_at(row) + PARTS[row % QUAD]; };
  const auto eliminate = [=] [[gnu::always_inline]] (uint32_t quad, Register x, uint32_t column, Register solved) {
    set(FACTOR, element_at<format>(address, quad + x, column) ^ uint32_t(!negated) << 31);
    multiply_add(x, FACTOR, solved, x);
  };
#pragma nounroll
  for (uint32_t quad = 0; quad < TILE; quad += QUAD) {
    load_quad(in * TILE_VECTORS + vector_at(quad));
    transpose();
#pragma nounroll
    for (uint32_t column = 0; column < quad; column++) {
      load(SOLVED, place_of(column));
      each_of_four([&](Register x) { eliminate(quad, x, column, SOLVED); });
    }
    each_of_four([&](Register solved) {
      each_of_four([&](Register x) { if (x > solved) eliminate(quad, x, quad + solved, solved); });
    });
    store_quad(out * TILE_VECTORS + vector_at(quad));
  }
#pragma nounroll
  for (uint32_t quad = 0; quad < TILE; quad += QUAD) {
    load_quad(out * TILE_VECTORS + vector_at(quad));
    transpose();
    store_quad(out * TILE_VECTORS + vector_at(quad));
  }
}

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

// Solves L X = tile `in`, where L has ones on its diagonal. The math processor reads L from its buffer, so the unpack
// processor waits for that before it can pop.
DOJIX_INIT(triangle_solve_tile)
template <DataFormat format = DataFormat::Float32, bool negated = false, bool cached = true, bool wide = DST_ACCUM_MODE>
ALWI void triangle_solve_tile(uint32_t cb, uint32_t index, uint32_t in, uint32_t out) {
  static_assert(wide, "triangle_solve_tile needs fp32_dest_acc_en");
  static_assert(format == DataFormat::Float32 || format == DataFormat::Float16_b, "triangle_solve_tile takes only Float32 and Float16_b");
  if (compute::on_unpack && (buffer(cb).format != format || tile_size(cb) != tile_bytes(format))) raise(Cause::ASSERTION);
  const uint32_t address = ckernel::get_tile_address(cb, index);
  launch<NEEDS_NOTHING>(Tiles{in, out}, [&] {
    lanes::substitute<format, negated>(address, in, out);
    ckernel::mailbox_write(ckernel::UnpackThreadId, 0);
  });
  if constexpr (compute::on_unpack) ckernel::mailbox_read(ckernel::MathThreadId);
}

}  // namespace dojix::vector::api
