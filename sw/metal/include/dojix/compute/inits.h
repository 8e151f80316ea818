// What Metalium's inits are made of. An option lasts until the next init of the same unit.
#pragma once

#include <dojix/compute/pack.h>
#include <dojix/compute/unpack.h>

namespace dojix::compute {

// A short init: it programs the unpacker and the math unit, and leaves the formats and the packer alone.
DOJIX_INLINE void init(Setup setup) {
  set_unpack(setup);
  set_math(setup);
}

// Configures the formats and the packer. As on silicon, that ends relu and the mask. Only v0.81's ends adding to L1.
DOJIX_INLINE void start_up(uint32_t a, uint32_t b, uint32_t out, Setup unpack, Setup math, Startup startup) {
  set_unpack(starting(unpack, startup), {named(a), named(b)});
  set_math(starting(math, startup));
  set_src_formats({named(a), named(b)});
  init_packer(starting({Routine::PACK_TILES}, startup), {named(out)});
  reset_packer();
  if (DOJIX_RELEASE > 67 && startup == Startup::ONCE) set_adding(false);
}

// One of v0.67's long inits, which starts up as well. `a` and `b` are the buffers of Src A and Src B.
DOJIX_INLINE void full_init(uint32_t a, uint32_t b, uint32_t out, Setup setup) {
  start_up(a, b, out, setup, setup, Startup::FULL_INIT);
}

}  // namespace dojix::compute
