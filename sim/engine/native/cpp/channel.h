// Carries a stream from one node to another, in this process or in two.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

struct Field {
  const uint8_t* from;
  uint8_t* to;
  uint64_t bytes;
};

// Most fields are one integer, for which a call to memcpy costs more than the copy.
inline void copy_field(uint8_t* to, const uint8_t* from, uint64_t bytes) {
  if (bytes == 1) *to = *from;
  else if (bytes == 2) std::memcpy(to, from, 2);
  else if (bytes == 4) std::memcpy(to, from, 4);
  else if (bytes == 8) std::memcpy(to, from, 8);
  else std::memcpy(to, from, bytes);
}

struct alignas(64) CacheLine {
  uint64_t words[8] = {UINT64_MAX};
};

// A delay line for a stream with no ready. Beats wait in a ring buffer, each tagged with its arrival cycle.
// Its two ends may be up to delay + 1 cycles apart. With twice as many slots as that, the one being written is
// never one that has yet to be read, so it needs no lock.
// Each slot has cache lines of its own, which avoids false sharing between the two threads.
class Channel {
 public:
  static constexpr size_t ELSEWHERE = SIZE_MAX;

  // The node that it leads to. If that is in another process, each beat is kept in `outbox` too.
  size_t receiver = ELSEWHERE;
  std::vector<uint64_t> outbox;

  Channel(const Field& valid, std::vector<Field> fields, uint64_t delay)
      : valid_(valid), fields_(std::move(fields)), delay_(delay) {
    uint64_t slots = 2, bytes = 0;
    while (slots < 2 * (delay + 1)) slots *= 2;
    for (const Field& field : fields_) bytes += field.bytes;
    slot_mask_ = slots - 1;
    slot_lines_ = (sizeof(uint64_t) + bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine);
    ring_.resize(slots * slot_lines_);
  }

  // Takes what the sender puts out in `cycle`. Returns the cycle after its arrival, or 0 for no beat.
  uint64_t collect(uint64_t cycle) {
    if (!*valid_.from) return 0;
    const uint64_t arrival = cycle + delay_;
    uint64_t* slot = slot_for(arrival);
    *slot = arrival;
    auto* bytes = reinterpret_cast<uint8_t*>(slot + 1);
    for (const Field& field : fields_) {
      copy_field(bytes, field.from, field.bytes);
      bytes += field.bytes;
    }
    if (receiver == ELSEWHERE) outbox.insert(outbox.end(), slot, slot + beat_words());
    return arrival + 1;
  }

  uint64_t beat_words() const { return slot_lines_ * sizeof(CacheLine) / sizeof(uint64_t); }

  // Takes a beat from the outbox of its other half. Returns the cycle after its arrival.
  uint64_t accept(const uint64_t* beat) {
    std::memcpy(slot_for(*beat), beat, beat_words() * sizeof *beat);
    return *beat + 1;
  }

  // Sets the receiver's inputs for `cycle`. Returns whether a beat arrived.
  bool deliver(uint64_t cycle) {
    const uint64_t* slot = slot_for(cycle);
    *valid_.to = *slot == cycle;
    if (*slot != cycle) return false;
    const auto* bytes = reinterpret_cast<const uint8_t*>(slot + 1);
    for (const Field& field : fields_) {
      copy_field(field.to, bytes, field.bytes);
      bytes += field.bytes;
    }
    return true;
  }

 private:
  uint64_t* slot_for(uint64_t cycle) { return ring_[(cycle & slot_mask_) * slot_lines_].words; }

  Field valid_;
  std::vector<Field> fields_;
  uint64_t delay_, slot_mask_, slot_lines_;
  std::vector<CacheLine> ring_;
};
