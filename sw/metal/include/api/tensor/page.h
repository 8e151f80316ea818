// A page of a tensor, and a range of them for a `for` loop.
#pragma once

#include <dojix/calls.h>

namespace tensor_accessor {

class Page {
 public:
  Page(uint64_t address, uint32_t id) : address_(address), id_(id) {}
  uint64_t noc_addr() const { return address_; }
  uint32_t page_id() const { return id_; }

 private:
  uint64_t address_;
  uint32_t id_;
};

// The pages that `at` gives for the numbers from `first` up to `last`, less those whose id is `padding`.
template <typename At>
struct Pages {
  At at;
  uint32_t first, last, padding = ~0u;

  class iterator {
   public:
    iterator(const Pages& range, uint32_t number) : range_(range), number_(number) { settle(); }
    const Page& operator*() const { return page_; }
    const Page* operator->() const { return &page_; }
    Page operator[](uint32_t steps) const { return *(*this + steps); }
    iterator& operator+=(uint32_t steps) { return number_ += steps, settle(), *this; }
    iterator& operator++() { return *this += 1; }
    iterator operator+(uint32_t steps) const { return iterator(*this) += steps; }
    iterator operator++(int) {
      const iterator before = *this;
      return ++*this, before;
    }
    bool operator==(const iterator& other) const { return number_ == other.number_; }
    bool operator<(const iterator& other) const { return number_ < other.number_; }

   private:
    void settle() {
      while (number_ < range_.last && (page_ = range_.at(number_)).page_id() == range_.padding) number_++;
      if (number_ > range_.last) number_ = range_.last;
    }

    Pages range_;
    uint32_t number_;
    Page page_{0, 0};
  };

  iterator begin() const { return {*this, first}; }
  iterator end() const { return {*this, last}; }
};

}  // namespace tensor_accessor
