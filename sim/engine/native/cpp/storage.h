// The bytes of a sparse memory, with an undo log. Only the pages that have been written take room.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <unordered_map>

class Storage {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  // Where to write the bytes from `address` to the end of its page.
  uint8_t* writable(uint64_t address) {
    const uint64_t number = address / kPageBytes;
    std::unique_ptr<Page>& page = pages_[number];
    if (logging_ && !undo_.count(number)) undo_.emplace(number, page ? std::make_unique<Page>(*page) : nullptr);
    if (!page) page = std::make_unique<Page>();
    return page->data() + address % kPageBytes;
  }

  void load(uint64_t address, const uint8_t* bytes, uint64_t count) {
    by_page(address, count, [&](uint64_t at, uint64_t part) { std::memcpy(writable(at), bytes + (at - address), part); });
  }

  void read(uint64_t address, uint8_t* bytes, uint64_t count) const {
    by_page(address, count, [&](uint64_t at, uint64_t part) {
      if (const Page* page = find(at)) std::memcpy(bytes + (at - address), page->data() + at % kPageBytes, part);
      else std::memset(bytes + (at - address), 0, part);
    });
  }

  // Zeroes the bytes, and frees the whole pages among them.
  void clear(uint64_t address, uint64_t count) {
    by_page(address, count, [&](uint64_t at, uint64_t part) {
      if (!find(at)) return;
      if (part == kPageBytes && !logging_) pages_.erase(at / kPageBytes);
      else std::memset(writable(at), 0, part);
    });
  }

  // From now until `end`, a page is copied to the log before its first change.
  void begin() {
    undo_.clear();
    logging_ = true;
  }

  void end(bool keep_changes) {
    if (!keep_changes) {
      for (auto& [number, page] : undo_) pages_.find(number)->second = std::move(page);
    }
    undo_.clear();
    logging_ = false;
  }

 private:
  using Page = std::array<uint8_t, kPageBytes>;

  template <typename Visit>
  static void by_page(uint64_t address, uint64_t count, Visit visit) {
    for (uint64_t part; count; count -= part, address += part) {
      part = std::min(count, kPageBytes - address % kPageBytes);
      visit(address, part);
    }
  }

  const Page* find(uint64_t address) const {
    const auto page = pages_.find(address / kPageBytes);
    return page == pages_.end() ? nullptr : page->second.get();
  }

  // By page number. A null page is all zeros.
  std::unordered_map<uint64_t, std::unique_ptr<Page>> pages_, undo_;
  bool logging_ = false;
};
