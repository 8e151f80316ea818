// Every vector function. Metalium spreads them over many headers, each of which stands for this one.
#pragma once

#include <api/compute/common.h>
#include <dojix/sfpu/activations.h>
#include <dojix/sfpu/arithmetic.h>
#include <dojix/sfpu/casts.h>
#include <dojix/sfpu/comparisons.h>
#include <dojix/sfpu/elementary.h>
#include <dojix/sfpu/exp.h>
#include <dojix/sfpu/integers.h>
#include <dojix/sfpu/missing.h>
#include <dojix/sfpu/reductions.h>
