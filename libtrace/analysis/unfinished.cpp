#include "analysis/unfinished.hpp"

#include <algorithm>

namespace cutrace {
namespace {

// A launch blocks once about 1,020 are pending, so those further back on a stream have finished.
constexpr uint32_t max_pending_launches = 1024;

}  // namespace

std::vector<UnfinishedLaunches> unfinished_launches(const Facts& facts, DeviceId device) {
  const Capture& capture = facts.capture;
  if (capture.state == ProcessState::exited || facts.whole == nullptr) return {};
  const Timeline& timeline = *facts.whole;
  std::vector<bool> has_record(timeline.calls.size());
  for (const uint32_t call : timeline.submitters) {
    if (call < has_record.size()) has_record[call] = true;
  }

  // From the newest call back, until all that came before is known to be over. It errs towards
  // that: an event stands for every stream of its device, since its own is not recorded.
  uint64_t drained = 0;  // a bit for each device
  std::map<StreamKey, uint32_t> pending;
  std::map<std::pair<Ref, const Location*>, UnfinishedLaunches> groups;
  for (size_t i = timeline.calls.size(); i-- > 0;) {
    const TimedCall& call = timeline.calls[i];
    if (call.drains != Drains::nothing) {
      if (call.drains != Drains::stream) {
        if (call.drains == Drains::any || call.device == no_device || capture.devices.size() < 2)
          break;
        drained |= uint64_t{1} << call.device;
      }
      if (call.device != no_device) drained |= capture.links.others_of(call.device);
    }
    if ((drained >> call.device & 1) != 0) continue;
    if (call.drains == Drains::stream || (call.submits && has_record[i])) {
      pending[call.stream()] = max_pending_launches;
    }
    if (!call.submits || pending[call.stream()] == max_pending_launches) continue;
    ++pending[call.stream()];
    if (!may_be_same(call.device, device)) continue;
    const SiteBlock* site = find_in(capture.sites.calls, call.site);
    const Where where = site != nullptr ? Where{site->stack, site->range} : Where{};
    UnfinishedLaunches& group = groups[{call.subject, &facts.locator.at(where.stack)}];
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
