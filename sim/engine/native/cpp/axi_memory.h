// A sparse memory behind a node's AXI4 master, with fixed latencies and a limit on bandwidth.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>

#include "storage.h"

// A port of up to 64 bits, or the bytes of a wider one.
struct Wire {
  uint8_t* at;
  uint64_t bytes;

  uint64_t get() const {
    uint64_t value = 0;
    std::memcpy(&value, at, bytes);
    return value;
  }
  void set(uint64_t value) const { std::memcpy(at, &value, bytes); }
};

// In the order of PORTS in axi_memory.py.
struct AxiPorts {
  struct Address {
    Wire valid, ready, id, addr, len, size, burst;
  } aw, ar;
  Wire wvalid, wready, wdata, wstrb;
  Wire bvalid, bready, bid, bresp;
  Wire rvalid, rready, rid, rdata, rresp, rlast;
};

// Reads and writes share one data bus, and book its time as they arrive. A beat is answered its
// latency after its turn begins, and only then touches the storage, so a master that does not wait for
// a response sees old data. Nothing here counts cycles, so it may be skipped while it is not `busy`.
class AxiMemory {
 public:
  static constexpr uint64_t kRateUnit = 1024;  // `rate` is in bytes for this many cycles.

  AxiMemory(const AxiPorts& ports, Storage& storage, uint64_t size, uint64_t read_latency, uint64_t write_latency,
            uint64_t rate)
      : ports_(ports), storage_(storage), width_(ports.rdata.bytes), size_(size), read_latency_(read_latency),
        write_latency_(write_latency), rate_(rate) {}

  // The bytes of all the beats so far, read or written.
  uint64_t traffic() const { return beats_ * width_; }

  bool busy() const { return !reads_.empty() || !writes_.empty() || !write_bursts_.empty(); }

  // Sets the master's inputs for cycle `now`, and acts on the handshakes that they make.
  void exchange(uint64_t now) {
    give_read(now);
    give_write_response(now);
    if (accept(ports_.ar.valid, ports_.ar.ready, reads_.size() < kMostBeats)) {
      Beat beat = first_beat(ports_.ar);
      do {
        beat.due = book(now) + read_latency_;
        reads_.push_back(beat);
      } while (advance(beat));
    }
    if (accept(ports_.aw.valid, ports_.aw.ready, write_bursts_.size() < kMostBeats)) {
      write_bursts_.push_back(first_beat(ports_.aw));
    }
    if (accept(ports_.wvalid, ports_.wready, !write_bursts_.empty() && writes_.size() < kMostBeats)) {
      Write& write = writes_.emplace_back(Write{write_bursts_.front()});
      write.beat.due = book(now) + write_latency_;
      std::memcpy(write.data, ports_.wdata.at, width_);
      std::memcpy(write.strobes, ports_.wstrb.at, ports_.wstrb.bytes);
      if (!advance(write_bursts_.front())) write_bursts_.pop_front();
    }
  }

 private:
  static constexpr uint64_t kPageBytes = Storage::kPageBytes, kWidestBus = 128, kMostBeats = 1 << 16, kIncr = 1;
  enum Response : uint8_t { kOkay = 0, kSlverr = 2, kDecerr = 3 };

  struct Beat {
    uint64_t address, id, beats_after, due;
    Response response;  // Of the whole burst, which lies in one page.
  };
  struct Write {
    Beat beat;
    uint8_t data[kWidestBus], strobes[kWidestBus / 8];
  };

  static bool accept(const Wire& valid, const Wire& ready, bool willing) {
    *ready.at = willing;
    return willing && *valid.at;
  }

  Beat first_beat(const AxiPorts::Address& channel) const {
    const uint64_t address = channel.addr.get() / width_ * width_, beats_after = channel.len.get();
    const bool plain = channel.burst.get() == kIncr && uint64_t{1} << channel.size.get() == width_ &&
                       address % kPageBytes + beats_after * width_ < kPageBytes;
    return {address, channel.id.get(), beats_after, 0, !plain ? kSlverr : address < size_ ? kOkay : kDecerr};
  }

  // Moves on to the burst's next beat, if it has one.
  bool advance(Beat& beat) const {
    beat.address += width_;
    return beat.beats_after-- > 0;
  }

  // Takes the data bus for one beat. Returns the cycle in which its turn begins.
  uint64_t book(uint64_t now) {
    ++beats_;
    if (free_cycle_ < now) free_cycle_ = now, spent_ = 0;
    const uint64_t turn = free_cycle_;
    spent_ += width_ * kRateUnit;
    free_cycle_ += spent_ / rate_;
    spent_ %= rate_;
    return turn;
  }

  void give_read(uint64_t now) {
    *ports_.rvalid.at = !reads_.empty() && reads_.front().due <= now;
    if (!*ports_.rvalid.at) return;
    const Beat& beat = reads_.front();
    if (!read_offered_) {
      if (beat.response == kOkay) storage_.read(beat.address, ports_.rdata.at, width_);
      else std::memset(ports_.rdata.at, 0, width_);
      ports_.rid.set(beat.id);
      ports_.rresp.set(beat.response);
      ports_.rlast.set(!beat.beats_after);
    }
    read_offered_ = !*ports_.rready.at;
    if (!read_offered_) reads_.pop_front();
  }

  void give_write_response(uint64_t now) {
    *ports_.bvalid.at = false;
    if (writes_.empty() || writes_.front().beat.due > now) return;
    const Write& write = writes_.front();
    if (!write_offered_ && write.beat.response == kOkay) {
      uint8_t* line = storage_.writable(write.beat.address);
      for (uint64_t lane = 0; lane < width_; ++lane) {
        if (write.strobes[lane / 8] >> lane % 8 & 1) line[lane] = write.data[lane];
      }
    }
    *ports_.bvalid.at = !write.beat.beats_after;
    ports_.bid.set(write.beat.id);
    ports_.bresp.set(write.beat.response);
    write_offered_ = *ports_.bvalid.at && !*ports_.bready.at;
    if (!write_offered_) writes_.pop_front();
  }

  AxiPorts ports_;
  Storage& storage_;
  uint64_t width_, size_, read_latency_, write_latency_, rate_;
  uint64_t beats_ = 0;
  uint64_t free_cycle_ = 0, spent_ = 0;  // The bus is booked up to `spent_` / `rate_` into `free_cycle_`.
  bool read_offered_ = false, write_offered_ = false;
  // Read beats that are due or waiting, and write bursts that have an address but still lack data.
  std::deque<Beat> reads_, write_bursts_;
  std::deque<Write> writes_;
};
