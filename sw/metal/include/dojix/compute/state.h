// Tells the host what each init sets up on a card, and what each operation needs: see sim/metal/build/setups.py.
#pragma once

#include <dojix/notes.h>

namespace dojix::compute {

constexpr bool on_unpack = processor == Processor::UNPACK;
constexpr bool on_math = processor == Processor::MATH;
constexpr bool on_pack = processor == Processor::PACK;

// A buffer, as a field of `Formats`.
DOJIX_INLINE constexpr uint32_t named(uint32_t cb) { return cb % BUFFERS + 1; }

DOJIX_INLINE void set_unpack(Setup setup, Formats formats = {}) {
  if constexpr (on_unpack) note(Note::SETUP, formats.bits(), setup.bits());
}

DOJIX_INLINE void set_math(Setup setup) {
  if constexpr (on_math) note(Note::SETUP, 0, setup.bits());
}

DOJIX_INLINE void set_pack(Setup setup, Formats formats = {}) {
  if constexpr (on_pack) note(Note::SETUP, formats.bits(), setup.bits());
}

DOJIX_INLINE void uninit_unpack(Routine routine) { set_unpack({Routine::ENDED, uint32_t(routine)}); }

DOJIX_INLINE void note_switch(Switch what) { note(Note::SWITCH, uint32_t(what)); }

// To untilize, or to tilize fast, a card addresses Dst's rows in another order. Ours has only one.
DOJIX_INLINE void set_remap(bool on) {
  if constexpr (on_math) note_switch(on ? Switch::REMAP_ON : Switch::REMAP_OFF);
}

DOJIX_INLINE void init_remap(bool configures) {
  if constexpr (on_math) note_switch(configures ? Switch::REMAP_ON : Switch::REMAP_SKIPPED);
}

DOJIX_INLINE void need_remap() {
  if constexpr (on_math) note_switch(Switch::NEEDS_REMAP);
}

DOJIX_INLINE constexpr Setup starting(Setup setup, Startup startup) {
  return {.routine = setup.routine, .variant = setup.variant, .startup = startup};
}

// For an operand that a card takes through Src B.
constexpr Setup through_b(Setup setup, bool does = true) { return {setup.routine, setup.variant, does}; }

constexpr uint32_t needing(Setup setup) { return tag(Tag::OPERATION, setup.bits()); }

}  // namespace dojix::compute
