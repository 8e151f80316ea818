// A cycle-based, multithreaded simulator: it steps instances of compiled models and carries their streams
// between them. It is independent of any one model.
//
// No model's output depends combinationally on an input. So in each cycle every node can run alone, on what
// the others put out in the cycle before: conservative parallel simulation. The lookahead is one cycle more than
// the shortest link's delay. Each node runs a window of that many cycles at a time, and the threads meet at a
// barrier after each window. Idle nodes are skipped, and work stealing balances the threads.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>
#include <set>
#include <vector>

#include "axi_memory.h"
#include "channel.h"
#include "model.h"
#include "team.h"

namespace {

// Keeps the beats of an output stream for the host, each as its cycle and then its fields, unpadded.
struct Recorder {
  const uint8_t* valid;
  std::vector<Field> fields;
  uint64_t beat_bytes = sizeof(uint64_t);
  std::vector<uint8_t> beats;

  Recorder(const Field* first, const Field* last) : valid(first->from), fields(first + 1, last) {
    for (const Field& field : fields) beat_bytes += field.bytes;
  }

  void sample(uint64_t cycle) {
    if (!*valid) return;
    beats.resize(beats.size() + beat_bytes);
    uint8_t* bytes = beats.data() + beats.size() - beat_bytes;
    std::memcpy(bytes, &cycle, sizeof cycle);
    bytes += sizeof cycle;
    for (const Field& field : fields) {
      copy_field(bytes, field.from, field.bytes);
      bytes += field.bytes;
    }
  }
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
  std::vector<Field> watched;  // Outputs that end the run when they have the engine's `awaited` value.

  bool offered() const {
    return std::any_of(open_valids.begin(), open_valids.end(), [](const uint8_t* valid) { return *valid; });
  }
};

// The first cycle from which one thread's nodes and channels have nothing to do. One is written for
// each parity of the window, so that a thread that runs ahead does not change what another is reading.
struct alignas(64) Horizon {
  uint64_t by_parity[2];
};

// The horizon of a cycle in which memory ran out. It was left half done, so no other can follow it.
constexpr uint64_t BROKEN = UINT64_MAX;

constexpr size_t BATCHES_A_THREAD = 64;
constexpr uint64_t LONGEST_WINDOW = 64;

// A work-stealing queue of one thread's batches of nodes in one window. The owner takes from the bottom, and a
// neighbour that has finished its own steals from the top. So skipped nodes and slow cores even out, and most
// nodes stay in one core's cache.
class alignas(64) WorkQueue {
 public:
  void reset(size_t begin, size_t end) {
    begin_ = begin;
    end_ = end;
    taken_.store(0, std::memory_order_relaxed);
  }

  bool take(bool from_top, size_t& batch) {
    // Both ends' counts share one word, so a single atomic add claims a batch.
    const uint64_t before = taken_.fetch_add(from_top ? uint64_t{1} << 32 : 1, std::memory_order_relaxed);
    const size_t at_bottom = uint32_t(before), at_top = before >> 32;
    batch = from_top ? end_ - 1 - at_top : begin_ + at_bottom;
    return at_bottom + at_top < end_ - begin_;
  }

 private:
  size_t begin_ = 0, end_ = 0;
  std::atomic<uint64_t> taken_{0};
};

}  // namespace

struct Engine {
  std::vector<Node> nodes;
  std::vector<Channel> channels;
  // For each node, the first cycle from which it is neither awake nor awaits a beat. This is all that a sleeping
  // node costs, so it is kept apart from the rest.
  std::vector<uint64_t> asleep_from;
  uint64_t cycle = 0, quiet_from = 0, ticks = 0;
  uint64_t lookahead = LONGEST_WINDOW;
  std::set<const Storage*> storages;
  bool watches = false, runs_idle_nodes = false;
  uint64_t awaited = 0;
  std::atomic<uint64_t> seen_at{UINT64_MAX};  // The cycle in which a watched output has the awaited value.

  // Raises the node's `asleep_from` to `until`. It is an atomic maximum, as senders run on other threads.
  void keep_awake(size_t node, uint64_t until) {
    uint64_t known = __atomic_load_n(&asleep_from[node], __ATOMIC_RELAXED);
    while (known < until &&
           !__atomic_compare_exchange_n(&asleep_from[node], &known, until, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }

  uint64_t collect(Channel& channel, uint64_t for_cycle) {
    const uint64_t horizon = channel.collect(for_cycle);
    if (horizon && channel.receiver != Channel::ELSEWHERE) keep_awake(channel.receiver, horizon);
    return horizon;
  }

  // Adds a channel, either end of which may be elsewhere. The sender must be out of reset already.
  uint64_t join(size_t sender, size_t receiver, uint64_t delay, const Field* fields, uint64_t count) {
    const size_t number = channels.size();
    Channel& channel = channels.emplace_back(fields[0], std::vector<Field>(fields + 1, fields + count), delay);
    channel.receiver = receiver;
    lookahead = std::min(lookahead, delay + 1);
    if (receiver != Channel::ELSEWHERE) nodes[receiver].inbound.push_back(number);
    if (sender != Channel::ELSEWHERE) {
      nodes[sender].outbound.push_back(number);
      quiet_from = std::max(quiet_from, collect(channel, cycle));
    }
    return number;
  }

  uint64_t collect(Node& node, uint64_t for_cycle) {
    uint64_t horizon = 0;
    for (size_t channel : node.outbound) horizon = std::max(horizon, collect(channels[channel], for_cycle));
    return horizon;
  }

  // Runs one node for one cycle, unless it can be skipped. Returns its part of the horizon.
  uint64_t step(size_t number, uint64_t now, uint64_t& tick_count) {
    if (__atomic_load_n(&asleep_from[number], __ATOMIC_RELAXED) <= now) return 0;
    Node& node = nodes[number];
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
    if (!node.tick(node.copy, now)) return BROKEN;
    ++tick_count;
    for (const auto& recorder : node.recorders) recorder->sample(now + 1);
    for (const Field& output : node.watched) {
      if (!std::memcmp(output.from, &awaited, output.bytes)) seen_at = now + 1;
    }
    const uint64_t horizon = collect(node, now + 1);
    node.awake = horizon || offered || serving || !node.idle || !*node.idle;
    if (node.awake) keep_awake(number, now + 2);
    return std::max(horizon, node.awake ? now + 2 : 0);
  }
};

DOJIX_EXPORT Engine* dojix_engine_create() {
  return guarded([] { return new Engine; });
}

DOJIX_EXPORT void dojix_engine_destroy(Engine* engine) { delete engine; }
DOJIX_EXPORT uint64_t dojix_engine_cycle(const Engine* engine) { return engine->cycle; }
DOJIX_EXPORT uint64_t dojix_engine_ticks(const Engine* engine) { return engine->ticks; }

DOJIX_EXPORT void dojix_engine_add(Engine* engine, void* copy, TickFunction tick, const uint8_t* idle,
                                   uint8_t* now, uint64_t now_bytes, bool may_skip,
                                   const uint8_t** open_valids, uint64_t open_count) {
  guarded([&] {
    Node& node = engine->nodes.emplace_back(Node{copy, tick, idle, now, now_bytes, may_skip});
    node.open_valids.assign(open_valids, open_valids + open_count);
    engine->runs_idle_nodes |= !may_skip;
    engine->asleep_from.push_back(may_skip ? 0 : UINT64_MAX);
  });
}

// The first of `fields` is the valid bit.
DOJIX_EXPORT void dojix_engine_join(Engine* engine, uint64_t sender, uint64_t receiver, uint64_t delay,
                                    const Field* fields, uint64_t count) {
  guarded([&] { engine->join(sender, receiver, delay, fields, count); });
}

// The half of a channel that is in this process. Returns its number.
DOJIX_EXPORT uint64_t dojix_engine_cross(Engine* engine, uint64_t node, bool outward, uint64_t delay,
                                         const Field* fields, uint64_t count) {
  const size_t sender = outward ? node : Channel::ELSEWHERE, receiver = outward ? Channel::ELSEWHERE : node;
  return guarded([&] { return engine->join(sender, receiver, delay, fields, count); });
}

// Empties those channels' outboxes into `words`, each after its length. With no `words`, it only counts them.
DOJIX_EXPORT uint64_t dojix_engine_export(Engine* engine, uint64_t first, uint64_t last, uint64_t* words) {
  uint64_t count = 0;
  for (uint64_t number = first; number < last; ++number) {
    std::vector<uint64_t>& outbox = engine->channels[number].outbox;
    count += 1 + outbox.size();
    if (!words) continue;
    *words = outbox.size();
    words = std::copy(outbox.begin(), outbox.end(), words + 1);
    outbox.clear();
  }
  return count;
}

// Takes what another process exported, into the channels from `first` on.
DOJIX_EXPORT void dojix_engine_import(Engine* engine, uint64_t first, const uint64_t* words, uint64_t count) {
  for (const uint64_t* const end = words + count; words < end;) {
    Channel& channel = engine->channels[first++];
    const uint64_t length = *words++;
    for (const uint64_t* const stop = words + length; words < stop; words += channel.beat_words()) {
      engine->keep_awake(channel.receiver, channel.accept(words));
    }
  }
}

DOJIX_EXPORT uint64_t dojix_engine_quiet_from(const Engine* engine) { return engine->quiet_from; }

// Sets the cycle count back. Everything must have been idle since `cycle`, so no state needs restoring.
DOJIX_EXPORT void dojix_engine_go_back(Engine* engine, uint64_t cycle) { engine->cycle = cycle; }

DOJIX_EXPORT AxiMemory* dojix_engine_attach(Engine* engine, uint64_t node, const AxiPorts* ports, Storage* storage,
                                            uint64_t size, uint64_t read_latency, uint64_t write_latency,
                                            uint64_t rate) {
  auto& memories = engine->nodes[node].memories;
  return guarded([&] {
    // Nodes that share a storage see each other's writes at once, as if by a link with no delay.
    if (!engine->storages.insert(storage).second) engine->lookahead = 1;
    auto memory = std::make_unique<AxiMemory>(*ports, *storage, size, read_latency, write_latency, rate);
    return memories.emplace_back(std::move(memory)).get();
  });
}

DOJIX_EXPORT uint64_t dojix_axi_traffic(const AxiMemory* memory) { return memory->traffic(); }

DOJIX_EXPORT Storage* dojix_storage_create() {
  return guarded([] { return new Storage; });
}

DOJIX_EXPORT void dojix_storage_destroy(Storage* storage) { delete storage; }
DOJIX_EXPORT void dojix_storage_begin(Storage* storage) { storage->begin(); }
DOJIX_EXPORT void dojix_storage_end(Storage* storage, bool keep_changes) { storage->end(keep_changes); }

DOJIX_EXPORT void dojix_storage_load(Storage* storage, uint64_t address, const uint8_t* bytes, uint64_t count) {
  guarded([&] { storage->load(address, bytes, count); });
}

DOJIX_EXPORT void dojix_storage_read(const Storage* storage, uint64_t address, uint8_t* bytes, uint64_t count) {
  storage->read(address, bytes, count);
}

DOJIX_EXPORT void dojix_storage_clear(Storage* storage, uint64_t address, uint64_t count) {
  guarded([&] { storage->clear(address, count); });
}

// The first of `fields` is the valid bit.
DOJIX_EXPORT Recorder* dojix_engine_record(Engine* engine, uint64_t node, const Field* fields, uint64_t count) {
  auto& recorders = engine->nodes[node].recorders;
  return guarded([&] {
    auto recorder = std::make_unique<Recorder>(fields, fields + count);
    recorder->sample(engine->cycle);
    return recorders.emplace_back(std::move(recorder)).get();
  });
}

DOJIX_EXPORT uint64_t dojix_recorded_bytes(const Recorder* recorder) { return recorder->beats.size(); }

DOJIX_EXPORT void dojix_drain(Recorder* recorder, uint8_t* bytes) {
  std::copy(recorder->beats.begin(), recorder->beats.end(), bytes);
  recorder->beats.clear();
}

// Makes a run end as soon as one of those outputs of a node, of up to 8 bytes, is `value`. None ends the watch.
DOJIX_EXPORT void dojix_engine_watch(Engine* engine, uint64_t node, const Field* outputs, uint64_t count,
                                     uint64_t value) {
  guarded([&] { engine->nodes[node].watched.assign(outputs, outputs + count); });
  engine->watches = count;
  engine->awaited = value;
}

// Tells the engine that the host has changed something in a node.
DOJIX_EXPORT void dojix_engine_wake(Engine* engine, uint64_t node) {
  engine->nodes[node].awake = true;
  engine->keep_awake(node, engine->cycle + 1);
  engine->quiet_from = std::max(engine->quiet_from, engine->cycle + 1);
}

// Each thread steps its nodes, publishes its horizon, waits at the barrier, and takes the latest of all the
// horizons. So every thread decides to stop after the same window.
static void run(Engine* engine, uint64_t cycles, bool until_idle, size_t threads) {
  const uint64_t first = engine->cycle, last = first + cycles, quiet_at_first = engine->quiet_from;
  std::vector<Horizon> horizons(threads);
  std::vector<WorkQueue> queues(2 * threads);  // By the window's parity, too.
  // A node that runs although it is idle must not run past the end, as it may be writing waves.
  const uint64_t window = engine->watches || (until_idle && engine->runs_idle_nodes) ? 1 : engine->lookahead;
  engine->seen_at = UINT64_MAX;
  Barrier barrier;
  in_team(threads, [&](size_t thread, size_t team) {
    const size_t count = engine->nodes.size();
    const size_t batch = 1 + count / (team * BATCHES_A_THREAD), batches = (count + batch - 1) / batch;
    const auto prepare = [&](uint64_t round) {
      queues[(round & 1) * team + thread].reset(batches * thread / team, batches * (thread + 1) / team);
    };
    prepare(0);
    barrier.wait(team);
    uint64_t round = 0, now = first, end = first, quiet_from = quiet_at_first, ticks = 0;
    const auto step_nodes = [&] {
      for (size_t stealing = 0; stealing < std::min<size_t>(team, 2); ++stealing) {
        WorkQueue& queue = queues[(round & 1) * team + (thread + stealing) % team];
        for (size_t taken; queue.take(stealing, taken);) {
          for (size_t node = taken * batch; node < std::min(count, (taken + 1) * batch); ++node) {
            for (uint64_t cycle = now; cycle < end && quiet_from != BROKEN; ++cycle) {
              quiet_from = std::max(quiet_from, engine->step(node, cycle, ticks));
            }
          }
        }
      }
      return true;
    };
    const auto is_over = [&] { return (until_idle && quiet_from <= now) || engine->seen_at <= now; };
    for (; now < last && quiet_from != BROKEN && !is_over(); now = end, ++round) {
      end = std::min(last, now + window);
      prepare(round + 1);
      if (!guarded(step_nodes)) quiet_from = BROKEN;
      horizons[thread].by_parity[round & 1] = quiet_from;
      if (team > 1) {
        barrier.wait((round + 2) * team);
        for (const Horizon& other : horizons) quiet_from = std::max(quiet_from, other.by_parity[round & 1]);
      }
    }
    // Nothing happened in the rest of the last window, so those cycles are not counted.
    if (until_idle) now = std::clamp(quiet_from, first, now);
    __atomic_fetch_add(&engine->ticks, ticks, __ATOMIC_RELAXED);
    if (thread == 0) {
      engine->cycle = now;
      engine->quiet_from = quiet_from;
    }
  });
}

// Runs for `cycles`, or less if `until_idle`. Returns whether all is idle, with no beat on its way.
DOJIX_EXPORT bool dojix_engine_run(Engine* engine, uint64_t cycles, bool until_idle, int threads) {
  return guarded([&] {
    run(engine, cycles, until_idle, threads);
    if (engine->quiet_from == BROKEN) throw std::bad_alloc();
    return engine->quiet_from <= engine->cycle;
  });
}
