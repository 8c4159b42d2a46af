// `cpu-starved`: the thread is ready to run, and has no core.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {

// The sampler does not look inside CUDA calls, and a thread that spins in one loses its core as
// often. So where most of its time outside them is starved, that share of theirs is too.
std::vector<Detection> find_cpu_starved(const Inquiry& inquiry) {
  std::optional<Detection> finding = finding_for(inquiry, "cpu-starved", Spent::cpu_starved);
  if (!finding) return {};
  const uint64_t starved_ns = inquiry.replays.time_in(spent_on(Spent::cpu_starved), inquiry.device);
  const uint64_t running_ns = inquiry.replays.time_in(spent_on(Spent::host_work), inquiry.device);
  if (starved_ns == 0) return {*finding};
  const double share =
      static_cast<double>(starved_ns) / static_cast<double>(starved_ns + running_ns);
  finding->add_figures({{"starved_share", share}});
  if (2 * starved_ns >= running_ns) {
    finding->fix.removes = either(finding->fix.removes, [share](const Moment& moment) {
      return moment.is_in_call() ? share : 0;
    });
    finding->time_ns = 0;
    for (const PlaceTime& place : inquiry.places(finding->fix.removes))
      finding->time_ns += place.time_ns;
    finding->measured = false;
  }
  return {*finding};
}

}  // namespace cutrace
