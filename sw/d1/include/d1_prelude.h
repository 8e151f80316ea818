// Comes before every source, so that a fault can be traced to its line.
#ifndef __ASSEMBLER__
#pragma once

// Each call of such a function stays a call of its own: it neither becomes a jump nor shares its code with another.
#define D1_MAY_FAULT __attribute__((not_tail_called, nomerge))

#define __builtin_trap() __extension__({ __attribute__((nomerge)) __builtin_trap(); })

#ifdef __cplusplus
namespace std {
enum class align_val_t : __SIZE_TYPE__;
}

#define D1_DECLARE_DELETE(...)                                      \
  D1_MAY_FAULT void operator delete(void*, ##__VA_ARGS__) noexcept; \
  D1_MAY_FAULT void operator delete[](void*, ##__VA_ARGS__) noexcept
D1_DECLARE_DELETE();
D1_DECLARE_DELETE(__SIZE_TYPE__);
D1_DECLARE_DELETE(std::align_val_t);
D1_DECLARE_DELETE(__SIZE_TYPE__, std::align_val_t);
#undef D1_DECLARE_DELETE
#endif
#endif
