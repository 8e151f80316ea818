// L1 that the host set aside for this kernel alone, as an array of T. It starts with whatever was there.
#pragma once

#include <api/core_local_mem.h>
#include <api/scratchpad_binding_token.h>
#include <experimental/kernel_args.h>

template <typename T>
class Scratchpad {
 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using size_type = uint32_t;
  using pointer = CoreLocalMem<T>;
  using const_pointer = CoreLocalMem<const T>;
  using iterator = pointer;
  using reference = T&;
  using const_reference = const T&;

  DOJIX_INLINE explicit Scratchpad(const ScratchpadBindingToken& token)
      : address_(get_common_arg_val<uint32_t>(token.address_index)), bytes_(token.size) {
    ASSERT(bytes_ % sizeof(T) == 0);
  }

  DOJIX_INLINE T& operator[](uint32_t index) const {
    ASSERT(index < size());
    return local_mem()[index];
  }

  DOJIX_INLINE uint32_t size() const { return bytes_ / sizeof(T); }
  DOJIX_INLINE uint32_t size_in_bytes() const { return bytes_; }
  DOJIX_INLINE uint32_t get_base_address() const { return address_; }
  DOJIX_INLINE pointer local_mem() const { return uintptr_t(address_); }
  DOJIX_INLINE iterator begin() const { return local_mem(); }
  DOJIX_INLINE iterator end() const { return local_mem() + size(); }

  // The host gives a scratchpad no format.
  constexpr DataFormat get_dataformat() const { return DataFormat::Invalid; }

  [[nodiscard]] DOJIX_INLINE auto scoped_lock(uint32_t first, uint32_t count) const {
    ASSERT(first <= size() && count <= size() - first);
    return (local_mem() + first).scoped_lock(count);
  }

 private:
  uint32_t address_, bytes_;
};

#ifndef COMPILE_FOR_TRISC
template <typename T>
struct noc_traits_t<Scratchpad<T>> {
  using src_args_type = DataflowBufferArgs;
  using dst_args_type = DataflowBufferArgs;

  template <Noc::AddressType type>
  static DOJIX_INLINE uint32_t src_addr(const Scratchpad<T>& scratchpad, const Noc&, const DataflowBufferArgs& at) {
    static_assert(type == Noc::AddressType::LOCAL_L1, "a scratchpad can be only the local end of a transfer");
    ASSERT(at.offset_bytes < scratchpad.size_in_bytes());
    return scratchpad.get_base_address() + at.offset_bytes;
  }

  template <Noc::AddressType type>
  static DOJIX_INLINE uint32_t dst_addr(const Scratchpad<T>& scratchpad, const Noc& noc, const DataflowBufferArgs& at) {
    return src_addr<type>(scratchpad, noc, at);
  }
};

template <typename T>
inline constexpr bool noc_zero_l1_endpoint_v<Scratchpad<T>> = true;

template <typename T>
inline constexpr bool is_scratchpad_v<Scratchpad<T>> = true;
#endif
