#include "tools/compare/changes.hpp"

#include "summary/sections.hpp"
#include "tools/compare/budget_changes.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_for_median = 5, min_for_tail = 1000, min_runs = 3;

// How much chance alone can add, whatever the figure's size.
constexpr double cache_slack_ns = 500;   // to a call, by the processor's caches
constexpr double range_slack_ns = 10e3;  // to a range, which has many calls in it
constexpr double gpu_slack_ns = 20e3;    // to the GPU's total for one piece of work
constexpr double hiccup_ns = 100e6;      // to a single call

// The three kinds of thing that have a count and times.
struct Section {
  std::string_view name;
  std::map<std::string, JobTimes> Figures::*times;
};

constexpr Section call_section{"call", &Figures::calls}, work_section{"GPU work", &Figures::works},
    range_section{"NVTX range", &Figures::ranges};

double real(uint64_t value) { return static_cast<double>(value); }

bool intervals_apart(const Distribution& a, const Distribution& b, double fraction, double factor) {
  const auto [a_low, a_high] = a.interval(fraction);
  const auto [b_low, b_high] = b.interval(fraction);
  return real(a_low) > factor * real(b_high) || real(b_low) > factor * real(a_high);
}

uint64_t warm_total(const JobTimes& times) { return minus(times.time.total, times.first_use_ns); }

// What to call a GPU's busy time and its idle time.
struct ComparedGpu {
  std::optional<int32_t> ordinal;
  std::string busy, idle;
};

// Processes with one GPU each are compared whichever that was, since each rank has its own.
std::vector<ComparedGpu> gpus_to_compare(const Figures& before, const Figures& after) {
  std::set<int32_t> ordinals;
  bool several = false, mixed = false;
  for (const Figures* side : {&before, &after}) {
    for (const JobProcess& process : side->processes) {
      several |= process.has_several_gpus;
      for (const BusyGpu& gpu : process.gpus) {
        if (gpu.ordinal) ordinals.insert(*gpu.ordinal);
        mixed |= !gpu.ordinal && gpu.busy_ns > 0;
      }
    }
  }
  if (!several) return {{{}, "GPU busy", "GPU idle"}};
  if (mixed) return {{{}, "any GPU busy", "all GPUs idle"}};
  std::vector<ComparedGpu> gpus;
  for (const int32_t ordinal : ordinals) {
    const std::string name = "GPU " + std::to_string(ordinal);
    gpus.push_back({ordinal, name + " busy", name + " idle"});
  }
  return gpus;
}

class Comparison {
 public:
  Comparison(const Side& before, const Side& after, double noise)
      : before_(before), after_(after), from_(before.all), to_(after.all), noise_(noise) {}

  std::vector<Change> all() {
    const bool has_gpu_times = before_.has_gpu_times() && after_.has_gpu_times();
    changes_ = step_changes(before_, after_, noise_);
    compare_runs(has_gpu_times);
    for (Change& change : budget_changes(before_, after_, noise_)) add(std::move(change));
    compare_findings();
    compare_times(range_section);
    compare_times(call_section);
    if (has_gpu_times) compare_times(work_section);
    for (const MemoryKind kind : all_memory_kinds) {
      const auto index = static_cast<size_t>(kind);
      compare_memory("memory", std::string(memory_kind_name(kind)), from_.memory[index],
                     to_.memory[index]);
    }
    each_pair(from_.allocations, to_.allocations, [&](auto& name, auto* a, auto* b) {
      compare_memory("allocation", name, a ? *a : MemoryTotals{}, b ? *b : MemoryTotals{});
    });
    return std::move(changes_);
  }

 private:
  template <typename Map, typename Visit>
  static void each_pair(const Map& before, const Map& after, Visit visit) {
    const typename Map::mapped_type* const none = nullptr;
    for (const auto& [key, value] : before) {
      visit(key, &value, after.contains(key) ? &after.at(key) : none);
    }
    for (const auto& [key, value] : after) {
      if (!before.contains(key)) visit(key, none, &value);
    }
  }

  bool runs_overlap(const Measure& measure) const {
    return cutrace::runs_overlap(before_, after_, measure, measure);
  }

  Change& add(Change change) { return changes_.emplace_back(std::move(change)); }

  Change& add_exact(std::string_view section, const std::string& name, std::string_view figure,
                    Change::Unit unit, uint64_t before, uint64_t after) {
    const double a = from_.each(before), b = to_.each(after);
    return add({section, name, figure, unit, a, b, a == b ? Change::same : direction(a, b)});
  }

  Change& add_time(std::string_view section, const std::string& name, std::string_view figure,
                   double from, double to, bool moved) {
    return add({section, name, figure, Change::time, from, to,
                moved ? direction(from, to) : Change::noise});
  }

  void compare_runs(bool has_gpu_times) {
    const auto compare = [&](const std::string& name, double from, double to, double slack_ns,
                             const Measure& measure) {
      Change& change = add_time(run_section, name, "time", from, to,
                                beyond(from, to, 1 + noise_, slack_ns) && !runs_overlap(measure));
      if (from == to) change.verdict = Change::same;
    };
    const double from_ns = before_.length_ns(), to_ns = after_.length_ns();
    compare("after start-up", from_ns, to_ns, host_slack_ns,
            [](const Figures& run) { return real(length_of(run)); });
    const auto is_known = [](const Figures& side) {
      return std::all_of(side.processes.begin(), side.processes.end(),
                         [](const JobProcess& process) { return process.gpu_busy_ns.has_value(); });
    };
    if (!has_gpu_times || !is_known(from_) || !is_known(to_)) return;
    for (const ComparedGpu& gpu : gpus_to_compare(from_, to_)) {
      const auto busy = [&](const Figures& run) { return run.gpu_busy_ns(gpu.ordinal); };
      const auto idle = [&](const Figures& run) { return run.gpu_idle_ns(gpu.ordinal); };
      compare(gpu.busy, busy(from_), busy(to_), busy_slack_ns, busy);
      // All of the run's noise lands in its idle time, however small a part that is.
      compare(gpu.idle, idle(from_), idle(to_),
              host_slack_ns + noise_ / 3 * std::min(from_ns, to_ns), idle);
    }
  }

  void compare_findings() {
    each_pair(from_.findings, to_.findings, [&](auto& key, auto* a, auto* b) {
      Change& change = add({"finding",
                            key.first + (key.second.empty() ? "" : ": " + key.second),
                            "time",
                            Change::time,
                            {},
                            {},
                            a ? Change::gone : Change::appeared});
      if (a) change.before = from_.each(a->time_ns);
      if (b) change.after = to_.each(b->time_ns);
      if (!a || !b) return;
      change.verdict = beyond(*change.before, *change.after, 2)
                           ? direction(*change.before, *change.after)
                           : Change::noise;
    });
  }

  void compare_times(const Section& section) {
    each_pair(from_.*section.times, to_.*section.times, [&](auto& name, auto* a, auto* b) {
      if (a && b) return compare_times(section, name, *a, *b);
      Change& change = add({section.name,
                            name,
                            "count",
                            Change::count,
                            {},
                            {},
                            a ? Change::gone : Change::appeared});
      if (a) change.before = from_.each(a->time.count);
      if (b) change.after = to_.each(b->time.count);
    });
  }

  void compare_times(const Section& section, const std::string& name, const JobTimes& a,
                     const JobTimes& b) {
    const auto overlap = [&](auto measure) {
      return runs_overlap([&](const Figures& run) {
        const auto own = (run.*section.times).find(name);
        return own != (run.*section.times).end() ? measure(run, own->second) : 0;
      });
    };
    Change& count =
        add_exact(section.name, name, "count", Change::count, a.time.count, b.time.count);
    if (count.is_real() && overlap([](auto& run, auto& own) { return run.each(own.time.count); })) {
      count.verdict = Change::noise;
    }
    if (a.errors + b.errors > 0) {
      add_exact(section.name, name, "errors", Change::count, a.errors, b.errors);
    }
    if (a.time.total + b.time.total == 0) return;  // a mark

    const uint64_t samples = std::min(a.time.samples(), b.time.samples());
    const bool is_range = &section == &range_section;
    const auto add_quantile = [&](std::string_view figure, double fraction, double factor) {
      const double from = real(a.time.quantile(fraction)), to = real(b.time.quantile(fraction));
      const bool moved =
          intervals_apart(a.time, b.time, fraction, factor) &&
          std::abs(to - from) >= (is_range ? range_slack_ns : cache_slack_ns) &&
          !overlap([&](auto&, auto& own) { return real(own.time.quantile(fraction)); });
      return &add_time(section.name, name, figure, from, to, moved);
    };
    if (samples > 0) {
      Change* median = add_quantile("p50", 0.5, 1 + (is_range ? 2 : 1) * noise_);
      if (samples < min_for_median) median->verdict = Change::too_few;
    }
    if (samples >= min_for_tail) add_quantile("p99", 0.99, 1 + 10 * noise_);

    const bool is_single = std::max(from_.each(a.time.count), to_.each(b.time.count)) <= 1;
    if (!is_single && !is_range) {
      const double from = real(a.warm_max_ns), to = real(b.warm_max_ns);
      add_time(section.name, name, "max", from, to,
               is_no_hiccup(from, to) &&
                   !overlap([](auto&, auto& own) { return real(own.warm_max_ns); }));
    }
    Change& total =
        add_time(section.name, name, "total", from_.each(warm_total(a)), to_.each(warm_total(b)),
                 total_moved(section, a, b, is_single) &&
                     !overlap([](auto& run, auto& own) { return run.each(warm_total(own)); }));
    if (!total.is_real() && is_single && &section == &call_section) total.verdict = Change::too_few;
  }

  bool is_no_hiccup(double from, double to) const {
    return beyond(from, to, 1 + 5 * noise_, hiccup_ns);
  }

  // One hiccup must not pass for a change, so a small change has to show without the slowest too.
  bool total_moved(const Section& section, const JobTimes& a, const JobTimes& b,
                   bool is_single) const {
    const double from = from_.each(warm_total(a)), to = to_.each(warm_total(b));
    const double rest_from = from_.each(a.rest_ns), rest_to = to_.each(b.rest_ns);
    if (std::max(rest_to - from * (1 + 3 * noise_), rest_from - to * (1 + 3 * noise_)) >=
        min_finding_ns) {
      return true;
    }
    if (&section == &range_section) {
      // It may have CUDA's start-up inside it.
      const double startup_ns = std::abs(from_.each(from_.startup_ns) - to_.each(to_.startup_ns));
      return beyond(from, to, 1 + noise_, host_slack_ns + startup_ns);
    }
    if (&section == &call_section) {
      return is_no_hiccup(from, to) || beyond(from, to, 1 + 3 * noise_, 10 * hiccup_ns);
    }
    // The GPU's own times are steady, but a copy's depend on the host too.
    const double factor = 1 + (a.kind >= WorkKind::copy ? 3 : 1) * noise_;
    const bool rest_moved =
        beyond(rest_from, rest_to, factor) && (rest_to > rest_from) == (to > from);
    return (beyond(from, to, factor, gpu_slack_ns) && (is_single || rest_moved)) ||
           beyond(from, to, factor, 3 * min_finding_ns);
  }

  void compare_memory(std::string_view section, const std::string& name, const MemoryTotals& a,
                      const MemoryTotals& b) {
    if (a.allocations + b.allocations == 0) return;
    add_exact(section, name, "allocations", Change::count, a.allocations, b.allocations);
    add_exact(section, name, "live", Change::count, a.live, b.live);
    add_exact(section, name, "live size", Change::bytes, a.live_bytes, b.live_bytes);
    if (section != "memory") return;
    add_exact(section, name, "peak size", Change::bytes, a.peak_bytes, b.peak_bytes);
  }

  const Side& before_;
  const Side& after_;
  const Figures& from_;
  const Figures& to_;
  double noise_;
  std::vector<Change> changes_;
};

}  // namespace

bool runs_overlap(const Side& before, const Side& after, const Measure& of_before,
                  const Measure& of_after) {
  if (std::min(before.runs.size(), after.runs.size()) < min_runs) return false;
  const auto spread = [](const Side& side, const Measure& measure) {
    Distribution figures;
    for (const Figures& run : side.runs) {
      figures.add(static_cast<uint64_t>(std::min(measure(run), 9e18)));
    }
    return figures;
  };
  return !intervals_apart(spread(before, of_before), spread(after, of_after), 0.5, 1);
}

std::vector<Change> changes_between(const Side& before, const Side& after, double noise) {
  return Comparison(before, after, noise).all();
}

}  // namespace cutrace
