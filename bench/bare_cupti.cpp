// The floor: the least that GPU times from CUPTI can cost. It asks for kernel, copy and graph
// records, and throws them away. For the benchmark alone, through CUDA_INJECTION64_PATH.
#include <cupti.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace {

void CUPTIAPI on_request(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = size_t{1} << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *max_records = 0;
}

void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) {
  std::free(buffer);
}

void check(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  std::fprintf(stderr, "bare_cupti: CUPTI gave error %d\n", result);
  std::_Exit(1);
}

}  // namespace

extern "C" int InitializeInjection() {
  check(cuptiActivityRegisterCallbacks(on_request, on_complete));
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_GRAPH_TRACE}) {
    check(cuptiActivityEnable(kind));
  }
  return 1;
}
