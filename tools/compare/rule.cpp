#include "tools/compare/rule.hpp"

#include "analysis/findings/finders.hpp"
#include "analysis/sections.hpp"
#include "preload/settings.hpp"
#include "record/call_table.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

constexpr std::string_view call_metrics =
    "count, errors, total, mean, min, p50, p90, p99, max, warm_max, wait";
constexpr std::string_view kernel_metrics = "count, total, mean, min, max";
constexpr std::string_view memory_metrics = "allocations, live, peak, live_bytes, peak_bytes";

bool lists(std::string_view list, const std::string& word) {
  return word.find(',') == word.npos &&
         (", " + std::string(list) + ',').find(", " + word + ',') != word.npos;
}

bool same_name(std::string_view a, std::string_view b) { return lower_case(a) == lower_case(b); }

// A count or a sum is 0 for what never happened; the other figures then do not exist.
template <typename Figures>
std::optional<uint64_t> plain_figure(const Figures& figures, std::string_view metric) {
  if (metric == "count") return figures.count;
  if (metric == "total") return figures.total_ns;
  if (figures.count == 0) return std::nullopt;
  if (metric == "mean") return figures.total_ns / figures.count;
  return metric == "min" ? figures.min_ns : figures.max_ns;
}

}  // namespace

// From the right, since a kernel's name can hold angle brackets.
Rule::Rule(std::string_view text) : text_(trimmed(text)) {
  constexpr std::string_view comparers = "<>=!";
  const size_t last = text.find_last_of(comparers);
  if (last == text.npos) refuse("has no comparison; write one such as cudaFree.p99<1ms");
  const size_t first = text.find_last_not_of(comparers, last) + 1;
  comparison_ = text.substr(first, last + 1 - first);
  if (comparison_ == "=") comparison_ = "==";
  if (!lists("<, <=, ==, !=, >=, >", comparison_)) {
    refuse("has " + comparison_ + ", which is none of <, <=, ==, !=, >= and >");
  }
  parse_figure(trimmed(text.substr(0, first)));
  parse_limit(trimmed(text.substr(last + 1)));
}

void Rule::refuse(const std::string& why) const {
  throw UsageError("the limit '" + cut_to(text_, 200) + "' " + why);
}

void Rule::parse_figure(std::string_view figure) {
  if (same_name(figure, "dropped")) {
    subject_ = Subject::dropped;
    return;
  }
  const size_t dot = figure.rfind('.');
  if (dot == figure.npos || dot == 0 || figure.find_first_of("<>=") < figure.find('.')) {
    refuse("must be one name, a dot, a figure and one comparison, as in cudaFree.p99<1ms");
  }
  name_ = figure.substr(0, dot);
  metric_ = lower_case(figure.substr(dot + 1));
  std::string known(call_metrics);
  if (same_name(name_, "findings")) {
    subject_ = Subject::findings;
    known = "all";
    for (const Finder& finder : finders) known.append(", ").append(finder.id);
  } else if (lower_case(name_).starts_with("kernel.")) {
    subject_ = Subject::kernel;
    name_.erase(0, name_.find('.') + 1);
    known = kernel_metrics;
  }
  for (const MemoryKind kind : all_memory_kinds) {
    if (subject_ != Subject::call || !same_name(name_, memory_kind_name(kind))) continue;
    subject_ = Subject::memory;
    kind_ = kind;
    known = memory_metrics;
  }
  if (!lists(known, metric_)) refuse("names no known figure; those are: " + known);
  const bool is_timed = subject_ == Subject::call || subject_ == Subject::kernel;
  if (is_timed && metric_ != "count" && metric_ != "errors") unit_ = Unit::time;
  if (metric_.ends_with("_bytes")) unit_ = Unit::bytes;
}

void Rule::parse_limit(std::string_view limit) {
  std::optional<uint64_t> value;
  if (unit_ == Unit::time) {
    value = parse_time(limit);
    const bool has_unit = limit.find_last_of("0123456789.") + 1 < limit.size();
    if (!value || (*value > 0 && !has_unit)) refuse("needs a time with its unit, such as 1.5ms");
  } else if (unit_ == Unit::bytes) {
    value = parse_bytes(limit);
    if (!value) refuse("needs a size, such as 4096 or 64MiB");
  } else {
    value = parse_count(limit);
    if (!value) refuse("needs a whole number");
  }
  limit_ = *value;
}

Reading Rule::read_call(const Analysis& analysis) const {
  const auto is_mine = [&](std::string_view name) { return same_name(name, name_); };
  std::string_view key = name_;
  bool is_known = false;
  for (const CallRow& row : call_rows) {
    if (!is_mine(row.type.name) && !is_mine(row.type.runtime_name)) continue;
    key = row.type.runtime_name.empty() ? row.type.name : row.type.runtime_name;
    is_known = true;
  }
  const Capture& capture = analysis.capture;
  const Operation never_made;
  const Operation* operation = &never_made;
  for (const Operation& made : analysis.operations) {
    const bool seen = std::any_of(made.seen_as.begin(), made.seen_as.end(),
                                  [&](const auto& as) { return is_mine(as.first); });
    if (seen || same_name(made.key(), key)) operation = &made;
  }
  const CallFigures& figures = operation->figures;
  Reading reading{std::nullopt, "", is_known || operation != &never_made};
  if (metric_ == "errors") {
    reading.value = figures.errors;
  } else if (metric_ == "wait") {
    reading.value = figures.wait_ns;
    if (capture.header.mode != Mode::full) reading.problem = "waiting is measured only in full";
  } else if (metric_ == "warm_max") {
    reading.value = warm_max(capture, *operation);
  } else if (metric_.starts_with('p')) {
    if (figures.count > 0) reading.value = figures.quantile(std::stoi(metric_.substr(1)) / 100.0);
  } else {
    reading.value = plain_figure(figures, metric_);
  }
  return reading;
}

Reading Rule::read_kernel(const Analysis& analysis) const {
  if (analysis.capture.header.mode != Mode::full) return {{}, "kernels are timed only in full"};
  Work sum;
  sum.min_ns = UINT64_MAX;
  for (const Work* kernel : works_of(analysis.capture, {WorkKind::kernel})) {
    if (kernel->name != name_ && base_name(kernel->name) != name_) continue;
    sum.count += kernel->count;
    sum.total_ns += kernel->total_ns;
    sum.min_ns = std::min(sum.min_ns, kernel->min_ns);
    sum.max_ns = std::max(sum.max_ns, kernel->max_ns);
  }
  return {plain_figure(sum, metric_), "", sum.count > 0};
}

Reading Rule::read_findings(const Analysis& analysis) const {
  for (const Finder& finder : finders) {
    if (finder.id == metric_ && (analysis.capture.header.flags & finder.needs) != finder.needs) {
      return {{}, "it lacks the records that this finding needs; trace in full, with paging on"};
    }
  }
  const auto counts = [&](const Finding& finding) {
    return !finding.is_startup && (metric_ == "all" || finding.id == metric_);
  };
  return {std::count_if(analysis.findings.begin(), analysis.findings.end(), counts)};
}

Reading Rule::read(const Analysis& analysis) const {
  if (analysis.capture.has_flag(flag_counters))
    return {{}, "a run under counters has no latencies"};
  if (subject_ == Subject::call) return read_call(analysis);
  if (subject_ == Subject::kernel) return read_kernel(analysis);
  if (subject_ == Subject::findings) return read_findings(analysis);
  if (subject_ == Subject::dropped) return {analysis.totals.dropped};
  const MemoryTotals& totals = analysis.capture.memory(kind_);
  if (unit_ == Unit::bytes)
    return {metric_ == "live_bytes" ? totals.live_bytes : totals.peak_bytes};
  return {metric_ == "live" ? totals.live : metric_ == "peak" ? totals.peak : totals.allocations};
}

bool Rule::holds(uint64_t value) const {
  if (comparison_ == "!=") return value != limit_;
  return comparison_.find(value < limit_ ? '<' : value > limit_ ? '>' : '=') != std::string::npos;
}

bool Rule::is_worse(uint64_t a, uint64_t b) const { return comparison_[0] == '>' ? a < b : a > b; }

std::string Rule::format(uint64_t value, const Style& style) const {
  if (unit_ == Unit::time) return format_duration(value, style);
  return unit_ == Unit::bytes ? format_bytes(value) : format_count(value);
}

}  // namespace cutrace
