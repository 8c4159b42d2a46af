// One file that needs no network: page.html, with its styles, scripts and data written into it.
#include "analysis/tensors.hpp"
#include "tools/common/embedded.hpp"
#include "tools/page/page_data.hpp"
#include "tools/ranks/between_ranks.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/notices.hpp"
#include "tools/report/report_json.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

constexpr size_t max_detailed_processes = 16;
constexpr size_t spans_in_page = 300'000;
// The room for stacks is shared among processes as that for spans is.
constexpr size_t spans_for_each_frame = 3, spans_for_each_flame_row = 30;
constexpr Style page_style{.unicode = true};

// With no '<' in it, no name can end the element that holds the data.
std::string script_data(const Json& json) {
  std::string text;
  for (const char c : json_text(json)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

Json notice_json(const Notice& notice) {
  return {{"text", notice.text}, {"is_warning", notice.is_warning}};
}

Json state_json(const Analysis& analysis) {
  return {{"ending", notice_json(ending_of(analysis.capture))},
          {"notices", array_of(notices_of(analysis), notice_json)}};
}

// Each long name, then its form for a table, then that for a bar of the timeline.
Json short_names_json(const std::set<std::string>& wholes) {
  constexpr size_t table_columns = 80, bar_columns = 32;
  const ShortNames names({wholes.begin(), wholes.end()});
  Json json = Json::array();
  for (const std::string& whole : wholes) {
    if (columns_of(whole) <= bar_columns) continue;
    const bool fits = columns_of(whole) <= table_columns;
    json.push_back({whole, fits ? Json() : Json(names.of(whole, table_columns)),
                    names.of(whole, bar_columns)});
  }
  return json;
}

// What --from and --to ask for, on this process's own axis.
Json limits_json(const Capture& capture, const Inputs& inputs) {
  const TimeSpan span = inputs.span_in(capture).value_or(TimeSpan{});
  return {{"from_ns", capture.elapsed_ns(span.from_ns)},
          {"to_ns", known_if(span.to_ns != UINT64_MAX, capture.elapsed_ns(span.to_ns))},
          {"late_ns", minus(capture.header.start_unix_ns, inputs.origin_unix_ns())}};
}

void add_events(Json& page, const Analysis& analysis, const EventWaits& waits,
                const ShownEvents& shown, Places& places, size_t max_spans) {
  std::vector<std::optional<OwnEvent>> pinned;
  for (const Finding& finding : analysis.findings) {
    const std::optional<OwnEvent> event = own_event(analysis, waits, finding.evidence);
    pinned.push_back(event);
    page["evidence"].push_back(evidence_json(analysis, waits, finding, event));
  }
  page["timeline"] = timeline_json(analysis, shown, places, pinned, max_spans);
}

Json tables_json(const Analysis& analysis) {
  std::vector<const TableKind*> kinds(std::begin(table_kinds), std::end(table_kinds));
  std::erase(kinds, &budget_table);          // which the page has for each GPU
  std::erase(kinds, &card_over_time_table);  // which is in the timeline
  return array_of(kinds, [&](const TableKind* kind) {
    Table table = kind->rows(analysis, {Format::page, page_style});
    if (kind->reaches_beyond(analysis.capture) && !table.rows.empty()) {
      table.notes.emplace_back("This is of the whole run, since it cannot be narrowed.");
    }
    Json json{{"name", kind->name},
              {"title", kind->title},
              {"is_notable", table.is_notable && kind->is_default_for(analysis.capture)}};
    add_members(json, table_for_page(table));
    return json;
  });
}

// Each row is its GPU, its place, and what it held at the peak.
Json tensor_flame_json(const Capture& capture, Places& places, size_t max_rows) {
  Json rows = Json::array();
  for (const TensorRow& row : tensor_stacks(capture)) {
    if (row.at_peak.bytes == 0) break;
    rows.push_back(
        {row.device, rows.size() < max_rows ? places.of(row.where.stack) : 0, row.at_peak.bytes});
  }
  return rows;
}

Json page_of(const Analysis& analysis, Inputs& inputs, bool is_limited, size_t max_spans) {
  // The cards, the charts and the heading are drawn from these parts of the JSON report.
  constexpr const TableKind* charted[] = {
      &findings_table,          &unfinished_table,    &devices_table,          &calls_table,
      &counters_table,          &live_memory_table,   &memory_over_time_table, &live_count_table,
      &tensors_over_time_table, &card_over_time_table};
  const Capture& capture = analysis.capture;
  const EventWaits waits(*analysis.timeline);
  // Every key first, since an object that grows copies its members.
  Json page{{"job_id", or_null(capture.text(capture.header.job.id))},
            {"ranks", minus(capture.header.job.ranks, 1)},
            {"events_held", known_if(analysis.event_share() < 1, analysis.events_held())},
            {"last_call_ns", capture.elapsed_ns(capture.last_call_ns)},
            {"limits", is_limited ? limits_json(capture, inputs) : Json()},
            {"evidence", Json::array()},
            {"lines_hint", nullptr},
            {"budget", nullptr},
            {"tensors", nullptr},
            {"sources", sources_json(capture)},
            {"places", nullptr},
            {"tables", nullptr},
            {"report", nullptr},
            {"latency", nullptr},
            {"timeline", nullptr}};
  Places places(analysis.locator, max_spans / spans_for_each_frame);
  page["budget"] = budget_page_json(analysis, places, max_spans / spans_for_each_flame_row);
  page["tensors"] = tensor_flame_json(capture, places, max_spans / spans_for_each_flame_row);
  page["tables"] = tables_json(analysis);
  page["report"] = process_json(analysis, charted);
  page["lines_hint"] = missing_lines_hint(analysis);
  page["latency"] = latency_json(analysis, waits);
  for (Json& call : page["report"]["calls"]) call.erase("histogram");
  for (Json& finding : page["report"]["findings"]) finding.erase("stack");
  if (is_limited) {
    const Timeline part = inputs.timeline_of(capture, *open_capture(capture.path));
    add_events(page, analysis, waits, {part, EventWaits(part), inputs.span_in(capture)}, places,
               max_spans);
  } else {
    add_events(page, analysis, waits, {*analysis.timeline, waits, TimeSpan{}}, places, max_spans);
  }
  page["places"] = places.json();
  return page;
}

// Those that are wanted, and then the first.
std::set<size_t> processes_to_detail(std::vector<size_t> wanted, size_t processes) {
  for (size_t index = 0; index < std::min(processes, max_detailed_processes); ++index) {
    wanted.push_back(index);
  }
  std::set<size_t> chosen;
  for (const size_t index : wanted) {
    if (chosen.size() < max_detailed_processes) chosen.insert(index);
  }
  return chosen;
}

// Only the template is searched for places to fill, never what fills them.
void fill_template(const Json& data, Output& output) {
  std::string_view rest = embedded("page.html");
  for (size_t open = 0; (open = rest.find("{{")) != rest.npos;) {
    const std::string_view name = rest.substr(open + 2, rest.find("}}", open) - open - 2);
    output << rest.substr(0, open) << (name == "data" ? script_data(data) : embedded(name));
    rest.remove_prefix(open + name.size() + 4);
  }
  output << rest;
}

}  // namespace

bool write_html(Inputs& inputs, const ReportOptions& options, Output& output) {
  const bool is_limited = !(options.input.from.empty() && options.input.to.empty());
  const size_t max_spans = spans_in_page / std::min(inputs.size(), max_detailed_processes);
  std::map<size_t, Json> details;  // by place among all processes
  Json states = Json::array(), jobs = Json::array();
  std::vector<std::string> files;
  std::vector<size_t> wanted, ended_badly;
  std::set<std::string> work_names;
  size_t opens_on = 0;
  for (const Inputs::Members members : inputs.jobs()) {
    Job job;
    const size_t first = files.size();
    inputs.each_brief_analysis(members, page_style, [&](const Analysis& analysis) {
      const size_t index = files.size();
      if (!inputs.has_many()) details[index] = page_of(analysis, inputs, is_limited, max_spans);
      files.push_back(analysis.capture.path);
      states.push_back(state_json(analysis));
      if (ending_of(analysis.capture).is_warning) ended_badly.push_back(index);
      for (const auto& [ref, work] : analysis.capture.works) work_names.emplace(work.name);
      job.add(analysis);
    });
    if (job.processes.empty()) continue;
    Json& summed = jobs.emplace_back(job_json(job, first));
    summed["calls"] = table_for_page(merged_calls(job, {Format::page}));
    summed["gpu_work"] = table_for_page(merged_work(job, {Format::page}));
    const size_t telling = job.most_telling();
    const auto late = job.processes[telling].has_failure_finding || find_collective_hang(job, {})
                          ? std::nullopt
                          : job.straggler({});
    opens_on = first + (late ? late->process : telling);
    wanted.insert(wanted.begin(), opens_on);
  }
  if (files.empty()) return false;

  wanted.insert(wanted.end(), ended_badly.begin(), ended_badly.end());
  Json pages = Json::object();
  for (const size_t index : processes_to_detail(wanted, files.size())) {
    if (!details.contains(index)) {
      inputs.each_analysis({&inputs.member(files[index]), 1}, page_style,
                           [&](const Analysis& analysis) {
                             details[index] = page_of(analysis, inputs, is_limited, max_spans);
                           });
    }
    if (!details.contains(index)) continue;
    add_members(pages, {{std::to_string(index), std::move(details[index])}});
  }
  fill_template({{"jobs", std::move(jobs)},
                 {"causes", causes_json()},
                 {"opens_on", opens_on},
                 {"asked", {{"from", options.input.from}, {"to", options.input.to}}},
                 {"states", std::move(states)},
                 {"short_names", short_names_json(work_names)},
                 {"pages", std::move(pages)}},
                output);
  return true;
}

}  // namespace cutrace
