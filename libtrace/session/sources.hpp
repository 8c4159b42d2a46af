// Every source, and when it runs. To add one, implement DataSource and give it a row.
#pragma once

#include "card/card_watch.hpp"
#include "collect/probing.hpp"
#include "cupti/counters.hpp"
#include "cupti/kernel_lines.hpp"
#include "cupti/tracing.hpp"
#include "hooks/hooks.hpp"
#include "sampler/sampling.hpp"

namespace cutrace {

enum class StartsAt {
  load,          // it may take no lock, and there is no recorder yet
  driver_start,  // right after the first cuInit, or when an attach begins
};

struct SourceRow {
  DataSource& source;
  StartsAt starts_at;
  bool (*is_wanted)(const Settings&);
  bool uses_cupti = false;      // which only one tool in a process can
  const char* without_it = "";  // what the warning begins with, if it cannot start
};

constexpr bool wants_samples(const Settings& s) {
  return s.mode != Mode::off && !s.counters && s.sample;
}

constexpr bool wants_card(const Settings& s) { return s.mode != Mode::off && s.card; }

inline constexpr SourceRow sources[] = {
    {hooks_source, StartsAt::load, [](const Settings& s) { return s.mode != Mode::off; }},
    {tracing_source, StartsAt::driver_start,
     [](const Settings& s) { return s.mode == Mode::full && !s.counters; }, true,
     "tracing in light mode"},
    {counters_source, StartsAt::driver_start,
     [](const Settings& s) { return s.mode == Mode::full && s.counters; }, true, "no counters"},
    {kernel_lines_source, StartsAt::driver_start,
     [](const Settings& s) { return s.mode != Mode::off && !s.counters && s.kernel_lines; }, true,
     "kernels are not sampled"},
    {probing_source, StartsAt::driver_start,
     [](const Settings& s) { return s.mode != Mode::off && !s.counters && s.probe; }},
    {sampling_source, StartsAt::driver_start, wants_samples, false, "threads are not sampled"},
    {attach_sampling_source, StartsAt::driver_start, wants_samples, false,
     "threads are not sampled"},
    {card_source, StartsAt::driver_start, wants_card, false, "the card's state is not read"},
    {attach_card_source, StartsAt::driver_start, wants_card, false, "the card's state is not read"},
};

struct SourceFailure {
  const SourceRow* row;
  std::string reason;
};

// Starts those that are wanted at that moment.
std::vector<SourceFailure> start_sources(StartsAt moment, const SourceSetup& setup);

// From the last row to the first, so that the collector gets the last samples.
void stop_sources(StopReason reason, std::string_view explanation = {});

// The most that any source that uses CUPTI has left in the process.
DataSource::Presence cupti_presence();

}  // namespace cutrace
