// A semaphore as an object. It has the same address on every core.
#pragma once

#include <experimental/noc.h>

namespace experimental {

template <ProgrammableCoreType = ProgrammableCoreType::TENSIX>
class Semaphore {
 public:
  constexpr explicit Semaphore(uint32_t id) : address_(get_semaphore(id)) {}

  DOJIX_INLINE void wait(uint32_t value) const { noc_semaphore_wait(word(), value); }
  DOJIX_INLINE void wait_min(uint32_t value) const { noc_semaphore_wait_min(word(), value); }
  DOJIX_INLINE void set(uint32_t value) const { noc_semaphore_set(word(), value); }

  // As on silicon, these two are not atomic.
  DOJIX_INLINE void up(uint32_t amount) const { set(*word() + amount); }
  DOJIX_INLINE void down(uint32_t amount) const {
    wait_min(amount);
    set(*word() - amount);
  }

  DOJIX_INLINE void up(const Noc& noc, uint32_t x, uint32_t y, uint32_t amount, uint8_t /*vc*/ = 0) const {
    noc_semaphore_inc(get_noc_addr(x, y, address_), amount, noc.get_noc_id());
  }

  template <Noc::McastMode mode = Noc::McastMode::EXCLUDE_SRC>
  DOJIX_INLINE void set_multicast(const Noc& noc, uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end,
                                  uint32_t num_dests, bool /*linked*/ = false) const {
    const uint64_t to = get_noc_multicast_addr(x_start, y_start, x_end, y_end, address_);
    dojix::multicast<dojix::NocOp::WRITE, mode == Noc::McastMode::INCLUDE_SRC>(noc.get_noc_id(), to, address_, 4, num_dests);
  }

  DOJIX_INLINE void inc_multicast(const Noc& noc, uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end,
                                  uint32_t amount, uint32_t num_dests) const {
    const uint64_t to = get_noc_multicast_addr(x_start, y_start, x_end, y_end, address_);
    noc_semaphore_inc_multicast(to, amount, num_dests, noc.get_noc_id());
  }

 private:
  volatile uint32_t* word() const { return reinterpret_cast<volatile uint32_t*>(address_); }

  uint32_t address_;
};

}  // namespace experimental
