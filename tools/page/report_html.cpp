// One file that needs no network: page.html, with its styles, scripts and data written into it.
#include "tools/common/embedded.hpp"
#include "tools/page/page_data.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_json.hpp"

namespace cutrace {
namespace {

constexpr size_t max_detailed_processes = 16;
constexpr size_t spans_in_page = 300'000;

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

Json page_of(const Analysis& analysis, Inputs& inputs, bool is_limited, size_t max_spans) {
  const Capture& capture = analysis.capture;
  const EventWaits waits(*analysis.timeline);
  // Every key first, since an object that grows copies its members.
  Json page{{"report", nullptr}, {"latency", nullptr}, {"timeline", nullptr}};
  page["report"] = process_json(analysis);
  page["latency"] = latency_json(analysis, waits);
  for (Json& call : page["report"]["calls"]) call.erase("histogram");
  if (is_limited) {
    const Timeline part = inputs.timeline_of(capture, *open_capture(capture.path));
    page["timeline"] = timeline_json(capture, part, EventWaits(part), max_spans);
  } else {
    page["timeline"] = timeline_json(capture, *analysis.timeline, waits, max_spans);
  }
  return page;
}

}  // namespace

bool write_html(Inputs& inputs, const ReportOptions& options, Output& output) {
  const bool is_limited = !(options.input.from.empty() && options.input.to.empty());
  const size_t max_spans = spans_in_page / std::min(inputs.size(), max_detailed_processes);
  Job job;
  Json pages = Json::object();  // by place in the job
  const auto add_page = [&](const Analysis& analysis, size_t index) {
    add_members(pages, {{std::to_string(index), page_of(analysis, inputs, is_limited, max_spans)}});
  };
  const size_t read = inputs.each_analysis({.unicode = true}, [&](const Analysis& analysis) {
    if (pages.size() < max_detailed_processes) add_page(analysis, job.processes.size());
    job.add(analysis);
  });
  if (read == 0) return false;
  if (const auto late = job.straggler({}); late && late->process >= max_detailed_processes) {
    pages.erase(std::to_string(max_detailed_processes - 1));
    Inputs({.paths = {job.processes[late->process].file}, .binaries = options.input.binaries})
        .each_analysis({.unicode = true},
                       [&](const Analysis& analysis) { add_page(analysis, late->process); });
  }
  const Json data{{"merged", read > 1 ? job_json(job) : Json()}, {"pages", std::move(pages)}};

  // Only the template is searched for places to fill, never what fills them.
  std::string_view rest = embedded("page.html");
  for (size_t open = 0; (open = rest.find("{{")) != rest.npos;) {
    const std::string_view name = rest.substr(open + 2, rest.find("}}", open) - open - 2);
    output << rest.substr(0, open) << (name == "data" ? script_data(data) : embedded(name));
    rest.remove_prefix(open + name.size() + 4);
  }
  output << rest;
  return true;
}

}  // namespace cutrace
