// Comes before every kernel, and before its defines.
#pragma once

#include <api/debug/assert.h>
#include <api/debug/dprint.h>
#include <api/debug/waypoint.h>
#include <dojix/arguments.h>
#include <dojix/named_arguments.h>
#include <dojix/compute/tables.h>
#include <dojix/start.h>
#include <tools/profiler/kernel_profiler.hpp>

#ifndef COMPILE_FOR_TRISC
#include <api/dataflow/dataflow_api.h>
#else
#include <api/compute/common.h>
#endif

#if DOJIX_BINDS
#include <dojix/bindings.h>
#endif
#include <dojix/kernel_names.h>
