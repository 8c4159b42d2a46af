#include "verdict/judge.hpp"

#include <algorithm>

#include "findings/finders.hpp"

namespace cutrace {
namespace {

// With several GPUs, records that name none are judged together, apart from the others.
std::vector<DeviceId> devices_for(const Finder& finder, const Facts& facts) {
  if (finder.judges == Finder::process) return {no_device};
  std::vector<DeviceId> devices = facts.gpus;
  if (devices.size() != 1) devices.push_back(no_device);
  return devices;
}

bool waits_for(const Detection& wait, const Detection& run) {
  return wait.time_kind == TimeKind::waiting && run.time_kind == TimeKind::running &&
         wait.culprit == run.culprit &&
         may_be_same(wait.device.value_or(no_device), run.device.value_or(no_device));
}

// A wait comes first, and why its kernel was slow next, although the kernel ran for longer.
void rank_by_time(std::vector<Detection>& all) {
  std::stable_sort(all.begin(), all.end(),
                   [](const Detection& a, const Detection& b) { return a.time_ns > b.time_ns; });
  for (auto run = all.end(); run != all.begin();) {
    if ((--run)->time_kind != TimeKind::running) continue;
    const auto wait = std::find_if(run, all.end(),
                                   [&](const Detection& found) { return waits_for(found, *run); });
    if (wait != all.end()) std::rotate(run, run + 1, wait + 1);
  }
}

}  // namespace

bool is_in_warm_up(const Facts& facts, const Detection& found) {
  if (found.id != "first-use" || !facts.budget || !facts.budget->steps) return false;
  uint64_t in_steps_ns = 0;
  for (const DeviceBudget& device : facts.budget->devices) {
    in_steps_ns += device.time_of(Spent::loading);
  }
  return in_steps_ns < found.time_ns / 2;
}

std::vector<Detection> judge_run(const Facts& facts) {
  // Kernels were replayed, so no time is the program's.
  if (facts.capture.has_flag(flag_counters)) return {};
  std::vector<Detection> all;
  Claims taken;
  for (const Finder& finder : finders) {
    if (facts.capture.part && finder.least == Finder::run) continue;
    Claims claimed;  // apart, so that the order of the GPUs makes no difference
    for (const DeviceId device : devices_for(finder, facts)) {
      for (Detection& found : finder.find({facts, taken, device})) {
        if (!is_significant(facts, found) ||
            taken.has(found.time_kind, found.device.value_or(no_device))) {
          continue;
        }
        claimed.add(found.claims);
        all.push_back(std::move(found));
      }
    }
    taken.add(claimed);
  }
  rank_by_time(all);
  // What a program pays once comes after what it pays all the time, and CUDA's start-up last.
  std::ranges::stable_sort(all, {}, [&](const Detection& found) {
    return std::pair(found.is_startup, is_in_warm_up(facts, found));
  });
  return all;
}

}  // namespace cutrace
