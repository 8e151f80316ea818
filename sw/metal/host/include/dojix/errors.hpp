// Assertions and logging.
#pragma once

#include <dojix/standard.hpp>

namespace dojix {

// What a wrong call and a failed assertion throw. If nothing catches it, the program prints it and exits with 1.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] void fail(const std::string& message);
[[noreturn]] void fail_at(const char* file, int line, const char* what, const std::string& message);
void warn(const std::string& message);

template <typename... Values>
void require(bool condition, fmt::format_string<Values...> format, Values&&... values) {
  if (!condition) fail(fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace dojix

#define DOJIX_FAIL(what, ...) ::dojix::fail_at(__FILE__, __LINE__, what, {__VA_OPT__(::fmt::format(__VA_ARGS__))})
#define TT_THROW(...) DOJIX_FAIL("TT_THROW", __VA_ARGS__)
#define TT_FATAL(condition, ...)                                                   \
  do {                                                                             \
    if (!(condition)) DOJIX_FAIL("TT_FATAL(" #condition ") failed", __VA_ARGS__); \
  } while (false)
#ifdef DEBUG
#define TT_ASSERT(condition, ...)                                                   \
  do {                                                                              \
    if (!(condition)) DOJIX_FAIL("TT_ASSERT(" #condition ") failed", __VA_ARGS__); \
  } while (false)
#else
#define TT_ASSERT(condition, ...) static_cast<void>(condition)
#endif

namespace tt {

enum LogType { LogAlways, LogTest, LogTimer, LogDevice, LogDistributed, LogVerif, LogOp, LogDispatch, LogMetal };

// Functions, so that they are found both with `tt::` and, by their first argument, without.
#define DOJIX_LOG_LEVEL(level, shown)                                                                  \
  template <typename... Values>                                                                        \
  void log_##level(LogType, fmt::format_string<Values...> format, Values&&... values) {                \
    if (shown) fmt::print(#level ": {}\n", fmt::format(format, std::forward<Values>(values)...));     \
  }
DOJIX_LOG_LEVEL(trace, false)
DOJIX_LOG_LEVEL(debug, false)
DOJIX_LOG_LEVEL(info, true)
DOJIX_LOG_LEVEL(warning, true)
DOJIX_LOG_LEVEL(error, true)
DOJIX_LOG_LEVEL(critical, true)
DOJIX_LOG_LEVEL(fatal, true)
#undef DOJIX_LOG_LEVEL

}  // namespace tt
