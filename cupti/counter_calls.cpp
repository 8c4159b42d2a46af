#include "cupti/counter_calls.hpp"

#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

std::string fix_for(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return "this user may not read the GPU's counters; run as root (in a container, with "
             "SYS_ADMIN), or have the driver loaded with NVreg_RestrictProfilingToAdminUsers=0";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool holds the counters; end it, or pause DCGM with dcgmi profile --pause";
    case CUPTI_ERROR_INVALID_CONTEXT:
      return "this CUPTI cannot count in that kind of context; use an ordinary one";
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_INVALID_CHIP_NAME:
      return "this GPU or context has no counters that this CUPTI can read; use an ordinary "
             "context on a whole GPU, and the CUPTI of the driver's CUDA version";
    default:
      return "check that no other profiler or DCGM holds the counters, that the GPU has free "
             "memory, and that libnvperf_host.so is beside libcupti";
  }
}

}  // namespace

void* CounterCalls::address_of(const char* function) const {
  if (void* address = find_symbol(api_.library, function)) return address;
  throw CuptiUnavailable(api_.path + " has no " + function +
                         "; set CUTRACE_CUPTI to the libcupti of CUDA 12.6 or later");
}

void CounterCalls::fail(const char* function, CUptiResult result) const {
  throw CuptiUnavailable(function + (" gave " + api_.name_of(result)) + ": " + fix_for(result));
}

}  // namespace cutrace
