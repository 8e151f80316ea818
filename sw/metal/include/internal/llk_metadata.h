// The format and the faces of the tiles in the memory that a binding token names.
#pragma once

#include <stdint.h>

namespace binding_details {

struct LLKMetadata {
  static constexpr uint8_t kNoFormat = 0xFF;
  uint8_t format = kNoFormat;
  uint8_t face_r_dim = 16, face_c_dim = 16;
  uint8_t num_faces_r_dim = 2, num_faces_c_dim = 2;
};

}  // namespace binding_details
