// What compiled C++ calls, with no exceptions and no run-time types.
#include <new>

#include "../runtime/library.h"

static void* or_abort(void* bytes) {
  if (!bytes) fputs("new: out of memory\n", stderr), abort();
  return bytes;
}

#define ALLOCATORS(new, delete)                                                                         \
  REPLACEABLE void* operator new(size_t size, const std::nothrow_t&) noexcept { return malloc(size); }  \
  REPLACEABLE void* operator new(size_t size, std::align_val_t alignment) {                             \
    return or_abort(aligned_alloc(static_cast<size_t>(alignment), size));                               \
  }                                                                                                     \
  REPLACEABLE void operator delete(void* bytes, size_t) noexcept { operator delete(bytes); }            \
  REPLACEABLE void operator delete(void* bytes, std::align_val_t) noexcept { free(bytes); }             \
  REPLACEABLE void operator delete(void* bytes, size_t, std::align_val_t) noexcept { free(bytes); }

REPLACEABLE void* operator new(size_t size) { return or_abort(malloc(size)); }
REPLACEABLE void* operator new[](size_t size) { return operator new(size); }
REPLACEABLE void operator delete(void* bytes) noexcept { free(bytes); }
REPLACEABLE void operator delete[](void* bytes) noexcept { operator delete(bytes); }
ALLOCATORS(new, delete)
ALLOCATORS(new[], delete[])

const std::nothrow_t std::nothrow{};

// The standard library calls this where it would throw.
void std::__libcpp_verbose_abort(const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  abort();
}

// Guards a function's static variable. The compiler itself tests `done` first.
struct Guard {
  bool done;
  unsigned threads;  // The one that is constructing it, and those that wait.
};

extern "C" int __cxa_guard_acquire(Guard* guard) {
  if (!__atomic_fetch_or(&guard->threads, 1u << thread_id(), __ATOMIC_SEQ_CST)) return 1;
  while (!__atomic_load_n(&guard->done, __ATOMIC_SEQ_CST)) thread_sleep();
  return 0;
}

extern "C" void __cxa_guard_release(Guard* guard) {
  __atomic_store_n(&guard->done, true, __ATOMIC_SEQ_CST);
  thread_wake(__atomic_load_n(&guard->threads, __ATOMIC_SEQ_CST) & ~(1u << thread_id()));
}

extern "C" REPLACEABLE void __cxa_pure_virtual() { abort(); }
