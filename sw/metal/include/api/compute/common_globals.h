// The names that all of the compute API shares. A compute kernel is compiled once for each of three processors.
#pragma once

#include <dojix/compute/inits.h>
#include <dojix/mailbox.h>
#include <dojix/names.h>
#include <dojix/sfpu/modes.h>
#include <dojix/sfpu/options.h>
#include <dojix/start.h>
#include <llk_defs.h>

// ttnn's helpers ask the preprocessor whether this constant exists.
#define DST_SYNC_MODE DST_SYNC_MODE

// The last template parameter of many calls. The host's `fp32_dest_acc_en` is what counts.
#define DOJIX_DST_WIDTH bool is_fp32_dest_acc_en = DST_ACCUM_MODE
// The last parameter of many inits, for Metalium's own checks.
#define DOJIX_LINE uint32_t call_line = 0

#ifdef TRISC_UNPACK
#define UNPACK(...) __VA_ARGS__
#else
#define UNPACK(...)
#endif

#ifdef TRISC_MATH
#define MATH(...) __VA_ARGS__
#else
#define MATH(...)
#endif

#ifdef TRISC_PACK
#define PACK(...) __VA_ARGS__
#else
#define PACK(...)
#endif

namespace ckernel {

template <DstSync sync, bool fp32, DstTileShape>
constexpr uint32_t get_dest_max_tiles() {
  return dojix::HALF_TILES * (sync == DstSync::SyncFull ? 2 : 1) / (fp32 ? 2 : 1);
}

}  // namespace ckernel

// Metalium puts `kernel_main` inside NAMESPACE, so it sees whatever a kernel declares there.
namespace NAMESPACE {}
using namespace NAMESPACE;

// For an argument that we lack: a compile error if it is a constant, and otherwise a failed assertion.
#define DOJIX_REQUIRE(condition, refusal)                  \
  do {                                                     \
    DOJIX_REFUSE_UNLESS(condition, refusal);               \
    if (!(condition)) dojix::raise(dojix::Cause::ASSERTION); \
  } while (false)
