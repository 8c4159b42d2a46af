// `needless-sync`: a sync, or a copy that implies one, keeps the host from running ahead, and no
// result is read.
#include <unordered_map>

#include "analysis/copies.hpp"
#include "findings/finders.hpp"
#include "findings/jax_waits.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_syncs = 10;

// A kernel can leave results in managed memory, and MPI reads the GPU's memory itself.
bool can_read_unseen(const Capture& capture) {
  return capture.memory(MemoryKind::managed).allocations > 0 ||
         std::ranges::any_of(capture.sites.modules, [](const auto& entry) {
           return entry.second.path.find("/libmpi") != std::string_view::npos;
         });
}

// The sites whose waits were mostly for nothing. A wait is for a result if a copy to the host was
// submitted since the last one, or if its thread then asks how long the work took.
std::set<Ref> waits_for_nothing(const Facts& facts, DeviceId device) {
  const std::set<Ref> downloads = sites_copying(facts, CopyDirection::device_to_host);
  const std::set<Ref> uploads = sites_copying(facts, CopyDirection::host_to_device);
  std::map<Ref, int64_t> votes;
  std::unordered_map<uint32_t, Ref> unread;  // each thread's last wait, until it submits again
  bool has_result = false;
  for (const TimedCall& call : facts.worked->calls) {
    const Operation& operation = facts.operation_of(call.call);
    if (call.submits) unread.erase(call.tid);
    if (operation.key() == "cudaEventElapsedTime" && unread.contains(call.tid)) {
      votes[unread.extract(call.tid).mapped()] -= 2;
    }
    has_result |= downloads.contains(call.site);
    if (call.drains == Drains::nothing || call.scope == WaitScope::never) continue;
    const bool is_for_result = std::exchange(has_result, false);
    if (!may_be_same(facts.gpu_of(call.device), device) ||
        (operation.category != Category::sync && !uploads.contains(call.site))) {
      continue;
    }
    votes[call.site] += is_for_result ? -1 : 1;
    if (!is_for_result) unread[call.tid] = call.site;
  }
  std::set<Ref> sites;
  for (const auto& [site, vote] : votes) {
    if (vote > 0) sites.insert(site);
  }
  return sites;
}

}  // namespace

std::vector<Detection> find_needless_sync(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (inquiry.replays.script(inquiry.device) == nullptr || can_read_unseen(facts.capture))
    return {};
  if (auto found = find_jax_waits(inquiry, JaxWait::for_nothing, "needless-sync", "calls");
      !found.empty()) {
    return found;
  }
  Tally<Ref> weights;
  for (const Ref ref : waits_for_nothing(facts, inquiry.device)) {
    const SiteBlock* site = find_in(facts.capture.sites.calls, ref);
    if (site != nullptr && site->cause != Cause::readback) weights[ref] = site->total_ns;
  }
  SiteGroups groups = group_sites(inquiry, weights);
  std::erase_if(groups, [](const SiteGroup& group) { return group.count < min_syncs; });
  if (groups.empty()) return {};

  // A kernel could also write its results straight to pinned memory.
  Detection finding{.id = "needless-sync",
                    .measured = facts.capture.memory(MemoryKind::pinned).allocations == 0,
                    .category = facts.operation_of(groups.front().call).category,
                    .time_ns = groups.weight(),
                    .min_share = overlap_share,
                    .device = if_known(inquiry.device),
                    .needs_gain = true,
                    .figures = {{"calls", groups.count()}}};
  set_sites(finding, facts, groups);
  finding.evidence.events = calls_in(
      groups, [](const EventSearch&, const TimedCall& call, auto&) { return call.duration_ns; });
  for (const Ref upload : sites_copying(facts, CopyDirection::host_to_device)) {
    const SiteBlock* site = find_in(facts.capture.sites.calls, upload);
    if (site != nullptr && &facts.locator.at(site->stack) == groups.front().location) {
      finding.category = Category::copy;
    }
  }
  finding.fix = running_ahead(facts, finding.claims.calls);
  return {finding};
}

}  // namespace cutrace
