#include "tools/compare/reading.hpp"

#include "findings/finders.hpp"
#include "tools/compare/names.hpp"
#include "tools/compare/spending.hpp"

namespace cutrace {
namespace {

constexpr const char* raise_size = "; raise CUTRACE_MAX_SIZE";

// That of "all" is everything.
Finder::RestsOn ground_of(std::string_view id) {
  for (const Finder& finder : finders) {
    if (finder.id == id) return finder.rests_on;
  }
  return Finder::events;
}

template <typename List>
bool is_among(const List& list, std::string_view word) {
  return std::find(std::begin(list), std::end(list), word) != std::end(list);
}

std::string first_of(std::initializer_list<std::string> reasons) {
  for (const std::string& reason : reasons) {
    if (!reason.empty()) return reason;
  }
  return {};
}

// A count or a sum is 0 for what never happened; the other figures then do not exist.
template <typename Figures>
std::optional<uint64_t> plain_figure(const Figures& figures, std::string_view metric) {
  if (metric == "count") return figures.count;
  if (metric == "total") return figures.total_ns;
  if (figures.count == 0) return std::nullopt;
  if (metric == "mean") return figures.total_ns / figures.count;
  return metric == "min" ? figures.min_ns : figures.max_ns;
}

class FigureReader {
 public:
  FigureReader(const Figure& figure, const Analysis& analysis, bool may_end_early)
      : figure_(figure),
        metric_(figure.metric),
        analysis_(analysis),
        capture_(analysis.capture),
        losses_(capture_.header.losses),
        is_full_(capture_.header.mode == Mode::full),
        may_end_early_(may_end_early) {}

  Reading of_call() const {
    const CallName name(figure_.name);
    Reading reading{.value = {}, .lack = lost_calls()};
    CallFigures sum;
    std::optional<uint64_t> warm_ns;
    for (const Operation& made : analysis_.operations) {
      if (!is_full_ && name.may_hide_in(made.key())) {
        reading.lack = "light may have recorded it as " + std::string(made.key());
      }
      if (!name.covers(made.key()) &&
          std::none_of(made.seen_as.begin(), made.seen_as.end(),
                       [&](const auto& seen) { return name.covers(seen.first); })) {
        continue;
      }
      sum.merge(made.figures);
      reading.parts.emplace(made.key());
      const auto longest_ns = warm_max(capture_, made);
      warm_ns = std::max(warm_ns, longest_ns);
      if (metric_ == "warm_max" && !longest_ns && made.figures.count > kept_slow_calls) {
        reading.lack = "all of its slowest calls were first uses, and no others are kept";
      }
    }
    const bool is_hooked = name.is_hooked();
    reading.names_something = is_hooked || sum.count > 0;
    if (!is_hooked) reading.lack = first_of({not_full("that call is seen"), reading.lack});
    if (metric_ == "errors") {
      reading.value = sum.errors;
    } else if (metric_ == "wait") {
      reading.value = sum.wait_ns;
      reading.lack = first_of({not_full("waiting is measured"), lost_waits(), reading.lack});
    } else if (metric_ == "warm_max") {
      reading.value = warm_ns;
    } else if (metric_.starts_with('p')) {
      if (sum.count > 0) reading.value = sum.quantile(std::stoi(metric_.substr(1)) / 100.0);
    } else {
      reading.value = plain_figure(sum, metric_);
    }
    return reading;
  }

  Reading of_kernel() const {
    Reading reading{.value = {}, .lack = first_of({not_full("kernels are timed"), lost_records()})};
    Work sum;
    sum.min_ns = UINT64_MAX;
    std::set<Ref> named;
    std::string hidden;
    // A `*` may be a pointer's, so a name is first taken as it stands.
    const bool is_exact = std::ranges::any_of(
        capture_.works, [&](const auto& entry) { return is_named(entry.second, figure_.name); });
    // A graph comes after its kernels.
    for (const auto& [ref, work] : capture_.works) {
      const bool is_it = (is_exact ? is_named : fits_wildcards)(work, figure_.name);
      if (is_it) named.insert(ref);
      if (work.count == 0) continue;
      if (is_it) {
        sum.count += work.count;
        sum.total_ns += work.total_ns;
        sum.min_ns = std::min(sum.min_ns, work.min_ns);
        sum.max_ns = std::max(sum.max_ns, work.max_ns);
        reading.parts.emplace(work.name);
      } else if (work.name.starts_with("(others")) {
        hidden =
            std::string("some GPU work has no name, because the capture was full") + raise_size;
      } else if (work.name == "graph [kernels unknown]") {
        hidden = "it may have run in a graph whose kernels are unknown";
      } else if (std::any_of(work.members.begin(), work.members.end(),
                             [&](auto& member) { return named.contains(member.kernel); })) {
        hidden =
            "it ran in a graph, which is counted as one piece of work; name the graph in the rule";
      }
    }
    reading.value = plain_figure(sum, metric_);
    reading.lack = first_of({reading.lack, hidden});
    reading.names_something = !named.empty() || !reading.lack.empty();
    return reading;
  }

  Reading of_findings() const {
    const uint64_t* raised = find_in(analysis_.findings_raised, metric_);
    Reading reading{.value = metric_ == "all" ? analysis_.faults : raised != nullptr ? *raised : 0};
    const bool is_sampled = !capture_.rows<SamplerBlock>().empty();
    for (const Finder& finder : finders) {
      const bool has_samples = is_sampled || finder.rests_on != Finder::samples;
      if (finder.can_judge(capture_) && has_samples) continue;
      if (finder.id == metric_ && (finder.needs & (flag_had_clocks | flag_had_others)) != 0) {
        reading.lack = "it lacks the card's state, which takes NVML and a second of the run";
      } else if (finder.id == metric_) {
        reading.lack = "it lacks the records that this finding needs; trace in full mode, with " +
                       std::string(has_samples ? "paging" : "sampling") + " on";
      } else if (metric_ == "all") {
        reading.remark.append(reading.remark.empty() ? "not looked for: " : ", ") += finder.id;
      }
    }
    const std::string_view stopped = capture_.is_estimated() ? capture_.probe_problem() : "";
    if (!stopped.empty() && ground_of(metric_) >= Finder::waits) {
      reading.lack = "its budget ends early, because " + std::string(stopped);
    }
    const bool needs_gpu = ground_of(metric_) >= Finder::waits;
    reading.lack = first_of({needs_gpu ? fall_back() : "", reading.lack,
                             metric_ == "all" ? refused_paging() : "", lost_calls(),
                             needs_gpu ? lost_waits() : "", lost_names(),
                             ground_of(metric_) == Finder::events ? lost_events() : ""});
    return reading;
  }

  Reading of_memory() const {
    const MemoryTotals& totals = capture_.memory(figure_.kind);
    if (metric_ == "allocations") return {totals.allocations, lost_calls()};
    return {metric_ == "live"         ? totals.live
            : metric_ == "peak"       ? totals.peak
            : metric_ == "live_bytes" ? totals.live_bytes
                                      : totals.peak_bytes,
            capture_.has_flag(flag_attached) ? "allocations from before attach are unknown"
                                             : lost_calls()};
  }

  Reading of_dropped() const { return {analysis_.totals.dropped, fall_back()}; }

  Reading of_step() const {
    if (std::string lack = no_budget(); !lack.empty()) return {{}, std::move(lack)};
    const Steps* steps =
        analysis_.budget && analysis_.budget->steps ? &*analysis_.budget->steps : nullptr;
    if (steps == nullptr) return {{}, "no steps were found; mark a step with an NVTX range"};
    if (metric_.starts_with('p')) return {metric_ == "p50" ? steps->p50_ns : steps->p99_ns};
    return {plain_figure(*steps, metric_)};
  }

  std::vector<Reading> of_gpus() const {
    const std::string lack = first_of({no_budget(), lost_records()});
    if (!lack.empty() || !analysis_.budget) return {{{}, lack}};
    std::vector<Reading> readings;
    for (const DeviceBudget& device : analysis_.budget->devices) {
      readings.push_back(of_gpu(*analysis_.budget, device));
      if (analysis_.budget->devices.size() > 1) {
        readings.back().parts = {"GPU " + std::to_string(device.ordinal)};
      }
    }
    return readings;
  }

 private:
  Reading of_gpu(const Budget& budget, const DeviceBudget& device) const {
    if (budget.steady_ns() == 0) return {{}, "all of the run was warm-up"};
    const auto share = [&](uint64_t time_ns) {
      const double part = static_cast<double>(time_ns) / static_cast<double>(budget.steady_ns());
      return std::max<uint64_t>(static_cast<uint64_t>(std::llround(part * whole_share)),
                                time_ns > 0 ? 1 : 0);
    };
    const std::optional<Spent> cause = spent_named(metric_);
    if (!cause) return {share(device.idle_ns)};
    Reading reading{share(device.time_of(*cause))};
    if (!is_sampled_cause(*cause)) return reading;
    if (!budget.is_sampled) return {{}, "threads were not sampled; trace it again with --sample 1"};
    const uint64_t unexplained_ns = device.time_of(Spent::unexplained);
    reading.at_most = share(device.time_of(*cause) + unexplained_ns);
    reading.lack = "it is " + format_share(device.time_of(*cause), budget.steady_ns()) +
                   ", but another " + format_share(unexplained_ns, budget.steady_ns()) +
                   " is unexplained";
    return reading;
  }

  std::string no_budget() const {
    const std::optional<Budget>& budget = analysis_.budget;
    return first_of({not_full("the GPU's time is measured"),
                     budget ? "" : "no GPU work was recorded",
                     budget && budget->is_from_events ? lost_events() : ""});
  }

  std::string fall_back() const {
    if (is_full_ || (capture_.mode_reason.empty() && !capture_.has_gpu_records())) return {};
    return "full fell back to light, because " + std::string(capture_.mode_reason);
  }

  std::string not_full(const std::string& what) const {
    if (is_full_) return {};
    const std::string why = fall_back();
    return what + " only in full mode" + (why.empty() ? "" : ", and " + why);
  }

  // Unlike a choice to leave page faults out, this is news to the user.
  std::string refused_paging() const {
    const std::string_view reason = capture_.text(capture_.header.paging_reason);
    if (reason.empty() || reason.starts_with("CUTRACE_PAGING") ||
        capture_.has_flag(flag_attached) || capture_.memory(MemoryKind::managed).allocations == 0) {
      return {};
    }
    return "page faults were not recorded: " + std::string(reason) + "; trace with --paging 0";
  }

  std::string lost_calls() const {
    if (losses_.calls == 0) return {};
    return counted(losses_.calls, "call was", "calls were") + " not counted" + raise_size;
  }

  std::string lost_names() const {
    if (losses_.table_entries == 0) return {};
    return std::string("some names and call sites were lost because the capture was full") +
           raise_size;
  }

  std::string lost_events() const {
    if (analysis_.event_share() >= 1) return {};
    return "it holds only the last " + format_share(analysis_.event_share(), 1.0) +
           " of its events" + raise_size;
  }

  std::string lost_records() const {
    const bool is_excused = may_end_early_ && capture_.state != ProcessState::exited;
    const uint64_t lost = std::max(losses_.gpu_dropped + losses_.gpu_invalid,
                                   is_excused ? 0 : analysis_.totals.launches_without_record);
    return lost > 0 ? counted(lost, "GPU record is", "GPU records are") + " missing" : "";
  }

  std::string lost_waits() const {
    if (losses_.unattributed == 0) return lost_records();
    return counted(losses_.unattributed, "call was", "calls were") + " not checked for waiting";
  }

  const Figure& figure_;
  const std::string& metric_;
  const Analysis& analysis_;
  const Capture& capture_;
  const Losses& losses_;
  bool is_full_, may_end_early_;
};

}  // namespace

bool Figure::only_grows() const {
  constexpr std::string_view falling[] = {"min", "mean", "p50", "p90", "p99", "live", "live_bytes"};
  return !is_among(falling, metric) && subject != gpu && subject != idle;
}

std::vector<Reading> read_figure(const Figure& figure, const Analysis& analysis,
                                 bool may_end_early) {
  if (analysis.capture.has_flag(flag_counters)) {
    return {{{}, "a run under counters has no latencies"}};
  }
  const FigureReader reader(figure, analysis, may_end_early);
  switch (figure.subject) {
    case Figure::call:
      return {reader.of_call()};
    case Figure::kernel:
      return {reader.of_kernel()};
    case Figure::findings:
      return {reader.of_findings()};
    case Figure::memory:
      return {reader.of_memory()};
    case Figure::dropped:
      return {reader.of_dropped()};
    case Figure::step:
      return {reader.of_step()};
    default:
      return reader.of_gpus();
  }
}

}  // namespace cutrace
