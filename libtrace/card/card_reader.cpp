#include "card/card_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "support/clock.hpp"
#include "support/minus.hpp"

namespace cutrace {
namespace {

// The driver samples processes only about this often.
constexpr uint64_t neighbours_every_ns = 900'000'000;

template <typename Function, typename... Args>
float figure_of(const Function& function, Args... args) {
  unsigned value = 0;
  return function(args..., &value) ? static_cast<float>(value) : NAN;
}

// In a container, NVML gives the host's pids. The busiest is then taken to be this process, so the
// share is never too large.
float share_of_others(std::span<const nvml::ProcessUse> uses, bool knows_own_pid) {
  std::map<unsigned, std::pair<float, float>> sums_and_counts;
  for (const nvml::ProcessUse& use : uses) {
    if (use.pid == 0 || use.sm_percent > 100) continue;
    sums_and_counts[use.pid].first += static_cast<float>(use.sm_percent) / 100;
    ++sums_and_counts[use.pid].second;
  }
  float all = 0, own = 0;
  for (const auto& [pid, sum] : sums_and_counts) {
    const float share = sum.first / sum.second;
    all += share;
    if (!knows_own_pid || pid == static_cast<unsigned>(getpid())) own = std::max(own, share);
  }
  return (all - own) / std::max(all, 1.0F);
}

}  // namespace

// What other processes ran before this one came took no turn of its.
CardReader::CardReader(const nvml::Library& nvml, nvml::Card card, bool reads_activity)
    : nvml_(nvml),
      card_(card),
      read_ns_(now_ns()),
      uses_until_us_((read_clock_ns(CLOCK_REALTIME) - after_start_up_ns) / 1000) {
  nvml_.get_max_clock(card_, nvml::sm_clock, &max_mhz_);
  nvml::ActivitySupport support;
  if (reads_activity && nvml_.get_support(card_, &support) && support.is_supported != 0 &&
      nvml_.make_sample(&earlier_) && nvml_.make_sample(&later_)) {
    has_earlier_ = nvml_.take_sample(card_, earlier_);
  }
}

CardReader::~CardReader() {
  for (const nvml::Sample sample : {earlier_, later_}) {
    if (sample != nullptr) nvml_.free_sample(sample);
  }
}

void CardReader::read_limits(CardBlock& block) const {
  unsigned limit = 0, default_limit = 0;
  nvml_.get_limit(card_, &limit);
  nvml_.get_default_limit(card_, &default_limit);
  store(block.max_sm_mhz, max_mhz_);
  store(block.limit_watts, limit / 1000);
  store(block.default_limit_watts, default_limit / 1000);
}

void CardReader::read_clocks(CardState& state) const {
  auto& figures = state.figures;
  figures[card_sm_mhz] = figure_of(nvml_.get_clock, card_, nvml::sm_clock);
  figures[card_memory_mhz] = figure_of(nvml_.get_clock, card_, nvml::memory_clock);
  uint64_t reasons = 0;
  if (!nvml_.get_reasons(card_, &reasons)) return;
  if ((reasons & nvml::is_idle) != 0) reasons = 0;
  figures[card_power_share] = (reasons & nvml::held_by_power) != 0 ? 1.0F : 0.0F;
  figures[card_heat_share] = (reasons & nvml::held_by_heat) != 0 ? 1.0F : 0.0F;
  if (max_mhz_ == 0 || std::isnan(figures[card_sm_mhz])) return;
  const bool is_held = (reasons & (nvml::held_by_power | nvml::held_by_heat)) != 0;
  figures[card_slowed_share] =
      is_held ? std::max(0.0F, 1 - figures[card_sm_mhz] / static_cast<float>(max_mhz_)) : 0;
}

void CardReader::read_activity(CardState& state) {
  constexpr std::pair<unsigned, CardFigure> wanted[] = {{nvml::sm_activity, card_sm_share},
                                                        {nvml::tensor_activity, card_tensor_share},
                                                        {nvml::dram_activity, card_dram_share}};
  if (later_ == nullptr) return;
  const bool had_earlier = std::exchange(has_earlier_, nvml_.take_sample(card_, later_));
  const auto asked = std::make_unique<nvml::Activities>();
  asked->earlier = earlier_;
  asked->later = later_;
  std::swap(earlier_, later_);
  for (const auto& [id, figure] : wanted) asked->metrics[asked->count++].id = id;
  if (!had_earlier || !has_earlier_ || !nvml_.get_activities(asked.get())) return;
  for (size_t i = 0; i < std::size(wanted); ++i) {
    const auto& metric = asked->metrics[i];
    if (metric.result == 0)
      state.figures[wanted[i].second] = static_cast<float>(metric.percent / 100);
  }
}

void CardReader::read_neighbours() {
  constexpr unsigned room = 1024;
  std::vector<nvml::Process> processes(room);
  unsigned count = room;
  other_processes_ = others_share_ = NAN;
  // It is empty where the driver hides processes, for this one has a context there.
  if (!nvml_.get_processes(card_, &count, processes.data()) || count == 0) return;
  processes.resize(std::min(count, room));
  other_processes_ = static_cast<float>(processes.size() - 1);
  const uint64_t unix_us = read_clock_ns(CLOCK_REALTIME) / 1000;
  const uint64_t since_us =
      std::max(std::exchange(uses_until_us_, unix_us), minus(unix_us, 2'000'000));
  if (processes.size() == 1) {
    others_share_ = 0;
    return;
  }
  std::vector<nvml::ProcessUse> uses(room);
  count = room;
  const int result = nvml_.get_uses.result(card_, uses.data(), &count, since_us);
  if (result != 0 && result != nvml::not_found) return;
  uses.resize(result == 0 ? std::min(count, room) : 0);
  const auto pid = static_cast<unsigned>(getpid());
  others_share_ =
      share_of_others(uses, std::ranges::count(processes, pid, &nvml::Process::pid) > 0);
}

CardState CardReader::read() {
  const uint64_t now = now_ns();
  CardState state{std::exchange(read_ns_, now), now};
  state.figures.fill(NAN);
  read_clocks(state);
  state.figures[card_watts] = figure_of(nvml_.get_milliwatts, card_) / 1000;
  state.figures[card_celsius] = figure_of(nvml_.get_celsius, card_, 0);
  read_activity(state);
  if (now >= neighbours_read_ns_ + neighbours_every_ns) {
    neighbours_read_ns_ = now;
    read_neighbours();
  }
  state.figures[card_other_processes] = other_processes_;
  state.figures[card_others_share] = others_share_;
  return state;
}

}  // namespace cutrace
