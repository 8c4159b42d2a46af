#include "card/card_log.hpp"

namespace cutrace {

void CardLog::halve() {
  const size_t half = states_.size() / 2;
  for (size_t i = 0; i < half; ++i) {
    states_[i] = states_[2 * i];
    states_[i].extend(states_[2 * i + 1]);
  }
  states_.resize(half);
  for (size_t i = 0; i < blocks_.size(); ++i) {
    publish_words(&blocks_[i]->state, i < half ? states_[i] : CardState{});
  }
  states_in_slice_ *= 2;
}

void CardLog::begin_anew() {
  states_.clear();
  states_in_slice_ = 1;
  states_in_last_ = 0;
}

void CardLog::add(const CardState& state) {
  if (states_in_last_ == 0 && states_.size() == CardSliceBlock::of_a_card) halve();
  states_in_last_ == 0 ? states_.push_back(state) : states_.back().extend(state);
  states_in_last_ = (states_in_last_ + 1) % states_in_slice_;
  while (blocks_.size() < states_.size()) {
    auto* block = account_.append<CardSliceBlock>(
        Need::detail, [&](CardSliceBlock& fresh) { fresh.device = device_; });
    if (block == nullptr) return;
    publish_words(&block->state, states_[blocks_.size()]);
    blocks_.push_back(block);
  }
  publish_words(&blocks_[states_.size() - 1]->state, states_.back());
}

}  // namespace cutrace
