#pragma once

#include <map>
#include <memory>

#include "card/card_log.hpp"
#include "card/card_reader.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// The cards that a process uses, with their blocks in one account. Each attach takes over the
// blocks of the one before.
class Cards {
 public:
  Cards(Recorder& process, Account& account) : process_(process), account_(account) {}

  bool are_of(const Account& account) const { return &account == &account_; }
  // False if there is no NVML.
  bool begin(bool reads_activity);
  void read();
  void find_new();

 private:
  struct Card {
    CardBlock& block;
    CardLog log;
    std::unique_ptr<CardReader> reader{};
  };

  Recorder& process_;
  Account& account_;
  nvml::Library nvml_;
  bool is_loaded_ = false, reads_activity_ = false;
  uint64_t tried_ = 0;  // a bit for each device
  std::map<DeviceId, Card> cards_;
};

}  // namespace cutrace
