// What v0.67's `DPRINT <<` takes. Its manipulators act as those of a C++ stream do.
#pragma once

#include <dojix/names.h>
#include <dojix/notes.h>

#define DEBUG_PRINT_ENABLED 1

namespace dojix {

template <Note kind, uint32_t fixed = 0, uint32_t detail = 0>
struct Noted {
  uint32_t value = fixed;
  constexpr Noted() = default;
  constexpr Noted(uint32_t value) : value(value) {}
  DOJIX_INLINE void print() const { note(kind, value, detail); }
};

// The host has the kernel's literals. Other text goes a character at a time.
inline void print_text(const char* text) {
  if (uintptr_t(text) - CODE_BASE < USER_BASE - CODE_BASE) return note(Note::TEXT, uintptr_t(text));
  for (; *text; text++) note(Note::PART, uint8_t(*text));
  note(Note::TEXT);
}

template <typename T>
DOJIX_INLINE void print(const T& item) {
  using Plain = std::remove_cv_t<T>;
  if constexpr (requires { item.print(); }) {
    item.print();
  } else if constexpr (std::is_convertible_v<const T&, const char*>) {
    print_text(item);
  } else if constexpr (std::is_same_v<Plain, char>) {
    note(Note::CHARACTER, uint8_t(item));
  } else if constexpr (std::is_same_v<Plain, float>) {
    note_element(DataFormat::Float32, __builtin_bit_cast(uint32_t, float(item)));
  } else if constexpr (std::is_floating_point_v<T>) {
    const auto bits = __builtin_bit_cast(uint64_t, double(item));
    note(Note::HIGH, bits >> 32);
    note(Note::DOUBLE, bits);
  } else if constexpr (std::is_enum_v<T>) {
    print(+std::underlying_type_t<Plain>(item));
  } else if constexpr (std::is_integral_v<T>) {
    const Plain value = item;
    if constexpr (sizeof(T) == 8) note(Note::HIGH, uint64_t(value) >> 32);
    note(std::is_signed_v<T> ? Note::SIGNED : Note::UNSIGNED, value, sizeof(T));
  } else if constexpr (std::is_pointer_v<std::decay_t<T>>) {
    print(uintptr_t(item));
  } else {
    static_assert(std::is_convertible_v<const T&, uint32_t>, "DPRINT cannot print this type");
    print(uint32_t(item));
  }
}

}  // namespace dojix

struct DebugPrinter {
  template <typename T>
  DOJIX_INLINE DebugPrinter operator<<(const T& item) const {
    dojix::print(item);
    return {};
  }
};

using ENDL = dojix::Noted<dojix::Note::CHARACTER, '\n'>;
using U32 = dojix::Noted<dojix::Note::UNSIGNED, 0, 4>;
using BF16 = dojix::Noted<dojix::Note::ELEMENT, 0, uint32_t(DataFormat::Float16_b)>;
using SETW = dojix::Noted<dojix::Note::WIDTH>;
using SETPRECISION = dojix::Noted<dojix::Note::PRECISION>;
using FIXED = dojix::Noted<dojix::Note::FIXED, true>;
using DEFAULTFLOAT = dojix::Noted<dojix::Note::FIXED, false>;
using HEX = dojix::Noted<dojix::Note::BASE, 'x'>;
using OCT = dojix::Noted<dojix::Note::BASE, 'o'>;
using DEC = dojix::Noted<dojix::Note::BASE, 'd'>;

struct F32 {
  float value;
  constexpr F32(float value) : value(value) {}
  DOJIX_INLINE void print() const { dojix::print(value); }
};

struct U32_ARRAY {
  const volatile uint32_t* words;
  uint32_t count;
  U32_ARRAY(const volatile uint32_t* words, uint32_t count) : words(words), count(count) {}
  void print() const {
    for (uint32_t n = 0; n < count; n++) dojix::note(dojix::Note::WORD, words[n]);
  }
};
