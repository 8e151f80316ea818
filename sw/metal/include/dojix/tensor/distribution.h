// How a sharded tensor's pages are dealt out. Shards are numbered row by row, and each takes its full size, even at
// the tensor's edge. They go round the banks, or else each bank takes a run of them.
#pragma once

#include <api/tensor/tensor_accessor_args.h>
#include <dojix/dataflow/addresses.h>

namespace dojix {

// An array whose length is known only at run time.
template <typename T>
struct View {
  const T* elements;
  uint32_t count;

  constexpr const T& operator[](uint32_t n) const { return elements[n]; }
  constexpr uint32_t size() const { return count; }
  constexpr const T* begin() const { return elements; }
  constexpr const T* end() const { return elements + count; }
};

// A box of up to `AXES` sides, whose cells are numbered row by row.
template <uint32_t AXES>
struct Box {
  std::array<uint32_t, AXES> sides{}, strides{};
  uint32_t volume = 1;

  DOJIX_INLINE constexpr Box(uint32_t rank, auto side) {
    for (uint32_t n = rank; n-- > 0;) {
      sides[n] = side(n);
      strides[n] = volume;
      volume *= sides[n];
    }
  }

  DOJIX_INLINE constexpr uint32_t coordinate(uint32_t cell, uint32_t axis) const { return cell / strides[axis] % sides[axis]; }
};

template <uint32_t AXES>
struct Geometry {
  uint32_t rank, banks;
  bool contiguous;
  Box<AXES> tensor, shard, grid;
  uint32_t banks_index;  // Of the first common argument that lists banks, if any does.

  static DOJIX_INLINE constexpr Box<AXES> shards_to_cover(uint32_t rank, const Box<AXES>& tensor, const Box<AXES>& shard) {
    return {rank, [&](uint32_t n) { return (tensor.sides[n] + shard.sides[n] - 1) / shard.sides[n]; }};
  }

  template <typename Args>
  static DOJIX_INLINE constexpr Geometry of(const Args& args) {
    const uint32_t rank = args.get_rank();
    if (rank > AXES) raise(Cause::ASSERTION);
    const auto tensor = box<Args::tensor_shape_is_crta>(rank, Args::TensorShapeCTAOffset, args.tensor_shape_crta_offset());
    const auto shard = box<Args::shard_shape_is_crta>(rank, Args::ShardShapeCTAOffset, args.shard_shape_crta_offset());
    const auto grid = shards_to_cover(rank, tensor, shard);
    return {rank, args.get_num_banks(), args.resolve_shard_contiguous(), tensor, shard, grid, args.bank_coords_crta_offset()};
  }

  template <bool AT_RUN_TIME>
  static DOJIX_INLINE constexpr Box<AXES> box(uint32_t rank, uint32_t offset, uint32_t common_offset) {
    return {rank, [=](uint32_t n) {
              return AT_RUN_TIME ? get_common_arg_val<uint32_t>(common_offset + n) : kernel_compile_time_args[offset + n];
            }};
  }
};

// `SHAPES` has the tensor's sides, and then a shard's.
template <uint32_t RANK, uint32_t BANKS, bool CONTIGUOUS, auto SHAPES>
inline constexpr Geometry<RANK> static_geometry = [] {
  const Box<RANK> tensor(RANK, [](uint32_t n) { return SHAPES[n]; }), shard(RANK, [](uint32_t n) { return SHAPES[RANK + n]; });
  return Geometry<RANK>{RANK, BANKS, CONTIGUOUS, tensor, shard, Geometry<RANK>::shards_to_cover(RANK, tensor, shard), 0};
}();

template <typename T>
concept Coordinates = requires(const T& coordinates) { coordinates[0]; };

struct Slot {
  uint32_t shard, page;
};

// As on a card, tensors that are laid out alike have accessors of the same type, so this takes the words themselves
// and not their place among the arguments. What is known only at run time is 0, or an empty array.
template <bool DRAM, uint32_t RANK, uint32_t BANKS, bool CONTIGUOUS, bool STATIC_TENSOR, bool STATIC_SHARD, auto SHAPES,
          auto COORDINATES>
class Sharded {
  static constexpr uint32_t AXES = RANK ? RANK : tensor_accessor::MAX_RANK;

 public:
  static constexpr bool is_dram = DRAM, is_interleaved = false, is_shard_contiguous = CONTIGUOUS;
  static constexpr uint32_t rank_ct = RANK, num_banks_ct = BANKS;
  static constexpr bool has_static_rank = RANK, has_static_num_banks = BANKS;
  static constexpr bool tensor_shape_static = STATIC_TENSOR, shard_shape_static = STATIC_SHARD;
  static constexpr bool shapes_static = SHAPES.size(), bank_coords_static = COORDINATES.size();
  static constexpr bool is_static = shapes_static && bank_coords_static;

  constexpr Sharded() requires is_static = default;

  template <size_t... OFFSETS>
  DOJIX_INLINE constexpr explicit Sharded(const TensorAccessorArgs<OFFSETS...>& args) : found_(find(args)) {}

  DOJIX_INLINE constexpr uint32_t rank() const { return RANK ? RANK : geometry().rank; }
  DOJIX_INLINE constexpr uint32_t num_banks() const { return BANKS ? BANKS : geometry().banks; }
  DOJIX_INLINE constexpr bool resolve_shard_contiguous() const { return BANKS ? CONTIGUOUS : geometry().contiguous; }
  DOJIX_INLINE constexpr uint32_t tensor_volume() const { return geometry().tensor.volume; }
  DOJIX_INLINE constexpr uint32_t shard_volume() const { return geometry().shard.volume; }
  DOJIX_INLINE constexpr uint32_t num_shards() const { return geometry().grid.volume; }
  constexpr decltype(auto) tensor_shape() const { return axes(geometry().tensor.sides); }
  constexpr decltype(auto) shard_shape() const { return axes(geometry().shard.sides); }
  constexpr decltype(auto) shard_grid() const { return axes(geometry().grid.sides); }
  constexpr decltype(auto) tensor_strides() const { return axes(geometry().tensor.strides); }
  constexpr decltype(auto) shard_strides() const { return axes(geometry().shard.strides); }
  constexpr decltype(auto) shard_grid_strides() const { return axes(geometry().grid.strides); }

  // A bank is listed as x × 256 + y, and a DRAM bank has its number as x.
  DOJIX_INLINE constexpr decltype(auto) packed_xy_coords() const {
    if constexpr (bank_coords_static) {
      return (COORDINATES);
    } else {
      return View<uint16_t>{reinterpret_cast<const uint16_t*>(get_common_arg_addr(geometry().banks_index)), num_banks()};
    }
  }

  // The loops are unrolled, so that with static shapes every divisor is a constant.
  DOJIX_INLINE Slot slot_of(uint32_t id) const {
    const Box<AXES>&tensor = geometry().tensor, &shard = geometry().shard, &grid = geometry().grid;
    Slot slot{};
#pragma clang loop unroll(full)
    for (uint32_t n = 0; n < rank(); n++) {
      const uint32_t coordinate = tensor.coordinate(id, n);
      slot.shard += coordinate / shard.sides[n] * grid.strides[n];
      slot.page += coordinate % shard.sides[n] * shard.strides[n];
    }
    return slot;
  }

  // The tensor's volume for a slot that is only padding.
  DOJIX_INLINE uint32_t id_of(Slot slot) const {
    const Box<AXES>&tensor = geometry().tensor, &shard = geometry().shard, &grid = geometry().grid;
    uint32_t id = 0;
#pragma clang loop unroll(full)
    for (uint32_t n = 0; n < rank(); n++) {
      const uint32_t coordinate = grid.coordinate(slot.shard, n) * shard.sides[n] + shard.coordinate(slot.page, n);
      if (coordinate >= tensor.sides[n]) return tensor.volume;
      id += coordinate * tensor.strides[n];
    }
    return id;
  }

  // The number of a page or a shard from its coordinates, or ~0 if there is none there.
  DOJIX_INLINE uint32_t page_at(const auto& coordinates) const { return cell_at(geometry().tensor, coordinates); }
  DOJIX_INLINE uint32_t shard_at(const auto& coordinates) const { return cell_at(geometry().grid, coordinates); }

  DOJIX_INLINE uint32_t bank_of(uint32_t shard) const {
    return (resolve_shard_contiguous() ? shard / (num_shards() / num_banks()) : shard) % num_banks();
  }

  DOJIX_INLINE uint32_t page_in_bank(Slot slot) const {
    const uint32_t before = resolve_shard_contiguous() ? slot.shard % (num_shards() / num_banks()) : slot.shard / num_banks();
    return before * shard_volume() + slot.page;
  }

  DOJIX_INLINE uint64_t address(uint32_t shard, uint32_t offset) const {
    const uint32_t bank = packed_xy_coords()[bank_of(shard)];
    return DRAM ? Banks<true>::address(bank >> 8, offset) : get_noc_addr(bank >> 8, bank & 0xFF, offset);
  }

 private:
  struct Nothing {};

  static DOJIX_INLINE constexpr auto find(const auto& args) {
    if constexpr (is_static) {
      return Nothing{};
    } else {
      // The banks are read unchecked later, so see now that the last of them was given.
      if (!bank_coords_static) asm volatile("" ::"r"(get_common_arg_val<uint32_t>(args.next_common_runtime_args_offset() - 1)));
      return Geometry<AXES>::of(args);
    }
  }

  DOJIX_INLINE constexpr const Geometry<AXES>& geometry() const {
    if constexpr (is_static) {
      return static_geometry<RANK, BANKS, CONTIGUOUS, SHAPES>;
    } else {
      return found_;
    }
  }

  constexpr decltype(auto) axes(const std::array<uint32_t, AXES>& values) const {
    if constexpr (has_static_rank) {
      return values;
    } else {
      return View<uint32_t>{values.data(), rank()};
    }
  }

  DOJIX_INLINE uint32_t cell_at(const Box<AXES>& box, const auto& coordinates) const {
    uint32_t cell = 0;
    for (uint32_t n = 0; n < rank(); n++) {
      if (uint32_t(coordinates[n]) >= box.sides[n]) return ~0u;
      cell += coordinates[n] * box.strides[n];
    }
    return cell;
  }

  [[no_unique_address]] std::conditional_t<is_static, Nothing, Geometry<AXES>> found_;
};

template <bool DRAM>
struct Interleaved {
  static constexpr bool is_dram = DRAM, is_interleaved = true, is_shard_contiguous = false;

  // It has no shapes and no list of banks.
  static constexpr uint32_t rank_ct = 0, num_banks_ct = 0;
  static constexpr bool has_static_rank = false, has_static_num_banks = false;
  static constexpr bool tensor_shape_static = false, shard_shape_static = false;
  static constexpr bool shapes_static = false, bank_coords_static = false, is_static = false;
};

// `COUNT` elements from the compile-time argument `OFFSET` on.
template <typename T, uint32_t OFFSET, uint32_t COUNT>
constexpr std::array<T, COUNT> packed_arguments() {
  constexpr uint32_t PER_WORD = 4 / sizeof(T);
  std::array<T, COUNT> elements{};
  for (uint32_t n = 0; n < COUNT; n++) elements[n] = kernel_compile_time_args[OFFSET + n / PER_WORD] >> n % PER_WORD * 8 * sizeof(T);
  return elements;
}

template <typename Args>
auto distribution_of() {
  constexpr uint32_t INTERLEAVED_FLAGS = 0x82, SHARDED_FLAGS = 0x7F;
  static_assert(!(Args::flags & ~(Args::is_sharded ? SHARDED_FLAGS : INTERLEAVED_FLAGS)),
                "these are not a tensor's accessor_args: check the offset. If it was counted for v0.67, whose "
                "accessor_args are a word shorter, open the device with release=\"0.67\"");
  if constexpr (Args::is_sharded) {
    constexpr bool shapes_static = !Args::tensor_shape_is_crta && !Args::shard_shape_is_crta;
    static_assert((Args::RankCT || Args::tensor_shape_is_crta && Args::shard_shape_is_crta) && (Args::NumBanksCT || Args::bank_coords_is_crta),
                  "these are not a sharded tensor's accessor_args: they have no rank or no banks");
    return std::type_identity<Sharded<Args::is_dram, Args::RankCT, Args::NumBanksCT, Args::is_shard_contiguous,
                                      !Args::tensor_shape_is_crta, !Args::shard_shape_is_crta,
                                      packed_arguments<uint32_t, Args::TensorShapeCTAOffset, shapes_static * 2 * Args::RankCT>(),
                                      packed_arguments<uint16_t, Args::BankCoordsCTAOffset, !Args::bank_coords_is_crta * Args::NumBanksCT>()>>();
  } else {
    return std::type_identity<Interleaved<Args::is_dram>>();
  }
}

template <size_t OFFSET>
using Distribution = typename decltype(distribution_of<TensorAccessorArgs<OFFSET>>())::type;

}  // namespace dojix
