#include "support/dynamic_linker.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <charconv>

namespace cutrace {
namespace {

template <typename Matches>
Module find_module(Matches matches) {
  struct Search {
    Matches& matches;
    const char* path = "";
    uintptr_t begin = 0, end = 0;
  } search{matches};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        uintptr_t begin = UINTPTR_MAX;
        uintptr_t end = 0;
        for (int i = 0; i < info->dlpi_phnum; ++i) {
          const auto& segment = info->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD) continue;
          begin = std::min<uintptr_t>(begin, info->dlpi_addr + segment.p_vaddr);
          end = std::max<uintptr_t>(end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
        }
        auto& found = *static_cast<Search*>(data);
        const char* path = info->dlpi_name != nullptr ? info->dlpi_name : "";
        if (!found.matches(path, begin, end)) return 0;
        found.path = path;
        found.begin = begin;
        found.end = end;
        return 1;
      },
      &search);
  return {search.path, search.begin, search.end};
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
  void* symbol = libc_dlsym()(handle, name);
  if (symbol == nullptr) dlerror();
  return symbol;
}

void* find_loaded_library(const char* path) {
  void* handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) dlerror();
  return handle;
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
