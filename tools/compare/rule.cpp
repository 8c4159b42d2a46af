#include "tools/compare/rule.hpp"

#include <charconv>

#include "findings/finders.hpp"
#include "settings/settings.hpp"
#include "summary/sections.hpp"
#include "tools/ranks/between_ranks.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

constexpr std::string_view call_metrics =
    "count, errors, total, mean, min, p50, p90, p99, max, warm_max, wait";
constexpr std::string_view kernel_metrics = "count, total, mean, min, max";
constexpr std::string_view memory_metrics = "allocations, live, peak, live_bytes, peak_bytes";
constexpr std::string_view gpu_metrics = "busy, idle";
constexpr std::string_view step_metrics = "count, mean, min, p50, p99, max";

bool lists(std::string_view list, const std::string& word) {
  return word.find(',') == word.npos &&
         (", " + std::string(list) + ',').find(", " + word + ',') != word.npos;
}

bool same_name(std::string_view a, std::string_view b) { return lower_case(a) == lower_case(b); }

std::string finding_ids() {
  std::string ids = "all";
  for (const Finder& finder : finders) ids.append(", ").append(finder.id);
  return ids.append(", ").append(collective_hang_id).append(", ").append(late_rank_id);
}

std::string idle_causes() {
  std::string causes;
  for (size_t kind = 1; kind < spent_kinds; ++kind) {
    causes.append(causes.empty() ? "" : ", ").append(name_of(static_cast<Spent>(kind)));
  }
  return causes;
}

std::optional<uint64_t> parse_share(std::string_view text) {
  if (!text.ends_with('%')) return std::nullopt;
  const std::string_view number = trimmed(text.substr(0, text.size() - 1));
  const char* const end = number.data() + number.size();
  double percent = -1;
  if (std::from_chars(number.data(), end, percent).ptr != end ||
      !(percent >= 0 && percent <= 100)) {
    return std::nullopt;
  }
  return std::llround(percent / 100 * whole_share);
}

// A report prints 12,345.
std::string without_grouping(std::string_view number) {
  std::string text(number);
  for (size_t comma = 0; (comma = text.find(',', comma + 1)) != text.npos;) {
    const size_t end = std::min(text.find_first_not_of("0123456789", comma + 1), text.size());
    if (end == comma + 4 && text.front() != '0') text.erase(comma, 1);
  }
  return text;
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
  parse_limit(without_grouping(trimmed(text.substr(last + 1))));
}

void Rule::refuse(const std::string& why) const {
  throw UsageError("the rule '" + cut_to(text_, 200) + "' " + why);
}

void Rule::parse_figure(std::string_view figure) {
  if (same_name(figure, "dropped")) {
    figure_.subject = Figure::dropped;
    return;
  }
  const size_t dot = figure.rfind('.');
  if (dot == figure.npos || dot == 0 || figure.find_first_of("<>=") < figure.find('.')) {
    refuse("must be one name, a dot, a figure and one comparison, as in cudaFree.p99<1ms");
  }
  figure_.name = trimmed(figure.substr(0, dot));
  figure_.metric = lower_case(figure.substr(dot + 1));
  std::string known(call_metrics);
  if (same_name(figure_.name, "findings")) {
    figure_.subject = Figure::findings;
    known = finding_ids();
  } else if (lower_case(figure_.name).starts_with("kernel.")) {
    figure_.subject = Figure::kernel;
    figure_.name.erase(0, figure_.name.find('.') + 1);
    known = kernel_metrics;
  } else if (same_name(figure_.name, "gpu")) {
    figure_.subject = Figure::gpu;
    known = gpu_metrics;
  } else if (same_name(figure_.name, "idle")) {
    figure_.subject = Figure::idle;
    known = idle_causes();
  } else if (same_name(figure_.name, "step")) {
    figure_.subject = Figure::step;
    known = step_metrics;
  }
  for (const MemoryKind kind : all_memory_kinds) {
    if (figure_.subject != Figure::call || !same_name(figure_.name, memory_kind_name(kind)))
      continue;
    figure_.subject = Figure::memory;
    figure_.kind = kind;
    known = memory_metrics;
  }
  if (!lists(known, figure_.metric)) refuse("names no known figure; those are: " + known);
  const bool is_timed = figure_.subject == Figure::call || figure_.subject == Figure::kernel ||
                        figure_.subject == Figure::step;
  if (figure_.subject == Figure::gpu || figure_.subject == Figure::idle) unit_ = Unit::share;
  if (is_timed && figure_.metric != "count" && figure_.metric != "errors") unit_ = Unit::time;
  if (figure_.metric.ends_with("_bytes")) unit_ = Unit::bytes;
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
  } else if (unit_ == Unit::share) {
    value = parse_share(limit);
    if (!value) refuse("needs a percentage from 0% to 100%, such as 80%");
  } else {
    value = parse_count(limit);
    if (!value) refuse("needs a whole number");
  }
  limit_ = *value;
}

bool Rule::holds(uint64_t value) const {
  if (comparison_ == "!=") return value != limit_;
  return comparison_.find(value < limit_ ? '<' : value > limit_ ? '>' : '=') != std::string::npos;
}

bool Rule::could_turn(uint64_t value) const {
  return value < limit_ || holds(value) != holds(UINT64_MAX);
}

bool Rule::is_settled(uint64_t low, uint64_t high) const {
  return holds(low) == holds(high) && holds(low) == holds(std::max(low, std::min(limit_, high)));
}

bool Rule::is_worse(uint64_t a, uint64_t b) const { return comparison_[0] == '>' ? a < b : a > b; }

std::string Rule::format(uint64_t value, const Style& style) const {
  if (unit_ == Unit::time) return format_duration(value, style);
  if (unit_ == Unit::share) return format_share(value, whole_share);
  return unit_ == Unit::bytes ? format_bytes(value) : format_count(value);
}

Json Rule::json(uint64_t value) const {
  return unit_ == Unit::share ? Json(static_cast<double>(value) / whole_share) : Json(value);
}

std::string_view Rule::unit_name() const {
  constexpr std::string_view names[] = {"count", "ns", "bytes", "share"};
  return names[static_cast<size_t>(unit_)];
}

std::string rule_help() {
  const auto figures = [](const char* form, const char* about, std::string_view list) {
    Lines lines{std::string("  ") + form};
    append(lines, wrap(about, {.width = 76}, 6));
    for (const std::string& line : wrap(list, {.width = 70})) {
      lines.push_back("      " + std::string(trimmed(line)));
    }
    return joined(lines);
  };
  return "Rules:\n"
         "  A rule is a figure, a comparison and a value. Quote it for the shell.\n"
         "  Comparisons  <  <=  ==  !=  >=  >\n"
         "  Times        need a unit: ns, us, ms, s, min or h, as in 1.5ms\n"
         "  Sizes        are in bytes, or in KiB, MiB or GiB, as in 64MiB\n"
         "  Counts       are whole numbers\n"
         "  Shares       need their sign, as in 80%\n"
         "\nFigures:\n" +
         figures("gpu.FIGURE, as in gpu.busy>80%",
                 "Each GPU's share of the time after warm-up. FIGURE is one of:", gpu_metrics) +
         figures("idle.CAUSE, as in idle.host-work<5%",
                 "The same, for one cause of idle time. CAUSE is one of:", idle_causes()) +
         figures("step.FIGURE, as in step.p50<15ms",
                 "The steps after warm-up. FIGURE is one of:", step_metrics) +
         figures("CALL.FIGURE, as in cudaFree.p99<1ms",
                 "A call, by its runtime or driver name. FIGURE is one of:", call_metrics) +
         figures("kernel.NAME.FIGURE, as in kernel.fill.max<=200ms",
                 "GPU work; * in NAME stands for any text. FIGURE is one of:", kernel_metrics) +
         figures("KIND.FIGURE, as in managed.live==0",
                 "Memory that is managed, device or pinned. FIGURE is one of:", memory_metrics) +
         figures("findings.ID, as in findings.hidden-wait==0",
                 "How many such findings there are. ID is one of:", finding_ids()) +
         "  dropped, as in dropped==0\n"
         "      Calls and GPU records that are missing from the totals\n\n";
}

}  // namespace cutrace
