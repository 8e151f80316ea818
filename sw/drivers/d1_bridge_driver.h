// A bare-metal driver for d1_bridge, which loads, starts and reads a mesh of D1 nodes. It needs no C library.
#ifndef D1_BRIDGE_DRIVER_H
#define D1_BRIDGE_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "d1_bridge_regs.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uintptr_t base;
  unsigned column_bits, columns, rows;
} d1_bridge;

typedef enum { D1_BRIDGE_RUNNING, D1_BRIDGE_EXITED, D1_BRIDGE_FAULTED } d1_bridge_outcome;

// Finds the bridge whose AXI address 0 is at `base`, and the size of its mesh. It is false if no bridge is
// there, or if a pointer cannot reach every node.
bool d1_bridge_init(d1_bridge* bridge, uintptr_t base);

// Copy to and from a node. `address` is in its SRAM, or is one of the D1_NODE_ registers, which have 8 bytes.
// They are false, and do nothing, if the node is not in the mesh or the bytes run past its addresses.
bool d1_bridge_write(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address, const void* from,
                     size_t count);
bool d1_bridge_read(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address, void* to, size_t count);

// Starts threads 0 to `threads` - 1 of every node at `entry`. No thread may be running. The event `exit` comes
// once every node has exited. It is false, and does nothing, if `threads` is 0 or more than a node has.
bool d1_bridge_start(const d1_bridge* bridge, uint32_t entry, unsigned threads);

// The state of the latest run. If it has faulted, `x` and `y` are set to the first node that did.
d1_bridge_outcome d1_bridge_poll(const d1_bridge* bridge, unsigned* x, unsigned* y);

// Chooses the events that raise `irq`: any of the D1_BRIDGE_IRQ_ENABLE_ masks.
void d1_bridge_enable_irq(const d1_bridge* bridge, uint32_t events);

// For the interrupt's handler: returns the events that have come, and clears them.
uint32_t d1_bridge_acknowledge(const d1_bridge* bridge);

#ifdef __cplusplus
}
#endif

#endif
