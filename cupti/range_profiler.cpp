#include "cupti/range_profiler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

// Zeroed parameters that know their own size.
#define PARAMETERS(name)                                       \
  [] {                                                         \
    CUpti_##name##_Params parameters{};                        \
    parameters.structSize = CUpti_##name##_Params_STRUCT_SIZE; \
    return parameters;                                         \
  }()

namespace cutrace {
namespace {

// These are read too, but not kept. Their ratio is the number of SMs that CUPTI averages over.
enum Helper : size_t { all_sms_cycles = counter_kinds, one_sms_cycles, metric_kinds };
constexpr const char* helper_metrics[] = {"sm__cycles_elapsed.sum", "sm__cycles_elapsed.avg"};

}  // namespace

RangeProfiler::RangeProfiler(const CuptiApi& api) : CounterCalls(api) {
  address_of("cuptiRangeProfilerEnable");
}

void* RangeProfiler::new_host(const char* chip, const std::vector<uint8_t>& availability,
                              std::vector<const char*> metrics) const {
  auto start = PARAMETERS(Profiler_Host_Initialize);
  start.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  start.pChipName = chip;
  start.pCounterAvailabilityImage = availability.data();
  auto add = PARAMETERS(Profiler_Host_ConfigAddMetrics);
  add.pHostObject = call("cuptiProfilerHostInitialize", start).pHostObject;
  add.ppMetricNames = metrics.data();
  add.numMetrics = metrics.size();
  if (try_call("cuptiProfilerHostConfigAddMetrics", add) == CUPTI_SUCCESS) return add.pHostObject;
  delete_host(add.pHostObject);
  return nullptr;
}

void RangeProfiler::delete_host(void* host) const {
  auto end = PARAMETERS(Profiler_Host_Deinitialize);
  end.pHostObject = static_cast<CUpti_Profiler_Host_Object*>(host);
  try_call("cuptiProfilerHostDeinitialize", end);
}

RangeProfiler::Plan RangeProfiler::make_plan(CUcontext context, int device) const {
  Plan plan;
  auto chip = PARAMETERS(Device_GetChipName);
  chip.deviceIndex = static_cast<size_t>(device);
  auto available = PARAMETERS(Profiler_GetCounterAvailability);
  available.ctx = context;
  available = call("cuptiProfilerGetCounterAvailability", available);
  plan.availability.resize(available.counterAvailabilityImageSize);
  available.pCounterAvailabilityImage = plan.availability.data();
  call("cuptiProfilerGetCounterAvailability", available);

  const char* name = call("cuptiDeviceGetChipName", chip).pChipName;

  // A GPU may lack some: one that shares the host's memory has no DRAM. Each is tried alone, since
  // a failure spoils the host object. They are then added at once, for a third of the passes.
  for (size_t counter = 0; counter < metric_kinds; ++counter) {
    const char* metric = counter < counter_kinds ? counter_metrics[counter]
                                                 : helper_metrics[counter - counter_kinds];
    void* trial = new_host(name, plan.availability, {metric});
    if (trial == nullptr) continue;
    delete_host(trial);
    plan.counters.push_back(counter);
    plan.metrics.push_back(metric);
  }
  if (!plan.metrics.empty()) plan.host = new_host(name, plan.availability, plan.metrics);
  if (plan.host == nullptr) throw CuptiUnavailable(fix_for(CUPTI_ERROR_NOT_SUPPORTED));
  auto* host = static_cast<CUpti_Profiler_Host_Object*>(plan.host);

  auto size = PARAMETERS(Profiler_Host_GetConfigImageSize);
  size.pHostObject = host;
  plan.config.resize(call("cuptiProfilerHostGetConfigImageSize", size).configImageSize);
  auto config = PARAMETERS(Profiler_Host_GetConfigImage);
  config.pHostObject = host;
  config.configImageSize = plan.config.size();
  config.pConfigImage = plan.config.data();
  call("cuptiProfilerHostGetConfigImage", config);
  return plan;
}

void RangeProfiler::begin(CUcontext context, int device) {
  if (!has_started_) call("cuptiProfilerInitialize", PARAMETERS(Profiler_Initialize));
  has_started_ = true;
  if (!plans_.contains(device)) plans_.emplace(device, make_plan(context, device));
  plan_ = &plans_.at(device);
  auto enable = PARAMETERS(RangeProfiler_Enable);
  enable.ctx = context;
  auto* profiler = call("cuptiRangeProfilerEnable", enable).pRangeProfilerObject;
  profiler_ = profiler;

  auto size = PARAMETERS(RangeProfiler_GetCounterDataSize);
  size.pRangeProfilerObject = profiler;
  size.pMetricNames = plan_->metrics.data();
  size.numMetrics = plan_->metrics.size();
  size.maxNumOfRanges = size.maxNumRangeTreeNodes = 1;
  image_.assign(call("cuptiRangeProfilerGetCounterDataSize", size).counterDataSize, 0);
  auto blank = PARAMETERS(RangeProfiler_CounterDataImage_Initialize);
  blank.pRangeProfilerObject = profiler;
  blank.counterDataSize = image_.size();
  blank.pCounterData = image_.data();
  call("cuptiRangeProfilerCounterDataImageInitialize", blank);

  auto config = PARAMETERS(RangeProfiler_SetConfig);
  config.pRangeProfilerObject = profiler;
  config.configSize = plan_->config.size();
  config.pConfig = plan_->config.data();
  config.counterDataImageSize = image_.size();
  config.pCounterDataImage = image_.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = CUPTI_KernelReplay;
  config.maxRangesPerPass = 1;
  config.numNestingLevels = config.minNestingLevel = config.targetNestingLevel = 1;
  call("cuptiRangeProfilerSetConfig", config);
  auto start = PARAMETERS(RangeProfiler_Start);
  start.pRangeProfilerObject = profiler;
  call("cuptiRangeProfilerStart", start);
}

CounterValues RangeProfiler::end(uint32_t green_multiprocessors) {
  auto stop = PARAMETERS(RangeProfiler_Stop);
  auto decode = PARAMETERS(RangeProfiler_DecodeData);
  stop.pRangeProfilerObject = decode.pRangeProfilerObject =
      static_cast<CUpti_RangeProfiler_Object*>(profiler_);
  call("cuptiRangeProfilerStop", stop);
  call("cuptiRangeProfilerDecodeData", decode);
  auto info = PARAMETERS(RangeProfiler_GetCounterDataInfo);
  info.pCounterDataImage = image_.data();
  info.counterDataImageSize = image_.size();
  if (call("cuptiRangeProfilerGetCounterDataInfo", info).numTotalRanges == 0) {
    throw CuptiUnavailable("the driver counted nothing for it: " +
                           fix_for(CUPTI_ERROR_NOT_SUPPORTED));
  }

  std::vector<double> read(plan_->metrics.size());
  auto evaluate = PARAMETERS(Profiler_Host_EvaluateToGpuValues);
  evaluate.pHostObject = static_cast<CUpti_Profiler_Host_Object*>(plan_->host);
  evaluate.pCounterDataImage = image_.data();
  evaluate.counterDataImageSize = image_.size();
  evaluate.ppMetricNames = plan_->metrics.data();
  evaluate.numMetrics = read.size();
  evaluate.pMetricValues = read.data();
  call("cuptiProfilerHostEvaluateToGpuValues", evaluate);
  release();
  std::array<double, metric_kinds> readings{};
  readings.fill(std::nan(""));
  for (size_t i = 0; i < read.size(); ++i) readings[plan_->counters[i]] = read[i];
  // CUPTI 13.0 averages over the whole GPU, and Nsight Compute over a green context's own SMs.
  if (green_multiprocessors > 0) {
    readings[counter_compute] *=
        readings[all_sms_cycles] / readings[one_sms_cycles] / green_multiprocessors;
  }
  CounterValues values;
  std::copy_n(readings.begin(), counter_kinds, values.begin());
  return values;
}

void RangeProfiler::release() {
  auto disable = PARAMETERS(RangeProfiler_Disable);
  disable.pRangeProfilerObject =
      static_cast<CUpti_RangeProfiler_Object*>(std::exchange(profiler_, nullptr));
  if (disable.pRangeProfilerObject != nullptr) try_call("cuptiRangeProfilerDisable", disable);
}

}  // namespace cutrace

#else

cutrace::RangeProfiler::RangeProfiler(const CuptiApi& api) : CounterCalls(api) {
  throw CuptiUnavailable(
      "cutrace was built with a CUDA older than 12.6; build it with a newer one");
}
void cutrace::RangeProfiler::begin(CUcontext, int) {}
cutrace::CounterValues cutrace::RangeProfiler::end(uint32_t) { return {}; }
void cutrace::RangeProfiler::release() {}

#endif
