// SFPI: the vector unit, as C++ types and operators. docs/reference/metal-sfpi.md describes it.
#pragma once

#include <dojix/sfpi/library.h>
#include <dojix/sfpi/registers.h>
#include <dojix/sfpi/tables.h>
