// The call instruction, by which a processor uses the rest of its core, and what a build knows of that core.
#pragma once

#include <dojix/build.h>
#include <dojix/declarations.h>
#include <dojix/tile_shape.h>

// Whatever can block or fault is inlined, so that its address leads to the kernel's own line.
#define DOJIX_INLINE inline __attribute__((always_inline))

// Fails the build if the compiler can tell that `condition` is false.
#define DOJIX_REFUSE_UNLESS(condition, refusal) \
  if (__builtin_constant_p(condition) && !(condition)) refusal()

namespace dojix {

constexpr Processor processor = Processor::DOJIX_PROCESSOR;

// What the host is told of a call instruction, at no cost in cycles: see sim/metal/build/tags.py.
constexpr uint32_t tag(Tag kind, uint32_t detail = 0) { return uint32_t(kind) | detail << 8; }

// A tag comes after its call, or it would take the call's line.
#define DOJIX_ASM(after, rd, result, ...)                                                                \
  asm volatile(".insn r CUSTOM_3, %[group], %[function], " rd ", %z[a], %z[b]" after                     \
               : result                                                                                  \
               : [group] "i"(uint32_t(group)), [function] "i"(uint32_t(function)),                       \
                 [a] "rJ"(a), [b] "rJ"(b), [tag] "i"(tagged)                                             \
               : __VA_ARGS__)
// `nomerge` keeps like calls on different lines apart. Clang ignores it on the `asm` statement itself.
#define DOJIX_CALL(rd, result, ...)                                                                      \
  [[clang::nomerge]] if constexpr (tagged) {                                                             \
    DOJIX_ASM("; 1: .pushsection .dojix.tags; .word 1b - 4, %[tag]; .popsection", rd, result, __VA_ARGS__); \
  } else {                                                                                               \
    DOJIX_ASM("", rd, result, __VA_ARGS__);                                                              \
  }

// Calls keep their order among themselves. These two let the compiler move loads and stores past them.
template <Group group, auto function, uint32_t tagged = 0>
DOJIX_INLINE void command(uint32_t a = 0, uint32_t b = 0) {
  DOJIX_CALL("zero", , );
}

template <Group group, auto function, uint32_t tagged = 0>
DOJIX_INLINE uint32_t query(uint32_t a = 0, uint32_t b = 0) {
  uint32_t result;
  DOJIX_CALL("%0", "=r"(result), );
  return result;
}

// For a call that hands memory over, or waits for it.
template <Group group, auto function, uint32_t tagged = 0>
DOJIX_INLINE void fenced_command(uint32_t a = 0, uint32_t b = 0) {
  DOJIX_CALL("zero", , "memory");
}

#undef DOJIX_CALL
#undef DOJIX_ASM

DOJIX_INLINE void compiler_fence() { asm volatile("" ::: "memory"); }

// Returns only if the host tolerates the cause.
DOJIX_INLINE void raise(Cause cause, uint32_t address = 0) {
  command<Group::CONTROL, Control::RAISE>(uint32_t(cause), address);
}

DOJIX_INLINE uint32_t clock_low() { return query<Group::CONTROL, Control::CLOCK>(0); }

DOJIX_INLINE uint64_t clock() {
  for (;;) {
    const uint32_t high = query<Group::CONTROL, Control::CLOCK>(1), low = clock_low();
    if (high == query<Group::CONTROL, Control::CLOCK>(1)) return uint64_t(high) << 32 | low;
  }
}

// A circular buffer of this core. One that does not exist has no pages.
struct Buffer {
  uint32_t address = 0, page_size = 0, pages = 0;
  DataFormat format = DataFormat::Invalid;
  TileShape tile{};

  constexpr uint32_t size() const { return page_size * pages; }
  constexpr uint32_t end() const { return address + size(); }
};

inline constexpr Buffer buffers[BUFFERS] = {DOJIX_BUFFERS};

DOJIX_INLINE constexpr const Buffer& buffer(uint32_t index) { return buffers[index % BUFFERS]; }

constexpr bool any_buffer(auto has) {
  for (const Buffer& each : buffers) {
    if (has(each)) return true;
  }
  return false;
}

// The host refuses a compute kernel that would also have floats with 8 bits of exponent, other than Float32.
constexpr bool floats_are_fp16 = any_buffer([](Buffer each) { return each.format == DataFormat::Float16; });
// Without any, a buffer that is chosen at run time needs no look-up of its shape.
constexpr bool has_small_tiles = any_buffer([](Buffer each) { return each.tile != TileShape{}; });

DOJIX_INLINE constexpr TileShape tile_shape(uint32_t cb) { return has_small_tiles ? buffer(cb).tile : TileShape{}; }

DOJIX_INLINE constexpr uint32_t tile_size(uint32_t cb) {
  return has_small_tiles ? buffer(cb).tile.size(buffer(cb).format) : tile_bytes(buffer(cb).format);
}

}  // namespace dojix

#ifdef COMPILE_FOR_TRISC
namespace ckernel {
enum MathFidelity : uint8_t { LoFi = 0, HiFi2 = 2, HiFi3 = 3, HiFi4 = 4 };
enum DstSync : uint8_t { SyncHalf, SyncFull };
}  // namespace ckernel
using namespace ckernel;

constexpr bool DST_ACCUM_MODE = DOJIX_FP32_DEST_ACC_EN;
constexpr bool APPROX = DOJIX_MATH_APPROX_MODE;
constexpr MathFidelity MATH_FIDELITY = MathFidelity::DOJIX_MATH_FIDELITY;
constexpr DstSync DST_SYNC_MODE = DOJIX_DST_FULL_SYNC_EN ? DstSync::SyncFull : DstSync::SyncHalf;

namespace dojix {
constexpr bool bfp8_pack_precise = DOJIX_BFP8_PACK_PRECISE;
}
#endif
