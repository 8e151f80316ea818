// These bring a range of a data cache up to date. There is none, so only the compiler can hold a stale value.
#pragma once

#include <dojix/names.h>

DOJIX_INLINE void scoped_lock_acquire_cache_ops(uintptr_t /*address*/, uint32_t /*size*/) { dojix::compiler_fence(); }
DOJIX_INLINE void scoped_lock_release_cache_ops(uintptr_t /*address*/, uint32_t /*size*/) { dojix::compiler_fence(); }
