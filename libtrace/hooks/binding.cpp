#include "hooks/binding.hpp"

#include <dlfcn.h>

namespace cutrace {
namespace {

void* defined_under(const std::string& path, const char* symbol) {
  void* handle = path.empty() ? nullptr : find_loaded_library(path.c_str());
  if (handle == nullptr) return nullptr;
  void* function = find_symbol(handle, symbol);
  release_library(handle);
  return own_module().contains(function) ? nullptr : function;
}

// The runtime's symbols are versioned by its major, so a caller never binds to another major's.
bool are_different_runtimes(void* a, void* b) {
  const std::string first = module_at(a).path;
  const std::string second = module_at(b).path;
  return file_name(first).starts_with("libcudart") && file_name(second).starts_with("libcudart") &&
         library_major(first) != library_major(second);
}

}  // namespace

void* visible_definition(const Spelling& spelling, const Module& caller) {
  void* global = find_symbol(RTLD_NEXT, spelling.symbol.data());
  void* local = defined_under(caller.path, spelling.symbol.data());
  if (global == nullptr) return local;
  return local != nullptr && are_different_runtimes(global, local) ? local : global;
}

void* lasting_definition(const char* symbol, const void* caller, std::string_view library) {
  void* function = find_symbol(RTLD_NEXT, symbol);
  if (function == nullptr) function = defined_under(module_at(caller).path, symbol);
  if (function == nullptr) function = defined_under(loaded_module_named(library), symbol);
  if (function != nullptr) find_loaded_library(module_at(function).path.c_str());
  return function;
}

void* definition_for(const Spelling& spelling, const Module& caller) {
  void* function = visible_definition(spelling, caller);
  if (function == nullptr) {
    const CallRow& row = *spelling.row;
    const char* library = row.effect == Effect::claim_cupti ? "libcupti"
                          : row.type.api == Api::runtime    ? "libcudart"
                                                            : "libcuda.";
    function = defined_under(loaded_module_named(library), spelling.symbol.data());
  }
  return function;
}

}  // namespace cutrace
