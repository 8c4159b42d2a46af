// The least that timing calls by interposition can cost: it hooks the driver's launch, sync and
// allocation calls, and reads the cycle counter twice. For the benchmark alone.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "calls/target.hpp"
#include "support/clock.hpp"

namespace {

using cutrace::call_with;

constexpr std::string_view hooked[] = {"cuLaunchKernel", "cuLaunchKernelEx",    "cuGraphLaunch",
                                       "cuMemAlloc",     "cuStreamSynchronize", "cuMemFree"};

// Each call has a form for each kind of default stream.
std::array<void*, 2 * std::size(hooked)> real{};
void* real_get_proc_address = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local volatile uint64_t last_cycles = 0;

template <size_t Index>
int timed(CUTRACE_PARAMETERS) {
  const uint64_t start = cutrace::read_cycles();
  const int result = call_with(real[Index], CUTRACE_WORDS);
  last_cycles = cutrace::read_cycles() - start;
  return result;
}

template <size_t... Index>
void* hook_at(size_t index, std::index_sequence<Index...>) {
  return std::array{reinterpret_cast<void*>(timed<Index>)...}[index];
}

int get_proc_address(const char* name, void** function, int version, uint64_t flags, void* status) {
  const int result = reinterpret_cast<decltype(&get_proc_address)>(real_get_proc_address)(
      name, function, version, flags, status);
  if (result != 0) return result;
  if (*function == real_get_proc_address) *function = reinterpret_cast<void*>(get_proc_address);
  for (size_t i = 0; i < std::size(hooked); ++i) {
    if (hooked[i] != name) continue;
    const size_t index = 2 * i + (flags == 2 ? 1 : 0);
    real[index] = std::exchange(*function, hook_at(index, std::make_index_sequence<real.size()>()));
  }
  return result;
}

}  // namespace

// Built optimised, so that every other look-up leaves by a tail call.
extern "C" void* dlsym(void* handle, const char* name) noexcept {
  static decltype(&dlsym) next = nullptr;
  for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (next == nullptr)
      next = reinterpret_cast<decltype(next)>(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  if (std::string_view(name) != "cuGetProcAddress_v2") return next(handle, name);
  real_get_proc_address = next(handle, name);
  return real_get_proc_address != nullptr ? reinterpret_cast<void*>(get_proc_address) : nullptr;
}
