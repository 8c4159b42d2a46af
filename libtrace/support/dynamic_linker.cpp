#include "support/dynamic_linker.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <span>

#include "support/no_fork.hpp"
#include "support/own_stack.hpp"

namespace cutrace {
namespace {

// All but the path, since nothing may throw while the dynamic linker's lock is held.
void describe(const dl_phdr_info& info, Module& module) {
  module.bias = info.dlpi_addr;
  module.unloads = info.dlpi_subs;
  for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const uintptr_t address = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_EH_FRAME) {
      module.unwind_index = reinterpret_cast<const uint8_t*>(address);
    } else if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      module.build_id =
          build_id_in({reinterpret_cast<const char*>(address), segment.p_memsz}, segment.p_align);
    }
  }
}

template <typename Matches>
Module find_module(Matches matches) {
  struct Search {
    Matches& matches;
    const char* path = "";
    Module module{};
  } search{matches};
  const NoFork no_fork;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        uintptr_t begin = UINTPTR_MAX;
        uintptr_t end = 0;
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          begin = std::min<uintptr_t>(begin, info->dlpi_addr + segment.p_vaddr);
          end = std::max<uintptr_t>(end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
        }
        auto& found = *static_cast<Search*>(data);
        const char* path = info->dlpi_name != nullptr ? info->dlpi_name : "";
        if (!found.matches(path, begin, end)) return 0;
        found.path = path;
        found.module.begin = begin;
        found.module.end = end;
        describe(*info, found.module);
        return 1;
      },
      &search);
  search.module.path = search.path;
  return search.module;
}

// dlerror() translates its message, under the locale's lock.
void clear_error() {
  const NoFork no_fork;
  dlerror();
}

}  // namespace

// A sanitizer's runtime calls dlsym before it can serve any function that it intercepts, the guard
// of a static included. So this uses a constant-initialised atomic and dlvsym, and nothing else.
DlsymFunction libc_dlsym() {
  static constinit std::atomic<void*> cached{nullptr};
  void* function = cached.load(std::memory_order_relaxed);
  if (function == nullptr) {
#if defined(__x86_64__)
    function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#elif defined(__aarch64__)
    function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#else
#error "cutrace supports x86-64 and aarch64"
#endif
    cached.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<DlsymFunction>(function);
}

void* find_symbol(void* handle, const char* name) {
  void* symbol = nullptr;
  on_own_stack([&] {
    symbol = libc_dlsym()(handle, name);
    if (symbol == nullptr) clear_error();
  });
  return symbol;
}

void* find_loaded_library(const char* path) {
  void* handle = nullptr;
  on_own_stack([&] {
    const NoFork no_fork;
    handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) clear_error();
  });
  return handle;
}

void release_library(void* handle) {
  on_own_stack([&] {
    const NoFork no_fork;
    static constinit NextFunction<int(void*)> close("dlclose");
    close(handle);
  });
}

std::string_view build_id_in(std::string_view notes, size_t alignment) {
  const size_t unit = alignment == 8 ? 8 : 4;
  const auto padded = [&](size_t bytes) { return (bytes + unit - 1) / unit * unit; };
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof note <= notes.size();) {
    notes.copy(reinterpret_cast<char*>(&note), sizeof note, at);
    const size_t content = padded(at + sizeof note + note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU") {
      return notes.substr(content, note.n_descsz);
    }
    at = padded(content + note.n_descsz);
  }
  return {};
}

Module module_at(const void* address) {
  const auto value = reinterpret_cast<uintptr_t>(address);
  return find_module([&](std::string_view, uintptr_t begin, uintptr_t end) {
    return begin <= value && value < end;
  });
}

std::string loaded_module_named(std::string_view prefix) {
  return find_module([&](std::string_view path, uintptr_t, uintptr_t) {
           return file_name(path).starts_with(prefix);
         })
      .path;
}

bool is_cuda_internal(const Module& module) {
  static constexpr std::string_view prefixes[] = {
      "libcuda.",      "libcupti",          "libcudadebugger",   "libnvperf",
      "libsanitizer-", "libToolsInjection", "libcuda-injection", "libInterceptorInjection"};
  return std::any_of(std::begin(prefixes), std::end(prefixes), [&](std::string_view prefix) {
    return file_name(module.path).starts_with(prefix);
  });
}

int library_major(std::string_view path) {
  const std::string_view name = file_name(path);
  const size_t suffix = name.find(".so.");
  int major = 0;
  if (suffix != std::string_view::npos) {
    std::from_chars(name.data() + suffix + 4, name.data() + name.size(), major);
  }
  return major;
}

}  // namespace cutrace
