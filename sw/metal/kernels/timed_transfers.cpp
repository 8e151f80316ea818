// Times a batch of transfers and its barrier, for `dojix bench blackhole`.
//
// Circular buffer 0 is only memory: its first third is every core's source, the second its target, and the cycles go
// at the start of the last.
#include <api/dataflow/dataflow_api.h>
#include <api/dataflow/endpoints.h>
#include <api/dataflow/noc.h>
#include <api/tensor/noc_traits.h>

constexpr uint32_t REGION_BYTES = get_named_compile_time_arg_val("region_bytes");
constexpr bool READS = get_named_compile_time_arg_val("reads");
constexpr bool IN_DRAM = get_named_compile_time_arg_val("in_dram");
constexpr bool MULTICASTS = get_named_compile_time_arg_val("multicasts");
constexpr bool LINKED = get_named_compile_time_arg_val("linked");
constexpr bool LOOPBACK = get_named_compile_time_arg_val("loopback");
constexpr bool STATEFUL = get_named_compile_time_arg_val("stateful");
constexpr bool ONE_PEER = get_named_compile_time_arg_val("one_peer");

// The run-time arguments. From FAR_END on come a DRAM buffer's address, or else each peer's x + 256 × y.
enum Argument { REPEATS, SIZE, PEERS, FAR_END };

struct Batch {
  uint32_t source = get_write_ptr(0), target = source + REGION_BYTES;
  uint32_t repeats = get_arg_val<uint32_t>(REPEATS), size = get_arg_val<uint32_t>(SIZE);
  uint32_t peers = get_arg_val<uint32_t>(PEERS);
  Noc noc;
  UnicastEndpoint l1;

  FORCE_INLINE void time(auto transfers) const {
    const uint32_t start = get_timestamp_32b();
    transfers();
    READS ? noc.async_read_barrier() : noc.async_write_barrier();
    const uint32_t cycles = get_timestamp_32b() - start;
    *reinterpret_cast<volatile uint32_t*>(target + REGION_BYTES) = cycles;
  }

  FORCE_INLINE void unicast(uint32_t peer) const {
    const uint32_t x = peer & 255, y = peer >> 8;
    if constexpr (STATEFUL && READS) noc.set_async_read_state(l1, size, {x, y, source});
    if constexpr (STATEFUL && !READS) noc.set_async_write_state(l1, size, {x, y, target});
    for (uint32_t done = 0; done < repeats; done++) {
      if constexpr (STATEFUL && READS) noc.async_read_with_state(l1, l1, size, {x, y, source}, {.addr = target});
      if constexpr (STATEFUL && !READS) noc.async_write_with_state(l1, l1, size, {.addr = source}, {x, y, target});
      if constexpr (!STATEFUL && READS) noc.async_read(l1, l1, size, {x, y, source}, {.addr = target});
      if constexpr (!STATEFUL && !READS) noc.async_write(l1, l1, size, {.addr = source}, {x, y, target});
    }
  }

  FORCE_INLINE void multicast(uint64_t rectangle, bool linked) const {
    if constexpr (LOOPBACK) return noc_async_write_multicast_loopback_src(source, rectangle, size, peers, linked);
    noc_async_write_multicast(source, rectangle, size, peers, linked);
  }
};

void kernel_main() {
  const Batch batch;
  const uint32_t far_end = get_arg_val<uint32_t>(FAR_END);
  if constexpr (IN_DRAM) {
    // Each bank has one page.
    const auto pages = TensorAccessor(TensorAccessorArgs<0>(), far_end, batch.size);
    // The compiler would otherwise put off making the accessor until the clock had started.
    asm volatile("" ::"r"(uint32_t(pages.get_noc_addr(0) >> 32)));
    batch.time([&] {
      for (uint32_t done = 0; done < batch.repeats; done++) {
        const uint32_t page = ONE_PEER ? 0 : done % NUM_DRAM_BANKS;
        if constexpr (READS) batch.noc.async_read(pages, batch.l1, batch.size, {.page_id = page}, {.addr = batch.target});
        if constexpr (!READS) batch.noc.async_write(batch.l1, pages, batch.size, {.addr = batch.source}, {.page_id = page});
      }
    });
  } else if constexpr (MULTICASTS) {
    const uint32_t last = get_arg_val<uint32_t>(FAR_END + batch.peers - 1);
    const uint64_t rectangle = get_noc_multicast_addr(far_end & 255, far_end >> 8, last & 255, last >> 8, batch.target);
    batch.time([&] {
      for (uint32_t done = 1; done < batch.repeats; done++) batch.multicast(rectangle, LINKED);
      batch.multicast(rectangle, false);
    });
  } else if constexpr (ONE_PEER) {
    batch.time([&] { batch.unicast(far_end); });
  } else {
    batch.time([&] {
      for (uint32_t peer = 0; peer < batch.peers; peer++) batch.unicast(get_arg_val<uint32_t>(FAR_END + peer));
    });
  }
}
