// The thread sampler. It says what the threads that feed a GPU do between their CUDA calls.
#pragma once

#include "record/data_source.hpp"
#include "support/periodic_thread.hpp"

namespace cutrace {

struct SamplerBlock;

class Sampling final : public DataSource {
 public:
  // An attach to a process in `light` has its own, beside the whole run's.
  constexpr explicit Sampling(bool is_late) : is_late_(is_late) {}

  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override { return thread_.is_over() ? Presence::none : Presence::active; }

 private:
  SamplerBlock* block_in(Account& account);
  void run(Recorder& process, Account& account, SamplerBlock& block, uint32_t start);

  PeriodicThread thread_;
  const bool is_late_;
  // Each attach takes over the block of the one before.
  Account* account_ = nullptr;
  SamplerBlock* block_ = nullptr;
};

inline constinit Sampling sampling_source(false), attach_sampling_source(true);

}  // namespace cutrace
