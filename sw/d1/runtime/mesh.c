// The mesh's barrier. Nodes are numbered along the rows, and node n's children are the next FAN after FAN * n.
#include "library.h"

enum { FAN = 4 };

// A child cannot report for the next round until this one is released, so two semaphores serve every round.
void __mesh_barrier(int gathered, int released) {
  const int columns = mesh_columns(), rows = mesh_rows(), self = node_y() * columns + node_x();
  const int after = columns * rows - 1 - FAN * self, children = after > FAN ? FAN : after;
  const unsigned parent = self ? (self - 1) / FAN : 0;
  const d1_node above = d1_at(parent % columns, parent / columns);
  if (children > 0) semaphore_wait(gathered, children);
  if (self) {
    semaphore_signal(above, gathered);
    semaphore_wait(released, 1);
  } else {
    dma_multicast(d1_at(0, 0), d1_at(columns - 1, rows - 1), NULL, NULL, 0, released, D1_NO_SEMAPHORE);
  }
}
