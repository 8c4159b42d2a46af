// The exported runtime and driver calls, for programs that are linked to them.
#include <atomic>
#include <exception>

#include "calls/spellings.hpp"
#include "hooks/binding.hpp"
#include "hooks/forward.hpp"
#include "session/session.hpp"
#include "support/hash.hpp"
#include "support/own_stack.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// Where one export leads for callers in one module. Modules can differ: a runtime may have come in
// with RTLD_LOCAL, and two majors may share a process.
struct Binding {
  uintptr_t begin = 0, end = 0;
  Target target;
  CallRoute route = nullptr;
  bool internal = false;  // the driver and NVIDIA's tools call CUDA for their own ends
  uint64_t modules = 0;   // tells the caller's and the target's from others at their addresses
  Binding* next = nullptr;
  // The value of `module_unloads` at which both were last found in place.
  std::atomic<uint64_t> checked_at{UINT64_MAX};
};

constinit std::array<std::atomic<Binding*>, spellings.size()> bindings{};

uint64_t identity_of(const Module& caller, const void* function) {
  const Module target = module_at(function);
  return hash_bytes(
      caller.path + std::string(caller.build_id) + target.path + std::string(target.build_id),
      caller.begin ^ target.begin << 1);
}

// This takes no lock that a constructor or destructor holds, since one may be waiting for this
// thread.
Binding* find_binding(size_t symbol, const Module& caller) {
  Binding* known = bindings[symbol];
  while (known != nullptr && (known->begin != caller.begin ||
                              known->modules != identity_of(caller, known->target.function))) {
    known = known->next;
  }
  return known;
}

Binding* add_binding(size_t symbol, const Module& caller) {
  void* function = definition_for(spellings[symbol], caller);
  if (function == nullptr) return nullptr;
  auto* fresh = new Binding{caller.begin,
                            caller.end,
                            {&spellings[symbol], function, false},
                            route_for(*spellings[symbol].row),
                            is_cuda_internal(caller),
                            identity_of(caller, function),
                            bindings[symbol]};
  while (!bindings[symbol].compare_exchange_weak(fresh->next, fresh)) {
  }
  return fresh;
}

// The runtime's few exports are bound together, for the same reason: a thread's first cudaFree
// often comes while a destructor waits for it.
Binding* add_bindings(size_t symbol, const Module& caller) {
  const auto is_runtimes = [](size_t of) { return spellings[of].row->type.api == Api::runtime; };
  for (size_t other = 0; other < spellings.size() && is_runtimes(symbol); ++other) {
    if (other != symbol && is_runtimes(other) && find_binding(other, caller) == nullptr) {
      add_binding(other, caller);
    }
  }
  return add_binding(symbol, caller);
}

[[gnu::noinline]] const Binding* bind(size_t symbol, const void* caller) noexcept {
  if (!inside_tracer) begin_session();
  const TracerScope scope;
  Binding* binding = nullptr;
  try {
    on_own_stack([&] {
      const uint64_t unloads = module_unloads;
      const bool is_settled = unloads_under_way <= 0;
      Module module = module_at(caller);
      if (module.end == 0) {  // generated code
        module.begin = reinterpret_cast<uintptr_t>(caller) & ~uintptr_t{0xfff};
        module.end = module.begin + 0x1000;
      }
      binding = find_binding(symbol, module);
      if (binding == nullptr) binding = add_bindings(symbol, module);
      if (binding != nullptr && is_settled) binding->checked_at = unloads;
    });
  } catch (const std::exception&) {
    return nullptr;
  }
  return binding;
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
  const uint64_t unloads = module_unloads.load(std::memory_order_acquire);
  while (binding != nullptr && (address < binding->begin || address >= binding->end ||
                                binding->checked_at.load(std::memory_order_relaxed) != unloads)) {
    binding = binding->next;
  }
  if (binding == nullptr) binding = bind(symbol, caller);
  if (binding == nullptr) return missing(*spellings[symbol].row);
  return binding->internal ? call_with(binding->target.function, words)
                           : binding->route(binding->target, words);
}

}  // namespace
}  // namespace cutrace

#define SYMBOL(symbol)                                                                \
  extern "C" [[gnu::visibility("default")]] int symbol(CUTRACE_PARAMETERS) {          \
    return cutrace::call_export(cutrace::Symbol::symbol, __builtin_return_address(0), \
                                CUTRACE_WORDS);                                       \
  }
#define CALL(name, expand, ...) expand(name)
#include "calls/calls.def"
