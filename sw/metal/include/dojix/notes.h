// What a kernel tells the host as it runs. Each note is one call, and the host does all the formatting.
#pragma once

#include <dojix/calls.h>

namespace dojix {

DOJIX_INLINE void note(Note kind, uint32_t value = 0, uint32_t detail = 0) {
  command<Group::CONTROL, Control::NOTE>(uint32_t(kind) | detail << 8, value);
}

DOJIX_INLINE void note_element(DataFormat format, uint32_t bits, uint32_t exponent = 0) {
  note(Note::ELEMENT, bits, uint32_t(format) | exponent << 8);
}

}  // namespace dojix
