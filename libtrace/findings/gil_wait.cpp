// `gil-wait`: another thread holds Python's lock. The line is the holder's.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {

std::vector<Detection> find_gil_wait(const Inquiry& inquiry) {
  std::optional<Detection> finding = finding_for(inquiry, "gil-wait", Spent::gil_wait);
  if (!finding) return {};
  beware_of_once(*finding, inquiry);
  return {*finding};
}

}  // namespace cutrace
