// The tile engine's sizes and enumerations, which data-movement kernels name too.
//
// v0.81 scopes the enumerations and v0.67 does not. Unscoped, they take both spellings.
#pragma once

#include <dojix/declarations.h>

namespace ckernel {

constexpr uint32_t TILE_HEIGHT = dojix::TILE, TILE_WIDTH = dojix::TILE, TILE_R_DIM = dojix::TILE, TILE_C_DIM = dojix::TILE;
constexpr uint32_t FACE_HEIGHT = dojix::FACE, FACE_WIDTH = dojix::FACE, FACE_R_DIM = dojix::FACE, FACE_C_DIM = dojix::FACE;
constexpr uint32_t TILE_NUM_FACES = dojix::FACES;

enum ReduceDim : uint8_t { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum PoolType : uint8_t { SUM, AVG, MAX, MIN };
enum DataCopyType : uint8_t { A2D, B2D };
enum EltwiseBinaryType : uint8_t { ELWMUL, ELWDIV, ELWADD, ELWSUB, ELWLESS };
enum BroadcastType : uint8_t { NONE, COL, ROW, SCALAR };
enum ReluType : uint8_t { NO_RELU, ZERO_RELU, MIN_THRESHOLD_RELU, MAX_THRESHOLD_RELU };
enum DstTileShape { Tile32x32 };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum class PackMode : uint8_t { Default, Untilize, Tilize };
enum class SrcOrder : uint8_t { Regular, Reverse };
enum class p_dim_stride_target { IGNORE, FACE_ROW_MAJOR };

constexpr bool UnpackToDestEn = true, UnpackToDestDis = false;

struct ReluConfig {
  // As v0.67 passes it: the type, with the threshold in the upper half.
  uint32_t word;

  static constexpr ReluConfig none() { return {NO_RELU}; }
  static constexpr ReluConfig zero() { return {ZERO_RELU}; }
  static constexpr ReluConfig min_threshold(uint32_t bits) { return {MIN_THRESHOLD_RELU | bits << 16}; }
  static constexpr ReluConfig max_threshold(uint32_t bits) { return {MAX_THRESHOLD_RELU | bits << 16}; }
  static constexpr ReluConfig from_packed(uint32_t packed) { return {packed}; }
  constexpr ReluType get_mode() const { return ReluType(word & 3); }
  constexpr uint32_t get_threshold() const { return word >> 16; }
};

}  // namespace ckernel
