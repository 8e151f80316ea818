// Metalium's NoC reads, writes, multicasts and barriers. A transfer of any length is one call, and every write is
// acknowledged. Transfers keep their order on a NoC, so `linked` only spares the next multicast its wait for a path.
#pragma once

#include <dojix/dataflow/addresses.h>

// A `max_page_size` of at most one packet is the caller's promise, on which a card does not split the transfer.
template <uint32_t max_page_size = NOC_MAX_BURST_SIZE + 1, bool traced = true>
DOJIX_INLINE void noc_async_read(uint64_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index, uint32_t /*vc*/ = 0) {
  dojix::unicast<dojix::NocOp::READ, dojix::packets_for(max_page_size)>(noc, from, to, size);
}

template <uint32_t max_page_size = NOC_MAX_BURST_SIZE + 1, bool traced = true, bool posted = false>
DOJIX_INLINE void noc_async_write(uint32_t from, uint64_t to, uint32_t size, uint8_t noc = noc_index,
                                  uint32_t vc = NOC_UNICAST_WRITE_VC) {
  dojix::unicast<dojix::NocOp::WRITE, dojix::packets_for(max_page_size) | dojix::posted_if(posted)>(noc, to, from, size, vc);
}

// For one packet, a card ignores `vc`.
template <uint32_t max_page_size = NOC_MAX_BURST_SIZE + 1>
DOJIX_INLINE void noc_async_write_multicast(uint32_t from, uint64_t to, uint32_t size, uint32_t num_dests,
                                            bool linked = false, uint8_t noc = noc_index,
                                            uint8_t vc = NOC_MULTICAST_WRITE_VC) {
  constexpr uint32_t one_packet = dojix::packets_for(max_page_size);
  dojix::multicast<dojix::NocOp::WRITE, false, one_packet>(noc, to, from, size, num_dests, linked,
                                                           one_packet ? NOC_MULTICAST_WRITE_VC : vc);
}

DOJIX_INLINE void noc_async_write_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t size, uint32_t num_dests,
                                                         bool linked = false, uint8_t noc = noc_index) {
  dojix::multicast<dojix::NocOp::WRITE, true>(noc, to, from, size, num_dests, linked);
}

template <bool traced = true>
DOJIX_INLINE void noc_async_read_one_packet(uint64_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index,
                                            uint32_t /*vc*/ = 0) {
  noc_async_read<NOC_MAX_BURST_SIZE>(from, to, size, noc);
}

template <bool traced = true, bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet(uint32_t from, uint64_t to, uint32_t size, uint8_t noc = noc_index,
                                             uint32_t vc = NOC_UNICAST_WRITE_VC) {
  noc_async_write<NOC_MAX_BURST_SIZE, traced, posted>(from, to, size, noc, vc);
}

template <bool traced = true>
DOJIX_INLINE void noc_async_write_multicast_one_packet(uint32_t from, uint64_t to, uint32_t size, uint32_t num_dests,
                                                       bool linked = false, uint8_t noc = noc_index) {
  noc_async_write_multicast<NOC_MAX_BURST_SIZE>(from, to, size, num_dests, linked, noc);
}

template <typename Generator, bool traced = true>
DOJIX_INLINE void noc_async_read_page(uint32_t id, const Generator& generator, uint32_t to, uint32_t offset = 0,
                                      uint8_t noc = noc_index) {
  noc_async_read(generator.get_noc_addr(id, offset, noc), to, dojix::page_size_of(generator), noc);
}

template <typename Generator, bool traced = true, bool posted = false>
DOJIX_INLINE void noc_async_write_page(uint32_t id, const Generator& generator, uint32_t from, uint32_t size = 0,
                                       uint32_t offset = 0, uint8_t noc = noc_index) {
  dojix::write_page<dojix::posted_if(posted)>(generator, id, from, size ? size : dojix::page_size_of(generator), offset, noc);
}

// These four drop `DRAM` and the like, which the generator already knows.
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

DOJIX_INLINE void noc_async_posted_writes_flushed(uint8_t noc = noc_index) {
  dojix::local_call<dojix::NocOp::WRITES_FLUSHED, dojix::posted_if(true)>(noc);
}

DOJIX_INLINE void noc_async_full_barrier(uint8_t noc = noc_index) {
  noc_async_read_barrier(noc);
  noc_async_write_barrier(noc);
  noc_async_atomic_barrier(noc);
  noc_async_posted_writes_flushed(noc);
}
