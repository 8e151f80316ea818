// A deadlock's report gives the last waypoint that each processor passed.
#pragma once

#include <dojix/notes.h>

#define WAYPOINT(name) dojix::note(dojix::Note::WAYPOINT, uintptr_t("" name))
