#include "analysis/growth.hpp"

#include "analysis/allocations.hpp"
#include "analysis/tensors.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_live = 20, min_steps = 20;

// Healthy programs keep a few streams, graphs and modules, and two events for each step they time.
constexpr uint64_t min_handles = 100, min_events = 10'000;
// And a loss for each step.
constexpr uint64_t min_tensor_bytes = 8 << 20, parts_of_cache = 50;

struct RunEnd {
  uint64_t end_ns, length_ns;
};

using Quarters = std::array<uint64_t, 4>;  // when each ends

Quarters quarters_of_time(const TimeSpan& span) {
  const uint64_t each_ns = minus(span.to_ns, span.from_ns) / 4, from_ns = span.from_ns;
  return {from_ns + each_ns, from_ns + 2 * each_ns, from_ns + 3 * each_ns, from_ns + 4 * each_ns};
}

// A run that slows down leaks less in a second, but as much in a step. The steps must fill the
// span, or they may be those of the set-up, with the real work in a pause after them.
std::optional<Quarters> quarters_of_steps(const Facts& facts, const TimeSpan& span) {
  if (!facts.budget || !facts.budget->steps) return std::nullopt;
  const uint64_t tenth_ns = minus(span.to_ns, span.from_ns) / 10;
  std::vector<uint64_t> starts;
  uint64_t in_steps_ns = 0;
  for (const StepGroup& group : facts.budget->steps->groups) {
    if (group.start_ns < span.from_ns || group.start_ns > span.to_ns) continue;
    if (group.max_ns > tenth_ns) return std::nullopt;
    starts.push_back(group.start_ns);
    in_steps_ns += group.total_ns;
  }
  const size_t count = starts.size();
  if (count < min_steps || in_steps_ns < 9 * tenth_ns) return std::nullopt;
  return Quarters{starts[count / 4], starts[count / 2], starts[count * 3 / 4], span.to_ns};
}

// It grew in each quarter of a time that is half of the run or more, and reaches into its last
// quarter. A cache is full long before that.
template <typename PeakUntil>
bool grows_steadily(const Facts& facts, const Growth& growth, const RunEnd& run, bool has_bytes,
                    PeakUntil peak_until) {
  const uint64_t span_ns = minus(growth.span.to_ns, growth.span.from_ns);
  if (span_ns < run.length_ns / 2 || minus(run.end_ns, growth.span.to_ns) > run.length_ns / 4) {
    return false;
  }
  const auto grows_in = [&](const Quarters& quarters) {
    LivePoint before{};
    for (const uint64_t end_ns : quarters) {
      const LivePoint point = peak_until(end_ns);
      if (minus(point.count, before.count) < growth.live.count / 10 ||
          (has_bytes && point.bytes <= before.bytes)) {
        return false;
      }
      before = point;
    }
    return growth.live.count >= before.count - before.count / 10;
  };
  if (grows_in(quarters_of_time(growth.span))) return true;
  const std::optional<Quarters> by_steps = quarters_of_steps(facts, growth.span);
  return by_steps && grows_in(*by_steps);
}

RunEnd run_until(const Facts& facts, uint64_t end_ns) {
  return {end_ns, minus(facts.capture.elapsed_ns(end_ns),
                        facts.totals.startup_ns + facts.split.loading_ns)};
}

// A framework takes long to warm up, and to tidy up after its last launch.
RunEnd loop_of(const Facts& facts) {
  uint64_t end_ns = facts.capture.last_call_ns;
  if (facts.whole != nullptr) {
    const auto& calls = facts.whole->calls;
    const auto last =
        std::find_if(calls.rbegin(), calls.rend(), [](auto& call) { return call.submits; });
    if (last != calls.rend()) end_ns = last->end_ns();
  }
  RunEnd run = run_until(facts, end_ns);
  if (facts.budget && facts.budget->steps) {
    run.length_ns = std::min(run.length_ns, facts.budget->steady_ns());
  }
  return run;
}

uint64_t launches_in(const Facts& facts) {
  uint64_t launches = 0;
  for (const Operation& operation : facts.operations) {
    if (operation.category == Category::launch) launches += operation.figures.count;
  }
  return launches;
}

uint64_t time_allocating_at(const Facts& facts, const Location* line) {
  uint64_t time_ns = 0;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (facts.operation_of(site.call).category == Category::allocate &&
        &facts.locator.at(site.stack) == line) {
      time_ns += minus(site.total_ns, site.wait_ns + site.stalls.total_ns());
    }
  }
  return time_ns;
}

void add_allocations(const Facts& facts, bool has_failed, std::vector<Growth>& into) {
  const Capture& capture = facts.capture;
  const uint64_t launches = launches_in(facts);
  const RunEnd run = has_failed ? loop_of(facts) : run_until(facts, capture.last_call_ns);
  for (const AllocationRow& row : allocation_rows(facts)) {
    Growth growth{.where = row.where,
                  .span = {UINT64_MAX, 0},
                  .live = {row.live, row.live_bytes},
                  .made = row.allocations,
                  .call = row.call,
                  .kind = row.kind,
                  .sites = row.sites};
    for (const AllocationSiteBlock* site : row.sites) {
      growth.span.from_ns = std::min(growth.span.from_ns, site->series.origin_ns);
      growth.span.to_ns = std::max(growth.span.to_ns, site->last_ns);
    }
    const auto [from_ns, to_ns] = growth.span;
    if (has_failed) growth.live = row.peak(to_ns, to_ns);
    // An attached window sees the allocations that replace earlier ones, but not those go.
    if (minus(growth.live.count, capture.header.earlier_frees) < min_live ||
        !grows_steadily(facts, growth, run, true,
                        [&](uint64_t ns) { return row.peak(growth.span.from_ns, ns); }) ||
        fills_tensor_cache(capture, row.where.stack)) {
      continue;
    }
    growth.in_calls_ns = time_allocating_at(facts, row.location);
    // A program that has done nothing but allocate is still setting up.
    const bool only_allocates =
        (growth.in_calls_ns > (to_ns - from_ns) / 2 && launches < growth.live.count / 2) ||
        (has_failed && launches < growth.live.count / 10);
    if (!only_allocates) into.push_back(std::move(growth));
  }
}

bool builds_model(const Capture& capture, StackRef stack) {
  return std::ranges::any_of(capture.sites.stacks.at(stack).python, [&](const PythonFrame& frame) {
    const std::string_view file = path_in_package(capture.text(frame.file, max_string_bytes));
    const std::string_view function = capture.text(frame.function);
    return file == "torch/serialization.py" ||
           (file.starts_with("torch/nn/") && (function == "__init__" || function == "_apply"));
  });
}

// Python frees all that it has as it exits, and a container frees the tensors that it has gathered.
std::optional<Growth> growth_at(const Facts& facts, const HeldSiteBlock& site, const RunEnd& run) {
  const bool is_tensor = site.kind == Held::tensor;
  const bool is_freed_anyway = is_tensor || facts.locator.at(site.stack).python;
  const Growth growth{.where = {site.stack, site.range},
                      .held = site.kind,
                      .device = site.device,
                      .span = {site.series.origin_ns, site.last_ns},
                      .live = is_freed_anyway ? site.at_last : LivePoint{site.totals.live, 0},
                      .made = site.totals.allocations};
  const auto peak_until = [&](uint64_t ns) { return site.series.peak(0, ns, {}); };
  const uint64_t quarter_ns = minus(growth.span.to_ns, growth.span.from_ns) / 4;
  const bool grows = growth.live.count >= min_live &&
                     site.fell_ns <= growth.span.from_ns + quarter_ns &&
                     grows_steadily(facts, growth, run, is_tensor, peak_until);
  return grows && !builds_model(facts.capture, site.stack) ? std::optional(growth) : std::nullopt;
}

// A deep model's first pass keeps more with each layer, just as a leak does with each step. But it
// makes only a few tensors for each of the weights, which were there before.
bool has_looped(const Facts& facts, const std::set<StackRef>& growing, uint64_t kept) {
  uint64_t made = 0, standing = 0;
  for (const HeldSiteBlock& site : facts.capture.rows<HeldSiteBlock>()) {
    if (site.kind != Held::tensor) continue;
    made += site.totals.allocations;
    const bool was_never_freed = site.totals.peak == site.totals.allocations;
    if (was_never_freed && !growing.contains(site.stack)) standing += site.totals.peak;
  }
  return made / min_live >= standing && launches_in(facts) >= kept / 10;
}

bool is_large_enough(const Capture& capture, const Growth& growth) {
  if (growth.held != Held::tensor) {
    return growth.live.count >= (growth.held == Held::event ? min_events : min_handles);
  }
  uint64_t least_bytes = min_tensor_bytes;
  for (const TensorCacheBlock& cache : capture.rows<TensorCacheBlock>()) {
    if (cache.device != growth.device) continue;
    least_bytes = std::max(least_bytes, cache.totals.peak_bytes / parts_of_cache);
  }
  return growth.live.bytes >= least_bytes;
}

void add_holdings(const Facts& facts, std::vector<Growth>& into) {
  const RunEnd run = loop_of(facts);
  std::map<std::tuple<Held, DeviceId, const Location*>, size_t> places;
  std::vector<Growth> lines;
  std::set<StackRef> growing;
  uint64_t kept = 0;
  for (const HeldSiteBlock& site : facts.capture.rows<HeldSiteBlock>()) {
    if (site.stack == 0 || site.kind > Held::module || site.totals.peak < min_live) continue;
    const std::optional<Growth> more = growth_at(facts, site, run);
    if (!more) continue;
    if (site.kind == Held::tensor) {
      growing.insert(site.stack);
      kept += more->live.count;
    }
    const auto [place, is_new] =
        places.try_emplace({site.kind, site.device, &facts.locator.at(site.stack)}, lines.size());
    if (is_new) {
      lines.push_back(*more);
    } else {
      lines[place->second].live += more->live;
      lines[place->second].made += more->made;
    }
  }
  const bool keeps_tensors = has_looped(facts, growing, kept);
  for (Growth& line : lines) {
    if ((keeps_tensors || line.held != Held::tensor) && is_large_enough(facts.capture, line)) {
      into.push_back(std::move(line));
    }
  }
}

}  // namespace

std::optional<uint64_t> Growth::bytes_a_step(const Facts& facts) const {
  if (!facts.budget || !facts.budget->steps || span.to_ns <= span.from_ns) return std::nullopt;
  const Steps& steps = *facts.budget->steps;
  const double steps_in_span = static_cast<double>(span.to_ns - span.from_ns) *
                               static_cast<double>(steps.count) /
                               static_cast<double>(std::max<uint64_t>(steps.total_ns, 1));
  return static_cast<uint64_t>(
      std::min(static_cast<double>(live.bytes) / (1 + steps_in_span), 1e18));
}

std::vector<Growth> growths_in(const Facts& facts, bool has_failed) {
  std::vector<Growth> growths;
  add_allocations(facts, has_failed, growths);
  add_holdings(facts, growths);
  std::ranges::stable_sort(growths, std::greater(),
                           [](const Growth& growth) { return growth.live.bytes; });
  return growths;
}

}  // namespace cutrace
