// A user's own profiler plug-in for NCCL, which says that it has been started.
#include <cstdint>
#include <cstdio>

namespace {

int begin(void** context, uint64_t, int* wanted, const char*, int, int, int, void*) {
  *context = nullptr;
  *wanted = 0;
  return std::puts("own plug-in") < 0 ? 1 : 0;
}

int nothing() { return 0; }

}  // namespace

struct Plugin {
  const char* name;
  decltype(&begin) init;
  decltype(&nothing) rest[4];
};

// NOLINTNEXTLINE(readability-identifier-naming): NCCL looks for this name
extern "C" const Plugin ncclProfiler_v5{"own", begin, {nothing, nothing, nothing, nothing}};
