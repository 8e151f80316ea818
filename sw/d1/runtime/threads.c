// Waiting for other threads, asleep. The core keeps a wake that comes early, so none is lost.
#include "library.h"

#define ORDER __ATOMIC_SEQ_CST

REPLACEABLE void barrier(void) {
  static unsigned arrived, rounds;
  const unsigned everyone = D1_READ_CSR(D1_CSR_THREADS), self = 1u << thread_id();
  const unsigned round = __atomic_load_n(&rounds, ORDER);
  if (__atomic_or_fetch(&arrived, self, ORDER) == everyone) {
    __atomic_store_n(&arrived, 0, ORDER);
    __atomic_store_n(&rounds, round + 1, ORDER);
    thread_wake(everyone & ~self);
  } else {
    while (__atomic_load_n(&rounds, ORDER) == round) thread_sleep();
  }
}

void d1_lock(d1_mutex* mutex) {
  if (!__atomic_exchange_n(&mutex->held, 1, ORDER)) return;
  const unsigned self = 1u << thread_id();
  __atomic_fetch_or(&mutex->waiting, self, ORDER);
  while (__atomic_exchange_n(&mutex->held, 1, ORDER)) thread_sleep();
  __atomic_fetch_and(&mutex->waiting, ~self, ORDER);
}

void d1_unlock(d1_mutex* mutex) {
  __atomic_exchange_n(&mutex->held, 0, ORDER);
  const unsigned waiting = __atomic_load_n(&mutex->waiting, __ATOMIC_RELAXED);
  if (waiting) thread_wake(waiting);
}
