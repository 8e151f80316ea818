// A bare-metal driver for d1_bridge. Its header describes each function.
#include "d1_bridge_driver.h"

#include "dojix_io.h"

#define NODE_BYTES ((uint32_t)1 << D1_BRIDGE_NODE_ADDRESS_BITS)
#define WORD_BYTES 4

static uintptr_t own(const d1_bridge* bridge, uint32_t offset) {
  return bridge->base + D1_BRIDGE_OWN_BASE + offset;
}

static uintptr_t in_node(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address) {
  return bridge->base + (((uintptr_t)y << bridge->column_bits | x) << D1_BRIDGE_NODE_ADDRESS_BITS) + address;
}

static bool exists(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address, size_t count) {
  return x < bridge->columns && y < bridge->rows && address <= NODE_BYTES && count <= NODE_BYTES - address;
}

bool d1_bridge_init(d1_bridge* bridge, uintptr_t base) {
  bridge->base = base;
  bridge->column_bits = bridge->columns = bridge->rows = 0;
  if (dojix_read32(own(bridge, D1_BRIDGE_ID)) != D1_BRIDGE_IDENTITY) return false;

  const uint32_t config = dojix_read32(own(bridge, D1_BRIDGE_CONFIG));
  const unsigned column_bits = DOJIX_GET(D1_BRIDGE_CONFIG_COLUMN_BITS, config);
  const unsigned columns = DOJIX_GET(D1_BRIDGE_CONFIG_COLUMNS, config);
  const unsigned rows = DOJIX_GET(D1_BRIDGE_CONFIG_ROWS, config);
  if (columns > 1u << column_bits || rows > 1u << DOJIX_GET(D1_BRIDGE_CONFIG_ROW_BITS, config)) return false;
  const uint32_t places = ((uint32_t)(rows - 1) << column_bits) + columns;
  if (((uint64_t)places << D1_BRIDGE_NODE_ADDRESS_BITS) - 1 > UINTPTR_MAX - base) return false;
  bridge->column_bits = column_bits;
  bridge->columns = columns;
  bridge->rows = rows;
  return true;
}

// Both copies use words wherever the node's side is aligned. Like the nodes, the host is little-endian.
bool d1_bridge_write(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address, const void* from,
                     size_t count) {
  if (!exists(bridge, x, y, address, count)) return false;
  const uint8_t* bytes = (const uint8_t*)from;
  const uintptr_t start = in_node(bridge, x, y, address);
  DOJIX_BARRIER();
  for (size_t n = 0; n < count;) {
    if ((start + n) % WORD_BYTES || count - n < WORD_BYTES) {
      *(volatile uint8_t*)(start + n) = bytes[n];
      n++;
    } else {
      uint32_t word = 0;
      for (unsigned byte = 0; byte < WORD_BYTES; byte++) word |= (uint32_t)bytes[n + byte] << 8 * byte;
      *(volatile uint32_t*)(start + n) = word;
      n += WORD_BYTES;
    }
  }
  return true;
}

bool d1_bridge_read(const d1_bridge* bridge, unsigned x, unsigned y, uint32_t address, void* to, size_t count) {
  if (!exists(bridge, x, y, address, count)) return false;
  uint8_t* bytes = (uint8_t*)to;
  const uintptr_t start = in_node(bridge, x, y, address);
  DOJIX_BARRIER();
  for (size_t n = 0; n < count;) {
    if ((start + n) % WORD_BYTES || count - n < WORD_BYTES) {
      bytes[n] = *(const volatile uint8_t*)(start + n);
      n++;
    } else {
      const uint32_t word = *(const volatile uint32_t*)(start + n);
      for (unsigned byte = 0; byte < WORD_BYTES; byte++) bytes[n++] = (uint8_t)(word >> 8 * byte);
    }
  }
  return true;
}

static void set_everywhere(const d1_bridge* bridge, uint32_t address, uint32_t value) {
  for (unsigned y = 0; y < bridge->rows; y++) {
    for (unsigned x = 0; x < bridge->columns; x++) dojix_write32(in_node(bridge, x, y, address), value);
  }
}

bool d1_bridge_start(const d1_bridge* bridge, uint32_t entry, unsigned threads) {
  if (!threads || threads > dojix_read32(in_node(bridge, 0, 0, D1_NODE_CONFIG_THREADS))) return false;
  // Every node is cleared before any starts, as one may signal another. The bridge keeps writes in order.
  set_everywhere(bridge, D1_NODE_CONTROL_CLEAR, 1);
  set_everywhere(bridge, D1_NODE_CONTROL_ENTRY, entry);
  set_everywhere(bridge, D1_NODE_CONTROL_NOTIFY, D1_NODE_NOTIFY_EXIT | D1_NODE_NOTIFY_FAULT);
  dojix_write32(own(bridge, D1_BRIDGE_CONTROL), D1_BRIDGE_CONTROL_CLEAR_MASK);
  dojix_write32(own(bridge, D1_BRIDGE_EXITS_WANTED), bridge->columns * bridge->rows);
  d1_bridge_acknowledge(bridge);
  set_everywhere(bridge, D1_NODE_CONTROL_START, (1u << threads) - 1);
  return true;
}

d1_bridge_outcome d1_bridge_poll(const d1_bridge* bridge, unsigned* x, unsigned* y) {
  // The count is read first, so that no fault that came before the last exit is missed.
  const uint32_t exits = dojix_read32(own(bridge, D1_BRIDGE_EXITS));
  const uint32_t fault = dojix_read32(own(bridge, D1_BRIDGE_FAULT));
  if (fault & D1_BRIDGE_FAULT_VALID_MASK) {
    *x = DOJIX_GET(D1_BRIDGE_FAULT_X, fault);
    *y = DOJIX_GET(D1_BRIDGE_FAULT_Y, fault);
    return D1_BRIDGE_FAULTED;
  }
  return exits >= bridge->columns * bridge->rows ? D1_BRIDGE_EXITED : D1_BRIDGE_RUNNING;
}

void d1_bridge_enable_irq(const d1_bridge* bridge, uint32_t events) {
  dojix_write32(own(bridge, D1_BRIDGE_IRQ_ENABLE), events);
}

uint32_t d1_bridge_acknowledge(const d1_bridge* bridge) {
  return dojix_acknowledge(own(bridge, D1_BRIDGE_IRQ_STATUS));
}
