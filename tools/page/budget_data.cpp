// The budget as the page draws it: the answer, each GPU's causes and lines, steps and flames.
#include "summary/answer.hpp"
#include "tools/common/tracks.hpp"
#include "tools/page/page_data.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

constexpr size_t lines_for_each_gpu = 500;

// The page wraps the sentences itself, so each is asked for on one line.
Json answer_json(const Analysis& analysis) {
  const Style unwrapped{.unicode = true, .width = Style::never_wraps};
  const Lines notes = answer_notes(analysis, unwrapped);
  Lines rows = answer_lines(analysis, unwrapped, {.lines = 40});
  rows.resize(std::max<size_t>(minus(rows.size(), notes.size()), 1));
  return {
      {"headline", rows.front()}, {"rows", Lines(rows.begin() + 1, rows.end())}, {"notes", notes}};
}

// The budget's table has all GPUs' rows, longest first for each.
Json lines_json(const Table& all, DeviceId device) {
  const auto column = std::ranges::find(all.columns, "device", &Column::key);
  const auto place = column - all.columns.begin();
  const bool has_several = column != all.columns.end();
  Table own;
  own.columns = all.columns;
  size_t left_out = 0;
  for (const std::vector<Json>& row : all.rows) {
    if (has_several && row[static_cast<size_t>(place)] != device) continue;
    if (own.rows.size() < lines_for_each_gpu) {
      own.rows.push_back(row);
    } else {
      ++left_out;
    }
  }
  if (has_several) {
    own.columns.erase(own.columns.begin() + place);
    for (std::vector<Json>& row : own.rows) row.erase(row.begin() + place);
  }
  if (left_out > 0) own.notes = {more_rows(left_out, budget_table.name)};
  return table_for_page(own);
}

Json step_chart_json(const Capture& capture, const Steps& steps) {
  return {{"p50_ns", steps.p50_ns},
          {"groups", array_of(step_groups(steps),
                              [&](const StepSpan& group) {
                                return Json{{"first", group.first},
                                            {"count", group.count},
                                            {"start_ns", capture.elapsed_ns(group.start_ns)},
                                            {"total_ns", group.end_ns - group.start_ns},
                                            {"max_ns", group.max_ns}};
                              })},
          {"slowest", array_of(steps.slowest, [&](const SlowStepCause& slow) {
             return Json{{"first", slow.index},
                         {"count", 1},
                         {"start_ns", capture.elapsed_ns(slow.start_ns)},
                         {"total_ns", slow.duration_ns},
                         {"cause", slow.cause},
                         {"site", place_text(slow)}};
           })}};
}

// Each row is its GPU, kind, time, place, work, and whether it is an estimate. One that lies
// between two calls has the earlier one's place too, and the words for that.
Json flame_json(const Analysis& analysis, const Budget& budget, Places& places, size_t max_rows) {
  std::vector<const BudgetRow*> rows;
  for (const BudgetRow& row : budget.rows) {
    if (row.time_ns > 0) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater(), &BudgetRow::time_ns);
  Json json = Json::array();
  std::map<std::pair<DeviceId, Spent>, uint64_t> rest;
  for (const BudgetRow* row : rows) {
    const BudgetKey& key = row->key;
    if (json.size() == max_rows || key.has(BudgetKey::rest)) {
      rest[{key.device, key.spent}] += row->time_ns;
      continue;
    }
    json.push_back({key.device, key.spent, row->time_ns, places.of(key.stack),
                    key.work != 0 ? places.text(analysis.capture.work(key.work).name) : 0,
                    key.has(BudgetKey::estimated) ? 1 : 0});
    const BudgetPlace place{&analysis.locator.at(key.stack), &analysis.locator.at(key.after)};
    if (!place.is_between()) continue;
    json.back().push_back(places.of(key.after));
    json.back().push_back(places.text(place_text(place)));
  }
  for (const auto& [key, time_ns] : rest) {
    json.push_back({key.first, key.second, time_ns, 0, 0, 0, 0, places.text("(shorter stacks)")});
  }
  return json;
}

}  // namespace

Json causes_json() {
  Json causes = Json::array();
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    const auto spent = static_cast<Spent>(kind);
    causes.push_back({{"id", name_of(spent)}, {"name", plain_name(spent)}});
  }
  return causes;
}

Json budget_page_json(const Analysis& analysis, Places& places, size_t max_rows) {
  if (!analysis.budget) return nullptr;
  const Budget& budget = *analysis.budget;
  const Table lines = budget_table.rows(analysis, {Format::page, analysis.style});
  return {{"answer", answer_json(analysis)},
          {"warm_up_ns", budget.warm_up_ns},
          {"gpus", array_of(budget.devices,
                            [&](const DeviceBudget& device) {
                              return Json{{"ordinal", device.ordinal},
                                          {"time_ns", device.time_ns},
                                          {"lines", lines_json(lines, device.ordinal)}};
                            })},
          {"steps", budget.steps ? step_chart_json(analysis.capture, *budget.steps) : Json()},
          {"flame", flame_json(analysis, budget, places, max_rows)}};
}

}  // namespace cutrace
