// The circular buffers' calls, on whichever processor makes them, and what all kernels may ask of a buffer.
#pragma once

#include <dojix/calls.h>

namespace dojix {

DOJIX_INLINE void reserve(uint32_t cb, uint32_t pages) { fenced_command<Group::BUFFER, BufferOp::RESERVE>(cb, pages); }
DOJIX_INLINE void push(uint32_t cb, uint32_t pages) { fenced_command<Group::BUFFER, BufferOp::PUSH>(cb, pages); }
DOJIX_INLINE void wait(uint32_t cb, uint32_t pages) { fenced_command<Group::BUFFER, BufferOp::WAIT>(cb, pages); }
DOJIX_INLINE void pop(uint32_t cb, uint32_t pages) { fenced_command<Group::BUFFER, BufferOp::POP>(cb, pages); }

DOJIX_INLINE uint32_t write_pointer(uint32_t cb) { return query<Group::BUFFER, BufferOp::WRITE_POINTER>(cb); }
DOJIX_INLINE uint32_t read_pointer(uint32_t cb) { return query<Group::BUFFER, BufferOp::READ_POINTER>(cb); }

// Only the caller's own pointer moves, and the buffer's level stays as it is.
DOJIX_INLINE void set_write_pointer(uint32_t cb, uint32_t address) { command<Group::BUFFER, BufferOp::SET_WRITE_POINTER>(cb, address); }
DOJIX_INLINE void set_read_pointer(uint32_t cb, uint32_t address) { command<Group::BUFFER, BufferOp::SET_READ_POINTER>(cb, address); }

template <BufferOp op>
DOJIX_INLINE bool has_pages(uint32_t cb, uint32_t pages) {
  const bool enough = query<Group::BUFFER, op>(cb, pages);
  compiler_fence();
  return enough;
}

DOJIX_INLINE bool reservable(uint32_t cb, uint32_t pages) { return has_pages<BufferOp::RESERVABLE>(cb, pages); }
DOJIX_INLINE bool available(uint32_t cb, uint32_t pages) { return has_pages<BufferOp::AVAILABLE>(cb, pages); }

}  // namespace dojix
