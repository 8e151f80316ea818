// A cocotb simulator that can record what the testbench does, and replay that later with no Python.
//
//   model +record=TAPE               runs cocotb, and writes every value that it sets or reads to TAPE
//   model +replay=TAPE TIME...       sets the same values again, and compares each one that was read
//
// Each TIME is the start of a test case. A replay leaves a case at its first difference, and prints the
// case's place in the list and how long it had run.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "Vtop.h"
#include "verilated.h"
#include "verilated_vpi.h"

// The build renames Verilator's own two functions to `unrecorded_…`, so that cocotb finds the ones below.
#undef vpi_get_value
#undef vpi_put_value

namespace {

enum class Kind : uint8_t { Time, Name, Evaluate, Get, PutInteger, PutText };

struct Event {
  Kind kind;
  uint8_t format = 0, flags = 0;  // As VPI has them.
  uint32_t signal = 0;            // Counts the names on the tape.
  uint64_t value = 0;             // A time, a digest, an integer, or the length of the text that follows.
};

FILE* recording = nullptr;

void record(Event event, std::string_view text = {}) {
  static Event time{Kind::Time};
  if (time.value != VL_TIME_Q()) {
    time.value = VL_TIME_Q();
    fwrite_unlocked(&time, sizeof time, 1, recording);
  }
  fwrite_unlocked(&event, sizeof event, 1, recording);
  fwrite_unlocked(text.data(), 1, text.size(), recording);
}

uint32_t number_of(vpiHandle signal) {
  static std::unordered_map<vpiHandle, uint32_t> numbers;
  auto [place, is_new] = numbers.try_emplace(signal, numbers.size());
  if (is_new) {
    std::string name = vpi_get_str(vpiFullName, signal);
    record({Kind::Name, 0, 0, place->second, name.size()}, name);
  }
  return place->second;
}

// cocotb reads and writes a signal as an integer or as a string of bits.
uint64_t digest(const s_vpi_value& value) {
  return value.format == vpiIntVal ? value.value.integer : std::hash<std::string_view>{}(value.value.str);
}

// Writes take effect between evaluations, so the tape has to say where those were.
struct RecordedModel : Vtop {
  using Vtop::Vtop;
  void eval_step() {
    if (recording) record({Kind::Evaluate});
    Vtop::eval_step();
  }
};

vpiHandle find(std::string name) {
  size_t bracket = name.rfind('[');
  if (name.back() != ']') return vpi_handle_by_name(name.data(), nullptr);
  return vpi_handle_by_index(find(name.substr(0, bracket)), std::atoi(&name[bracket + 1]));
}

void replay(FILE* tape, const std::vector<uint64_t>& starts) {
  Vtop top("");
  std::vector<vpiHandle> signals;
  std::string text;
  size_t test = 0;
  uint64_t now = 0;
  bool differs = false;
  top.eval_step();
  for (Event event; fread_unlocked(&event, sizeof event, 1, tape);) {
    if (event.kind == Kind::Name || event.kind == Kind::PutText) {
      text.resize(event.value);
      if (fread_unlocked(text.data(), 1, text.size(), tape) != text.size()) std::abort();
    }
    if (event.kind == Kind::Name) signals.push_back(find(text));
    if (event.kind == Kind::Time) now = event.value;
    for (; test + 1 < starts.size() && now >= starts[test + 1]; ++test) differs = false;
    if (differs) continue;

    s_vpi_value value{event.format};
    s_vpi_time no_delay{vpiSimTime};
    if (event.kind == Kind::Evaluate) {
      if (VerilatedVpi::evalNeeded()) top.eval_step();
      VerilatedVpi::clearEvalNeeded();
      VerilatedVpi::doInertialPuts();
    } else if (event.kind == Kind::Get) {
      unrecorded_get_value(signals[event.signal], &value);
      differs = digest(value) != event.value;
      if (differs) std::printf("%zu %llu\n", test, static_cast<unsigned long long>(now - starts[test]));
    } else if (event.kind == Kind::PutText || event.kind == Kind::PutInteger) {
      if (event.kind == Kind::PutText) value.value.str = text.data();
      if (event.kind == Kind::PutInteger) value.value.integer = event.value;
      unrecorded_put_value(signals[event.signal], &value, &no_delay, event.flags);
    }
  }
}

FILE* open_tape(const std::string& plusarg, const char* mode) {
  std::string match = Verilated::commandArgsPlusMatch(plusarg.c_str());
  if (match.empty()) return nullptr;
  FILE* tape = std::fopen(match.c_str() + 1 + plusarg.size(), mode);
  if (tape) return tape;
  std::perror(match.c_str());
  std::exit(EXIT_FAILURE);
}

}  // namespace

extern "C" void vpi_get_value(vpiHandle signal, p_vpi_value value) {
  // The bounds of a vector are read in the same way, as constants.
  if (!recording || vpi_get(vpiType, signal) == vpiConstant) return unrecorded_get_value(signal, value);
  uint32_t number = number_of(signal);  // First, as VPI keeps all its strings in one buffer.
  unrecorded_get_value(signal, value);
  record({Kind::Get, uint8_t(value->format), 0, number, digest(*value)});
}

extern "C" vpiHandle vpi_put_value(vpiHandle signal, p_vpi_value value, p_vpi_time time, PLI_INT32 flags) {
  if (recording) {
    bool is_integer = value->format == vpiIntVal;
    std::string_view text = is_integer ? "" : value->value.str;
    Event event{is_integer ? Kind::PutInteger : Kind::PutText, uint8_t(value->format), uint8_t(flags)};
    event.signal = number_of(signal);
    event.value = is_integer ? value->value.integer : text.size();
    record(event, text);
  }
  return unrecorded_put_value(signal, value, time, flags);
}

#define Vtop RecordedModel
#define main cocotb_main
#include "cocotb_main.h"
#undef main

int main(int count, char** arguments) {
  Verilated::commandArgs(count, arguments);
  if (FILE* tape = open_tape("replay=", "rb")) {
    std::vector<uint64_t> starts;
    for (int each = 1; each < count; ++each) {
      if (arguments[each][0] != '+') starts.push_back(std::strtoull(arguments[each], nullptr, 10));
    }
    replay(tape, starts);
    return EXIT_SUCCESS;
  }
  recording = open_tape("record=", "wb");
  return cocotb_main(count, arguments);
}
