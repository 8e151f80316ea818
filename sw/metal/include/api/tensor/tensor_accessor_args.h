// The compile-time arguments that describe a tensor. An interleaved one has one word of flags. A sharded one
// goes on: its rank, its banks, its shape and its shards' shape in pages, and then two banks to a word.
#pragma once

#include <dojix/arguments.h>

namespace dojix {

// Tensors that have the same words have accessors of the same type.
template <uint32_t... WORDS>
struct TensorWords {
  static constexpr uint32_t words[] = {WORDS..., 0, 0};
  static constexpr bool is_sharded = words[0] & 1, is_dram = words[0] & 2;
  static constexpr uint32_t RANK = words[1], BANK_COUNT = words[2];
  static constexpr const uint32_t *SHAPE = words + 3, *SHARD_SHAPE = SHAPE + RANK, *BANKS = SHARD_SHAPE + RANK;
};

template <size_t OFFSET, size_t... N>
auto tensor_words(std::index_sequence<N...>) -> TensorWords<get_compile_time_arg_val(OFFSET + N)...>;

}  // namespace dojix

template <size_t OFFSET, size_t COMMON_OFFSET = SIZE_MAX>
struct TensorAccessorArgs {
  static constexpr uint32_t flags = get_compile_time_arg_val(OFFSET);
  static_assert(flags < 4, "these are not a tensor's accessor_args: check the offset");
  static constexpr bool is_sharded = flags & 1, is_dram = flags & 2;
  static constexpr uint32_t RankCT = is_sharded ? get_compile_time_arg_val(OFFSET + is_sharded) : 0;
  static constexpr uint32_t NumBanksCT = is_sharded ? get_compile_time_arg_val(OFFSET + 2 * is_sharded) : 0;
  static constexpr uint32_t NumArgsCT = is_sharded ? 3 + 2 * RankCT + (NumBanksCT + 1) / 2 : 1;
  using Words = decltype(dojix::tensor_words<OFFSET>(std::make_index_sequence<NumArgsCT>()));

  constexpr TensorAccessorArgs() = default;
  constexpr explicit TensorAccessorArgs(uint32_t common_offset) : common_offset_(common_offset) {}

  static constexpr uint32_t get_rank() { return RankCT; }
  static constexpr uint32_t get_num_banks() { return NumBanksCT; }
  static constexpr uint32_t num_compile_time_args() { return NumArgsCT; }
  static constexpr uint32_t next_compile_time_args_offset() { return OFFSET + NumArgsCT; }
  static constexpr uint32_t num_common_runtime_args() { return 0; }
  constexpr uint32_t next_common_runtime_args_offset() const {
    return COMMON_OFFSET == SIZE_MAX ? common_offset_ : COMMON_OFFSET;
  }

 private:
  uint32_t common_offset_ = 0;
};

template <uint32_t TENSORS, uint32_t OFFSET>
constexpr auto make_tensor_accessor_args_tuple() {
  if constexpr (TENSORS == 0) {
    return std::tuple<>();
  } else {
    constexpr TensorAccessorArgs<OFFSET> first;
    constexpr auto rest = make_tensor_accessor_args_tuple<TENSORS - 1, first.next_compile_time_args_offset()>();
    return std::tuple_cat(std::tuple(first), rest);
  }
}
