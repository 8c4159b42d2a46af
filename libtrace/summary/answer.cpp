#include "summary/answer.hpp"

#include <algorithm>
#include <utility>

#include "analysis/collectives.hpp"
#include "summary/causes.hpp"
#include "summary/row_words.hpp"

namespace cutrace {
namespace {

constexpr size_t max_named_gpus = 3;

// One in so many parts of the time is worth a row for its cause, a row for a further line of that
// cause, or a sentence on why it is not known.
constexpr uint64_t cause_parts = 100, line_parts = 20, note_parts = 20;

struct AnswerRow {
  const CauseShare* cause = nullptr;
  size_t line = 0;  // the first stands for the whole cause

  uint64_t time_ns() const { return line == 0 ? cause->time_ns : cause->lines[line].time_ns; }
};

// The largest, and always the busy time. No further line displaces a cause that is large enough to
// be such a line. Whichever of busy and idle is more comes first.
std::vector<AnswerRow> chosen_rows(const std::vector<CauseShare>& causes,
                                   const DeviceBudget& device, size_t most) {
  const uint64_t whole_ns = device.busy_ns + device.idle_ns;
  std::vector<AnswerRow> rows;
  for (const CauseShare& cause : causes) {
    if (cause.time_ns >= whole_ns / cause_parts || cause.spent == Spent::busy) {
      rows.push_back({&cause});
    }
    for (size_t i = 1; i < cause.lines.size() && !cause.is_spread; ++i) {
      if (cause.lines[i].time_ns > whole_ns / line_parts) rows.push_back({&cause, i});
    }
  }
  const auto is_busy = [](const AnswerRow& row) { return row.cause->spent == Spent::busy; };
  std::ranges::stable_sort(rows, std::greater(), [&](const AnswerRow& row) {
    const bool is_cause = row.line == 0;
    return std::tuple(is_cause && most > 2 && is_busy(row),
                      is_cause && row.time_ns() > whole_ns / line_parts, row.time_ns());
  });
  rows.resize(std::min(rows.size(), most));
  std::ranges::sort(rows, {}, [&](const AnswerRow& row) {
    return std::tuple(is_busy(row) != (device.busy_ns > device.idle_ns), row.cause, row.line);
  });
  return rows;
}

RowWords row_words(const Capture& capture, const AnswerRow& row, uint64_t whole_ns) {
  const CauseShare& cause = *row.cause;
  const CauseLine& sum = cause.lines[row.line];
  RowWords words = words_for(capture, *sum.longest);
  // A line that runs many operators goes by its function.
  if (!sum.op.empty()) {
    words.name = sum.op;
  } else if (!operator_name(*sum.longest).empty()) {
    words.name = words_for(*sum.longest).name;
  }
  const bool is_all = sum.time_ns >= cause.time_ns - cause.time_ns / 20;
  if (words.name.empty() && words.site.empty() && !is_all) words.site = "no known line";
  words.figure = figure_text(is_all ? "" : format_share(sum.time_ns, whole_ns), sum.likely);
  return words;
}

// "300 lines under run.py:12, most in aten::mm (9.0%)", or as much of that as fits.
std::string spread_text(const CauseShare& cause, uint64_t whole_ns, size_t width) {
  const CauseLine& first = cause.lines.front();
  const BudgetLine& line = *first.longest;
  const bool are_kernels = cause.spent == Spent::busy && line.site->text.empty();
  const std::string all = format_count(cause.lines.size()) + (are_kernels ? " kernels" : " lines");
  const std::string under = cause.own_line.empty() ? "" : " under " + printable(cause.own_line);
  const bool by_operator = cause.op_ns >= first.time_ns;
  const std::string most = by_operator               ? "in " + printable(cause.op)
                           : line.is_between()       ? printable(place_text(line))
                           : line.site->text.empty() ? ""
                                                     : "at " + printable(line.site->text);
  const std::string share = format_share(std::max(cause.op_ns, first.time_ns), whole_ns);
  std::string whole = all + under + ", most " + most + figure_text(share, cause.likely);
  if (!most.empty() && columns_of(whole) <= width) return whole;
  const std::string likely = figure_text("", cause.likely);
  const std::string bound =
      all + under + ", none over " + format_share(first.time_ns, whole_ns) + likely;
  return columns_of(bound) <= width ? bound : cut_to(all + under + likely, width);
}

std::string cause_label(Spent spent) {
  return (spent == Spent::busy ? "" : "idle: ") + std::string(plain_name(spent));
}

std::string padded(const std::string& text, size_t width) {
  return text + std::string(minus(width, columns_of(text)), ' ');
}

// In at most `room` lines. The program's own line gets a line to itself where it must, and can.
Lines device_lines(const Facts& facts, const DeviceBudget& device, const Style& style,
                   size_t most_rows, size_t room) {
  const uint64_t whole_ns = device.busy_ns + device.idle_ns;
  const std::vector<CauseShare> causes = causes_on(device);
  const std::vector<AnswerRow> rows = chosen_rows(causes, device, std::min(most_rows, room));
  size_t labels = 0, spare = room - rows.size();
  for (const AnswerRow& row : rows) labels = std::max(labels, cause_label(row.cause->spent).size());
  const size_t indent = 7 + 2 + labels + 2;
  const size_t width = std::max<size_t>(minus(style.width, indent), 16);
  Lines lines;
  for (const AnswerRow& row : rows) {
    const CauseShare& cause = *row.cause;
    const std::string share = format_share(cause.time_ns, whole_ns);
    std::string line = padded(
        row.line > 0 ? ""
                     : padded("", minus(7, share.size())) + share + "  " + cause_label(cause.spent),
        indent);
    std::string own;
    if (cause.is_spread) {
      line += spread_text(cause, whole_ns, width);
    } else if (!cause.lines.empty()) {
      RowWords words = row_words(facts.capture, row, whole_ns);
      if (spare > 0 && !words.own.empty() && columns_of(words.text()) > width) {
        own = std::exchange(words.own, {});
        --spare;
      }
      line += words.fitted(width);
    }
    lines.push_back(line.erase(line.find_last_not_of(' ') + 1));
    if (!own.empty()) lines.push_back(padded("", indent) + cut_to("  called from " + own, width));
  }
  return lines;
}

std::string idle_share(const DeviceBudget& device) {
  return format_share(device.idle_ns, device.busy_ns + device.idle_ns);
}

std::string gpu_name(const DeviceBudget& device) {
  return "GPU " + (device.ordinal < no_device ? std::to_string(device.ordinal) : "?");
}

// With "the" in lower case.
std::string idle_clause(const Budget& budget) {
  const std::vector<DeviceBudget>& devices = budget.devices;
  const std::string likely = budget.is_estimated ? "likely " : "";
  if (devices.size() == 1) return "the GPU is " + likely + idle_share(devices[0]) + " idle";
  if (devices.size() > max_named_gpus) {
    const auto [least, most] = std::ranges::minmax_element(devices, {}, &DeviceBudget::idle_ns);
    return "the " + format_count(devices.size()) + " GPUs are " + likely + idle_share(*least) +
           " to " + idle_share(*most) + " idle";
  }
  std::string text;
  for (const DeviceBudget& device : devices) {
    text += (text.empty() ? "" : ", ") + gpu_name(device) + " is " + likely + idle_share(device) +
            " idle";
  }
  return text;
}

// The shares are of all steps' time, which a median far from the mean would hide.
std::string step_time_text(const Steps& steps, const Style& style) {
  const uint64_t mean_ns = steps.total_ns / std::max<uint64_t>(steps.count, 1);
  const auto [less, more] = std::minmax(mean_ns, steps.p50_ns);
  std::string median = format_duration(steps.p50_ns, style);
  if (more - less <= less / 4) return median;
  return median + " (median; mean " + format_duration(mean_ns, style) + ')';
}

bool is_mostly_warm_up(const Budget& budget) { return budget.warm_up_ns > budget.steady_ns(); }

// A short step's jitter is no news.
std::string slow_step_sentence(const Steps& steps, const Style& style) {
  if (steps.slowest.empty()) return {};
  const SlowStepCause& step = steps.slowest.front();
  if (minus(step.duration_ns, steps.p50_ns) < std::max(steps.p50_ns / 2, min_finding_ns)) return {};
  const std::string place = cut_to(place_text(step), 80), own = cut_to(own_line(step), 40);
  return "Step " + std::to_string(step.index) + " took " +
         format_duration(step.duration_ns, style) +
         ". Cause: " + std::string(plain_name(step.cause)) + ", " +
         format_duration(step.cause_ns, style) +
         (place.empty() ? "" : (step.is_between() ? " " : " at ") + place) +
         (own.empty() ? "" : ", from " + own) + '.';
}

// Why much of the time has no cause, or no line.
std::string unknown_sentence(const Facts& facts, const Budget& budget) {
  uint64_t unexplained_ns = 0, may_be_busy_ns = 0, between_ns = 0;
  for (const DeviceBudget& device : budget.devices) {
    unexplained_ns = std::max(unexplained_ns, device.time_of(Spent::unexplained));
    may_be_busy_ns = std::max(may_be_busy_ns, device.may_be_busy_ns);
    for (const BudgetLine& line : device.idle) between_ns += line.is_between() ? line.time_ns : 0;
  }
  const uint64_t least_ns = budget.steady_ns() / note_parts;
  if (!budget.sampler_lacks.empty() && std::max(unexplained_ns, between_ns) > least_ns) {
    return (unexplained_ns > least_ns ? "Unexplained: " : "No exact line: ") +
           cut_to(budget.sampler_lacks, 400);
  }
  if (unexplained_ns <= least_ns) return {};
  if (budget.is_sampled) {
    return budget.is_estimated && may_be_busy_ns > unexplained_ns / 2
               ? "Unexplained: light did not time some kernels. Full mode times all."
               : "";
  }
  return budget.is_from_events && facts.capture.rows<BudgetBlock>().empty()
             ? "Unexplained: cutrace 0.1.0 did not sample threads. Trace the program again."
             : "Unexplained: threads were not sampled. Trace without CUTRACE_SAMPLE=0.";
}

std::string communication_sentence(const Facts& facts) {
  const std::vector<Communication> gpus = communication_in(facts);
  if (gpus.empty()) return {};
  const Communication& gpu = *std::ranges::max_element(gpus, {}, &Communication::exposed_ns);
  if (gpu.exposed_ns + gpu.hidden_ns < gpu.span_ns / cause_parts) return {};
  return "Collectives: " + format_share(gpu.hidden_ns, gpu.span_ns) + " hidden behind compute, " +
         format_share(gpu.exposed_ns, gpu.span_ns) + " exposed or waiting for a peer.";
}

}  // namespace

std::string headline(const Facts& facts, const Style& style, bool is_recent) {
  if (!facts.budget || facts.budget->devices.empty()) return {};
  const Budget& budget = *facts.budget;
  const auto time = [&](uint64_t ns) { return format_duration(ns, style); };
  std::string text, idle = idle_clause(budget) + '.';
  if (const std::optional<Steps>& steps = budget.steps) {
    text = counted(steps->count, "step", "steps") + " of " + step_time_text(*steps, style);
    if (is_recent) return text + " so far. Now " + idle;
    if (budget.warm_up_ns > 0) text += ", after " + time(budget.warm_up_ns) + " of warm-up";
    if (is_mostly_warm_up(budget)) {
      return text + ". In the other " + format_share(budget.steady_ns(), budget.span_ns) +
             " of the run, " + idle;
    }
    if (idle.starts_with('t')) idle[0] = 'T';
    return text + ". " + idle;
  }
  return (is_recent ? "Now " : "Over " + time(budget.steady_ns()) + ", ") + idle;
}

std::vector<std::string> answer_notes(const Facts& facts, const Style& style) {
  if (!facts.budget) return {};
  const Budget& budget = *facts.budget;
  std::vector<std::string> notes;
  if (budget.is_from_events && facts.event_share() < 1) {
    notes.push_back("This covers the last " + format_share(facts.event_share(), 1.0) +
                    " of the run's events.");
  }
  if (const ProbeBlock* probe = facts.capture.probe(); probe != nullptr && probe->stopped_ns != 0) {
    notes.push_back("This covers only the first " +
                    format_duration(facts.capture.elapsed_ns(probe->stopped_ns), style) +
                    " of the run.");
  }
  notes.push_back(communication_sentence(facts));
  notes.push_back(unknown_sentence(facts, budget));
  if (const std::optional<Steps>& steps = budget.steps) {
    notes.push_back(slow_step_sentence(*steps, style));
    if (steps->total_ns < budget.steady_ns() - budget.steady_ns() / 5) {
      notes.push_back("The steps are only " + format_share(steps->total_ns, budget.steady_ns()) +
                      (budget.warm_up_ns > 0 ? " of the time after warm-up." : " of the time."));
    }
    if (is_mostly_warm_up(budget)) {
      notes.emplace_back("To count the warm-up too: cutrace report --from 0");
    }
  }
  std::erase(notes, "");
  return notes;
}

Lines answer_lines(const Facts& facts, const Style& style, const AnswerShape& shape) {
  const std::string first = headline(facts, style, shape.is_recent);
  if (first.empty()) return {};
  Lines lines = wrap(first, style);
  for (std::string& line : lines) line = emphasised(line, style);

  // Notes may take all but the first rows.
  constexpr size_t least_rows = 2;
  Lines notes;
  for (const std::string& note : answer_notes(facts, style)) {
    const Lines more = wrap(note, style);
    if (lines.size() + least_rows + notes.size() + more.size() <= shape.lines) append(notes, more);
  }
  std::vector<const DeviceBudget*> devices;
  for (const DeviceBudget& device : budgeted_devices(facts)) devices.push_back(&device);
  const bool several = devices.size() > 1, shows_all = devices.size() <= shape.gpus;
  if (!shows_all) devices = {busiest_device(facts)};
  for (const DeviceBudget* device : devices) {
    const size_t room = minus(shape.lines, lines.size() + notes.size() + (several ? 1 : 0));
    if (room == 0) break;
    if (several) lines.push_back(gpu_name(*device) + (shows_all ? ":" : ", the busiest:"));
    append(lines, device_lines(facts, *device, style, shape.rows, room));
  }
  append(lines, notes);
  lines.resize(std::min(lines.size(), shape.lines));
  return lines;
}

}  // namespace cutrace
