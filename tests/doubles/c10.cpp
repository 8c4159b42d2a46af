// The double of PyTorch's libc10: the two functions that feed its profiler. With OLD_TORCH they
// have the signatures of PyTorch 1.13.
#include "tests/doubles/c10.hpp"

namespace {

long reports = 0;

}  // namespace

void c10::reportMemoryUsageToProfiler(void*, int64_t, Total, Total, Device device) {
  reports += device.type == 1 ? 1 : 0;
}

void c10::reportOutOfMemoryToProfiler(int64_t, Total, Total, Device) { ++reports; }

extern "C" long double_profiler_reports() { return reports; }
