// The names that all of the compute API shares. A compute kernel is compiled once for each of three processors.
#pragma once

#include <dojix/compute/pack.h>
#include <dojix/compute/unpack.h>
#include <dojix/mailbox.h>
#include <dojix/names.h>
#include <dojix/start.h>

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

enum ReduceDim { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum PoolType { SUM, AVG, MAX, MIN };
enum EltwiseBinaryType { ELWMUL, ELWDIV, ELWADD, ELWSUB, ELWLESS };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum BroadcastType { NONE, COL, ROW, SCALAR };
enum ReluType { NO_RELU, ZERO_RELU, MIN_THRESHOLD_RELU, MAX_THRESHOLD_RELU };

constexpr uint32_t TILE_HEIGHT = dojix::TILE, TILE_WIDTH = dojix::TILE, TILE_R_DIM = dojix::TILE, TILE_C_DIM = dojix::TILE;
constexpr uint32_t FACE_HEIGHT = dojix::FACE, FACE_WIDTH = dojix::FACE, FACE_R_DIM = dojix::FACE, FACE_C_DIM = dojix::FACE;
constexpr uint32_t TILE_NUM_FACES = dojix::FACES;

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
