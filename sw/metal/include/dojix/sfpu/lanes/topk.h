// Metalium's stages of a bitonic top-k, and the keys that make it stable.
//
// Each works down the columns of the two tiles from `dst` on, and the next two hold their indices.
#pragma once

#include <dojix/sfpu/integer/formats.h>
#include <dojix/sfpu/lanes/bitonic.h>

namespace dojix::vector::lanes {

[[gnu::error("topk_local_sort takes phases up to 5, and must not end before phase 1")]] void no_such_phase();
[[gnu::error("top-k takes a k of 4, 8, 16, 32 or 64, and an m_iter from 0 to 9")]] void no_such_merge();

DOJIX_INLINE bool is_merge(uint32_t iteration, uint32_t k) { return iteration <= 9 && k >= QUAD && k <= 2 * TILE && !(k & (k - 1)); }

template <bool stable, bool fused, bool stamped, TopkTieOrder ties>
[[gnu::flatten]] DOJIX_INLINE void with_network(uint32_t dst, auto&& body) {
  static_assert(stable + fused + stamped <= 1, "top-k takes only one of stable_sort, fused and rank_stamped");
  static_assert(DST_ACCUM_MODE || !(fused || stamped), "fused and rank-stamped keys need fp32_dest_acc_en");
  static_assert(!stable || IS_V0_67 || ties != TopkTieOrder::Unset, "a stable top-k needs a tie_order");
  // v0.67 has no `tie_order`, and is stable for the largest.
  constexpr TopkTieOrder chosen = ties == TopkTieOrder::Unset ? TopkTieOrder::Descending : ties;
  const Network<!fused, stable ? chosen : TopkTieOrder::Unset> network;
  launch<needing(Init::TOPK)>(Tiles{dst, dst + network.TILES - 1}, [&] [[gnu::flatten]] {
    body(network);
    configure_swaps(false);
  });
}

// A tag in a float's low bits breaks ties. It is inverted wherever that makes the least tag come first.
template <bool largest, uint32_t bits>
DOJIX_INLINE vUInt directed(vUInt tag, vUInt value) {
  static_assert(bits >= 6 && bits <= 16, "a rank tag has 6 to 16 bits");
  return tag ^ vUInt(vInt(largest ? ~value : value) >> 31) >> (32 - bits);
}

// Tags the values of some tiles. The rows of a quad get rank_of(its first row), with 0 to 3 XORed in.
template <bool largest, uint32_t bits>
[[gnu::flatten]] DOJIX_INLINE void stamp(uint32_t dst, uint32_t tiles, auto&& rank_of) {
  on_tiles<Init::PLAIN>(dst, tiles, [&] {
    each_quad(tiles, [&](uint32_t row) {
      const vUInt rank = lane_row() ^ rank_of(row);
#pragma unroll
      for (const uint32_t part : PARTS) {
        vUInt value = integer::read<DataFormat::UInt32>(dst_reg[part]) & ~0u << bits;
        v_if(value << 1 == 0) { value = 0; } v_endif;
        dst_reg[part] = value | directed<largest, bits>(rank, value);
      }
    });
  });
}

// Runs `body` with `dst_reg[0]` at each vector of some tiles. It may reach `reach` tiles further.
[[gnu::flatten]] DOJIX_INLINE void each_vector_of(uint32_t dst, uint32_t tiles, uint32_t reach, auto&& body) {
  on_tiles<Init::PLAIN>(dst, tiles + reach, [&] [[gnu::flatten]] {
#pragma unroll 4
    for (uint32_t n = 0; n < tiles * TILE_VECTORS; n++) {
      body();
      dst_reg++;
    }
  });
}

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

constexpr ckernel::TopkTieOrder topk_tie_order_from_global_direction(bool descending) {
  return descending ? ckernel::TopkTieOrder::Descending : ckernel::TopkTieOrder::Ascending;
}

DOJIX_INIT_WITH(topk_tile, Init::TOPK)

// Phase p sorts runs of 2^(p + 1), in alternating directions. A phase that runs alone takes only the chosen steps
// among those between faces, where step s has the distance 2^(s - 1).
template <bool stable = false, bool wide = DST_ACCUM_MODE, bool fused = false, bool stamped = false,
          ckernel::TopkTieOrder ties = ckernel::TopkTieOrder::Unset>
ALWI void topk_local_sort(uint32_t dst, int ascending, int end_phase, int start_phase = 0, int end_step = 0, int start_step = 0) {
  DOJIX_REQUIRE(end_phase >= 1 && end_phase <= 5 && start_phase >= 0, lanes::no_such_phase);
  const bool is_alone = start_phase == end_phase;
  const uint32_t widest = is_alone ? 1u << start_step >> 1 : TILE, narrowest = std::max<uint32_t>(is_alone << end_step, FACE);
  lanes::with_network<stable, fused, stamped, ties>(dst, [&](const auto& network) {
#pragma nounroll
    for (int phase = std::max(start_phase, 1); phase <= end_phase; phase++) {
      const uint32_t length = 2 << phase;
      network.sort(dst * TILE, (dst + 2) * TILE, length, length, ascending, widest, narrowest);
    }
  });
}

// Of each two opposite runs of k, the first takes the greatest k, or with `smallest`, the least. Both are then bitonic.
template <bool smallest = false, bool stable = false, bool wide = DST_ACCUM_MODE, bool fused = false, bool stamped = false,
          ckernel::TopkTieOrder ties = ckernel::TopkTieOrder::Unset, uint32_t tag_bits = 16>
ALWI void topk_merge(uint32_t dst, int iteration, int k) {
  // A sort merges whole tiles for as long as its rows need.
  const bool exists = lanes::is_merge(k >= int(TILE) ? 0 : iteration, k);
  DOJIX_REQUIRE(exists, lanes::no_such_merge);
  const uint32_t length = std::min<uint32_t>(k, TILE), distance = std::min<uint32_t>(length << iteration, TILE);
  if constexpr (stamped) {
    // The second run of each two is in the opposite direction.
    lanes::stamp<!smallest, tag_bits>(dst, 2, [=](uint32_t row) { return (row & (length - 1)) ^ (row & distance ? 2 * k - 1 : 0); });
  }
  lanes::with_network<stable, fused, stamped, ties>(dst, [&](const auto& network) {
    network.set_direction(smallest);
    network.exchange(dst * TILE, (dst + 2) * TILE, 2 * distance, length);
  });
}

// Sorts the runs that a merge has kept, in alternating directions. As on silicon, runs of 32 ignore `skip_second`.
template <bool stable = false, bool wide = DST_ACCUM_MODE, bool fused = false, bool stamped = false,
          ckernel::TopkTieOrder ties = ckernel::TopkTieOrder::Unset>
ALWI void topk_rebuild(uint32_t dst, bool ascending, int iteration, int k, int log_k, int skip_second) {
  const bool exists = lanes::is_merge(iteration, k) && k == 1 << log_k;
  DOJIX_REQUIRE(exists, lanes::no_such_merge);
  const uint32_t length = k, distance = std::max(std::min<uint32_t>(2 * length << iteration, TILE), length);
  const uint32_t tiles = skip_second && length < TILE ? 1 : 2;
  lanes::with_network<stable, fused, stamped, ties>(dst, [&](const auto& network) {
    network.sort(dst * TILE, (dst + tiles) * TILE, distance, length, ascending);
  });
}

// A fused key is a BF16 value, tagged with its own 16-bit index.
template <bool largest>
ALWI void topk_fuse_tile(uint32_t dst) {
  lanes::each_vector_of(dst, 2, 2, [] {
    const vUInt value = integer::read<DataFormat::UInt32>(dst_reg[0]);
    dst_reg[0] = value | lanes::directed<largest, 16>(integer::read<DataFormat::UInt16>(vector_of(2, 0)), value);
  });
}

template <bool largest>
ALWI void topk_defuse_tile(uint32_t dst, uint32_t tiles) {
  lanes::each_vector_of(dst, tiles, 2, [] {
    const vUInt key = integer::read<DataFormat::UInt32>(dst_reg[0]);
    dst_reg[0] = key & 0xFFFF'0000;
    integer::write<DataFormat::UInt16>(vector_of(2, 0), lanes::directed<largest, 16>(key, key));
  });
}

// A stamped key is a value, tagged with its rank among those being sorted. Both zeros become +0.
template <bool largest, uint32_t tag_bits = 16>
ALWI void topk_stamp_local_positions(uint32_t dst) {
  lanes::stamp<largest, tag_bits>(dst, 2, [](uint32_t row) { return row; });
}

template <bool largest, uint32_t tag_bits = 16>
ALWI void topk_stamp_tile_rank_range(uint32_t dst, uint32_t tile, uint32_t first_rank) {
  lanes::stamp<largest, tag_bits>(dst + tile, 1, [=](uint32_t row) { return first_rank + row; });
}

template <uint32_t tag_bits = 16, bool wide = DST_ACCUM_MODE>
ALWI void topk_strip_rank_tags(uint32_t dst) {
  integer::map<Init::PLAIN, DataFormat::UInt32>(dst, [](vUInt key) { return key & ~0u << tag_bits; });
}

// The unit takes -0 to be less than +0, so a stable sort first makes them equal.
template <bool wide = DST_ACCUM_MODE>
ALWI void topk_canonicalize_negzero_values(uint32_t dst) {
  if constexpr (wide) {
    lanes::each_vector_of(dst, 2, 0, [] { v_if(vUInt(dst_reg[0]) << 1 == 0) { dst_reg[0] = vUInt(0); } v_endif; });
  }
}

// These move a tile of UInt16 to the half of a 32-bit Dst that is packed.
template <bool wide = DST_ACCUM_MODE>
ALWI void topk_uint16_move_dest_tile_to_pack_half(uint32_t dst) {
  static_assert(wide, "only a 32-bit Dst has halves: it needs fp32_dest_acc_en");
  integer::map<Init::PLAIN, DataFormat::UInt16>(dst, [](vUInt index) { return index; });
}

template <bool wide = DST_ACCUM_MODE>
ALWI void topk_finalize_uint16_indices(uint32_t dst) {
  topk_uint16_move_dest_tile_to_pack_half<wide>(dst);
}

template <auto...>
ALWI void topk_uint16_prepare_value_tile_for_pack([[maybe_unused]] uint32_t dst) {
#if defined(TOPK_UINT16_FP32_DEST) && TOPK_UINT16_FP32_DEST
  topk_uint16_move_dest_tile_to_pack_half(dst);
#endif
}

}  // namespace dojix::vector::api
