#include "analysis/allocations.hpp"
#include "analysis/launches.hpp"
#include "summary/sections.hpp"
#include "tools/page/page_data.hpp"

namespace cutrace {
namespace {

template <typename Row, typename Test>
Json place_in(const std::vector<Row>& rows, Test test) {
  const auto found = std::find_if(rows.begin(), rows.end(), test);
  return known_if(found != rows.end(), found - rows.begin());
}

// The GPU work that an event is, waited for or submitted.
const GpuEvent* run_behind(const Timeline& timeline, const EventWaits& waits,
                           const OwnEvent& event) {
  if (const auto* run = std::get_if<const GpuEvent*>(&event)) return *run;
  const auto* call = std::get_if<const TimedCall*>(&event);
  if (call == nullptr) return nullptr;
  if (const auto culprit = waits.of(**call).culprit) return &timeline.gpu[*culprit];
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    if (timeline.submitter(i) == *call) return &timeline.gpu[i];
  }
  return nullptr;
}

bool is_on(const Finding& finding, DeviceId device) {
  return may_be_same(finding.device.value_or(no_device), device);
}

// A kernel has a row for each shape that it was launched in.
Json launches_place(const Analysis& analysis, const Finding& finding, const GpuEvent* run) {
  const std::optional<LaunchesBlock>& meant = finding.evidence.launches;
  return place_in(launch_rows(analysis.capture), [&](const LaunchRow& row) {
    if (row.runs.work != finding.culprit || !is_on(finding, device_id(row.runs.device)))
      return false;
    if (meant) return row.runs.shape == meant->shape && row.runs.context == meant->context;
    return run == nullptr || run->work != finding.culprit || is_among(*run, row.runs);
  });
}

Json work_place(const Capture& capture, Ref work) {
  const auto works =
      works_of(capture, {WorkKind::kernel, WorkKind::graph, WorkKind::copy, WorkKind::memset});
  return place_in(works, [&](const Work* row) { return row == &capture.work(work); });
}

}  // namespace

Json evidence_json(const Analysis& analysis, const EventWaits& waits, const Finding& finding,
                   const std::optional<OwnEvent>& event) {
  const Capture& capture = analysis.capture;
  const Evidence& evidence = finding.evidence;
  const Location& location = analysis.locator.at(finding.site.stack);
  const GpuEvent* run = event ? run_behind(*analysis.timeline, waits, *event) : nullptr;
  std::vector<Ref> named = evidence.suspects;
  if (finding.culprit != 0) named.insert(named.begin(), finding.culprit);
  return {{"function", function_label(location)},
          {"named", array_of(named, [&](Ref work) { return capture.work(work).name; })},
          {"kernels", work_place(capture, finding.culprit)},
          {"launches", launches_place(analysis, finding, run)},
          {"allocations", place_in(allocation_rows(analysis),
                                   [&](const AllocationRow& row) {
                                     return std::count(row.sites.begin(), row.sites.end(),
                                                       evidence.allocations) > 0;
                                   })},
          {"paging", place_in(paging_rows(analysis), [&](const PagingRow& row) {
             return evidence.is_paging && row.location == &location && is_on(finding, row.device);
           })}};
}

}  // namespace cutrace
