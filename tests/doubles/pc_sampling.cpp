// The double of CUPTI's PC sampling. It samples nothing: each context gives the records that a test
// has put in DOUBLE_SAMPLES, half at its first poll and the rest as it ends. Each is the words
// "function offset reason samples". Lines come from the real CUPTI, which needs no GPU for that.
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <dlfcn.h>

#include <cstring>
#include <deque>
#include <map>
#include <sstream>
#include <vector>

#include "tests/doubles/tools.hpp"

using namespace doubles;

namespace {

constexpr uint64_t the_crc = 77;
constexpr uint32_t first_index = 100;
const std::vector<std::string> reasons{"long_scoreboard", "long_scoreboard_not_issued", "barrier",
                                       "selected", "of_a_newer_gpu"};

struct Sampled {
  std::string function, reason;
  uint64_t offset = 0;
  uint32_t samples = 0;
};

struct Sampling {
  CUpti_PCSamplingData* buffer = nullptr;
  std::deque<Sampled> first, rest;
};

std::map<CUcontext, Sampling>& contexts() {
  static auto* const all = new std::map<CUcontext, Sampling>;
  return *all;
}

// Few at a time, so that one poll needs several calls.
void fill(CUpti_PCSamplingData& data, std::deque<Sampled>& records, size_t most) {
  data.droppedSamples = 0;
  for (data.totalNumPcs = 0; data.totalNumPcs < most && !records.empty(); records.pop_front()) {
    CUpti_PCSamplingPCData& place = data.pPcData[data.totalNumPcs++];
    const Sampled& record = records.front();
    const auto index = std::ranges::find(reasons, record.reason) - reasons.begin();
    place.cubinCrc = the_crc;
    place.pcOffset = record.offset;
    place.functionName = strdup(record.function.c_str());
    place.stallReasonCount = 1;
    place.stallReason[0] = {first_index + static_cast<uint32_t>(index), record.samples};
  }
  data.remainingNumPcs = records.size();
}

}  // namespace

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* given) {
  if (const long long refusal = setting("DOUBLE_SAMPLING_REFUSAL"))
    return static_cast<CUptiResult>(refusal);
  if (contexts().contains(given->ctx)) std::abort();
  Sampling& sampling = contexts()[given->ctx];
  const char* records = std::getenv("DOUBLE_SAMPLES");
  std::istringstream words(records != nullptr ? records : "");
  for (Sampled one; words >> one.function >> one.offset >> one.reason >> one.samples;) {
    sampling.rest.push_back({one.function, one.reason, one.offset, one.samples - one.samples / 2});
    one.samples /= 2;
    sampling.first.push_back(one);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* given) {
  *given->numStallReasons = reasons.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* given) {
  for (uint32_t i = 0; i < given->numStallReasons; ++i) {
    given->stallReasonIndex[i] = first_index + i;
    std::snprintf(given->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE,
                  "smsp__pcsamp_warps_issue_stalled_%s", reasons.at(i).c_str());
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* given) {
  for (size_t i = 0; i < given->numAttributes; ++i) {
    const CUpti_PCSamplingConfigurationInfo& one = given->pPCSamplingConfigurationInfo[i];
    if (one.attributeType != CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
      continue;
    contexts().at(given->ctx).buffer = static_cast<CUpti_PCSamplingData*>(
        one.attributeData.samplingDataBufferData.samplingDataBuffer);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* given) {
  fill(*static_cast<CUpti_PCSamplingData*>(given->pcSamplingData), contexts().at(given->ctx).first,
       2);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* given) {
  Sampling& sampling = contexts().at(given->ctx);
  fill(*sampling.buffer, sampling.rest, sampling.buffer->collectNumPcs);
  sampling.buffer->droppedSamples = static_cast<uint64_t>(setting("DOUBLE_DROPPED_SAMPLES"));
  contexts().erase(given->ctx);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* given) {
  given->cubinCrc = the_crc;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* given) {
  void* real = dlopen(std::getenv("DOUBLE_REAL_CUPTI"), RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND);
  using Function = decltype(&cuptiGetSassToSourceCorrelation);
  return reinterpret_cast<Function>(dlsym(real, "cuptiGetSassToSourceCorrelation"))(given);
}
