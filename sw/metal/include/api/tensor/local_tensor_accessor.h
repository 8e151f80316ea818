// This core's part of a tensor in L1, as an array of T. A compute kernel may have one too.
#pragma once

#include <api/core_local_mem.h>
#include <api/tensor/tensor_binding_token.h>

template <typename T>
class LocalTensorAccessor {
 public:
  DOJIX_INLINE explicit LocalTensorAccessor(uint32_t address) : memory_(uintptr_t(address)) { ASSERT(address % alignof(T) == 0); }

  template <uint32_t OFFSET, uint32_t ADDRESS_OFFSET>
  DOJIX_INLINE explicit LocalTensorAccessor(tensor_accessor::TensorBindingToken<OFFSET, ADDRESS_OFFSET> token)
      : LocalTensorAccessor(dojix::address_of(token)) {
    static_assert(!TensorAccessorArgs<OFFSET>::is_dram, "this tensor is in DRAM, so it needs a TensorAccessor");
  }

  DOJIX_INLINE explicit LocalTensorAccessor(const tensor_accessor::NullTensorBindingToken& token)
      : LocalTensorAccessor(dojix::address_of(token)) {}

  DOJIX_INLINE T& operator[](uint32_t index) const { return memory_[index]; }
  DOJIX_INLINE uint32_t get_bank_base_address() const { return memory_.get_address(); }
  DOJIX_INLINE CoreLocalMem<T> local_mem() const { return memory_; }
  [[nodiscard]] auto scoped_lock(uint32_t first, uint32_t count) const { return (memory_ + first).scoped_lock(count); }

 private:
  CoreLocalMem<T> memory_;
};

template <typename T, typename... Tokens>
DOJIX_INLINE auto make_local_tensor_accessors(const std::tuple<Tokens...>&) {
  return std::array<LocalTensorAccessor<T>, sizeof...(Tokens)>{LocalTensorAccessor<T>(Tokens())...};
}

#ifndef COMPILE_FOR_TRISC
template <typename T>
struct noc_traits_t<LocalTensorAccessor<T>> : dojix::LocalEnd<LocalTensorAccessor<T>> {
  static DOJIX_INLINE uint32_t start(const LocalTensorAccessor<T>& tensor, bool) { return tensor.get_bank_base_address(); }
};

template <typename T>
inline constexpr bool noc_zero_l1_endpoint_v<LocalTensorAccessor<T>> = true;
#endif
