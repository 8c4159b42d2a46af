#include "tools/live/top_view.hpp"

#include <algorithm>

#include "analysis/unfinished.hpp"
#include "summary/answer.hpp"
#include "summary/causes.hpp"
#include "summary/sections.hpp"
#include "tools/common/job.hpp"

namespace cutrace {
namespace {

// The histogram's own total is the count, since the two are not written in one step.
void subtract(CallFigures& figures, const CallFigures& earlier) {
  for (size_t i = 0; i < Histogram::size; ++i) {
    figures.histogram.counts[i] = minus(figures.histogram.counts[i], earlier.histogram.counts[i]);
  }
  figures.count = figures.histogram.total();
  figures.errors = minus(figures.errors, earlier.errors);
  figures.total_ns = minus(figures.total_ns, earlier.total_ns);
}

void subtract(std::vector<BudgetLine>& lines, const std::vector<BudgetLine>& earlier) {
  const auto key = [](const BudgetLine& line) {
    return std::tuple(line.spent, place_text(line), own_line(line), line.op, line.range,
                      line.is_rest);
  };
  std::map<decltype(key(lines.front())), uint64_t> earlier_ns;
  for (const BudgetLine& line : earlier) earlier_ns[key(line)] += line.time_ns;
  for (BudgetLine& line : lines) {
    uint64_t& left_ns = earlier_ns[key(line)];
    const uint64_t taken_ns = std::min(left_ns, line.time_ns);
    left_ns -= taken_ns;
    line.time_ns -= taken_ns;
  }
  std::erase_if(lines, [](const BudgetLine& line) { return line.time_ns == 0; });
  std::ranges::stable_sort(lines, std::greater(), &BudgetLine::time_ns);
}

// False, with nothing changed, if the budget has not grown, or began again after a warm-up.
bool subtract(Budget& budget, const Budget& earlier) {
  if (budget.warm_up_ns != earlier.warm_up_ns || budget.span_ns <= earlier.span_ns ||
      !std::ranges::equal(budget.devices, earlier.devices, {}, &DeviceBudget::ordinal,
                          &DeviceBudget::ordinal)) {
    return false;
  }
  budget.span_ns -= earlier.span_ns;
  budget.warm_up_ns = 0;
  for (size_t i = 0; i < budget.devices.size(); ++i) {
    DeviceBudget& device = budget.devices[i];
    const DeviceBudget& before = earlier.devices[i];
    device.busy_ns = device.idle_ns = 0;
    for (size_t kind = 0; kind < spent_kinds; ++kind) {
      device.time_ns[kind] = minus(device.time_ns[kind], before.time_ns[kind]);
      (kind == 0 ? device.busy_ns : device.idle_ns) += device.time_ns[kind];
    }
    subtract(device.busy, before.busy);
    subtract(device.idle, before.idle);
  }
  // The slowest step may be hours old.
  if (budget.steps && earlier.steps && budget.steps->max_ns == earlier.steps->max_ns) {
    budget.steps->slowest.clear();
  }
  return true;
}

std::string rate_text(double rate) {
  return rate > 0 && rate < 9.95 ? format_fixed(rate, 1)
                                 : format_count(static_cast<uint64_t>(std::min(rate + 0.5, 1e18)));
}

// Keeps the heading, and as many rows as fit, the chosen one among them.
void scroll(Rows& rows, size_t chosen, size_t most) {
  rows.erase(rows.begin() + 1, rows.begin() + 1 + static_cast<ptrdiff_t>(minus(chosen + 1, most)));
  rows.resize(std::min(rows.size(), most + 1));
}

Lines open_call_lines(const Capture& capture, size_t most, const Style& style) {
  std::vector<OpenCall> open = capture.open_calls;
  if (open.empty()) return {"No thread is inside a call."};
  std::sort(open.begin(), open.end(), [](auto& a, auto& b) { return a.start_ns < b.start_ns; });
  Rows rows{
      {open.size() > most ? "oldest of " + format_count(open.size()) + " open calls" : "open call",
       "thread", "age"}};
  for (const OpenCall& call : open) {
    rows.push_back({std::string(capture.call_name(call.call)), std::to_string(call.tid),
                    format_duration(age_of(capture, call.start_ns), style)});
  }
  scroll(rows, 0, most);
  return table(std::move(rows), style);
}

std::string memory_line(const Capture& capture) {
  std::string line = "live:";
  for (const MemoryKind kind : all_memory_kinds) {
    const MemoryTotals& totals = capture.memory(kind);
    line.append(kind == all_memory_kinds[0] ? " " : ", ").append(format_count(totals.live));
    line.append(" ").append(memory_kind_name(kind));
    if (totals.live > 0) line += " (" + format_bytes(totals.live_bytes) + ')';
  }
  return line;
}

}  // namespace

Interval::Interval(int of_pid, const Capture& now, const Capture* before, Symbols* symbols)
    : pid(of_pid),
      capture(now),
      calls(operations_of(now)),
      facts(std::make_unique<Facts>(now, Extras{symbols})) {
  // An exec starts another capture under the same pid.
  if (before != nullptr && before->path != now.path) before = nullptr;
  length_ns = minus(now.read_ns, before != nullptr ? before->read_ns : now.header.start_ns);
  for (const Operation& earlier :
       before != nullptr ? operations_of(*before) : std::vector<Operation>{}) {
    for (Operation& call : calls) {
      if (call.key() == earlier.key()) subtract(call.figures, earlier.figures);
    }
  }
  std::stable_sort(calls.begin(), calls.end(), [](const Operation& a, const Operation& b) {
    return a.figures.total_ns > b.figures.total_ns;
  });
  std::optional<Budget>& budget = facts->budget;
  if (before == nullptr || !budget) return;
  const Locator locator(*before, symbols);
  const std::optional<Budget> earlier = budget_of(*before, locator, nullptr, nullptr);
  has_recent_budget = earlier && subtract(*budget, *earlier);
}

double Interval::rate(uint64_t count) const {
  return length_ns > 0 ? 1e9 * static_cast<double>(count) / static_cast<double>(length_ns) : 0;
}

Lines process_list(const std::vector<Interval>& intervals, int chosen, size_t most,
                   const Style& style) {
  Rows rows{{"  process", "pid", "rank", "mode", "calls/s", "live", "live size", "GPU idle"}};
  bool has_budget = false;
  size_t chosen_row = 0;
  for (const Interval& interval : intervals) {
    const Capture& capture = interval.capture;
    uint64_t calls = 0, live = 0, bytes = 0;
    for (const Operation& call : interval.calls) calls += call.figures.count;
    for (const MemoryTotals& totals : capture.header.memory) {
      live += totals.live;
      bytes += totals.live_bytes;
    }
    if (interval.pid == chosen) chosen_row = rows.size() - 1;
    const auto rank = capture.rank();
    const DeviceBudget* gpu =
        interval.has_recent_budget ? busiest_device(*interval.facts) : nullptr;
    has_budget |= interval.facts->budget.has_value();
    const std::string job(job_name(capture));
    rows.push_back(
        {(interval.pid == chosen ? "> " : "  ") + std::string(capture.program) +
             (job.empty() ? "" : " (job " + job + ')'),
         std::to_string(interval.pid), rank ? std::to_string(*rank) : "-",
         std::string(mode_name(capture.header.mode)), rate_text(interval.rate(calls)),
         format_count(live), format_bytes(bytes),
         gpu != nullptr ? format_share(gpu->idle_ns, gpu->busy_ns + gpu->idle_ns) : "-"});
  }
  if (!has_budget) {
    for (auto& row : rows) row.pop_back();
  }
  scroll(rows, chosen_row, most);
  return table(std::move(rows), style);
}

const Operation* chosen_call(const Interval& interval, std::string_view name) {
  for (const Operation& call : interval.calls) {
    if (name.empty() || call.is_called(name)) return &call;
  }
  return nullptr;
}

Lines process_detail(const Interval& interval, std::string_view call, size_t height,
                     const Style& style) {
  Lines lines = answer_lines(*interval.facts, style,
                             {.lines = height / 3,
                              .gpus = height > 48 ? 4U : 1U,
                              .is_recent = interval.has_recent_budget});
  if (!lines.empty()) lines.emplace_back();
  const auto share_of_room = [room = minus(height, 6 + lines.size())](size_t parts) {
    return std::max<size_t>(room / parts, 1);
  };
  append(lines,
         wrap("pid " + std::to_string(interval.pid) + ", " + memory_line(interval.capture), style));
  append(lines, open_call_lines(interval.capture, share_of_room(4), style));

  const Operation* chosen = chosen_call(interval, call);
  Lines histogram;
  if (chosen != nullptr)
    histogram = histogram_lines(*chosen, style, std::min<size_t>(share_of_room(3), 24));
  if (histogram.empty() && !(call.empty() && chosen == nullptr)) {
    histogram = {cut_to(chosen != nullptr ? chosen->name : call, 32) +
                 ": no calls in this interval"};
  }

  Rows rows{{"  call", "calls/s", "p50", "p99", "of the time", "errors"}};
  for (const Operation& row : interval.calls) {
    const CallFigures& figures = row.figures;
    const auto quantile = [&](double fraction) {
      return figures.count > 0 ? format_duration(figures.histogram.quantile(fraction), style) : "-";
    };
    rows.push_back({(&row == chosen ? "> " : "  ") + std::string(row.name),
                    rate_text(interval.rate(figures.count)), quantile(0.5), quantile(0.99),
                    format_share(figures.total_ns, interval.length_ns),
                    format_count(figures.errors)});
  }
  scroll(rows, chosen != nullptr ? static_cast<size_t>(chosen - interval.calls.data()) : 0,
         std::max<size_t>(minus(height, lines.size() + histogram.size() + 3), 1));
  lines.emplace_back();
  append(lines, table(std::move(rows), style));
  lines.emplace_back();
  append(lines, histogram);
  return lines;
}

}  // namespace cutrace
