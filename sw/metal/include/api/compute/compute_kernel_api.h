// Every vector function. Metalium spreads them over many headers, each of which stands for this one.
#pragma once

#include <api/compute/common.h>
#include <dojix/sfpi/low_level.h>
#include <dojix/sfpu/missing.h>
