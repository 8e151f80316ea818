// Each node adds its number to a total, and passes that on: dojix run examples/ring.c --mesh 3x2
#include <d1.h>

enum { ARRIVED };  // A semaphore.

// Every node runs this program, so a variable has the same address in all of them.
static long received, sent;

int main(void) {
  const int columns = mesh_columns(), nodes = columns * mesh_rows();
  const int self = node_y() * columns + node_x(), next = (self + 1) % nodes;

  if (self > 0) semaphore_wait(ARRIVED, 1);
  sent = received + self;
  printf("sending %ld\n", sent);
  dma_push(d1_at(next % columns, next / columns), &received, &sent, sizeof sent, ARRIVED, D1_NO_SEMAPHORE);

  if (self == 0) {
    semaphore_wait(ARRIVED, 1);
    printf("the total is %ld\n", received);
  }
  mesh_barrier();
  return 0;
}
