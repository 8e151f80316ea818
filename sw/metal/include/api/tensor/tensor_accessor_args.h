// The compile-time arguments that describe a tensor. An interleaved one has one word of flags. A sharded one
// goes on: its rank, its banks, its shape and its shards' shape in pages, and then two banks to a word.
#pragma once

#include <dojix/arguments.h>

template <size_t OFFSET, size_t COMMON_OFFSET = 0>
struct TensorAccessorArgs {
  static constexpr uint32_t flags = get_compile_time_arg_val(OFFSET);
  static_assert(flags < 4, "these are not a tensor's accessor_args: check the offset");
  static constexpr bool is_sharded = flags & 1, is_dram = flags & 2, is_interleaved = !is_sharded;

  static constexpr uint32_t word(uint32_t n) { return kernel_compile_time_args[OFFSET + n]; }
  static constexpr uint32_t RankCT = is_sharded ? get_compile_time_arg_val(OFFSET + is_sharded) : 0;
  static constexpr uint32_t NumBanksCT = is_sharded ? get_compile_time_arg_val(OFFSET + 2 * is_sharded) : 0;
  static constexpr uint32_t SHAPE = 3, SHARD_SHAPE = SHAPE + RankCT, BANKS = SHARD_SHAPE + RankCT;

  constexpr TensorAccessorArgs() = default;
  constexpr explicit TensorAccessorArgs(uint32_t common_offset) : common_offset_(common_offset) {}

  static constexpr uint32_t get_rank() { return RankCT; }
  static constexpr uint32_t get_num_banks() { return NumBanksCT; }
  static constexpr uint32_t num_compile_time_args() { return is_sharded ? BANKS + (NumBanksCT + 1) / 2 : 1; }
  static constexpr uint32_t next_compile_time_args_offset() { return OFFSET + num_compile_time_args(); }
  static constexpr uint32_t num_common_runtime_args() { return 0; }
  constexpr uint32_t next_common_runtime_args_offset() const { return common_offset_; }

 private:
  uint32_t common_offset_ = COMMON_OFFSET;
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
