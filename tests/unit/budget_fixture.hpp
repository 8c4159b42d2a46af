#pragma once

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>

#include "budget/budgeter.hpp"

namespace cutrace {

// Plays a program to a Budgeter. A stack's number stands for a line.
class BudgetTest : public testing::Test {
 protected:
  static constexpr uint64_t us = 1000, msec = 1'000'000, launch_ns = 4 * us;
  static constexpr uint32_t main_thread = 1, worker = 2;

  BudgetTest() { restart({}); }

  void restart(BudgetOptions options) {
    options.names = [this](Ref name) { return std::string_view(names[name]); };
    if (!options.stacks) options.stacks = [](StackRef line) { return Stack{{}, {{0, 0, line}}}; };
    budgeter.emplace(std::move(options));
    budgeter->facts().is_sampled = true;
  }

  uint32_t call(Spent spent, StackRef line, uint64_t ns, uint32_t tid = main_thread) {
    budgeter->add({now, now + ns, ++correlation, line, 0, spent, 0, spent == Spent::launching,
                   spent == Spent::syncing},
                  tid);
    now += ns;
    return correlation;
  }

  // The kernel starts as the launch returns, or behind the one before.
  void launch(StackRef line, uint64_t ns, uint32_t tid = main_thread) {
    const uint32_t id = call(Spent::launching, line, launch_ns, tid);
    const uint64_t start_ns = std::max(now, busy_until);
    budgeter->add(DeviceWork{start_ns, busy_until = start_ns + ns, id, line, 0, true});
    if (id % 512 == 0) budgeter->advance(now - std::min(now, budget_lag_ns));
  }

  void sync() { call(Spent::syncing, 999, std::max(now, busy_until) - now); }

  // The sampler looks once in each millisecond.
  uint64_t look_in(uint64_t number) const {
    return number * msec + (jitters ? std::mt19937_64(number)() % msec : 0);
  }

  void seen(uint32_t tid, Spent state, StackRef line, uint64_t from_ns, uint64_t to_ns,
            uint8_t flags = 0) {
    const uint64_t first = from_ns / msec, last = to_ns / msec;
    const uint64_t first_ns = look_in(look_in(first) > from_ns ? first : first + 1);
    const uint64_t last_ns = look_in(look_in(last) < to_ns ? last : last - 1);
    if (tid == main_thread) flags |= SampleEvent::is_main;
    if (first_ns <= last_ns)
      budgeter->add(SampleEvent{{}, state, flags, tid, first_ns, last_ns, line, 0, msec});
  }

  void host(StackRef line, uint64_t ns, Spent state = Spent::host_work, uint8_t flags = 0) {
    seen(main_thread, state, line, now, now + ns, flags);
    now += ns;
  }

  template <typename Body>
  void in_range(const std::string& name, Body body) {
    const uint64_t start_ns = now;
    body();
    const auto [known, is_new] = refs.try_emplace(name, names.size());
    if (is_new) names.push_back(name);
    budgeter->add(RangeEvent{.name = known->second, .start_ns = start_ns, .end_ns = now});
  }

  // Also checks that every moment is in one row.
  void finish() {
    budgeter->advance(now, true);
    totals = budgeter->totals();
    for (const BudgetBlock& device : totals.devices) {
      const uint64_t sum_ns = std::reduce(device.time_ns, device.time_ns + spent_kinds);
      if (!is_limited) {
        EXPECT_EQ(sum_ns + device.warm_up_ns, device.until_ns - device.from_ns);
      }
      uint64_t in_rows_ns = 0;
      for (const BudgetRow& row : totals.rows)
        in_rows_ns += row.key.device == device.device ? row.time_ns : 0;
      EXPECT_EQ(in_rows_ns, sum_ns);
    }
  }

  double ms_of(Spent spent, std::optional<StackRef> line = {}) const {
    uint64_t sum_ns = 0;
    for (const auto& [key, count, time_ns] : totals.rows) {
      if (key.spent == spent && key.stack == line.value_or(key.stack)) sum_ns += time_ns;
    }
    return static_cast<double>(sum_ns) / msec;
  }

  uint64_t step_count() const { return totals.steps != nullptr ? totals.steps->count : 0; }

  std::optional<Budgeter> budgeter;
  BudgetTotals totals;
  uint64_t now = 1000 * msec, busy_until = 0;
  uint32_t correlation = 0;
  bool is_limited = false, jitters = false;
  std::deque<std::string> names{""};
  std::map<std::string, Ref> refs;
};

}  // namespace cutrace
