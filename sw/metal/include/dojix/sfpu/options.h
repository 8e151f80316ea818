// The types of the vector functions' options.
#pragma once

#include <stdint.h>

namespace ckernel {

// These choose among approximations and roundings.
enum class InputClamping : uint8_t { None, ClampToNegative };
enum class ReciprocalDestAcc { BF16, FP32 };
enum class ReciprocalApproxMode { Default, Precise, Approximate };
enum class RsqrtMode { Default, Fast };
enum class DstRoundingMode : uint8_t { Default, NearestEven };

enum class RoundingMode : uint8_t { None, Trunc, Floor };
enum { ADD_UNARY, SUB_UNARY, MUL_UNARY, DIV_UNARY, RSUB_UNARY };

// Of the functions that work across lanes.
enum class DataLayout { TILE, ROW_MAJOR };
enum class TopkTieOrder : uint8_t { Unset, Ascending, Descending };
enum class WelfordInitMode : uint8_t { ClearStats, PreserveStats };
enum class TwoPassAccumulation : uint8_t { ShiftedSum, CentredM2 };
enum class TwoPassAnchor : uint8_t { Reuse, Initialise };

}  // namespace ckernel
