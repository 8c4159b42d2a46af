// The double of CUPTI's range profiler. It checks the order of the calls, and gives the values that
// a test has put in DOUBLE_<metric's first part>, such as DOUBLE_lts__throughput. It counts
// nothing.
#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <string>
#include <utility>

#include "tests/doubles/tools.hpp"

using namespace doubles;

namespace {

enum class Stage { off, enabled, configured, started, stopped, decoded };
Stage stage = Stage::off;
bool host_is_used = false;  // the real one is the worse for a second set of metrics

CUptiResult advance(Stage from, Stage to) {
  if (stage != from) std::abort();
  stage = to;
  return CUPTI_SUCCESS;
}

long long value_of(const std::string& metric) {
  return setting(("DOUBLE_" + metric.substr(0, metric.find('.'))).c_str(), 10);
}

}  // namespace

#define ANSWERS(function, Name, ...)                                    \
  CUptiResult function([[maybe_unused]] CUpti_##Name##_Params* given) { \
    __VA_ARGS__;                                                        \
    return CUPTI_SUCCESS;                                               \
  }

// clang-format off
ANSWERS(cuptiProfilerInitialize, Profiler_Initialize)
ANSWERS(cuptiDeviceGetChipName, Device_GetChipName, given->pChipName = "DOUBLE")
ANSWERS(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability,
        given->counterAvailabilityImageSize = 8)
ANSWERS(cuptiProfilerHostInitialize, Profiler_Host_Initialize,
        given->pHostObject = reinterpret_cast<CUpti_Profiler_Host_Object*>(&host_is_used))
ANSWERS(cuptiProfilerHostDeinitialize, Profiler_Host_Deinitialize, host_is_used = false)
ANSWERS(cuptiProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics,
        if (std::exchange(host_is_used, true)) return CUPTI_ERROR_UNKNOWN;
        if (value_of(given->ppMetricNames[0]) < 0) return CUPTI_ERROR_INVALID_METRIC_NAME)
ANSWERS(cuptiProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize,
        given->configImageSize = 8)
ANSWERS(cuptiProfilerHostGetConfigImage, Profiler_Host_GetConfigImage)
ANSWERS(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize,
        given->counterDataSize = 8)
ANSWERS(cuptiRangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize)
ANSWERS(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig,
        advance(Stage::enabled, Stage::configured))
ANSWERS(cuptiRangeProfilerStop, RangeProfiler_Stop, advance(Stage::started, Stage::stopped))
ANSWERS(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData,
        advance(Stage::stopped, Stage::decoded))
ANSWERS(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo,
        given->numTotalRanges = stage == Stage::decoded ? 1 : 0)
ANSWERS(cuptiRangeProfilerDisable, RangeProfiler_Disable, stage = Stage::off)
// clang-format on

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* given) {
  given->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(&stage);
  return advance(Stage::off, Stage::enabled);
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params*) {
  if (const long long refusal = setting("DOUBLE_COUNTERS_REFUSAL"))
    return static_cast<CUptiResult>(refusal);
  return advance(Stage::configured, Stage::started);
}

// Each launch has ten times the cycles of the one before, up to the fourth.
CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* given) {
  static double scale = 1;
  for (size_t i = 0; i < given->numMetrics; ++i) {
    const std::string metric = given->ppMetricNames[i];
    given->pMetricValues[i] =
        static_cast<double>(value_of(metric)) * (metric.starts_with("gpc") ? scale : 1);
  }
  scale = std::min(10 * scale, 1000.0);
  return CUPTI_SUCCESS;
}
#endif
