// A kernel's compile-time and run-time arguments, and its core's coordinates.
#pragma once

#include <dojix/calls.h>
#include <dojix/standard.h>

namespace dojix {

struct NamedArgument {
  const char* name;
  uint32_t value;
};
inline constexpr NamedArgument named_arguments[] = {DOJIX_NAMED_ARGUMENTS{nullptr, 0}};

// Not constexpr, so that its name is in the compiler's message.
[[gnu::error("no compile-time argument has this name")]] uint32_t no_compile_time_argument_has_this_name();

// The line before the run-time arguments. The extents are for <dojix/dataflow/bounds.h>.
struct Launch {
  uint32_t own_arguments, common_arguments;
  const struct Extent* extents[2];  // In L1 and in DRAM, by rising address.
};
extern const Launch launch asm("__arguments");

// Kernels read arguments that they were not given and then ignore them. The asm is not volatile, so the
// check goes when its value is unused; and it claims to read memory, so it is never run ahead of its branch.
template <typename T>
DOJIX_INLINE T argument(uint32_t address, uint32_t index, uint32_t count, uint32_t reported) {
  static_assert(sizeof(T) == 4, "a run-time argument has four bytes");
  uint32_t value;
  if (index < count) [[likely]] {
    value = *reinterpret_cast<const uint32_t*>(address);
  } else {
    asm(".insn r CUSTOM_3, %1, %2, %0, %3, %4"
        : "=r"(value)
        : "i"(uint32_t(Group::CONTROL)), "i"(uint32_t(Control::RAISE)),
          "r"(uint32_t(Cause::NO_SUCH_ARGUMENT)), "r"(reported), "m"(launch));
  }
  return __builtin_bit_cast(T, value);
}

}  // namespace dojix

// The kernel's own `DOJIX_ARGUMENT_COUNT`, and then the words of the tensors that it binds by name.
inline constexpr std::array<uint32_t, DOJIX_ARGUMENT_COUNT + DOJIX_BOUND_WORDS> kernel_compile_time_args = {KERNEL_COMPILE_TIME_ARGS};

namespace dojix {

inline constexpr ArgumentRole argument_roles[DOJIX_ARGUMENT_COUNT + 1] = {DOJIX_ARGUMENT_ROLES};

constexpr ArgumentRole role_of(size_t index) { return argument_roles[index < DOJIX_ARGUMENT_COUNT ? index : DOJIX_ARGUMENT_COUNT]; }

// To name this is to tell the host, even from a constant expression: see sim/metal/checks/accessor_words.py.
template <uint32_t index>
[[gnu::used]] void report_accessor_word() {
  asm(".pushsection .dojix.tags; .word %0, %1; .popsection" ::"i"(index), "i"(tag(Tag::ACCESSOR_WORD)));
}

}  // namespace dojix

template <uint32_t index>
constexpr uint32_t get_ct_arg() {
  static_assert(index < DOJIX_ARGUMENT_COUNT, "the kernel was not given this compile-time argument");
  if constexpr (dojix::role_of(index) != dojix::ArgumentRole::PLAIN) (void)&dojix::report_accessor_word<index>;
  return index < DOJIX_ARGUMENT_COUNT ? kernel_compile_time_args[index] : 0;
}
#define get_compile_time_arg_val(index) get_ct_arg<(index)>()

DOJIX_INLINE constexpr uint32_t get_named_compile_time_arg_val(std::string_view name) {
#pragma clang loop unroll(full)
  for (const auto& argument : dojix::named_arguments) {
    if (argument.name && name == argument.name) return argument.value;
  }
  return dojix::no_compile_time_argument_has_this_name();
}

DOJIX_INLINE uint32_t get_arg_addr(int index) { return DOJIX_ARGUMENTS + dojix::LINE_BYTES + 4 * index; }
DOJIX_INLINE uint32_t get_common_arg_addr(int index) { return get_arg_addr(dojix::launch.own_arguments + index); }

template <typename T>
DOJIX_INLINE T get_arg_val(int index) {
  return dojix::argument<T>(get_arg_addr(index), index, dojix::launch.own_arguments, index);
}

// Its fault has the top bit of the index set.
template <typename T>
DOJIX_INLINE T get_common_arg_val(int index) {
  return dojix::argument<T>(get_common_arg_addr(index), index, dojix::launch.common_arguments, index | 1u << 31);
}

extern uint8_t my_x[2], my_y[2], my_logical_x_, my_logical_y_;

DOJIX_INLINE uint8_t get_absolute_logical_x() { return my_logical_x_; }
DOJIX_INLINE uint8_t get_absolute_logical_y() { return my_logical_y_; }
DOJIX_INLINE uint8_t get_relative_logical_x() { return my_logical_x_; }
DOJIX_INLINE uint8_t get_relative_logical_y() { return my_logical_y_; }
