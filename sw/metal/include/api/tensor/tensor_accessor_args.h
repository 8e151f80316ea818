// The arguments that describe a tensor: see sim/metal/api/accessor.py, which writes them.
//
// First come a word of flags and, from v0.81 on, the aligned page size. A sharded tensor goes on: its rank, its banks,
// its shape and its shards' shape in pages, and then two banks to a word. Each field that a flag makes a run-time one
// leaves the compile-time arguments for the common ones, in the same order.
#pragma once

#include <dojix/arguments.h>

namespace tensor_accessor {

constexpr size_t MAX_RANK = 8, UNKNOWN = SIZE_MAX;

// Set in the count of banks if each bank takes a run of shards, and they do not go round the banks.
constexpr uint32_t ShardContiguousBit = 1u << 31;

}  // namespace tensor_accessor

template <size_t OFFSET, size_t COMMON_OFFSET = tensor_accessor::UNKNOWN>
struct TensorAccessorArgs {
 private:
  static_assert(OFFSET < kernel_compile_time_args.size(), "the kernel was not given a tensor's accessor_args here");
  static_assert(dojix::role_of(OFFSET) != dojix::ArgumentRole::ACCESSOR_FIELD,
                "this offset is inside another tensor's accessor_args, which are a word longer than in v0.67: take it "
                "from next_compile_time_args_offset(), or open the device with release=\"0.67\"");

  static constexpr uint32_t word(size_t index) {
    return index < kernel_compile_time_args.size() ? kernel_compile_time_args[index] : 0;
  }

 public:
  static constexpr uint32_t flags = word(OFFSET);
  static constexpr bool is_sharded = flags & 1, is_dram = flags & 2;
  static constexpr bool rank_is_crta = flags & 4, num_banks_is_crta = flags & 8, tensor_shape_is_crta = flags & 16;
  static constexpr bool shard_shape_is_crta = flags & 32, bank_coords_is_crta = flags & 64, page_size_is_crta = flags & 128;

  // The words of a tensor that is bound by name follow the kernel's own arguments, and are always v0.81's.
  static constexpr bool has_page_size = DOJIX_RELEASE >= 81 || OFFSET >= DOJIX_ARGUMENT_COUNT;
  static constexpr uint32_t AlignedPageSize = has_page_size && !page_size_is_crta ? word(OFFSET + 1) : 0;

  static constexpr uint32_t RankCTAOffset = OFFSET + 1 + (has_page_size && !page_size_is_crta);
  static constexpr uint32_t RankCT = is_sharded && !rank_is_crta ? word(RankCTAOffset) : 0;
  static constexpr uint32_t NumBanksCTAOffset = RankCTAOffset + !rank_is_crta;
  static constexpr uint32_t NumBanksRawCT = is_sharded && !num_banks_is_crta ? word(NumBanksCTAOffset) : 0;
  static constexpr uint32_t NumBanksCT = NumBanksRawCT & ~tensor_accessor::ShardContiguousBit;
  static constexpr bool is_shard_contiguous = NumBanksRawCT != NumBanksCT;
  static constexpr uint32_t TensorShapeCTAOffset = NumBanksCTAOffset + !num_banks_is_crta;
  static constexpr uint32_t ShardShapeCTAOffset = TensorShapeCTAOffset + !tensor_shape_is_crta * RankCT;
  static constexpr uint32_t BankCoordsCTAOffset = ShardShapeCTAOffset + !shard_shape_is_crta * RankCT;
  static constexpr uint32_t NumArgsCT =
      (is_sharded ? BankCoordsCTAOffset + !bank_coords_is_crta * ((NumBanksCT + 1) / 2) : RankCTAOffset) - OFFSET;

  static_assert(OFFSET >= kernel_compile_time_args.size() || OFFSET + NumArgsCT <= kernel_compile_time_args.size(),
                "the compile-time arguments end inside this tensor's: check the offset and pass all its accessor_args, "
                "or for v0.67's shorter ones open the device with release=\"0.67\"");

  constexpr TensorAccessorArgs() = default;
  constexpr explicit TensorAccessorArgs(uint32_t common_offset)
    requires(COMMON_OFFSET == tensor_accessor::UNKNOWN)
      : common_offset_(common_offset) {}

  DOJIX_INLINE constexpr uint32_t get_aligned_page_size() const {
    static_assert(has_page_size, "with release=\"0.67\" accessor_args have no page size: give the TensorAccessor one");
    return field<page_size_is_crta>(crta_offset(), AlignedPageSize);
  }

  DOJIX_INLINE constexpr uint32_t get_rank() const { return field<rank_is_crta>(rank_crta_offset(), RankCT); }
  DOJIX_INLINE constexpr uint32_t get_num_banks() const { return banks_word() & ~tensor_accessor::ShardContiguousBit; }
  DOJIX_INLINE constexpr uint32_t get_physical_num_banks() const { return (get_num_banks() + 1) / 2; }
  DOJIX_INLINE constexpr bool resolve_shard_contiguous() const { return banks_word() != get_num_banks(); }

  constexpr uint32_t crta_offset() const { return COMMON_OFFSET == tensor_accessor::UNKNOWN ? common_offset_ : COMMON_OFFSET; }
  constexpr uint32_t rank_crta_offset() const { return crta_offset(); }
  constexpr uint32_t num_banks_crta_offset() const { return rank_crta_offset() + rank_is_crta; }
  constexpr uint32_t tensor_shape_crta_offset() const { return num_banks_crta_offset() + num_banks_is_crta; }
  constexpr uint32_t shard_shape_crta_offset() const { return tensor_shape_crta_offset() + (tensor_shape_is_crta ? get_rank() : 0); }
  constexpr uint32_t bank_coords_crta_offset() const { return shard_shape_crta_offset() + (shard_shape_is_crta ? get_rank() : 0); }

  static constexpr uint32_t num_compile_time_args() { return NumArgsCT; }
  static constexpr uint32_t next_compile_time_args_offset() { return OFFSET + NumArgsCT; }

  constexpr uint32_t num_common_runtime_args() const { return next_common_runtime_args_offset() - crta_offset(); }
  constexpr uint32_t next_common_runtime_args_offset() const {
    if (!is_sharded) return crta_offset() + page_size_is_crta;
    return bank_coords_crta_offset() + (bank_coords_is_crta ? get_physical_num_banks() : 0);
  }

 private:
  template <bool AT_RUN_TIME>
  static DOJIX_INLINE constexpr uint32_t field(uint32_t common_index, uint32_t constant) {
    return AT_RUN_TIME ? get_common_arg_val<uint32_t>(common_index) : constant;
  }

  DOJIX_INLINE constexpr uint32_t banks_word() const { return field<num_banks_is_crta>(num_banks_crta_offset(), NumBanksRawCT); }

  uint32_t common_offset_ = 0;
};

namespace tensor_accessor::detail {

// Where the words of a tensor start, if `BEFORE` others lie between `OFFSET` and it.
template <uint32_t BEFORE, uint32_t OFFSET>
constexpr uint32_t get_tensor_accessor_args_cta_offset() {
  if constexpr (BEFORE == 0) {
    return OFFSET;
  } else {
    return get_tensor_accessor_args_cta_offset<BEFORE - 1, TensorAccessorArgs<OFFSET>::next_compile_time_args_offset()>();
  }
}

}  // namespace tensor_accessor::detail

template <uint32_t TENSORS, uint32_t OFFSET>
constexpr auto make_tensor_accessor_args_tuple() {
  using tensor_accessor::detail::get_tensor_accessor_args_cta_offset;
  return []<size_t... N>(std::index_sequence<N...>) {
    return std::tuple<TensorAccessorArgs<get_tensor_accessor_args_cta_offset<N, OFFSET>()>...>();
  }(std::make_index_sequence<TENSORS>());
}
