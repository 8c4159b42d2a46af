#include "analysis/unfinished.hpp"

#include <algorithm>

namespace cutrace {
namespace {

// A launch blocks once about 1,020 are pending, so those further back on a stream have finished.
constexpr uint32_t max_pending_launches = 1024;

// It errs towards "finished": an event stands for every stream, since its own is not recorded.
bool drains_everything(const TimedCall& call, const Operation& operation) {
  if (call.stream() != 0) return false;
  return call.wait_scope() >= WaitScope::context || operation.key() == "cudaEventQuery";
}

// Where a copy's event does not say whether it waited, its name must do.
bool drains_legacy_stream(const Capture& capture, const TimedCall& call,
                          const Operation& operation) {
  return !capture.has_feature(feature_copy_keys) && operation.category == Category::copy &&
         operation.key().starts_with("cudaMemcpy") &&
         operation.key().find("Async") == std::string_view::npos &&
         capture.call_name(call.call) != "cuMemcpyDtoD";
}

}  // namespace

std::vector<UnfinishedLaunches> unfinished_launches(const Analysis& analysis) {
  const Capture& capture = analysis.capture;
  if (capture.state == ProcessState::exited || analysis.timeline == nullptr) return {};
  const Timeline& timeline = *analysis.timeline;
  std::vector<bool> has_record(timeline.calls.size());
  for (const uint32_t call : timeline.submitters) {
    if (call < has_record.size()) has_record[call] = true;
  }

  // From the newest call back, until all that came before is known to be over.
  std::map<StreamKey, uint32_t> pending;
  std::map<std::pair<Ref, const Location*>, UnfinishedLaunches> groups;
  for (size_t i = timeline.calls.size(); i-- > 0;) {
    const TimedCall& call = timeline.calls[i];
    const Operation& operation = analysis.operation_of(call.call);
    if (call.result() != 0) continue;
    if (call.submits == 0 && drains_everything(call, operation)) break;
    if (drains_legacy_stream(capture, call, operation)) {
      pending[stream_key(legacy_stream)] = max_pending_launches;
    }
    const bool is_query = operation.category != Category::launch && call.stream() != 0;
    if (is_query || (call.submits != 0 && has_record[i]))
      pending[call.stream()] = max_pending_launches;
    if (call.submits == 0 || pending[call.stream()] == max_pending_launches) continue;
    ++pending[call.stream()];
    const SiteBlock* site = find_in(capture.sites.calls, call.site());
    const Where where = site != nullptr ? Where{site->stack, site->range} : Where{};
    UnfinishedLaunches& group = groups[{call.subject, &analysis.locator.at(where.stack)}];
    group = {call.subject, where, group.count + 1, call.start_ns, call.tid};
  }

  std::vector<UnfinishedLaunches> launches;
  launches.reserve(groups.size());
  for (const auto& [key, group] : groups) launches.push_back(group);
  std::sort(launches.begin(), launches.end(),
            [](const auto& a, const auto& b) { return a.oldest_ns < b.oldest_ns; });
  return launches;
}

}  // namespace cutrace
