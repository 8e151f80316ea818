// ASSERT is always checked, as it is on silicon under the watcher.
#pragma once

#include <dojix/calls.h>

#define ASSERT_ENABLED 1
#define ASSERT(condition, ...) \
  (__builtin_expect(bool(condition), 1) ? void() : dojix::raise(dojix::Cause::ASSERTION))
