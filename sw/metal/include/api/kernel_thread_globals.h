// On a later chip, a kernel may have several threads. On Blackhole it has one, which has no other to wait for.
#pragma once

#include <dojix/names.h>

constexpr uint32_t get_num_threads() { return 1; }
constexpr uint32_t get_my_thread_id() { return 0; }
DOJIX_INLINE void sync_threads() {}
