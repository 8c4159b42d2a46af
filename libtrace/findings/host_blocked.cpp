// `host-blocked`: the GPU waits while the host sleeps, reads, or waits at a lock or for a loader.
#include "findings/finders.hpp"
#include "findings/jax_waits.hpp"
#include "findings/pace.hpp"
#include "findings/places.hpp"

namespace cutrace {
namespace {

// As in `serve_forever` or `nextRequest`, but not in `observe`.
bool has_serving_word(const Frame& frame) {
  if (python_owner(frame.file) == PythonOwner::framework) return false;
  const std::string_view name =
      std::string_view(frame.function).substr(0, frame.function.find('('));
  const auto has = [&](std::string_view word) { return name.find(word) != name.npos; };
  const auto begins_a_part = [&](const std::string& word) {
    return name.starts_with(word) || has('_' + word) || has(':' + word);
  };
  return begins_a_part("serv") || begins_a_part("request") || begins_a_part("listen") ||
         begins_a_part("accept") || has("Serv") || has("Request") || has("Listen");
}

// A program cannot hurry those who send it work.
bool awaits_requests(const Inquiry& inquiry, const PlaceTime& wait) {
  const StackTraits& traits = inquiry.traits.of(wait.longest.stack);
  if (traits.in_loader || traits.fetches) return false;
  if (std::ranges::any_of(inquiry.facts.locator.telling_frames(wait.longest.stack),
                          has_serving_word)) {
    return true;
  }
  if (traits.awaits_workers) return false;
  if (inquiry.replays.script(inquiry.device) == nullptr) return true;  // only the events can tell
  const Selector here = at_places(inquiry.facts, {&wait, 1}, spent_on(Spent::host_blocked));
  const auto is_mostly = [&](bool Moment::*state) {
    const auto in_state = [&](const Moment& moment) { return moment.*state && here(moment); };
    return 2 * inquiry.replays.time_in(in_state, inquiry.device) >
           inquiry.replays.time_in(here, inquiry.device);
  };
  if (is_mostly(&Moment::listens)) return true;
  if (!is_mostly(&Moment::is_parked)) return false;
  std::vector<double> waits;
  for (const Pause& pause : pauses_with(inquiry, here)) {
    waits.push_back(static_cast<double>(pause.selected_ns));
  }
  return is_uneven(std::move(waits));
}

// NCCL takes a fifth of a second to end a communicator, and no work is left to put beside that.
bool ends_communicator(const Inquiry& inquiry, const BudgetKey& wait) {
  const std::string_view range = inquiry.facts.capture.text(wait.range);
  return range == "NCCL:ncclCommDestroy" || range == "NCCL:ncclCommAbort" ||
         range == "NCCL:ncclCommFinalize" || inquiry.traits.of(wait.stack).leaves_job;
}

// Workers that are started again and again also keep the loop waiting for their first batch.
std::string_view loader_part(const Inquiry& inquiry, const Selector& waits) {
  const auto handles_workers = [&](const Moment& moment) {
    return waits(moment) && inquiry.traits.of(moment.stack).handles_workers;
  };
  const bool restarts = inquiry.replays.time_in(handles_workers, inquiry.device) >
                        inquiry.replays.time_in(waits, inquiry.device) / 4;
  return restarts ? starting_workers : data_loader;
}

}  // namespace

std::vector<Detection> find_host_blocked(const Inquiry& inquiry) {
  constexpr size_t max_places = 8;
  std::vector<PlaceTime> places = inquiry.places([&traits = inquiry.traits](const Moment& moment) {
    return moment.spent == Spent::host_blocked && jax_wait_in(traits, moment) == JaxWait::none;
  });
  std::erase_if(places,
                [&](const PlaceTime& wait) { return ends_communicator(inquiry, wait.longest); });
  places.resize(std::min(places.size(), max_places));
  const uint64_t most_ns = places.empty() ? 0 : places.front().time_ns;
  std::erase_if(places, [&](const PlaceTime& wait) {
    return wait.time_ns < most_ns / 5 || awaits_requests(inquiry, wait);
  });
  if (places.empty()) return {};

  // Starting a loader's workers, and taking over their batches, are a part of the wait for them.
  const bool in_loader = inquiry.traits.of(places.front().longest.stack).in_loader;
  const Selector removed = at_places(inquiry.facts, places, [in_loader](const Moment& moment) {
    return moment.spent == Spent::host_blocked || (in_loader && moment.spent == Spent::host_work);
  });
  Detection finding = finding_at(inquiry, "host-blocked", inquiry.places(removed), removed);
  beware_of_once(finding, inquiry);
  if (in_loader) finding.other_culprit = loader_part(inquiry, removed);
  return {finding};
}

}  // namespace cutrace
