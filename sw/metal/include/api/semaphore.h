// A semaphore as an object, for the data movers. It has the same address on every core.
#pragma once

#include <api/dataflow/noc.h>
#include <api/dataflow/semaphore_binding_token.h>

template <ProgrammableCoreType = ProgrammableCoreType::TENSIX>
class Semaphore {
 public:
  DOJIX_INLINE constexpr explicit Semaphore(uint32_t id) : address_(get_semaphore(id)) {}
  DOJIX_INLINE constexpr explicit Semaphore(SemaphoreBindingToken token) : Semaphore(token.id) {}

  DOJIX_INLINE void wait(uint32_t value) const { noc_semaphore_wait(word(), value); }
  DOJIX_INLINE void wait_min(uint32_t value) const { noc_semaphore_wait_min(word(), value); }
  DOJIX_INLINE void set(uint32_t value) const { noc_semaphore_set(word(), value); }

  DOJIX_INLINE uint32_t value() const {
    invalidate_l1_cache();
    return *word();
  }

  // As on a card, these two are not atomic.
  DOJIX_INLINE void up(uint32_t amount) const { set(*word() + amount); }
  DOJIX_INLINE void down(uint32_t amount) const {
    wait_min(amount);
    set(*word() - amount);
  }

  DOJIX_INLINE void up(const Noc& noc, uint32_t x, uint32_t y, uint32_t amount, uint8_t vc = NOC_UNICAST_WRITE_VC) const {
    noc_semaphore_inc(get_noc_addr(x, y, address_), amount, noc.get_noc_id(), vc);
  }

  DOJIX_INLINE void inc_multicast(const Noc& noc, uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end,
                                  uint32_t amount, uint32_t num_dests) const {
    const uint64_t to = get_noc_multicast_addr(x_start, y_start, x_end, y_end, address_);
    noc_semaphore_inc_multicast(to, amount, num_dests, noc.get_noc_id());
  }

  // A relay copies this semaphore's value to `target` on other cores.
  DOJIX_INLINE void relay_unicast(const Noc& noc, const Semaphore& target, uint32_t x, uint32_t y) const {
    noc_semaphore_set_remote(address_, get_noc_addr(x, y, target.address_), noc.get_noc_id());
  }

  template <auto... options>
  DOJIX_INLINE void relay_multicast(const Noc& noc, const Semaphore& target, uint32_t x_start, uint32_t y_start,
                                    uint32_t x_end, uint32_t y_end, uint32_t num_dests, bool linked = false) const {
    const uint64_t to = get_noc_multicast_addr(x_start, y_start, x_end, y_end, target.address_);
    if constexpr (dojix::Chosen<options...>::loopback) {
      noc_semaphore_set_multicast_loopback_src(address_, to, num_dests, linked, noc.get_noc_id());
    } else {
      noc_semaphore_set_multicast(address_, to, num_dests, linked, noc.get_noc_id());
    }
  }

  template <auto... options>
  DOJIX_INLINE void set_multicast(const Noc& noc, uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end,
                                  uint32_t num_dests, bool linked = false) const {
    relay_multicast<options...>(noc, *this, x_start, y_start, x_end, y_end, num_dests, linked);
  }

 private:
  DOJIX_INLINE volatile uint32_t* word() const { return reinterpret_cast<volatile uint32_t*>(address_); }

  uint32_t address_;
};
