// What `tensor::name` is: where a bound tensor's words are among the kernel's arguments.
#pragma once

#include <api/tensor/tensor_accessor_args.h>

namespace tensor_accessor {

// Its address is the common argument that is `ADDRESS_OFFSET` bytes in, and any run-time fields follow that.
template <uint32_t OFFSET, uint32_t ADDRESS_OFFSET>
struct TensorBindingToken {
  using args_t = TensorAccessorArgs<OFFSET>;
  static constexpr args_t args{};
  static constexpr uint32_t addr_crta_offset = ADDRESS_OFFSET;
};

// `tensor::get_token_if_present` gives a null pointer to one, so that the branch that is not taken still compiles.
struct NullTensorBindingToken {
  NullTensorBindingToken() = delete;
  NullTensorBindingToken(const NullTensorBindingToken&) = delete;
};

}  // namespace tensor_accessor

namespace dojix {

template <uint32_t OFFSET, uint32_t ADDRESS_OFFSET>
DOJIX_INLINE uint32_t address_of(tensor_accessor::TensorBindingToken<OFFSET, ADDRESS_OFFSET>) {
  return get_common_arg_val<uint32_t>(ADDRESS_OFFSET / 4);
}

DOJIX_INLINE uint32_t address_of(const tensor_accessor::NullTensorBindingToken&) {
  raise(Cause::ASSERTION);
  return 0;
}

}  // namespace dojix
