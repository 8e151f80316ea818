// The types of `dfb::name`, `tensor::name`, `sem::name` and `scratch::name`, for a kernel that binds any.
#pragma once

#include <api/dataflow/dataflow_buffer.h>
#include <api/dataflow/semaphore_binding_token.h>
#include <api/scratchpad.h>
#include <api/tensor/tensor_binding_token.h>
#include <experimental/kernel_args.h>

namespace dojix {

// A string as the template argument of `get_token_if_present`.
template <size_t SIZE>
struct Name {
  char text[SIZE];

  constexpr Name(const char (&literal)[SIZE]) { std::copy_n(literal, SIZE, text); }
  constexpr bool is(std::string_view other) const { return other == text; }
};

}  // namespace dojix
