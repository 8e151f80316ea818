// Metalium's NoC reads, writes, multicasts and barriers. A transfer of any length is one call, and every write is
// acknowledged. `auto...` takes and ignores the template arguments that only tune silicon.
#pragma once

#include <dojix/dataflow/addresses.h>

template <auto...>
DOJIX_INLINE void noc_async_read(uint64_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index, uint32_t /*vc*/ = 0) {
  dojix::unicast<dojix::NocOp::READ>(noc, from, to, size);
}

template <auto...>
DOJIX_INLINE void noc_async_write(uint32_t from, uint64_t to, uint32_t size, uint8_t noc = noc_index, uint32_t /*vc*/ = 0) {
  dojix::unicast<dojix::NocOp::WRITE>(noc, to, from, size);
}

// Transfers keep their order on a NoC, so none needs to be linked.
template <auto...>
DOJIX_INLINE void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t num_dests,
                                            bool /*linked*/ = false, uint8_t noc = noc_index) {
  dojix::multicast<dojix::NocOp::WRITE>(noc, to, from, size, num_dests);
}

DOJIX_INLINE void noc_async_write_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t size, uint32_t num_dests,
                                                         bool /*linked*/ = false, uint8_t noc = noc_index) {
  dojix::multicast<dojix::NocOp::WRITE, true>(noc, to, from, size, num_dests);
}

#define DOJIX_SAME_AS(name, other)                                    \
  template <auto..., typename... Arguments>                           \
  DOJIX_INLINE void name(Arguments... arguments) { other(arguments...); }

DOJIX_SAME_AS(noc_async_read_one_packet, noc_async_read)
DOJIX_SAME_AS(noc_async_write_one_packet, noc_async_write)
DOJIX_SAME_AS(noc_async_write_multicast_one_packet, noc_async_write_multicast)

template <typename Generator, auto...>
DOJIX_INLINE void noc_async_read_page(uint32_t id, const Generator& generator, uint32_t to, uint32_t offset = 0,
                                      uint8_t noc = noc_index) {
  noc_async_read(generator.get_noc_addr(id, offset, noc), to, dojix::page_size_of(generator), noc);
}

template <typename Generator, auto...>
DOJIX_INLINE void noc_async_write_page(uint32_t id, const Generator& generator, uint32_t from, uint32_t size = 0,
                                       uint32_t offset = 0, uint8_t noc = noc_index) {
  dojix::write_page(generator, id, from, size ? size : dojix::page_size_of(generator), offset, noc);
}

// These two drop `DRAM`, which the generator already knows, and call the overloads above.
template <bool DRAM, typename... Arguments>
DOJIX_INLINE void noc_async_read_page(const Arguments&... arguments) {
  noc_async_read_page(arguments...);
}

template <bool DRAM, typename... Arguments>
DOJIX_INLINE void noc_async_write_page(const Arguments&... arguments) {
  noc_async_write_page(arguments...);
}

template <auto..., typename Generator>
DOJIX_INLINE void noc_async_read_tile(uint32_t id, const Generator& generator, uint32_t to, uint32_t offset = 0,
                                      uint8_t noc = noc_index) {
  noc_async_read_page(id, generator, to, offset, noc);
}

template <auto..., typename Generator>
DOJIX_INLINE void noc_async_write_tile(uint32_t id, const Generator& generator, uint32_t from, uint8_t noc = noc_index) {
  noc_async_write_page(id, generator, from, 0, 0, noc);
}

DOJIX_INLINE void noc_async_read_barrier(uint8_t noc = noc_index) { dojix::local_call<dojix::NocOp::READ_BARRIER>(noc); }
DOJIX_INLINE void noc_async_write_barrier(uint8_t noc = noc_index) { dojix::local_call<dojix::NocOp::WRITE_BARRIER>(noc); }
DOJIX_INLINE void noc_async_atomic_barrier(uint8_t noc = noc_index) { dojix::local_call<dojix::NocOp::ATOMIC_BARRIER>(noc); }
DOJIX_INLINE void noc_async_writes_flushed(uint8_t noc = noc_index) { dojix::local_call<dojix::NocOp::WRITES_FLUSHED>(noc); }
DOJIX_INLINE void noc_async_posted_writes_flushed(uint8_t noc = noc_index) { noc_async_writes_flushed(noc); }

DOJIX_INLINE void noc_async_full_barrier(uint8_t noc = noc_index) {
  noc_async_read_barrier(noc);
  noc_async_write_barrier(noc);
  noc_async_atomic_barrier(noc);
}

enum class InlineWriteDst : uint8_t { DEFAULT, L1, REG };

template <auto...>
DOJIX_INLINE void noc_inline_dw_write(uint64_t to, uint32_t value, uint8_t byte_enables = 0xF, uint8_t noc = noc_index,
                                      uint8_t /*vc*/ = 0, uint32_t /*staging address*/ = 0) {
  using namespace dojix;
  // Like Blackhole, it stages the word in L1. Waiting for it to leave frees that place for the next.
  const uint32_t staged = SCRATCH_BASE + uint32_t(processor) * LINE_BYTES + (uint32_t(to) % LINE_BYTES & ~3u);
  *reinterpret_cast<volatile uint32_t*>(staged) = value;
  if (byte_enables == 0xF) {
    noc_async_write(staged, to, 4, noc);
  } else {
    for (uint32_t byte = 0; byte < 4; byte++) {
      if (byte_enables >> byte & 1) noc_async_write(staged + byte, to + byte, 1, noc);
    }
  }
  noc_async_writes_flushed(noc);
}
