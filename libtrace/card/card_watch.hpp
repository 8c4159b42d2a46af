// The source of each card's clocks, power, heat, activity and other processes.
#pragma once

#include "record/data_source.hpp"
#include "support/periodic_thread.hpp"

namespace cutrace {

class CardWatch final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override { return thread_.is_over() ? Presence::none : Presence::active; }

 private:
  bool goes_on_after(uint64_t pause_ns, const Recorder& process);
  void run(Recorder& process, bool reads_activity);

  PeriodicThread thread_;
};

inline constinit CardWatch card_source;

}  // namespace cutrace
