// A page of a tensor, and a range of them for a `for` loop.
#pragma once

#include <dojix/calls.h>
#include <dojix/standard.h>

namespace tensor_accessor {

class Page {
 public:
  Page() = default;
  Page(uint64_t address, uint32_t id) : address_(address), id_(id) {}
  uint64_t noc_addr() const { return address_; }
  uint32_t page_id() const { return id_; }

 private:
  uint64_t address_ = 0;
  uint32_t id_ = 0;
};

class ShardPage : public Page {
 public:
  ShardPage() = default;
  ShardPage(uint64_t address, uint32_t id, uint32_t shard, uint32_t page) : Page(address, id), shard_(shard), page_(page) {}
  uint32_t shard_id() const { return shard_; }
  uint32_t page_in_shard() const { return page_; }

 private:
  uint32_t shard_ = 0, page_ = 0;
};

// The pages that `at` gives for the numbers from `first` up to `last`, less those whose id is `padding`.
template <typename At>
struct Pages {
  At at;
  uint32_t first, last, padding = ~0u;

  class iterator {
   public:
    using value_type = std::invoke_result_t<At, uint32_t>;

    iterator(const Pages& range, uint32_t number) : range_(range), number_(number) { settle(1); }
    const value_type& operator*() const { return page_; }
    const value_type* operator->() const { return &page_; }
    value_type operator[](uint32_t steps) const { return *(*this + steps); }
    uint32_t page_id() const { return page_.page_id(); }
    iterator& operator+=(uint32_t steps) { return number_ += steps, settle(steps), *this; }
    iterator& operator++() { return *this += 1; }
    iterator operator+(uint32_t steps) const { return iterator(*this) += steps; }
    iterator operator++(int) {
      const iterator before = *this;
      return ++*this, before;
    }
    bool operator==(const iterator& other) const { return number_ == other.number_; }
    auto operator<=>(const iterator& other) const { return number_ <=> other.number_; }

   private:
    // A step that lands on padding is taken again, whole.
    void settle(uint32_t step) {
      while (number_ < range_.last && (page_ = range_.at(number_)).page_id() == range_.padding) number_ += step;
      if (number_ > range_.last) number_ = range_.last;
    }

    Pages range_;
    uint32_t number_;
    value_type page_;
  };
  using const_iterator = iterator;

  iterator begin() const { return {*this, first}; }
  iterator end() const { return {*this, last}; }
  iterator cbegin() const { return begin(); }
  iterator cend() const { return end(); }
};

// The pages of each of an accessor's first `count` shards.
template <typename Accessor>
struct StridedShardPages {
  Accessor accessor;
  uint32_t count;

  struct iterator {
    Accessor accessor;
    uint32_t shard;

    auto operator*() const { return accessor.shard_pages(shard); }
    iterator& operator++() { return shard++, *this; }
    bool operator==(const iterator& other) const { return shard == other.shard; }
  };

  iterator begin() const { return {accessor, 0}; }
  iterator end() const { return {accessor, count}; }
};

}  // namespace tensor_accessor
