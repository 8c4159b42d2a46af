// `shared-gpu`: other processes run kernels on the card, and it gives them turns.
#include "findings/card.hpp"

namespace cutrace {

// A turn of theirs lengthens the kernel that it interrupts, or keeps the next one from starting.
std::vector<Detection> find_shared_gpu(const Inquiry& inquiry) {
  const std::optional<CardMeans> means = telling_means(inquiry);
  if (!means) return {};
  const double theirs = std::min(means->figures[card_others_share].value_or(0), 1.0);
  if (theirs < large_share) return {};
  Detection finding = finding_of_card(inquiry, "shared-gpu", [theirs](const Moment& moment) {
    return moment.spent == Spent::busy || moment.spent == Spent::queued ? theirs : 0;
  });
  const double others = std::ceil(means->figures[card_other_processes].value_or(1));
  finding.figures = {{"other_processes", static_cast<uint64_t>(others)}, {"others_share", theirs}};
  // Such a turn in one timed launch passes for the length of all like it.
  if (inquiry.facts.capture.is_estimated())
    finding.claims.times.emplace(TimeKind::running, inquiry.device);
  return {finding};
}

}  // namespace cutrace
