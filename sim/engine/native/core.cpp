// Steps copies of compiled models and carries their streams between them. It knows no model.
//
// No model's output depends combinationally on an input. So in each cycle every node can run alone,
// on what the others put out in the cycle before, and the threads meet just once a cycle.
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>
#include <memory>
#include <vector>

#include "axi_memory.h"
#include "model.h"

namespace {

struct Field {
  const uint8_t* from;
  uint8_t* to;
  uint64_t bytes;
};

struct alignas(64) CacheLine {
  uint64_t words[8] = {UINT64_MAX};
};

// A stream with no ready, from one node to another. Beats wait in a ring, marked with their arrival
// cycle. With delay + 2 places, the one being written is never the one being read. Each has
// cache lines of its own, so that two threads share no more than they must.
class Channel {
 public:
  Channel(const Field& valid, std::vector<Field> fields, uint64_t delay)
      : valid_(valid), fields_(std::move(fields)), delay_(delay) {
    uint64_t places = 2, bytes = 0;
    while (places < delay + 2) places *= 2;
    for (const Field& field : fields_) bytes += field.bytes;
    place_mask_ = places - 1;
    place_lines_ = (sizeof(uint64_t) + bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine);
    ring_.resize(places * place_lines_);
  }

  // Takes what the sender puts out in `cycle`. Returns the cycle after its arrival, or 0 for no beat.
  uint64_t collect(uint64_t cycle) {
    if (!*valid_.from) return 0;
    const uint64_t arrival = cycle + delay_;
    uint64_t* place = place_for(arrival);
    *place = arrival;
    auto* bytes = reinterpret_cast<uint8_t*>(place + 1);
    for (const Field& field : fields_) {
      copy(bytes, field.from, field.bytes);
      bytes += field.bytes;
    }
    return arrival + 1;
  }

  // Sets the receiver's inputs for `cycle`. Returns whether a beat arrived.
  bool deliver(uint64_t cycle) {
    const uint64_t* place = place_for(cycle);
    *valid_.to = *place == cycle;
    if (*place != cycle) return false;
    const auto* bytes = reinterpret_cast<const uint8_t*>(place + 1);
    for (const Field& field : fields_) {
      copy(field.to, bytes, field.bytes);
      bytes += field.bytes;
    }
    return true;
  }

 private:
  uint64_t* place_for(uint64_t cycle) { return ring_[(cycle & place_mask_) * place_lines_].words; }

  // Most fields are one byte, for which a call to memcpy costs more than the copy.
  static void copy(uint8_t* to, const uint8_t* from, uint64_t bytes) {
    if (bytes == 1) *to = *from;
    else std::memcpy(to, from, bytes);
  }

  Field valid_;
  std::vector<Field> fields_;
  uint64_t delay_, place_mask_, place_lines_;
  std::vector<CacheLine> ring_;
};

// Keeps the beats of an output stream for the host, each as its cycle and then its fields, unpadded.
struct Recorder {
  const uint8_t* valid;
  std::vector<Field> fields;
  std::vector<uint8_t> beats;

  void sample(uint64_t cycle) {
    if (!*valid) return;
    keep(reinterpret_cast<const uint8_t*>(&cycle), sizeof cycle);
    for (const Field& field : fields) keep(field.from, field.bytes);
  }

  void keep(const uint8_t* bytes, uint64_t count) { beats.insert(beats.end(), bytes, bytes + count); }
};

struct Node {
  void* copy;
  TickFunction tick;
  const uint8_t* idle;  // Null if the model has no such output.
  uint8_t* now;
  uint64_t now_bytes;
  bool may_skip;
  bool awake = true;
  std::vector<size_t> inbound, outbound;
  std::vector<const uint8_t*> open_valids;  // Of the input streams that the host drives.
  std::vector<std::unique_ptr<AxiMemory>> memories;
  std::vector<std::unique_ptr<Recorder>> recorders;

  bool offered() const {
    return std::any_of(open_valids.begin(), open_valids.end(), [](const uint8_t* valid) { return *valid; });
  }
};

// The first cycle from which one thread's nodes and channels have nothing to do. One is written for
// each parity of the cycle, so that a thread that runs ahead does not change what another is reading.
struct alignas(64) Horizon {
  uint64_t by_parity[2];
};

// One thread's run of nodes in one cycle. It works up from the bottom, and a thread that has finished its
// own takes from the top. So skipped nodes and slow cores even out, and most nodes stay in one cache.
class alignas(64) Share {
 public:
  void reset(size_t begin, size_t end) {
    begin_ = begin;
    end_ = end;
    taken_.store(0, std::memory_order_relaxed);
  }

  bool take(bool from_top, size_t& node) {
    const uint64_t before = taken_.fetch_add(from_top ? uint64_t{1} << 32 : 1, std::memory_order_relaxed);
    const size_t at_bottom = uint32_t(before), at_top = before >> 32;
    node = from_top ? end_ - 1 - at_top : begin_ + at_bottom;
    return at_bottom + at_top < end_ - begin_;
  }

 private:
  size_t begin_ = 0, end_ = 0;
  std::atomic<uint64_t> taken_{0};
};

// OpenMP's own barrier spins for milliseconds. On a busy machine that keeps the awaited thread off its
// core, and a run is twenty times slower. This one soon yields.
class alignas(64) Barrier {
 public:
  void wait(uint64_t arrivals_by_now) {
    arrivals_.fetch_add(1, std::memory_order_release);
    for (int spins = 0; arrivals_.load(std::memory_order_acquire) < arrivals_by_now;) {
      if (spins < 2000) ++spins;
      else std::this_thread::yield();
    }
  }

 private:
  std::atomic<uint64_t> arrivals_{0};
};

}  // namespace

struct Engine {
  std::vector<Node> nodes;
  std::vector<Channel> channels;
  uint64_t cycle = 0, quiet_from = 0, ticks = 0;

  uint64_t collect(Node& node, uint64_t for_cycle) {
    uint64_t horizon = 0;
    for (size_t channel : node.outbound) horizon = std::max(horizon, channels[channel].collect(for_cycle));
    return horizon;
  }

  // Runs one node for one cycle, unless it can be skipped. Returns its part of the horizon.
  uint64_t step(Node& node, uint64_t now, uint64_t& tick_count) {
    const bool offered = node.offered();
    bool needed = node.awake || offered || !node.may_skip;
    for (size_t channel : node.inbound) needed |= channels[channel].deliver(now);
    if (!needed) return 0;
    if (node.now) std::memcpy(node.now, &now, node.now_bytes);
    bool serving = false;
    for (const auto& memory : node.memories) {
      memory->exchange(now);
      serving |= memory->busy();
    }
    node.tick(node.copy, now);
    ++tick_count;
    for (const auto& recorder : node.recorders) recorder->sample(now + 1);
    const uint64_t horizon = collect(node, now + 1);
    node.awake = horizon || offered || serving || !node.idle || !*node.idle;
    return std::max(horizon, node.awake ? now + 2 : 0);
  }
};

DOJIX_EXPORT Engine* dojix_engine_create() { return new Engine; }
DOJIX_EXPORT void dojix_engine_destroy(Engine* engine) { delete engine; }
DOJIX_EXPORT uint64_t dojix_engine_cycle(const Engine* engine) { return engine->cycle; }
DOJIX_EXPORT uint64_t dojix_engine_ticks(const Engine* engine) { return engine->ticks; }

DOJIX_EXPORT void dojix_engine_add(Engine* engine, void* copy, TickFunction tick, const uint8_t* idle,
                                   uint8_t* now, uint64_t now_bytes, bool may_skip,
                                   const uint8_t** open_valids, uint64_t open_count) {
  Node& node = engine->nodes.emplace_back(Node{copy, tick, idle, now, now_bytes, may_skip});
  node.open_valids.assign(open_valids, open_valids + open_count);
}

// The first of `fields` is the valid bit. The sender must be out of reset already.
DOJIX_EXPORT void dojix_engine_join(Engine* engine, uint64_t sender, uint64_t receiver, uint64_t delay,
                                    const Field* fields, uint64_t count) {
  engine->nodes[sender].outbound.push_back(engine->channels.size());
  engine->nodes[receiver].inbound.push_back(engine->channels.size());
  Channel& channel = engine->channels.emplace_back(fields[0], std::vector<Field>(fields + 1, fields + count), delay);
  engine->quiet_from = std::max(engine->quiet_from, channel.collect(engine->cycle));
}

DOJIX_EXPORT AxiMemory* dojix_engine_attach(Engine* engine, uint64_t node, const AxiPorts* ports, uint64_t size,
                                            uint64_t latency, uint64_t rate) {
  auto& memories = engine->nodes[node].memories;
  return memories.emplace_back(std::make_unique<AxiMemory>(*ports, size, latency, rate)).get();
}

DOJIX_EXPORT void dojix_axi_inherit(AxiMemory* memory, AxiMemory* other) { memory->inherit(*other); }

DOJIX_EXPORT void dojix_axi_load(AxiMemory* memory, uint64_t address, const uint8_t* bytes, uint64_t count) {
  memory->load(address, bytes, count);
}

DOJIX_EXPORT void dojix_axi_read(const AxiMemory* memory, uint64_t address, uint8_t* bytes, uint64_t count) {
  memory->read(address, bytes, count);
}

// The first of `fields` is the valid bit.
DOJIX_EXPORT Recorder* dojix_engine_record(Engine* engine, uint64_t node, const Field* fields, uint64_t count) {
  auto& recorders = engine->nodes[node].recorders;
  recorders.emplace_back(new Recorder{fields[0].from, {fields + 1, fields + count}})->sample(engine->cycle);
  return recorders.back().get();
}

DOJIX_EXPORT uint64_t dojix_recorded_bytes(const Recorder* recorder) { return recorder->beats.size(); }

DOJIX_EXPORT void dojix_drain(Recorder* recorder, uint8_t* bytes) {
  std::copy(recorder->beats.begin(), recorder->beats.end(), bytes);
  recorder->beats.clear();
}

// Tells the engine that the host has changed something in a node.
DOJIX_EXPORT void dojix_engine_wake(Engine* engine, uint64_t node) {
  engine->nodes[node].awake = true;
  engine->quiet_from = std::max(engine->quiet_from, engine->cycle + 1);
}

// Runs for `cycles`, or less if `until_idle`. Returns whether all is idle, with no beat on its way.
DOJIX_EXPORT bool dojix_engine_run(Engine* engine, uint64_t cycles, bool until_idle, int threads) {
  const uint64_t first = engine->cycle, last = first + cycles, quiet_at_first = engine->quiet_from;
  std::vector<Horizon> horizons(threads);
  std::vector<Share> shares(2 * threads);  // By the cycle's parity, too.
  Barrier barrier;
  uint64_t ticks = 0;
#pragma omp parallel num_threads(threads) reduction(+ : ticks)
  {
    const size_t thread = omp_get_thread_num(), team = omp_get_num_threads(), count = engine->nodes.size();
    const auto prepare = [&](uint64_t cycle) {
      shares[(cycle & 1) * team + thread].reset(count * thread / team, count * (thread + 1) / team);
    };
    prepare(first);
    barrier.wait(team);
    uint64_t now = first, quiet_from = quiet_at_first;
    for (; now < last && !(until_idle && quiet_from <= now); ++now) {
      prepare(now + 1);
      uint64_t horizon = quiet_from;
      for (size_t helped = 0; helped < std::min<size_t>(team, 2); ++helped) {
        Share& share = shares[(now & 1) * team + (thread + helped) % team];
        for (size_t node; share.take(helped, node);) {
          horizon = std::max(horizon, engine->step(engine->nodes[node], now, ticks));
        }
      }
      horizons[thread].by_parity[now & 1] = quiet_from = horizon;
      if (team > 1) {
        barrier.wait((now - first + 2) * team);
        for (const Horizon& other : horizons) quiet_from = std::max(quiet_from, other.by_parity[now & 1]);
      }
    }
    if (thread == 0) {
      engine->cycle = now;
      engine->quiet_from = quiet_from;
    }
  }
  engine->ticks += ticks;
  return engine->quiet_from <= engine->cycle;
}
