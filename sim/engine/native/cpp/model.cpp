// Wraps one Verilated module, so that any number of copies can be made and stepped.
#include "model.h"

#include <memory>

#include "Vtop.h"
#include "ports.h"  // Generated. FOR_EACH_PORT(X) applies X to each port's name.
#include "verilated.h"
#include "verilated_syms.h"
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

namespace {

// A context holds a model's scopes by name, so each copy has its own.
struct Context : VerilatedContext {
  Context() {
    threads(1);
    traceEverOn(VM_TRACE);
  }
};

struct Copy {
  Context context;
  Vtop top{&context, ""};
#if VM_TRACE
  VerilatedFstC trace;
  uint64_t trace_start = 0, trace_stop = 0, period = 0;
#endif
};

}  // namespace

DOJIX_EXPORT Copy* dojix_create() {
  return guarded([] { return new Copy; });
}

DOJIX_EXPORT void dojix_destroy(Copy* copy) {
  Verilated::threadContextp(&copy->context);  // A scope leaves whichever context is the thread's.
#if VM_TRACE
  guarded([&] { copy->trace.close(); });
#endif
  delete copy;
}

DOJIX_EXPORT void dojix_ports(Copy* copy, void** addresses) {
#define STORE_ADDRESS(name) *addresses++ = &copy->top.name;
  FOR_EACH_PORT(STORE_ADDRESS)
}

DOJIX_EXPORT void* dojix_memory(Copy* copy, const char* instance, const char* name) {
  const VerilatedScope* scope = copy->context.scopeFind(instance);
  const VerilatedVar* memory = scope ? scope->varFind(name) : nullptr;
  return memory ? memory->datap() : nullptr;
}

static bool tick(Copy* copy, [[maybe_unused]] uint64_t cycle) {
  Vtop& top = copy->top;
#if VM_TRACE
  // The inputs are drawn as changing at the last rising edge, as the outputs that drive them did.
  const bool traced = copy->trace_start <= cycle && cycle < copy->trace_stop;
  if (traced) {
    top.eval();
    copy->trace.dump(cycle * copy->period);
  }
#endif
  top.clk = 0;
  top.eval();
#if VM_TRACE
  if (traced) copy->trace.dump(cycle * copy->period + copy->period / 2);
#endif
  top.clk = 1;
  top.eval();
  return true;
}

DOJIX_EXPORT bool dojix_tick(Copy* copy, uint64_t cycle) {
  return guarded([&] { return tick(copy, cycle); });
}

#if VM_TRACE
DOJIX_EXPORT bool dojix_trace(Copy* copy, const char* path, uint64_t start, uint64_t stop, uint64_t period) {
  Verilated::threadContextp(&copy->context);
  copy->trace_start = start;
  copy->trace_stop = stop;
  copy->period = period;
  return guarded([&] {
    copy->top.trace(&copy->trace, 99);
    copy->trace.open(path);
    return copy->trace.isOpen();
  });
}
#endif
