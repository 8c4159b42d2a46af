#include <iomanip>
#include <sstream>

#include "read/timeline_reader.hpp"
#include "summary/sections.hpp"
#include "tools/common/card_figures.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/metrics.hpp"

namespace cutrace {
namespace {

constexpr size_t max_label_columns = 64;
constexpr size_t max_call_series = 128;

// Powers of two of nanoseconds, where the capture's buckets have edges too: 1 µs to 69 s.
constexpr unsigned first_edge = 10, last_edge = 36;

struct Family {
  std::string_view name, type, help;
};

enum FamilyIndex : size_t {
  durations,
  waits,
  errors,
  allocations_made,
  live_allocations,
  live_bytes,
  peak_bytes,
  gpu_busy,
  gpu_time,
  budget_estimated,
  budget_time,
  warm_up_time,
  step_count,
  time_in_steps,
  step_time,
  longest_open_call,
  dropped_records,
  running,
  first_of_card,  // and then one for each of card_figure_names
};

constexpr Family families[] = {
    {"call_duration_seconds", "histogram", "How long CUDA calls took."},
    {"call_wait_seconds_total", "counter", "Time that calls spent waiting for GPU work."},
    {"call_errors_total", "counter", "Calls that returned an error."},
    {"allocations_total", "counter", "Allocations made."},
    {"live_allocations", "gauge", "Allocations not yet freed."},
    {"live_bytes", "gauge", "Size of the allocations not yet freed."},
    {"peak_bytes", "gauge", "The most that was live at once."},
    {"gpu_busy_seconds_total", "counter", "Time in which a GPU ran work of the process."},
    {"gpu_time_seconds_total", "counter", "A GPU's time with warm-up: busy, or idle by cause."},
    {"budget_estimated", "gauge", "1 if some of a GPU's time is estimated, 0 if all is measured."},
    // No counters: when steps are found, the time before them moves to warm-up.
    {"budget_seconds", "gauge", "A GPU's time after warm-up: busy, or idle by cause."},
    {"warm_up_seconds", "gauge", "Time from CUDA's start-up to the first step."},
    {"steps", "gauge", "Steps after warm-up."},
    {"time_in_steps_seconds", "gauge", "What the steps after warm-up took together."},
    {"step_seconds", "gauge", "How long the steps after warm-up took."},
    {"open_call_age_seconds", "gauge", "Age of the oldest call that has not returned, or 0."},
    {"dropped_total", "counter", "Calls and GPU records that are missing from the totals."},
    {"process_running", "gauge", "Whether the process was running when its capture was read."},
};

Family family_at(size_t index) {
  if (index < first_of_card) return families[index];
  const CardFigureName& name = card_figure_names[index - first_of_card];
  return {name.metric, "gauge", name.help};
}

std::string label(std::string_view name, std::string_view value) {
  std::ostringstream text;
  text << name << '=' << std::quoted(cut_to(value, max_label_columns));
  return text.str();
}

std::string with_device(const std::string& process, int64_t ordinal) {
  return process + ',' + label("device", std::to_string(ordinal));
}

std::string seconds(uint64_t ns) {
  constexpr uint64_t second = 1'000'000'000;
  std::string text =
      std::to_string(ns / second) + '.' + std::to_string(second + ns % second).substr(1);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace

std::string labels_of(const Capture& capture, size_t run) {
  std::string labels = label("program", capture.program) + ',' + label("host", capture.host) + ',' +
                       label("pid", std::to_string(capture.header.pid));
  // Prometheus keeps the label `job` for what it scrapes.
  if (const auto job = job_name(capture); !job.empty()) labels += ',' + label("job_id", job);
  if (const auto rank = capture.rank()) labels += ',' + label("rank", std::to_string(*rank));
  return run > 1 ? labels + ',' + label("run", std::to_string(run)) : labels;
}

void Metrics::sample(size_t family, std::string_view suffix, const std::string& labels,
                     const std::string& value) {
  samples_[family].append("cutrace_").append(family_at(family).name).append(suffix) +=
      '{' + labels + "} " + value + '\n';
}

// The count is the histogram's own, since a running process can be read between the two.
void Metrics::add_call(const std::string& labels, const CallFigures& figures, bool has_waits) {
  uint64_t count = 0;
  size_t bucket = 0;
  for (unsigned edge = first_edge; edge <= last_edge; ++edge) {
    const uint64_t edge_ns = uint64_t{1} << edge;
    for (; Histogram::from(bucket) < edge_ns; ++bucket) count += figures.histogram.counts[bucket];
    sample(durations, "_bucket", labels + ',' + label("le", seconds(edge_ns)),
           std::to_string(count));
  }
  const std::string all = std::to_string(figures.histogram.total());
  sample(durations, "_bucket", labels + ',' + label("le", "+Inf"), all);
  sample(durations, "_sum", labels, seconds(figures.total_ns));
  sample(durations, "_count", labels, all);
  sample(errors, "", labels, std::to_string(figures.errors));
  if (has_waits) sample(waits, "", labels, seconds(figures.wait_ns));
}

// Lines are no labels, so a GPU always has one series for each cause.
void Metrics::add_causes(size_t family, const std::string& gpu, std::span<const uint64_t> time_ns) {
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    sample(family, "", gpu + ',' + label("cause", name_of(static_cast<Spent>(kind))),
           seconds(time_ns[kind]));
  }
}

// Being estimated is no label of the time, whose series would then change in the middle of a run.
void Metrics::add_budget(const std::string& process, const Budget& budget) {
  for (const DeviceBudget& device : budget.devices) {
    const std::string gpu = with_device(process, device.ordinal);
    add_causes(budget_time, gpu, device.time_ns);
    sample(budget_estimated, "", gpu, device.likely ? "1" : "0");
  }
  sample(warm_up_time, "", process, seconds(budget.warm_up_ns));
  sample(step_count, "", process, std::to_string(budget.steps ? budget.steps->count : 0));
  sample(time_in_steps, "", process, seconds(budget.steps ? budget.steps->total_ns : 0));
  if (!budget.steps) return;
  const Steps& steps = *budget.steps;
  for (const auto& [name, ns] :
       {std::pair("p50", steps.p50_ns), {"p99", steps.p99_ns}, {"max", steps.max_ns}}) {
    sample(step_time, "", process + ',' + label("statistic", name), seconds(ns));
  }
}

void Metrics::add(const Capture& capture, const Timeline* timeline) {
  add(labels_of(capture, ++runs_[labels_of(capture)]), capture, timeline);
}

void Metrics::add(const std::string& process, const Capture& capture, const Timeline* timeline) {
  // In the order of the call table, so that which calls have a series does not follow the load.
  std::vector<Operation> operations = operations_of(capture);
  std::sort(operations.begin(), operations.end(),
            [](auto& a, auto& b) { return a.calls.front() < b.calls.front(); });
  std::set<std::string> calls;
  for (const Operation& operation : operations) {
    const std::string call = label("call", operation.key());
    if (calls.size() == max_call_series || !calls.insert(call).second) continue;
    add_call(std::string(process).append(",").append(call), operation.figures,
             capture.has_gpu_records());
  }

  for (const MemoryKind kind : all_memory_kinds) {
    const std::string labels = process + ',' + label("kind", memory_kind_name(kind));
    const MemoryTotals& totals = capture.memory(kind);
    sample(allocations_made, "", labels, std::to_string(totals.allocations));
    sample(live_allocations, "", labels, std::to_string(totals.live));
    sample(live_bytes, "", labels, std::to_string(totals.live_bytes));
    sample(peak_bytes, "", labels, std::to_string(totals.peak_bytes));
  }
  // A GPU that has done nothing yet has its series too, so that a rate sees its first work.
  bool is_by_device = false;
  for (const Device& device : capture.devices) {
    if (!device.busy_ns) continue;
    is_by_device = true;
    sample(gpu_busy, "", with_device(process, device.block.ordinal), seconds(*device.busy_ns));
  }
  if (const auto any_ns = capture.gpu_busy_ns(); any_ns > 0U && !is_by_device) {
    sample(gpu_busy, "", process, seconds(any_ns.value_or(0)));
  }
  for (const GpuTimeBlock& gpu : capture.rows<GpuTimeBlock>())
    add_causes(gpu_time, with_device(process, static_cast<int64_t>(gpu.device)), gpu.time_ns);
  for (const CardBlock& card : capture.rows<CardBlock>()) {
    for (size_t i = 0; i < std::size(card_figure_names) && card.latest.end_ns != 0; ++i) {
      const CardFigureName& name = card_figure_names[i];
      if (const auto value = card_figure(card.latest, name.figure)) {
        sample(first_of_card + i, "", with_device(process, card.device),
               format_fixed(*value * name.to_base_unit, 3));
      }
    }
  }
  const Locator locator(capture, nullptr);
  if (const auto budget = budget_of(capture, locator, timeline, nullptr))
    add_budget(process, *budget);
  uint64_t age_ns = 0;
  for (const OpenCall& open : capture.open_calls) {
    age_ns = std::max(age_ns, minus(capture.read_ns, open.start_ns));
  }
  sample(longest_open_call, "", process, seconds(age_ns));
  sample(dropped_records, "", process, std::to_string(totals_of(capture).dropped));
  sample(running, "", process, capture.state == ProcessState::running ? "1" : "0");
}

void Metrics::add(const Metrics& others) {
  for (const auto& [family, samples] : others.samples_) samples_[family] += samples;
}

std::optional<Metrics> Metrics::after_exit(const std::string& process) const {
  if (!samples_.contains(gpu_time)) return std::nullopt;
  Metrics last;
  for (const auto& [family, samples] : samples_) {
    if (family == gpu_time || family == budget_estimated) last.samples_[family] = samples;
  }
  last.sample(running, "", process, "0");
  return last;
}

std::string Metrics::text() const {
  std::string text;
  for (const auto& [index, samples] : samples_) {
    const auto& [name, type, help] = family_at(index);
    text.append("# HELP cutrace_").append(name).append(" ").append(help);
    text.append("\n# TYPE cutrace_").append(name).append(" ").append(type).append("\n") += samples;
  }
  return text;
}

bool write_prometheus(Inputs& inputs, Output& output) {
  Metrics metrics;
  const size_t read = inputs.each_capture([&](const Capture& capture, Source& source) {
    const bool needs_events = capture.has_gpu_records() && capture.rows<BudgetBlock>().empty();
    const Timeline timeline = needs_events ? read_timeline(source, capture) : Timeline{};
    metrics.add(capture, needs_events ? &timeline : nullptr);
  });
  output << metrics.text();
  return read > 0;
}

}  // namespace cutrace
