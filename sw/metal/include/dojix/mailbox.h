// Short queues of words in L1, from each of BRISC and the compute processors to each other. Both ends poll.
#pragma once

#include <dojix/calls.h>
#include <dojix/standard.h>
#include <llk_defs.h>

namespace ckernel {
enum ThreadId { BriscThreadId, UnpackThreadId, MathThreadId, PackThreadId };
}

namespace dojix {

struct Mailbox {
  static constexpr uint32_t DEPTH = 4, THREADS = 4;
  uint32_t written, read, words[DEPTH];
};

// The data movers share BRISC's mailboxes.
constexpr uint32_t own_thread = processor < Processor::UNPACK ? 0 : uint32_t(processor) - 1;

DOJIX_INLINE volatile Mailbox& mailbox(uint32_t from, uint32_t to) {
  return reinterpret_cast<volatile Mailbox*>(MAILBOXES)[from * Mailbox::THREADS + to];
}

}  // namespace dojix

namespace ckernel {

// A load that has finished before any later call starts. Here every load has.
template <typename T>
DOJIX_INLINE std::remove_cv_t<T> load_blocking(T* address) {
  const std::remove_cv_t<T> value = *const_cast<const volatile T*>(address);
  dojix::compiler_fence();
  return value;
}

DOJIX_INLINE void mailbox_write(uint8_t to, uint32_t word) {
  volatile auto& box = dojix::mailbox(dojix::own_thread, to);
  const uint32_t count = box.written;
  while (count - box.read == dojix::Mailbox::DEPTH) continue;
  box.words[count % dojix::Mailbox::DEPTH] = word;
  dojix::compiler_fence();
  box.written = count + 1;
}

DOJIX_INLINE bool mailbox_not_empty(uint8_t from) {
  volatile auto& box = dojix::mailbox(from, dojix::own_thread);
  return box.written != box.read;
}

DOJIX_INLINE uint32_t mailbox_read(uint8_t from) {
  volatile auto& box = dojix::mailbox(from, dojix::own_thread);
  const uint32_t count = box.read;
  while (box.written == count) continue;
  dojix::compiler_fence();
  const uint32_t word = box.words[count % dojix::Mailbox::DEPTH];
  box.read = count + 1;
  return word;
}

}  // namespace ckernel
