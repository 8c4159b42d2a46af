// The budget: each GPU's time by cause and line, and the steps.
#include "summary/row_words.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

// A thread that was only known to be between two lines has no site.
template <typename Items, typename Get>
void add_budget_place(TableOf<Items>& table, Get get) {
  const auto add = [&](Column column, auto cell) {
    table.add(std::move(column), [&](const auto& item) -> Json { return cell(get(item)); });
  };
  using Place = const BudgetPlace&;
  add({Type::site, "", "line", not_in_text},
      [](Place place) { return or_null(place_text(place)); });
  add({Type::site, "site"},
      [](Place place) { return place.is_between() ? Json() : or_null(place.site->text); });
  add({Type::prose, "function"}, [](Place place) { return or_null(function_at(place)); });
  add({Type::text, "own_site", "called from", when_known | not_in_text},
      [](Place place) { return or_null(own_line(place)); });
  add({Type::nested, "between"}, [](Place place) {
    return known_if(place.is_between(),
                    Json::array({place.after->text, or_null(place.site->text)}));
  });
  add({Type::site, "between_from", "", not_in_json},
      [](Place place) { return or_null(place.after->text); });
  add({Type::site, "between_to", "", not_in_json},
      [](Place place) { return place.is_between() ? or_null(place.site->text) : Json(); });
}

// Text has no room for a column each, so its last has the words that the first lines would.
template <typename Items, typename Words>
void add_words(TableOf<Items>& table, const View& view, Words words) {
  if (view.format != Format::text) return;
  size_t taken = 0;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    size_t widest = std::max<size_t>(table.columns[i].heading.size(),
                                     table.columns[i].type == Type::time ? 7 : 0);
    for (const std::vector<Json>& row : table.rows) {
      if (row[i].is_string())
        widest = std::max(widest, row[i].get_ref<const std::string&>().size());
    }
    taken += widest + 2;
  }
  const size_t width = std::max<size_t>(minus(view.style.width, taken), 16);
  table.add({Type::prose, "", "where", left_aligned},
            [&](const auto& item) { return words(item, width); });
  table.shorten = cut_to;
}

struct DeviceLine {
  DeviceId device;
  const BudgetLine* line;
};

std::vector<DeviceLine> lines_on(DeviceId device, const std::vector<BudgetLine>& lines) {
  std::vector<DeviceLine> all;
  all.reserve(lines.size());
  for (const BudgetLine& line : lines) all.push_back({device, &line});
  return all;
}

Table line_table(const Analysis& analysis, std::vector<DeviceLine> lines, const View& view) {
  TableOf table(std::move(lines), view);
  const auto add = [&](Column column, auto cell) {
    table.add(std::move(column), [&](const DeviceLine& row) -> Json { return cell(*row.line); });
  };
  using Line = const BudgetLine&;
  table.add(device_column(analysis), &DeviceLine::device);
  add({Type::text, "cause"}, [](Line line) { return name_of(line.spent); });
  add({Type::text, "", "spent on"}, [](Line line) { return plain_name(line.spent); });
  add({Type::work, "", "function, operator or kernel", not_in_text}, [&](Line line) -> Json {
    if (line.is_rest) return "(all that found no room)";
    if (line.spent != Spent::busy) return or_null(function_at(line));
    const std::string op = operator_text(line.op);
    return op.empty() ? work_name(analysis.capture, line.work) : Json(op);
  });
  add_budget_place(table, [](const DeviceLine& row) -> const BudgetPlace& { return *row.line; });
  add({Type::prose, "range", "NVTX range", when_known | not_in_text},
      [](Line line) { return or_null(line.range); });
  add({Type::text, "operator"}, [](Line line) { return or_null(line.op.name); });
  add({Type::text, "backward"}, [](Line line) { return or_null(line.op.backward); });
  add({Type::work, "work"}, [&](Line line) { return work_name(analysis.capture, line.work); });
  add({Type::count, "count", "runs", when_known | not_in_text},
      [](Line line) { return known_if(line.spent == Spent::busy, line.count); });
  add({Type::time, "time_ns", "time"}, [](Line line) { return line.time_ns; });
  add({Type::share, "share", "share"},
      [&](Line line) { return share_of_budget(analysis, line.time_ns); });
  add({Type::text, "confidence"},
      [&](Line line) { return confidence_name(line.likely || analysis.capture.is_estimated()); });
  add({Type::text, "", "estimate", when_known | not_in_text},
      [](Line line) { return known_if(line.likely, "likely"); });
  add({Type::flag, "is_rest"}, [](Line line) { return line.is_rest; });
  add_words(table, view, [&](const DeviceLine& row, size_t width) {
    const BudgetLine& line = *row.line;
    if (line.is_rest) return std::string("all that has no row of its own");
    RowWords words = words_for(analysis.capture, line);
    words.figure = figure_text("", line.likely);
    const std::string text = words.fitted(width);
    const std::string in_range = text + " in '" + printable(line.range) + '\'';
    return line.range.empty() || columns_of(in_range) > width ? text
                                                              : std::string(trimmed(in_range));
  });
  return table;
}

Table budget_rows(const Analysis& analysis, const View& view) {
  std::vector<DeviceLine> lines;
  for (const DeviceBudget& device : budgeted_devices(analysis)) {
    const auto first = static_cast<ptrdiff_t>(lines.size());
    for (const auto* list : {&device.idle, &device.busy}) {
      for (const BudgetLine& line : *list) lines.push_back({device.ordinal, &line});
    }
    std::stable_sort(lines.begin() + first, lines.end(), [](auto& a, auto& b) {
      return std::pair(!a.line->is_rest, a.line->time_ns) >
             std::pair(!b.line->is_rest, b.line->time_ns);
    });
  }
  Table table = line_table(analysis, std::move(lines), view);
  table.is_notable = analysis.budget.has_value();
  table.brief_rows = 10;
  if (const ProbeBlock* probe = analysis.capture.probe(); probe != nullptr && analysis.budget) {
    table.notes.push_back("These are likely figures: light timed " +
                          counted(probe->timed, "launch or copy", "launches and copies") +
                          ", and estimated the rest.");
  }
  return table;
}

Json device_budget_json(const Analysis& analysis, const DeviceBudget& device) {
  const auto list = [&](const std::vector<BudgetLine>& lines,
                        std::initializer_list<const char*> without) {
    Json rows = table_json(line_table(analysis, lines_on(device.ordinal, lines), {Format::json}));
    for (Json& row : rows) {
      for (const char* key : without) row.erase(key);
    }
    return rows;
  };
  Json causes = Json::object();
  for (size_t kind = 1; kind < spent_kinds; ++kind) {
    causes[name_of(static_cast<Spent>(kind))] = device.time_ns[kind];
  }
  return {{"ordinal", device.ordinal},
          {"confidence", confidence_name(device.likely)},
          {"busy_ns", device.busy_ns},
          {"idle_ns", device.idle_ns},
          {"idle_by_cause", std::move(causes)},
          {"busy", list(device.busy, {"device", "cause", "between"})},
          {"idle", list(device.idle, {"device", "operator", "backward", "work", "count"})}};
}

Json budget_json(const Analysis& analysis) {
  if (!analysis.budget) return nullptr;
  const Budget& budget = *analysis.budget;
  const ProbeBlock* probe = analysis.capture.probe();
  return {{"span_ns", budget.span_ns},
          {"warm_up_ns", budget.warm_up_ns},
          {"from_ns", analysis.capture.elapsed_ns(budget.from_ns)},
          {"until_ns", analysis.capture.elapsed_ns(budget.until_ns)},
          {"sampled", budget.is_sampled},
          {"timed", probe != nullptr ? Json(probe->timed) : Json()},
          {"sampler_lacks", or_null(budget.sampler_lacks)},
          {"covers", budget.is_from_events ? analysis.event_share() : 1},
          {"devices", array_of(budget.devices, [&](const DeviceBudget& device) {
             return device_budget_json(analysis, device);
           })}};
}

const Steps* steps_in(const Analysis& analysis) {
  if (!analysis.budget) return nullptr;
  const std::optional<Steps>& steps = analysis.budget->steps;
  return steps ? &*steps : nullptr;
}

Table step_rows(const Analysis& analysis, const View& view) {
  const Steps* steps = steps_in(analysis);
  using Step = const SlowStepCause&;
  TableOf table(steps != nullptr ? std::span(steps->slowest) : std::span<const SlowStepCause>(),
                view);
  table.add({Type::id, "index", "slow step"}, &SlowStepCause::index);
  table.add({Type::time, "start_ns", "began"},
            [&](Step step) { return analysis.capture.elapsed_ns(step.start_ns); });
  table.add({Type::time, "duration_ns", "took"}, &SlowStepCause::duration_ns);
  table.add({Type::text, "cause"}, [](Step step) { return name_of(step.cause); });
  table.add({Type::text, "", "cause"}, [](Step step) { return plain_name(step.cause); });
  table.add({Type::time, "cause_ns", "for"}, &SlowStepCause::cause_ns);
  add_budget_place(table, [](Step step) -> const BudgetPlace& { return step; });
  add_words(table, view, [](Step step, size_t width) { return words_for(step).fitted(width); });
  table.is_notable = steps != nullptr;
  table.brief_rows = 3;
  if (steps == nullptr) return table;
  const auto time = [&](uint64_t ns) { return format_duration(ns, view.style); };
  table.notes = {counted(steps->count, "step", "steps") + ", found by " +
                 (steps->range.empty() ? "the launches that repeat"
                                       : "the NVTX range '" + cut_to(steps->range, 48) + "'") +
                 ": min " + time(steps->min_ns) + ", p50 " + time(steps->p50_ns) + ", p99 " +
                 time(steps->p99_ns) + ", max " + time(steps->max_ns) + '.'};
  return table;
}

Json steps_json(const Analysis& analysis) {
  const Steps* steps = steps_in(analysis);
  if (steps == nullptr) return nullptr;
  return {{"count", steps->count},
          {"found_by", steps->range.empty() ? "repetition" : "nvtx"},
          {"range", or_null(steps->range)},
          {"warm_up_steps", steps->warm_up_steps},
          {"total_ns", steps->total_ns},
          {"min_ns", steps->min_ns},
          {"p50_ns", steps->p50_ns},
          {"p99_ns", steps->p99_ns},
          {"max_ns", steps->max_ns},
          {"slowest", table_json(step_rows(analysis, {Format::json}))}};
}

}  // namespace

const TableKind budget_table{.name = "budget",
                             .title = "Budget",
                             .key = "budget",
                             .rows = budget_rows,
                             .if_empty = "There is no budget, since no GPU work was recorded.",
                             .json = budget_json};

const TableKind steps_table{.name = "steps",
                            .title = "Slowest steps",
                            .key = "steps",
                            .rows = step_rows,
                            .if_empty = "No repeating step was found.",
                            .json = steps_json};

}  // namespace cutrace
