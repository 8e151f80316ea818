// Enumerations, constants, and arithmetic on sizes.
#pragma once

#include <dojix/errors.hpp>

enum class MathFidelity : uint8_t { LoFi = 0, HiFi2 = 2, HiFi3, HiFi4 };
enum class UnpackToDestMode : uint8_t { UnpackToDestFp32, Default };
enum class CoreType { WORKER, TENSIX = WORKER, DRAM };

inline constexpr uint32_t INVALID = 0, VALID = 1;
inline constexpr uint32_t NUM_CIRCULAR_BUFFERS = 64;
inline constexpr size_t DEFAULT_L1_SMALL_SIZE = 0, DEFAULT_TRACE_REGION_SIZE = 0, DEFAULT_WORKER_L1_SIZE = 0;

namespace tt {

using ChipId = int;
using ::CoreType;

enum class ARCH { GRAYSKULL = 1, WORMHOLE_B0, BLACKHOLE, QUASAR };

enum class DataFormat : uint8_t {
  Float32 = 0, Tf32 = 4, Float16 = 1, Float16_b = 5, Lf8 = 10, Fp8_e4m3 = 26,
  Bfp8 = 2, Bfp4 = 3, Bfp2 = 11, Bfp8_b = 6, Bfp4_b = 7, Bfp2_b = 15,
  Int8 = 14, UInt8 = 30, UInt16 = 9, Int32 = 8, UInt32 = 24,
  RawUInt8 = 240, RawUInt16, RawUInt32, Invalid = 255
};

#define DOJIX_EIGHT(name) name##0, name##1, name##2, name##3, name##4, name##5, name##6, name##7
#define DOJIX_TEN(name) DOJIX_EIGHT(name), name##8, name##9
enum CBIndex : uint8_t {
  DOJIX_TEN(c_), DOJIX_TEN(c_1), DOJIX_TEN(c_2), DOJIX_TEN(c_3), DOJIX_TEN(c_4), DOJIX_TEN(c_5),
  c_60, c_61, c_62, c_63
};
enum CB : uint8_t { DOJIX_EIGHT(c_in), DOJIX_EIGHT(dataflow), DOJIX_EIGHT(c_out), DOJIX_EIGHT(c_intermed) };
#undef DOJIX_TEN
#undef DOJIX_EIGHT

namespace constants {
inline constexpr uint32_t TILE_HEIGHT = 32, TILE_WIDTH = 32, TILE_HW = TILE_HEIGHT * TILE_WIDTH;
inline constexpr uint32_t FACE_HEIGHT = 16, FACE_WIDTH = 16, FACE_HW = FACE_HEIGHT * FACE_WIDTH;
inline constexpr uint32_t BFLOAT8_B_TILE_HW = 1088, BFLOAT4_B_TILE_HW = 576;
}  // namespace constants

template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> div_up(A value, B unit) { return value / unit + (value % unit != 0); }
template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> round_up(A value, B unit) { return div_up(value, unit) * unit; }
template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> round_down(A value, B unit) { return value - value % unit; }
template <std::integral A, std::integral B>
constexpr std::common_type_t<A, B> align(A value, B unit) { return round_up(value, unit); }

}  // namespace tt

namespace tt::tt_metal {

using ::MathFidelity, ::UnpackToDestMode;
using DeviceAddr = uint64_t;

enum class BufferType { DRAM, L1, SYSTEM_MEMORY, L1_SMALL, TRACE };
enum class TensorMemoryLayout { INTERLEAVED = 0, HEIGHT_SHARDED = 2, WIDTH_SHARDED, BLOCK_SHARDED };
enum class ShardOrientation { ROW_MAJOR, COL_MAJOR };
enum class HalMemType : uint8_t { L1, DRAM };
enum class DataMovementProcessor { RISCV_0, RISCV_1 };
enum class KernelBuildOptLevel : uint8_t { O1, O2, O3, O0, Os, Ofast, Oz };
enum NOC : uint8_t { NOC_0, NOC_1, RISCV_0_default = NOC_0, RISCV_1_default = NOC_1 };
enum NOC_MODE : uint8_t { DM_DEDICATED_NOC, DM_DYNAMIC_NOC };

}  // namespace tt::tt_metal

template <>
struct magic_enum::customize::enum_range<tt::DataFormat> {
  static constexpr int min = 0, max = 255;
};

namespace dojix {

// An enumerator with its scope, as `BufferType::L1`.
template <typename E>
std::string spelling(E value) {
  return fmt::format("{}::{}", magic_enum::enum_type_name<E>(), magic_enum::enum_name(value));
}

// The bits of one element. A block float's shared exponents come on top.
constexpr uint32_t element_bits(tt::DataFormat format) {
  using enum tt::DataFormat;
  switch (format) {
    case Bfp2: case Bfp2_b: return 2;
    case Bfp4: case Bfp4_b: return 4;
    case Bfp8: case Bfp8_b: case Lf8: case Fp8_e4m3: case Int8: case UInt8: case RawUInt8: return 8;
    case Float16: case Float16_b: case UInt16: case RawUInt16: return 16;
    case Float32: case Tf32: case Int32: case UInt32: case RawUInt32: return 32;
    default: fail("that is no valid DataFormat");
  }
}

constexpr bool is_block_float(tt::DataFormat format) {
  return element_bits(format) < 8 || format == tt::DataFormat::Bfp8 || format == tt::DataFormat::Bfp8_b;
}

// A block float has a byte of exponent for each row of a face, padded to 16 bytes.
constexpr uint32_t tile_bytes(tt::DataFormat format, uint32_t elements) {
  const uint32_t exponents = is_block_float(format) ? tt::round_up(elements / tt::constants::FACE_WIDTH, 16u) : 0;
  return elements * element_bits(format) / 8 + exponents;
}

}  // namespace dojix

// Lets fmt and streams print an enumeration. As templates, they cost only a program that does so.
#define DOJIX_PRINTED_BY_NAME(Enum)                                   \
  template <std::same_as<Enum> E>                                     \
  std::string format_as(E value) { return ::dojix::spelling(value); } \
  template <std::same_as<Enum> E>                                     \
  std::ostream& operator<<(std::ostream& stream, E value) { return stream << ::dojix::spelling(value); }

DOJIX_PRINTED_BY_NAME(MathFidelity)
DOJIX_PRINTED_BY_NAME(UnpackToDestMode)

namespace tt {

DOJIX_PRINTED_BY_NAME(DataFormat)
DOJIX_PRINTED_BY_NAME(ARCH)
constexpr int format_as(CBIndex index) { return index; }
constexpr int format_as(CB index) { return index; }

constexpr uint32_t tile_size(DataFormat format) { return dojix::tile_bytes(format, constants::TILE_HW); }

constexpr uint32_t datum_size(DataFormat format) {
  if (dojix::is_block_float(format)) dojix::fail("a block float's elements have no size of their own");
  return dojix::element_bits(format) / 8;
}

constexpr bool is_integer_format(DataFormat format) {
  using enum DataFormat;
  return std::ranges::count(std::array{Int8, UInt8, UInt16, Int32, UInt32, RawUInt8, RawUInt16, RawUInt32}, format);
}

namespace tt_metal {
DOJIX_PRINTED_BY_NAME(BufferType)
DOJIX_PRINTED_BY_NAME(TensorMemoryLayout)
DOJIX_PRINTED_BY_NAME(ShardOrientation)
DOJIX_PRINTED_BY_NAME(DataMovementProcessor)
constexpr int format_as(NOC noc) { return noc; }
}  // namespace tt_metal

}  // namespace tt

#undef DOJIX_PRINTED_BY_NAME
