#include "session/sources.hpp"

#include <algorithm>

namespace cutrace {

std::vector<SourceFailure> start_sources(StartsAt moment, const SourceSetup& setup) {
  std::vector<SourceFailure> failures;
  for (const SourceRow& row : sources) {
    if (row.starts_at != moment || !row.is_wanted(setup.settings)) continue;
    std::string reason =
        row.uses_cupti && !setup.other_tool.empty() ? setup.other_tool : row.source.start(setup);
    if (!reason.empty()) failures.push_back({&row, std::move(reason)});
  }
  return failures;
}

void stop_sources(StopReason reason, std::string_view explanation) {
  for (size_t i = std::size(sources); i-- > 0;) sources[i].source.stop(reason, explanation);
}

DataSource::Presence cupti_presence() {
  auto most = DataSource::Presence::none;
  for (const SourceRow& row : sources) {
    if (row.uses_cupti) most = std::max(most, row.source.presence());
  }
  return most;
}

}  // namespace cutrace
