#pragma once

#include <cupti_pcsampling.h>

#include <functional>
#include <map>
#include <vector>

#include "cupti/counter_calls.hpp"
#include "format/kernel_line_layout.hpp"

namespace cutrace {

struct InstructionSamples {
  uint64_t cubin = 0, offset = 0;
  const char* function = "";  // mangled
  StallCounts samples{};
};

// Samples the program counters of one context's kernels, which run as they would without it.
// Each function throws CuptiUnavailable.
class ContextSampler : CounterCalls {
 public:
  using Take = std::function<void(const InstructionSamples&)>;

  ContextSampler(const CuptiApi& api, CUcontext context);

  // Neither waits for the GPU. Both return how many samples it has dropped meanwhile.
  uint64_t poll(const Take& take);
  uint64_t end(const Take& take);

 private:
  struct Buffer {
    void make_room(size_t reasons);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> instructions;
    std::vector<CUpti_PCSamplingStallReason> stalls;
  };

  void learn_reasons();
  void configure();
  uint64_t take_from(Buffer& buffer, const Take& take) const;

  CUcontext context_;
  std::vector<uint32_t> indices_;
  std::map<uint32_t, size_t> reasons_;  // by CUPTI's index, the place in `stall_reasons`
  Buffer cuptis_, own_;  // CUPTI fills the first, and a poll empties it into the other
};

}  // namespace cutrace
