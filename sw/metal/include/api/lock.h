// Runs a function at the end of a scope.
#pragma once

template <typename Release>
class Lock {
 public:
  Lock(Release release) : release_(release) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { release_(); }

 private:
  Release release_;
};

namespace dojix {

// On Blackhole, locking memory only informs Tenstorrent's profiler.
inline auto unenforced_lock() {
  return Lock([] {});
}

}  // namespace dojix
