#pragma once

#include "record/data_source.hpp"

namespace cutrace {

// Replays the chosen kernels under the GPU's counters, for `cutrace counters`. This header needs
// none of CUPTI's.
class Counters final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override;
};

inline constinit Counters counters_source;

}  // namespace cutrace
