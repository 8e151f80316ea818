// On a card, the watcher shows the last few words that a core pushed. Here each is a printed line.
#pragma once

#include <api/debug/device_print.h>

#define WATCHER_RING_BUFFER_PUSH(word) \
  do DEVICE_PRINT("ring buffer: {:#010x}\n", uint32_t(word)) while (false)
