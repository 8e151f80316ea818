// As float32.h, for 32-bit integers.
#pragma once

#include <stdint.h>

constexpr int32_t NEG_INF_INT32 = INT32_MIN, POS_INF_INT32 = INT32_MAX;
constexpr uint32_t INT32_SIGN_MASK = 1u << 31;

constexpr bool int32_greater(int32_t a, int32_t b) { return a > b; }
