// The stream probe as a source, with a thread that watches its events and one that keeps the
// budget.
#pragma once

#include <atomic>

#include "record/data_source.hpp"

namespace cutrace {

class ProbeSession;

// Why this environment rules the probe out, with the fix, or "".
std::string probe_problem();

class Probing final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override { return session_ != nullptr ? Presence::active : Presence::none; }

 private:
  std::atomic<ProbeSession*> session_{nullptr};
};

inline constinit Probing probing_source;

}  // namespace cutrace
