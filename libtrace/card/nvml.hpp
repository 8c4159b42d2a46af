// The part of NVML's interface that cutrace uses. Many toolkits lack nvml.h, so it is declared
// here, and a test holds it against the real header. Every function only reads, and returns 0 for
// success.
#pragma once

#include <cstdint>

namespace cutrace::nvml {

using Card = void*;
using Sample = void*;

inline constexpr int sm_clock = 1, memory_clock = 2, not_found = 6;
inline constexpr uint64_t is_idle = 0x1, held_by_power = 0x4,
                          held_by_heat = 0x8 | 0x20 | 0x40 | 0x80;
inline constexpr unsigned sm_activity = 2, tensor_activity = 5, dram_activity = 10;

struct Process {
  unsigned pid;
  uint64_t bytes;
  unsigned gpu_instance, compute_instance;
};

struct ProcessUse {
  unsigned pid;
  uint64_t unix_us;
  unsigned sm_percent, others[3];
};

struct ActivitySupport {
  unsigned version = 1, is_supported = 0;
};

struct Activities {
  unsigned version = 1, count = 0;
  Sample earlier = nullptr, later = nullptr;
  struct {
    unsigned id;
    int result;
    double percent;
    char* names[3];
  } metrics[1024]{};  // each release of NVML has room for more
};

// clang-format off
#define CUTRACE_NVML_FUNCTIONS(X)                                                                   \
  X(start, nvmlInit_v2)                                                                             \
  X(find_card, nvmlDeviceGetHandleByPciBusId_v2, const char*, Card*)                                \
  X(get_clock, nvmlDeviceGetClockInfo, Card, int, unsigned*)                                        \
  X(get_max_clock, nvmlDeviceGetMaxClockInfo, Card, int, unsigned*)                                 \
  X(get_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, Card, uint64_t*)                        \
  X(get_milliwatts, nvmlDeviceGetPowerUsage, Card, unsigned*)                                       \
  X(get_limit, nvmlDeviceGetEnforcedPowerLimit, Card, unsigned*)                                    \
  X(get_default_limit, nvmlDeviceGetPowerManagementDefaultLimit, Card, unsigned*)                   \
  X(get_celsius, nvmlDeviceGetTemperature, Card, int, unsigned*)                                    \
  X(get_processes, nvmlDeviceGetComputeRunningProcesses_v3, Card, unsigned*, Process*)              \
  X(get_uses, nvmlDeviceGetProcessUtilization, Card, ProcessUse*, unsigned*, uint64_t)              \
  X(get_support, nvmlGpmQueryDeviceSupport, Card, ActivitySupport*)                                 \
  X(make_sample, nvmlGpmSampleAlloc, Sample*)                                                       \
  X(free_sample, nvmlGpmSampleFree, Sample)                                                         \
  X(take_sample, nvmlGpmSampleGet, Card, Sample)                                                    \
  X(get_activities, nvmlGpmMetricsGet, Activities*)
// clang-format on

template <typename... Args>
struct Function {
  // One that this NVML lacks fails.
  int result(Args... args) const { return address != nullptr ? address(args...) : -1; }
  bool operator()(Args... args) const { return result(args...) == 0; }

  int (*address)(Args...) = nullptr;
};

struct Library {
  // False if there is no NVML, or it does not start. It is never ended or unloaded, since the
  // program may use it too.
  bool load();

#define CUTRACE_DECLARE(name, symbol, ...) Function<__VA_ARGS__> name;
  CUTRACE_NVML_FUNCTIONS(CUTRACE_DECLARE)
#undef CUTRACE_DECLARE
};

}  // namespace cutrace::nvml
