// The exported runtime and driver calls, for programs that are linked to them.
#include <atomic>
#include <exception>

#include "interpose/binding.hpp"
#include "interpose/forward.hpp"
#include "record/spellings.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// Where one export leads for callers in one module. Modules can differ: a runtime may have come in
// with RTLD_LOCAL, and two majors may share a process.
struct Binding {
  uintptr_t begin = 0, end = 0;
  Target target;
  bool internal = false;
  const Binding* next = nullptr;
};

constinit std::array<std::atomic<const Binding*>, spellings.size()> bindings{};

[[gnu::noinline]] const Binding* bind(size_t symbol, const void* caller) noexcept {
  const TracerScope scope;
  try {
    Module module = module_at(caller);
    if (module.end == 0) {  // generated code
      module.begin = reinterpret_cast<uintptr_t>(caller) & ~uintptr_t{0xfff};
      module.end = module.begin + 0x1000;
    }
    void* function = definition_for(spellings[symbol], module);
    if (function == nullptr) return nullptr;
    auto* binding = new Binding{module.begin,
                                module.end,
                                {&spellings[symbol], function, false},
                                is_cuda_internal(module),
                                bindings[symbol].load()};
    while (!bindings[symbol].compare_exchange_weak(binding->next, binding)) {
    }
    return binding;
  } catch (const std::exception&) {
    return nullptr;
  }
}

// Only a weak reference gets here: any other would have failed to link.
int missing(const CallRow& row) {
  constexpr int not_found = 500;  // in the runtime and the driver alike
  constexpr int cupti_not_initialized = 15;
  return row.effect == Effect::claim_cupti ? cupti_not_initialized : not_found;
}

[[gnu::noinline]] int call_export(Symbol which, const void* caller, const Words& words) {
  const auto symbol = static_cast<size_t>(which);
  const auto address = reinterpret_cast<uintptr_t>(caller);
  const Binding* binding = bindings[symbol].load(std::memory_order_acquire);
  while (binding != nullptr && (address < binding->begin || address >= binding->end)) {
    binding = binding->next;
  }
  if (binding == nullptr) binding = bind(symbol, caller);
  if (binding == nullptr) return missing(*spellings[symbol].row);
  return binding->internal ? call_with(binding->target.function, words)
                           : forward(binding->target, words);
}

}  // namespace
}  // namespace cutrace

#define SYMBOL(symbol)                                                                \
  extern "C" [[gnu::visibility("default")]] int symbol(CUTRACE_PARAMETERS) {          \
    return cutrace::call_export(cutrace::Symbol::symbol, __builtin_return_address(0), \
                                CUTRACE_WORDS);                                       \
  }
#define CALL(name, expand, ...) expand(name)
#include "record/calls.def"
