// `python-gc`: Python's garbage collections stop the loop.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {

std::vector<Detection> find_python_gc(const Inquiry& inquiry) {
  std::optional<Detection> finding = finding_for(inquiry, "python-gc", Spent::python_gc);
  if (!finding) return {};
  finding->min_share = pattern_share;
  beware_of_once(*finding, inquiry);
  return {*finding};
}

}  // namespace cutrace
