// DEVICE_PRINT, which is also DPRINT with a format. It sends the host the format's address, and then each argument.
#pragma once

#include <dojix/print/enums.h>
#include <dojix/print/format.h>
#include <dojix/print/stream.h>
#include <api/debug/dprint_tile.h>

// As on a card, any other `const char*` prints as an address.
struct ct_string {
  const char* ptr;
};
#define CTSTR(literal) ct_string{"" literal}

struct bf16_t {
  uint16_t val;
  constexpr bf16_t(uint16_t bits) : val(bits) {}
  DOJIX_INLINE void print() const { dojix::note_element(DataFormat::Float16_b, val); }
};

namespace dojix {

// An element of a block, above the block's exponent.
template <DataFormat format>
struct BlockFloat {
  uint16_t val;
  constexpr BlockFloat(uint16_t bits) : val(bits) {}
  constexpr BlockFloat(uint8_t exponent, uint8_t mantissa) : val(mantissa << 8 | exponent) {}
  DOJIX_INLINE void print() const { note_element(format, val >> 8, val & 0xFF); }
};

// Words of elements. A float of fewer than 32 bits is laid out as in a card's Dst: sign, mantissa, exponent.
struct TypedArray {
  DataFormat format;
  const volatile uint32_t* words;
  uint32_t count;

  static void print_float(uint32_t bits, uint32_t exponent_bits, uint32_t mantissa_bits) {
    const uint32_t greatest = (1 << exponent_bits) - 1, magnitude = bits & ((1 << (exponent_bits + mantissa_bits)) - 1);
    const uint32_t exponent = magnitude ? (bits & greatest) + 127 - greatest / 2 : 0;
    const uint32_t sign = bits >> (exponent_bits + mantissa_bits) << 31;
    note_element(DataFormat::Float32, sign | exponent << 23 | magnitude >> exponent_bits << (23 - mantissa_bits));
  }

  // Gives its width.
  uint32_t print_element(uint32_t bits) const {
    switch (format) {
      case DataFormat::Int8: return dojix::print(int8_t(bits)), 8;
      case DataFormat::UInt8: return dojix::print(uint8_t(bits)), 8;
      case DataFormat::UInt16: return dojix::print(uint16_t(bits)), 16;
      case DataFormat::Float16: return print_float(bits, 5, 10), 16;
      case DataFormat::Tf32: return print_float(bits, 8, 10), 32;
      default:
        if (format == DataFormat::Float16_b || block_bits(format)) return print_float(bits, 8, 7), 16;
        return note_element(format, bits), 32;
    }
  }

  void print() const {
    for (uint32_t n = 0; n < count; n++) {
      for (uint32_t word = words[n], done = 0; done < 32; note(Note::CHARACTER, ' ')) done += print_element(word >> done);
    }
  }
};

}  // namespace dojix

using bf4_t = dojix::BlockFloat<DataFormat::Bfp4_b>;
using bf8_t = dojix::BlockFloat<DataFormat::Bfp8_b>;

template <uint16_t length>
struct dp_typed_array_t : dojix::TypedArray {
  dp_typed_array_t(uint16_t format, const volatile uint32_t* words) : TypedArray{DataFormat(format), words, length} {}
};

template <typename T>
struct dp_type_name_t {
  static const char* text() { return dojix::description<T>.data(); }
};

namespace dojix {

template <typename T>
concept PrintedAsFloat = std::floating_point<T> || std::same_as<T, bf16_t> || std::same_as<T, bf8_t> || std::same_as<T, bf4_t>;

template <typename T>
concept PrintedAsText = std::is_enum_v<T> || std::same_as<T, ct_string> || requires { T::text(); };

template <typename T>
DOJIX_INLINE void print_argument(const T& item) {
  if constexpr (std::same_as<T, bool>) {
    note(Note::BOOLEAN, item);
  } else if constexpr (std::is_enum_v<T>) {
    constexpr bool has_flags = requires { { item | item } -> std::same_as<T>; };
    note(Note::ENUMERATION, uintptr_t(description<T, LIKELY_VALUES>.data()), has_flags);
    print(item);
  } else if constexpr (std::same_as<T, char>) {
    print(uint8_t(item));
  } else if constexpr (std::integral<T> || PrintedAsFloat<T>) {
    print(item);
  } else if constexpr (std::is_pointer_v<T>) {
    note(Note::POINTER, uintptr_t(item));
  } else if constexpr (std::same_as<T, ct_string>) {
    note(Note::TEXT, uintptr_t(item.ptr));
  } else if constexpr (PrintedAsText<T>) {
    note(Note::TEXT, uintptr_t(T::text()));
  } else {
    static_assert(std::derived_from<T, Slice> || std::derived_from<T, TypedArray>, "DPRINT cannot format this type");
    note(Note::SEQUENCE, true);
    item.print();
    note(Note::SEQUENCE, false);
  }
}

// The types of a tile's elements and of an array's are known only as it runs, and a pointer ignores its field.
template <typename T>
constexpr bool suits(const FormatSummary& format, uint32_t index) {
  uint64_t refused = 0;
  if (std::integral<T>) refused = format.as_float | format.with_precision | (std::same_as<T, bool> ? 0 : format.as_text);
  if (PrintedAsFloat<T>) refused = format.as_integer | format.as_text;
  if (PrintedAsText<T>) refused = format.as_integer | format.as_float;
  return !(refused >> index % MAX_PRINT_ARGUMENTS & 1);
}

template <typename... Arguments>
constexpr bool all_suit(const FormatSummary& format) {
  uint32_t index = 0;
  return (suits<Arguments>(format, index++) && ...);
}

template <FormatSummary format, typename... Arguments>
DOJIX_INLINE void print_formatted(const char* text, Arguments... arguments) {
  constexpr uint32_t count = sizeof...(Arguments);
  static_assert(format.well_formed, "DPRINT's format has a field that is not well formed. To print a brace, write {{");
  static_assert(!(format.numbered && format.unnumbered), "DPRINT's format mixes {} with numbered fields");
  static_assert(count <= MAX_PRINT_ARGUMENTS, "DPRINT takes at most 64 arguments");
  static_assert(format.arguments <= count, "DPRINT has too few arguments for its format");
  static_assert(__builtin_popcountll(format.used) >= count, "DPRINT has an argument that its format does not print");
  static_assert(all_suit<Arguments...>(format), "DPRINT's format has a field that does not suit its argument's type");
  note(Note::FORMAT, uintptr_t(text), count);
  (print_argument(arguments), ...);
}

}  // namespace dojix

#define DEVICE_PRINT(format, ...) \
  { dojix::print_formatted<dojix::scan_format("" format)>("" format __VA_OPT__(, ) __VA_ARGS__); }

// Each of these keeps its text only for one processor, or for the data mover on one NoC.
#ifdef TRISC_UNPACK
#define DOJIX_ON_UNPACK(...) __VA_ARGS__
#else
#define DOJIX_ON_UNPACK(...)
#endif

#ifdef TRISC_MATH
#define DOJIX_ON_MATH(...) __VA_ARGS__
#else
#define DOJIX_ON_MATH(...)
#endif

#ifdef TRISC_PACK
#define DOJIX_ON_PACK(...) __VA_ARGS__
#else
#define DOJIX_ON_PACK(...)
#endif

#ifdef COMPILE_FOR_TRISC
#define DOJIX_ON_NOC(noc, ...)
#else
#define DOJIX_ON_NOC(noc, ...)      \
  if constexpr (NOC_INDEX == noc) { \
    __VA_ARGS__;                    \
  }
#endif

#define DEVICE_PRINT_UNPACK(...) DOJIX_ON_UNPACK(DEVICE_PRINT(__VA_ARGS__))
#define DEVICE_PRINT_MATH(...) DOJIX_ON_MATH(DEVICE_PRINT(__VA_ARGS__))
#define DEVICE_PRINT_PACK(...) DOJIX_ON_PACK(DEVICE_PRINT(__VA_ARGS__))
#define DEVICE_PRINT_DATA0(...) DOJIX_ON_NOC(0, DEVICE_PRINT(__VA_ARGS__))
#define DEVICE_PRINT_DATA1(...) DOJIX_ON_NOC(1, DEVICE_PRINT(__VA_ARGS__))
