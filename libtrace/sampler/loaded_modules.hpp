// Finds modules without the dynamic linker's lock, the way a debugger does. Any of them may be
// unloaded meanwhile, so its list and their headers are read through the kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stacks/memory_reader.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

class LoadedModules {
 public:
  // Null if none holds the address. Valid until the next call. Nothing that it points to in the
  // module may be read in place.
  const Module* at(uintptr_t address, uint64_t now_ns);
  // Call it when a module may have been unloaded.
  void forget() { listed_.clear(); }

 private:
  struct Listed {
    uintptr_t bias = 0, name = 0, dynamic = 0;
    bool is_program = false;
    std::optional<Module> module{};  // once it has been asked for
    std::string build_id{};
  };

  void list();
  Listed* find(uintptr_t address);
  Module describe(Listed& listed);
  template <typename T>
  bool fetch(uintptr_t address, T& value);

  MemoryReader memory_;
  std::vector<Listed> listed_;  // by bias
  uint64_t listed_ns_ = 0;
};

}  // namespace cutrace
