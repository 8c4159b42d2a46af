// The parts of the text report that have files of their own.
#pragma once

#include "verdict/analysis.hpp"

namespace cutrace {

// How much of a part to print. `whole` lifts the limit on rows, and says why a part is empty
// rather than leaving it out.
struct PartWriter {
  static constexpr size_t max_rows = 20;

  const Analysis& analysis;
  bool whole;

  Lines nothing(const std::string& why) const {
    return whole ? wrap(why, analysis.style) : Lines{};
  }
  Lines limited(Rows rows, const std::string& name, size_t most = max_rows,
                const Shortener& shorten = {}) const;

  // Tells GPU work apart from all of the capture's, whether that is in the table or not.
  Shortener work_names() const;
};

Lines time_part(const PartWriter& writer);
Lines allocations_part(const PartWriter& writer);
Lines paging_part(const PartWriter& writer);
Lines ranges_part(const PartWriter& writer);
Lines launches_part(const PartWriter& writer);
Lines counters_part(const PartWriter& writer);

}  // namespace cutrace
