#include "cupti/context_sampler.hpp"

#include <algorithm>
#include <span>

namespace cutrace {
namespace {

// Each SM is sampled once in 2^17 cycles, which gives a large GPU 2,000 samples a millisecond.
constexpr uint32_t period_bits = 17;
constexpr size_t instructions_in_buffer = 16'384;

// Zeroed parameters for that context, which know their own size.
#define FOR_CONTEXT(name) \
  for_context<CUpti_PCSampling##name##Params>(CUpti_PCSampling##name##ParamsSize, context_)

template <typename Parameters>
Parameters for_context(size_t size, CUcontext context) {
  Parameters parameters{};
  parameters.size = size;
  parameters.ctx = context;
  return parameters;
}

// CUPTI also lists totals, and for each reason a part of it that ends in _not_issued.
std::optional<size_t> reason_named(std::string_view name) {
  constexpr std::string_view start = "smsp__pcsamp_warps_issue_stalled_";
  if (!name.starts_with(start) || name.ends_with("_not_issued")) return std::nullopt;
  const auto* known =
      std::ranges::find(stall_reasons, name.substr(start.size()), &StallReason::name);
  return std::min(static_cast<size_t>(known - stall_reasons), std::size(stall_reasons) - 1);
}

}  // namespace

void ContextSampler::Buffer::make_room(size_t reasons) {
  instructions.resize(instructions_in_buffer);
  stalls.resize(instructions_in_buffer * reasons);
  for (size_t i = 0; i < instructions.size(); ++i) {
    instructions[i].size = sizeof instructions[i];
    instructions[i].stallReason = &stalls[i * reasons];
  }
  data.size = sizeof data;
  data.collectNumPcs = instructions.size();
  data.pPcData = instructions.data();
}

ContextSampler::ContextSampler(const CuptiApi& api, CUcontext context)
    : CounterCalls(api), context_(context) {
  call("cuptiPCSamplingEnable", FOR_CONTEXT(Enable));
  try {
    learn_reasons();
    configure();
  } catch (...) {
    auto disable = FOR_CONTEXT(Disable);
    try_call("cuptiPCSamplingDisable", disable);
    throw;
  }
}

void ContextSampler::learn_reasons() {
  size_t count = 0;
  auto how_many = FOR_CONTEXT(GetNumStallReasons);
  how_many.numStallReasons = &count;
  call("cuptiPCSamplingGetNumStallReasons", how_many);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> names(count);
  std::vector<char*> places;
  places.reserve(count);
  for (auto& name : names) places.push_back(name.data());
  indices_.resize(count);
  auto which = FOR_CONTEXT(GetStallReasons);
  which.numStallReasons = count;
  which.stallReasonIndex = indices_.data();
  which.stallReasons = places.data();
  call("cuptiPCSamplingGetStallReasons", which);
  for (size_t i = 0; i < count; ++i) {
    if (const auto reason = reason_named(places[i])) reasons_[indices_[i]] = *reason;
  }
  if (reasons_.empty()) {
    throw CuptiUnavailable(api_.path +
                           " has no stall reasons for this GPU; set CUTRACE_CUPTI to "
                           "the libcupti of the driver's CUDA version");
  }
}

void ContextSampler::configure() {
  cuptis_.make_room(indices_.size());
  own_.make_room(indices_.size());
  std::array<CUpti_PCSamplingConfigurationInfo, 4> all{};
  all[0].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON;
  all[0].attributeData.stallReasonData = {indices_.size(), indices_.data()};
  all[1].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER;
  all[1].attributeData.samplingDataBufferData = {&cuptis_.data};
  all[2].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD;
  all[2].attributeData.samplingPeriodData = {period_bits};
  all[3].attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE;
  all[3].attributeData.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  auto settings = FOR_CONTEXT(ConfigurationInfo);
  settings.numAttributes = all.size();
  settings.pPCSamplingConfigurationInfo = all.data();
  call("cuptiPCSamplingSetConfigurationAttribute", settings);
  for (const auto& one : all) api_.check(one.attributeStatus, "sample kernels");
}

uint64_t ContextSampler::take_from(Buffer& buffer, const Take& take) const {
  const size_t count = std::min(size_t{buffer.data.totalNumPcs}, buffer.instructions.size());
  for (const CUpti_PCSamplingPCData& found : std::span(buffer.instructions).first(count)) {
    InstructionSamples instruction{found.cubinCrc, found.pcOffset, found.functionName};
    for (size_t i = 0; i < std::min(size_t{found.stallReasonCount}, indices_.size()); ++i) {
      const auto reason = reasons_.find(uint32_t{found.stallReason[i].pcSamplingStallReasonIndex});
      if (reason != reasons_.end())
        instruction.samples[reason->second] += found.stallReason[i].samples;
    }
    if (instruction.function != nullptr) take(instruction);
  }
  const uint64_t dropped = buffer.data.droppedSamples;
  buffer.data.totalNumPcs = buffer.data.droppedSamples = 0;
  return dropped;
}

uint64_t ContextSampler::poll(const Take& take) {
  uint64_t dropped = 0;
  auto next = FOR_CONTEXT(GetData);
  next.pcSamplingData = &own_.data;
  for (bool has_more = true; has_more;) {
    call("cuptiPCSamplingGetData", next);
    has_more = own_.data.totalNumPcs > 0 && own_.data.remainingNumPcs > 0;
    dropped += take_from(own_, take);
  }
  return dropped;
}

uint64_t ContextSampler::end(const Take& take) {
  const uint64_t dropped = poll(take);
  call("cuptiPCSamplingDisable", FOR_CONTEXT(Disable));
  return dropped + take_from(cuptis_, take);
}

}  // namespace cutrace
