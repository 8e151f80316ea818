// A zone lasts to the end of its scope, and shows in the run's timeline.
#pragma once

#include <dojix/notes.h>

namespace dojix {

struct Zone {
  const char* name;
  DOJIX_INLINE explicit Zone(const char* name) : name(name) { note(Note::ZONE_BEGIN, uintptr_t(name)); }
  DOJIX_INLINE ~Zone() { note(Note::ZONE_END, uintptr_t(name)); }
};

}  // namespace dojix

#define DOJIX_JOIN(a, b) a##b
#define DOJIX_ZONE(name, number) const dojix::Zone DOJIX_JOIN(dojix_zone_, number)("" name);
#define DeviceZoneScopedN(name) DOJIX_ZONE(name, __COUNTER__)
#define DeviceZoneScopedMainN DeviceZoneScopedN
#define DeviceZoneScopedMainChildN DeviceZoneScopedN
#define DeviceZoneScopedSumN1 DeviceZoneScopedN
#define DeviceZoneScopedSumN2 DeviceZoneScopedN

// These two mark their moment with an empty zone, and do not keep their value.
#define DeviceTimestampedData(name, value) { DeviceZoneScopedN(name) }
#define DeviceRecordEvent(id) { DeviceZoneScopedN("event " #id) }
