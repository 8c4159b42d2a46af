// What a finder is given, and what it returns: a finding without its words.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "analysis/replays.hpp"
#include "analysis/stack_traits.hpp"
#include "findings/claims.hpp"
#include "findings/evidence.hpp"
#include "findings/unclaimed.hpp"

namespace cutrace {

// No finding but a leak or a failure is raised for less than this much time, or for less than its
// share of the run after start-up. A pattern that healthy programs also show a little of needs a
// larger share, and what happens only once needs the largest, and more time.
inline constexpr uint64_t min_finding_ns = 1'000'000, min_once_ns = 200'000'000;
inline constexpr double small_share = 0.01, pattern_share = 0.05, large_share = 0.1,
                        once_share = 0.25;
// Every loop that waits for the GPU loses a little by it.
inline constexpr double overlap_share = 0.15;

// Culprits that both a finder and its words know.
inline constexpr std::string_view data_loader = "DataLoader",
                                  starting_workers = "DataLoader's workers";
inline constexpr std::string_view anomaly_detection_setting = "anomaly detection";
inline constexpr std::string_view nan_checks_setting = "jax_debug_nans";
inline constexpr std::string_view device_debug_setting = "nvcc -G";
inline constexpr std::string_view triton_tuner = "Triton", cudnn_tuner = "cuDNN";

struct Inquiry {
  const Facts& facts;
  const Replays& replays;
  const Traits& traits;
  const Claims& taken;          // by the findings of earlier finders
  const Unclaimed& unclaimed;   // by them
  DeviceId device = no_device;  // for a finder that judges each GPU by itself, the one to judge

  // Of such a finder's inquiries, exactly one covers each record.
  bool covers(DeviceId recorded) const { return facts.gpu_of(recorded) == device; }

  std::vector<PlaceTime> places(const Shares& shares) const {
    // With several GPUs, every row of the budget is one's own.
    if (device == no_device && facts.has_several_gpus()) return {};
    return unclaimed.places(replays.for_rows(shares), device);
  }
};

// A number behind a finding. Its name ends in its unit, unless it is a count or an id.
struct NamedFigure {
  std::string_view name;
  std::variant<uint64_t, double> value;
};

struct RelatedSite {
  std::string_view role;  // "launched", "freed", "also", ...
  Ref stack = 0;
};

struct Detection {
  std::string_view id;
  bool measured = false;  // else `likely`
  std::string_view call{};
  std::string_view other_call{};        // a second one that it is about
  Category category = Category::other;  // of `call`, where the advice depends on it
  uint64_t time_ns = 0;
  TimeKind time_kind = TimeKind::calls;  // it gives way to a finding that claims all such time
  double min_share = small_share;
  Ref culprit = 0;
  std::string_view other_culprit{};  // where it is no GPU work
  std::optional<DeviceId> device{};  // where it is about one known GPU
  Where site{};
  StackRef after = 0;  // if the line itself is unknown, it is between this call and `site`
  std::vector<RelatedSite> related{};
  bool from_events = false;  // so it covers only the events that the timeline holds
  bool is_failure = false;   // it is why the run ended, or would have
  bool is_startup = false;
  bool in_warm_up = false;
  bool is_true_of_healthy = false;  // programs too, so it is no fault
  Fix fix{};                        // what following its advice changes, if that is known
  bool needs_gain = false;          // `min_share` is of its gain, where that is known, not its time
  uint64_t min_gain_ns = min_finding_ns;
  bool gain_is_bound = false;          // so "at most"
  std::vector<NamedFigure> figures{};  // one that is unknown, or does not apply, is left out
  Claims claims{};
  Evidence evidence{};

  void add_figures(std::initializer_list<NamedFigure> more) { figures.insert(figures.end(), more); }
};

inline std::optional<DeviceId> if_known(DeviceId device) {
  return device != no_device ? std::optional(device) : std::nullopt;
}

inline bool is_significant(const Facts& facts, const Detection& found) {
  if (found.min_share == 0) return true;
  const double run_ns =
      static_cast<double>(facts.split.steady_ns()) * (found.from_events ? facts.event_share() : 1);
  return found.time_ns >= min_finding_ns &&
         static_cast<double>(found.time_ns) >= found.min_share * run_ns;
}

}  // namespace cutrace
