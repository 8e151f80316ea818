// A typed pointer into this core's L1.
#pragma once

#include <api/lock.h>
#include <internal/scoped_lock_cache_ops.h>
#ifndef COMPILE_FOR_TRISC
#include <api/dataflow/endpoints.h>
#endif

template <typename T, typename Address = uintptr_t>
class CoreLocalMem {
 public:
  CoreLocalMem(Address address) : pointer_(reinterpret_cast<T*>(address)) {}
  CoreLocalMem(T* pointer) : pointer_(pointer) {}

  T* get_unsafe_ptr() const { return pointer_; }
  Address get_address() const { return reinterpret_cast<Address>(pointer_); }
  explicit operator bool() const { return pointer_; }
  auto operator<=>(const CoreLocalMem&) const = default;
  [[nodiscard]] auto scoped_lock(size_t /*elements*/ = 0) const { return dojix::unenforced_lock(); }

  T& operator[](uint32_t index) const { return pointer_[index]; }
  T& operator*() const { return *pointer_; }
  T* operator->() const { return pointer_; }

  CoreLocalMem& operator+=(ptrdiff_t steps) { return pointer_ += steps, *this; }
  CoreLocalMem& operator-=(ptrdiff_t steps) { return pointer_ -= steps, *this; }
  CoreLocalMem& operator++() { return *this += 1; }
  CoreLocalMem& operator--() { return *this -= 1; }
  CoreLocalMem operator++(int) { return pointer_++; }
  CoreLocalMem operator--(int) { return pointer_--; }
  CoreLocalMem operator+(ptrdiff_t steps) const { return pointer_ + steps; }
  CoreLocalMem operator-(ptrdiff_t steps) const { return pointer_ - steps; }
  ptrdiff_t operator-(const CoreLocalMem& other) const { return pointer_ - other.pointer_; }

 private:
  T* pointer_;
};

#ifndef COMPILE_FOR_TRISC
template <typename T, typename Address>
struct noc_traits_t<CoreLocalMem<T, Address>> : dojix::LocalEnd<CoreLocalMem<T, Address>> {
  static DOJIX_INLINE uint32_t start(CoreLocalMem<T, Address> memory, bool) { return memory.get_address(); }
};

template <typename T, typename Address>
inline constexpr bool noc_zero_l1_endpoint_v<CoreLocalMem<T, Address>> = true;

// Kernels count on this coming with it. It is last, because it may need the class above.
#include <api/tensor/noc_traits.h>
#endif
