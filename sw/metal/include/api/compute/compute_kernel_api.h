// Every vector function. Metalium spreads them over many headers, each of which stands for this one.
#pragma once

#include <api/compute/common.h>
#include <dojix/sfpi/low_level.h>
#include <dojix/sfpu/float/activations.h>
#include <dojix/sfpu/float/arithmetic.h>
#include <dojix/sfpu/float/comparisons.h>
#include <dojix/sfpu/float/elementary.h>
#include <dojix/sfpu/float/exp.h>
#include <dojix/sfpu/float/special.h>
#include <dojix/sfpu/integer/comparisons.h>
#include <dojix/sfpu/integer/division.h>
#include <dojix/sfpu/integer/quantisation.h>
#include <dojix/sfpu/lanes/broadcasts.h>
#include <dojix/sfpu/lanes/max_pool.h>
#include <dojix/sfpu/lanes/random.h>
#include <dojix/sfpu/lanes/reductions.h>
#include <dojix/sfpu/lanes/scans.h>
#include <dojix/sfpu/lanes/topk.h>
#include <dojix/sfpu/lanes/triangle.h>
#include <dojix/sfpu/lanes/two_pass.h>
