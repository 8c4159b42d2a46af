#pragma once

#include <mutex>

#include "cupti/context_sampler.hpp"
#include "record/recorder.hpp"
#include "support/pattern.hpp"

namespace cutrace {

// Adds the samples of instructions up by source line, in the capture.
class LineTotals : CounterCalls {
 public:
  LineTotals(const CuptiApi& api, Recorder& process, const std::string& kernels)
      : CounterCalls(api), process_(process), kernels_(kernels) {}

  // Safe from any thread.
  void module_loaded(std::string_view cubin);

  // One thread at a time. False if there is no room for them.
  bool add(const InstructionSamples& instruction);

 private:
  struct Function {
    Ref work = 0;  // 0 if it is not wanted
    std::map<uint64_t, KernelLineBlock*> by_offset;
  };

  Function& function_of(const InstructionSamples& instruction);
  std::pair<Ref, uint64_t> line_of(const InstructionSamples& instruction);
  KernelLineBlock* block_of(Ref work, const InstructionSamples& instruction);

  Recorder& process_;
  const Pattern kernels_;
  std::map<std::pair<uint64_t, std::string>, Function> functions_;
  std::map<std::tuple<Ref, Ref, uint64_t>, KernelLineBlock*> blocks_;

  std::mutex mutex_;                        // for the rest
  std::map<uint64_t, std::string> cubins_;  // that have lines; CUPTI may remember their addresses
  size_t kept_bytes_ = 0;
};

}  // namespace cutrace
