#include "tools/compare/changes.hpp"

#include "analysis/allocations.hpp"
#include "analysis/sections.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_for_median = 5, min_for_tail = 1000, min_runs = 3;

// The processor's caches alone can move a call by this much.
constexpr double min_median_change_ns = 500;

double real(uint64_t value) { return static_cast<double>(value); }

Change::Verdict direction(double before, double after) {
  return after > before ? Change::up : Change::down;
}

bool beyond(double before, double after, double factor) {
  return std::max(before, after) > factor * std::min(before, after);
}

bool intervals_apart(const Distribution& a, const Distribution& b, double fraction, double factor) {
  const auto [a_low, a_high] = a.interval(fraction);
  const auto [b_low, b_high] = b.interval(fraction);
  return real(a_low) > factor * real(b_high) || real(b_low) > factor * real(a_high);
}

// With several runs on each side, they show the noise themselves.
bool runs_overlap(const Distribution& a, const Distribution& b) {
  return std::min(a.count, b.count) >= min_runs && !intervals_apart(a, b, 0.5, 1);
}

class Comparison {
 public:
  Comparison(const Side& before, const Side& after, double noise)
      : before_(before), after_(after), noise_(noise) {}

  std::vector<Change> all() {
    compare_findings();
    compare_times("call", before_.job.calls, after_.job.calls);
    if (has_gpu_times(before_) && has_gpu_times(after_)) {
      compare_times("GPU work", before_.job.works, after_.job.works);
    }
    for (const MemoryKind kind : all_memory_kinds) {
      const auto index = static_cast<size_t>(kind);
      compare_memory("memory", std::string(memory_kind_name(kind)), before_.job.memory[index],
                     after_.job.memory[index]);
    }
    each_pair(before_.allocations, after_.allocations, [&](auto& name, auto* a, auto* b) {
      compare_memory("allocation", name, a ? *a : MemoryTotals{}, b ? *b : MemoryTotals{});
    });
    return std::move(changes_);
  }

 private:
  static bool has_gpu_times(const Side& side) {
    return std::all_of(side.job.processes.begin(), side.job.processes.end(),
                       [](const JobProcess& process) { return process.mode == Mode::full; });
  }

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

  static double each(const Side& side, uint64_t sum) {
    return real(sum) / real(side.job.processes.size());
  }

  Change& add(Change change) { return changes_.emplace_back(std::move(change)); }

  Change& add_exact(std::string_view section, const std::string& name, std::string_view figure,
                    Change::Unit unit, uint64_t before, uint64_t after) {
    const double a = each(before_, before), b = each(after_, after);
    return add({section, name, figure, unit, a, b, a == b ? Change::same : direction(a, b)});
  }

  void compare_findings() {
    each_pair(before_.job.findings, after_.job.findings, [&](auto& key, auto* a, auto* b) {
      Change& change = add({"finding",
                            key.first + (key.second.empty() ? "" : ": " + key.second),
                            "time",
                            Change::time,
                            {},
                            {},
                            a ? Change::gone : Change::appeared});
      if (a) change.before = each(before_, a->time_ns);
      if (b) change.after = each(after_, b->time_ns);
      if (!a || !b) return;
      change.verdict = beyond(*change.before, *change.after, 2)
                           ? direction(*change.before, *change.after)
                           : Change::noise;
    });
  }

  void compare_times(std::string_view section, const std::map<std::string, JobTimes>& before,
                     const std::map<std::string, JobTimes>& after) {
    each_pair(before, after, [&](const std::string& name, const JobTimes* a, const JobTimes* b) {
      if (a != nullptr && b != nullptr) return compare_times(section, name, *a, *b);
      Change& change =
          add({section, name, "count", Change::count, {}, {}, a ? Change::gone : Change::appeared});
      if (a != nullptr) change.before = each(before_, a->time.count);
      if (b != nullptr) change.after = each(after_, b->time.count);
    });
  }

  void compare_times(std::string_view section, const std::string& name, const JobTimes& a,
                     const JobTimes& b) {
    Change& count = add_exact(section, name, "count", Change::count, a.time.count, b.time.count);
    if (count.is_real() && runs_overlap(a.counts, b.counts)) count.verdict = Change::noise;
    if (a.errors + b.errors > 0) {
      add_exact(section, name, "errors", Change::count, a.errors, b.errors);
    }

    const uint64_t samples = std::min(a.time.samples(), b.time.samples());
    const auto add_quantile = [&](std::string_view figure, double fraction, double factor) {
      const double from = real(a.time.quantile(fraction)), to = real(b.time.quantile(fraction));
      const bool moved = intervals_apart(a.time, b.time, fraction, factor) &&
                         std::abs(to - from) >= min_median_change_ns;
      return &add({section, name, figure, Change::time, from, to,
                   moved ? direction(from, to) : Change::noise});
    };
    if (samples > 0) {
      Change* median = add_quantile("p50", 0.5, 1 + noise_);
      if (runs_overlap(a.medians, b.medians)) median->verdict = Change::noise;
      if (samples < min_for_median) median->verdict = Change::too_few;
    }
    if (samples >= min_for_tail) add_quantile("p99", 0.99, 1 + 10 * noise_);
    add_total(section, name, a, b);
  }

  // One hiccup must not pass for a change, so it has to show without the slowest call too.
  void add_total(std::string_view section, const std::string& name, const JobTimes& a,
                 const JobTimes& b) {
    const auto rest = [](const JobTimes& of) {
      return minus(of.time.total, std::max(of.startup_ns, of.time.max));
    };
    const double from = each(before_, a.totals.total), to = each(after_, b.totals.total);
    const double least_from = each(before_, rest(a)), least_to = each(after_, rest(b));
    const double margin =
        std::max(least_to - from * (1 + 3 * noise_), least_from - to * (1 + 3 * noise_));
    const bool moved = margin >= min_finding_ns && !runs_overlap(a.totals, b.totals);
    const bool too_few = std::max(a.time.count, b.time.count) < 2;
    add({section, name, "total", Change::time, from, to,
         moved     ? direction(from, to)
         : too_few ? Change::too_few
                   : Change::noise});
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
  double noise_;
  std::vector<Change> changes_;
};

}  // namespace

void Side::add(const Analysis& analysis) {
  job.add(analysis);
  for (const AllocationRow& row : allocation_rows(analysis)) {
    const auto& [frame, text, library, python] = *row.location;
    const std::string file = text.substr(0, text.find_last_of(":+"));
    MemoryTotals& sum =
        allocations[std::string(memory_kind_name(row.kind)) + ", " +
                    (file.empty() ? "(unknown)" : file) +
                    (frame.function.empty() ? "" : " in " + base_name(frame.function))];
    sum.allocations += row.allocations;
    sum.live += row.live;
    sum.live_bytes += row.live_bytes;
  }
}

std::vector<Change> changes_between(const Side& before, const Side& after, double noise) {
  return Comparison(before, after, noise).all();
}

}  // namespace cutrace
