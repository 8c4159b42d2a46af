#include "card/cards.hpp"

#include <bit>

#include "calls/driver_queries.hpp"

namespace cutrace {

bool Cards::begin(bool reads_activity) {
  reads_activity_ = reads_activity;
  tried_ = 0;
  for (auto& [device, card] : cards_) {
    card.reader.reset();
    card.log.begin_anew();
  }
  is_loaded_ = is_loaded_ || nvml_.load();
  return is_loaded_;
}

void Cards::read() {
  for (auto& [device, card] : cards_) {
    if (!card.reader) continue;
    const CardState state = card.reader->read();
    process_.writer.check_file();
    publish_words(&card.block.latest, state);
    card.log.add(state);
    if (!std::isnan(state.figures[card_slowed_share])) account_.set_flag(flag_had_clocks);
    if (!std::isnan(state.figures[card_others_share])) account_.set_flag(flag_had_others);
  }
}

void Cards::find_new() {
  for (uint64_t fresh = process_.devices.used() & ~tried_; fresh != 0; fresh &= fresh - 1) {
    const auto device = static_cast<DeviceId>(std::countr_zero(fresh));
    tried_ |= uint64_t{1} << device;
    nvml::Card handle = nullptr;
    if (device == no_device || !nvml_.find_card(bus_id_of(device).c_str(), &handle)) continue;
    process_.writer.check_file();
    if (!cards_.contains(device)) {
      CardBlock* block =
          account_.append<CardBlock>(Need::detail, [&](CardBlock& made) { made.device = device; });
      if (block == nullptr) continue;
      cards_.emplace(device, Card{*block, {account_, device}});
    }
    Card& card = cards_.at(device);
    card.reader = std::make_unique<CardReader>(nvml_, handle, reads_activity_);
    card.reader->read_limits(card.block);
  }
}

}  // namespace cutrace
