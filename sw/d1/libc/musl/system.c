// What musl's sources would ask of Linux: the time, the time zone, and the standard streams.
#include <errno.h>

#include "../../runtime/library.h"
#include "stdio_impl.h"
#include "time/time_impl.h"

// The simulation has cycles, not seconds. This is the D1's published clock.
enum { CYCLES_PER_SECOND = 2000000000, NANOSECONDS = 1000000000 };

static bool is_clock(clockid_t clock) { return clock >= CLOCK_REALTIME && clock <= CLOCK_BOOTTIME; }

// Every clock counts from reset.
int __clock_gettime(clockid_t clock, struct timespec* now) {
  if (!is_clock(clock)) return errno = EINVAL, -1;
  const uint64_t count = cycles();
  *now = (struct timespec){count / CYCLES_PER_SECOND, count % CYCLES_PER_SECOND * NANOSECONDS / CYCLES_PER_SECOND};
  return 0;
}

weak_alias(__clock_gettime, clock_gettime);

REPLACEABLE int clock_getres(clockid_t clock, struct timespec* step) {
  if (!is_clock(clock)) return errno = EINVAL, -1;
  if (step) *step = (struct timespec){0, 1};
  return 0;
}

// Local time is UTC.
const char __utc[] = "UTC";
const char* __tm_to_tzname(const struct tm* time) { return __utc; }

void __secs_to_zone(long long time, int is_local, int* is_summer, long* offset, long* other_offset, const char** name) {
  *is_summer = 0;
  *offset = 0;
  if (other_offset) *other_offset = 0;
  *name = __utc;
}

// They only name the console, and cannot be read.
FILE __stdout_FILE = {.flags = F_NORD}, __stderr_FILE = {.flags = F_NORD};

// No FILE that has contents is shared by threads: each belongs to one call of printf or sscanf.
int __lockfile(FILE* file) { return 0; }
void __unlockfile(FILE* file) {}
