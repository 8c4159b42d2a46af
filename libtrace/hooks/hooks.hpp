#pragma once

#include <atomic>

#include "record/data_source.hpp"

namespace cutrace {

// The exported wrappers, the driver's entry points and NVTX. Runtimes keep the pointers that they
// are given, so a hook is never taken out: while this is stopped, each only passes its call on.
class Hooks final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override { return are_on() ? Presence::active : Presence::none; }

  bool are_on() const { return on_.load(std::memory_order_acquire); }
  bool follow_tensors() const { return are_on() && wants_tensors_; }

 private:
  std::atomic<bool> on_{false};
  bool wants_tensors_ = false;
};

inline constinit Hooks hooks_source;

}  // namespace cutrace
