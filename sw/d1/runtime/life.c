// A thread's way into main, and out of it.
#include <stdatomic.h>

#include "library.h"

typedef void (*Hook)(void);
typedef struct ExitHandler {
  void (*function)(void*);
  void* argument;
  struct ExitHandler* earlier;
} ExitHandler;

extern Hook __init_array_start[], __init_array_end[], __fini_array_start[], __fini_array_end[];
extern char __tls_image[], __tls_image_size[], __tls_size[];
int main(int argc, char** argv);

// It is linked only into programs that start transfers, as a lone core lacks its instructions.
void d1_finish_transfers(void) __attribute__((weak));
enum { STACK_TO_FINISH_TRANSFERS = 192 };

static _Atomic(ExitHandler*) last_handler;
static _Thread_local ExitHandler* last_thread_handler;
static atomic_int finished;
void* __dso_handle;

_Noreturn void __run_thread(int thread) {
  static char* arguments[] = {"program", NULL};
  char* own = __builtin_thread_pointer();
  memset(own, 0, (size_t)__tls_size);
  memcpy(own, __tls_image, (size_t)__tls_image_size);
  if (thread == 0) {
    for (Hook* hook = __init_array_start; hook < __init_array_end; hook++) (*hook)();
  }
  barrier();
  int status;
  {
    // A transfer may still be using main's variables when it returns, so the wait for that has stack of its own.
    char reserved[d1_finish_transfers ? STACK_TO_FINISH_TRANSFERS : 1];
    __asm__ volatile("" : : "r"(reserved));
    status = main(1, arguments);
  }
  exit(status);
}

REPLACEABLE int __cxa_atexit(void (*function)(void*), void* argument, void* library) {
  ExitHandler* handler = malloc(sizeof *handler);
  if (!handler) return -1;
  *handler = (ExitHandler){function, argument, atomic_exchange(&last_handler, handler)};
  return 0;
}

// For the destructor of a thread_local.
REPLACEABLE int __cxa_thread_atexit(void (*function)(void*), void* argument, void* library) {
  ExitHandler* handler = malloc(sizeof *handler);
  if (!handler) abort();
  *handler = (ExitHandler){function, argument, last_thread_handler};
  last_thread_handler = handler;
  return 0;
}

static void call_hook(void* hook) { ((Hook)hook)(); }

REPLACEABLE int atexit(Hook hook) { return __cxa_atexit(call_hook, (void*)hook, NULL); }

REPLACEABLE void _Exit(int status) {
  D1_WRITE_CSR(D1_CSR_EXIT, status);
  __builtin_unreachable();
}

// Ends this thread, after its own destructors. The last one to end runs the others.
REPLACEABLE void exit(int status) {
  if (d1_finish_transfers) d1_finish_transfers();
  for (ExitHandler* handler; (handler = last_thread_handler);) {
    last_thread_handler = handler->earlier;
    handler->function(handler->argument);
  }
  if (atomic_fetch_add(&finished, 1) == thread_count() - 1) {
    for (ExitHandler* handler; (handler = last_handler);) {
      last_handler = handler->earlier;
      handler->function(handler->argument);
    }
    for (Hook* hook = __fini_array_end; hook > __fini_array_start;) (*--hook)();
  }
  _Exit(status);
}

REPLACEABLE int* __errno_location(void) {
  static _Thread_local int error_number;
  return &error_number;
}

REPLACEABLE void abort(void) {
  __asm__ volatile("ebreak");
  __builtin_unreachable();
}

REPLACEABLE void __assert_fail(const char* condition, const char* file, int line, const char* function) {
  fprintf(stderr, "%s:%d: %s: assertion failed: %s\n", file, line, function, condition);
  abort();
}
