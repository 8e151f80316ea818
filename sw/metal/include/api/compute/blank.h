// For a kernel that does nothing.
#pragma once

#include <api/compute/common.h>
