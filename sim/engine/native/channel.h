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

struct alignas(64) CacheLine {
  uint64_t words[8] = {UINT64_MAX};
};

// A stream with no ready, from one node to another. Beats wait in a ring, marked with their arrival
// cycle. With delay + 2 places, the one being written is never the one being read. Each has
// cache lines of its own, so that two threads share no more than they must.
class Channel {
 public:
  static constexpr size_t ELSEWHERE = SIZE_MAX;

  // The node that it leads to. If that is in another process, each beat is kept in `outbox` too.
  size_t receiver = ELSEWHERE;
  std::vector<uint64_t> outbox;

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
    if (receiver == ELSEWHERE) outbox.insert(outbox.end(), place, place + beat_words());
    return arrival + 1;
  }

  uint64_t beat_words() const { return place_lines_ * sizeof(CacheLine) / sizeof(uint64_t); }

  // Takes a beat from the outbox of its other half. Returns the cycle after its arrival.
  uint64_t accept(const uint64_t* beat) {
    std::memcpy(place_for(*beat), beat, beat_words() * sizeof *beat);
    return *beat + 1;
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
