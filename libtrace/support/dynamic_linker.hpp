// Questions for the dynamic linker. These take its lock, which a thread that calls CUDA from a
// constructor already holds, so never call them while holding a lock of the tracer's.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace cutrace {

using DlsymFunction = void* (*)(void*, const char*);

// The C library's dlsym, never the one that libcutrace.so exports.
DlsymFunction libc_dlsym();

// Like dlsym, but leaves no message behind for the program's next dlerror().
void* find_symbol(void* handle, const char* name);

// A handle on a library that is loaded already, or null. It keeps the library loaded until it is
// released.
void* find_loaded_library(const char* path);
void release_library(void* handle);

// The function that an export of this library stands in front of.
template <typename Function>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  Function* get() {
    void* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      function = libc_dlsym()(RTLD_NEXT, name_);
      function_.store(function, std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(function);
  }

  template <typename... Args>
  auto operator()(Args... args) {
    return get()(args...);
  }

 private:
  const char* name_;
  std::atomic<void*> function_{nullptr};
};

struct Module {
  std::string path;  // empty for the program itself
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t bias = 0;                     // added to the addresses in its file
  const uint8_t* unwind_index = nullptr;  // its .eh_frame_hdr
  std::string_view build_id;              // valid while it is loaded
  uint64_t unloads = 0;                   // of any module, so far

  bool contains(const void* address) const {
    const auto value = reinterpret_cast<uintptr_t>(address);
    return begin <= value && value < end;
  }
};

// Changes whenever a module may have been unloaded.
inline constinit std::atomic<uint64_t> module_unloads{0};
// While this is not 0, a module's addresses can pass to another with no change to that count.
inline constinit std::atomic<int> unloads_under_way{0};

// The build id among the notes of a segment with that alignment, or "".
std::string_view build_id_in(std::string_view notes, size_t alignment);

// The module that holds an address. Its range is empty if none does.
Module module_at(const void* address);

inline Module own_module() { return module_at(reinterpret_cast<const void*>(&libc_dlsym)); }

// The path of the first loaded module whose file name starts with `prefix`, or "".
std::string loaded_module_named(std::string_view prefix);

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// The driver and NVIDIA's tools, whose own calls are not the program's.
bool is_cuda_internal(const Module& module);

// 13 for "/usr/lib/libcupti.so.13.0"; 0 if the name carries no version.
int library_major(std::string_view path);

}  // namespace cutrace
