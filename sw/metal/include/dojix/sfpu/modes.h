// The faces of a tile that a vector function reaches.
#pragma once

#include <dojix/build.h>

namespace ckernel {

// The top two, the left two, all, or for any other mode, the first.
namespace modes {
enum VectorMode { None = 0, R = 1, C = 2, RC = 4, RC_custom = 6, Invalid = 0xFF };
}

// v0.81 scopes the modes, and so its kernels are free to have an `R` or a `C` of their own.
using modes::VectorMode;
#if DOJIX_RELEASE == 67
using enum modes::VectorMode;
#endif

}  // namespace ckernel
