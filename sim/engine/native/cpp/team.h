// Threads that work together for the length of one call.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

// Spins briefly and then yields. On a busy machine, spinning alone keeps the awaited thread off its core, and
// a run is twenty times slower.
template <typename Condition>
void wait_until(Condition condition) {
  for (int spins = 0; !condition();) {
    if (spins < 2000) ++spins;
    else std::this_thread::yield();
  }
}

// A counting barrier that is never reset: the nth wait of a team of t threads is for n * t arrivals.
class alignas(64) Barrier {
 public:
  void wait(uint64_t arrivals_by_now) {
    arrivals_.fetch_add(1, std::memory_order_release);
    wait_until([&] { return arrivals_.load(std::memory_order_acquire) >= arrivals_by_now; });
  }

 private:
  std::atomic<uint64_t> arrivals_{0};
};

// Calls work(thread, team) on this thread and on up to `most` - 1 more: as many as the system will start.
// None outlives the call, as a forked child would wait for ever for a pool that it has not inherited.
template <typename Work>
void in_team(size_t most, Work work) {
  std::atomic<size_t> team{0};
  std::vector<std::thread> helpers;
  try {
    for (size_t thread = 1; thread < most; ++thread) {
      helpers.emplace_back([&, thread] {
        wait_until([&] { return team.load() != 0; });
        work(thread, team.load());
      });
    }
  } catch (const std::exception&) {
    // A smaller team gives the same result.
  }
  team = helpers.size() + 1;
  work(0, team.load());
  for (std::thread& helper : helpers) helper.join();
}
