// Metalium's home for `get_arg(args::name)`, which every kernel here has already.
#pragma once

#include <dojix/named_arguments.h>

namespace experimental {
using dojix::CrtaArg, dojix::CtaVal, dojix::RtaArg, dojix::get_arg;
}
