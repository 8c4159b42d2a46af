// The source of each card's clocks, power, heat, activity and other processes.
#pragma once

#include "record/data_source.hpp"
#include "support/periodic_thread.hpp"

namespace cutrace {

class Cards;

class CardWatch final : public DataSource {
 public:
  // An attach to a process in `light` has its own, beside the whole run's.
  constexpr explicit CardWatch(bool is_late) : is_late_(is_late) {}

  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override { return thread_.is_over() ? Presence::none : Presence::active; }

 private:
  void run(Recorder& process, Account& account, uint32_t start, bool reads_activity);

  PeriodicThread thread_;
  const bool is_late_;
  Cards* cards_ = nullptr;  // the thread's own, kept for the next attach
};

inline constinit CardWatch card_source(false), attach_card_source(true);

}  // namespace cutrace
