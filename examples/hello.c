// dojix run examples/hello.c --threads 4
#include <d1.h>

int main(void) {
  for (int turn = 0; turn < thread_count(); turn++) {
    if (turn == thread_id()) printf("Hello from thread %d of %d\n", thread_id(), thread_count());
    barrier();
  }
  return 0;
}
